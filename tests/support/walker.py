"""A humanoid whose walk is worked out by hand, on skeletons of any names, sizes and rest poses. Needs no Blender."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pytest

from kitbake.core import quaternion
from kitbake.core.clip import Clip, Track
from kitbake.core.model import Model, Skin
from kitbake.core.pose import Pose
from kitbake.core.retargeting.rig import Rig
from kitbake.core.skeleton import Skeleton
from kitbake.formats.gltf.write import encode_glb

X, Y, Z = np.eye(3)
FPS = 30
TIMES = np.arange(2 * FPS + 1) / FPS  # Two cycles.
STANCE = 0.6  # The share of a cycle for which a foot is planted.
PARTS = ["clavicle", "upper_arm", "forearm", "hand", "thigh", "shin", "foot", "toe"]
LONG_BONES = [
    (f"{a}.{side}", f"{b}.{side}") for a, b in np.array(PARTS)[[[1, 2], [2, 3], [4, 5], [5, 6]]] for side in "LR"
]
# How the left and the right side are written, and the names of the hips, of a spine's bones, of the head and of PARTS.
FAMILIES = {
    "plain": ("{}.L {}.R", "hips spine{} head " + " ".join(PARTS)),
    "Mixamo": ("Left{} Right{}", "Hips Spine{} Head Shoulder Arm ForeArm Hand UpLeg Leg Foot ToeBase"),
    "Rigify": ("{}.L {}.R", "spine spine.00{} spine.009 shoulder upper_arm forearm hand thigh shin foot toe"),
    "Auto-Rig Pro": (
        "{}.l {}.r",
        "root.x spine_0{}.x head.x shoulder arm_stretch forearm_stretch hand thigh_stretch leg_stretch foot toes_01",
    ),
    "Unreal": ("{}_l {}_r", "pelvis spine_0{} head clavicle upperarm lowerarm hand thigh calf foot ball"),
    "Biovision": ("Left{} Right{}", "Hips Chest{} Head Collar Shoulder Elbow Wrist Hip Knee Ankle Toe"),
    "Daz": ("l{} r{}", "hip abdomen{} head Collar Shldr ForeArm Hand Thigh Shin Foot Toe"),
    "VRM": ("Left{} Right{}", "Hips Spine{} Head Shoulder UpperArm LowerArm Hand UpperLeg LowerLeg Foot Toes"),
    "Biped": ("L_{} R_{}", "Pelvis Spine{} Head Clavicle UpperArm Forearm Hand Thigh Calf Foot Toe0"),
    "Acclaim": ("l{} r{}", "root back{} head clavicle humerus radius hand femur tibia foot toes"),
}


def about(axis, degrees):
    return quaternion.to_matrix(quaternion.from_axis_angle(axis, np.radians(degrees)))


@dataclass(frozen=True)
class Walker:
    """Bones go by the names of the family `plain`, wherever a test means their part. It faces Z, in metres."""

    family: str | None = "plain"  # None numbers the bones.
    prefix: str = ""
    spine: int = 3
    thigh: float = 0.45
    shin: float = 0.43
    arm: float = 0.28
    hips: float = 0.1  # From the middle to a hip joint.
    rest: str = "T"  # Or "A", or "line", in which every bone points along X.
    unit: float = 1  # The file's units in a metre.
    world: np.ndarray = field(default_factory=lambda: np.eye(3))  # Turns the whole file.
    start: tuple = (0, 0, 0)
    without: tuple = ()

    @cached_property
    def bones(self):
        """Each bone's parent and its offset from that in the T-pose."""
        bones = {"hips": (None, (self.thigh + self.shin + 0.13) * Y)}
        for number in range(1, self.spine + 1):
            bones[f"spine{number}"] = list(bones)[-1], 0.36 / self.spine * Y
        chest = list(bones)[-1]
        bones |= {"neck": (chest, 0.17 * Y), "head": ("neck", 0.1 * Y)}
        for side, out in (("L", X), ("R", -X)):
            arm = [0.03 * out + 0.1 * Y, 0.14 * out, self.arm * out, 0.26 * out]
            leg = [self.hips * out - 0.05 * Y, -self.thigh * Y, -self.shin * Y, 0.13 * Z - 0.06 * Y]
            for part, offset in zip(PARTS, arm + leg, strict=True):
                parent = {"clavicle": chest, "thigh": "hips"}.get(part, list(bones)[-1])
                bones[f"{part}.{side}"] = parent, offset
        return {name: bone for name, bone in bones.items() if name.split(".")[0] not in self.without}

    def name(self, bone):
        if self.family is None:
            return f"joint{7 * list(self.bones).index(bone) % 31}"
        sides, names = (text.split() for text in FAMILIES[self.family])
        part, _, side = bone.partition(".")
        if side:
            return self.prefix + sides["LR".index(side)].format(names[3 + PARTS.index(part)])
        trunk = {"hips": names[0], "neck": names[1].format(8) if self.family == "Rigify" else "neck", "head": names[2]}
        return self.prefix + trunk.get(bone, names[1].format(bone[-1]))

    def node(self, bone):
        return list(self.bones).index(bone)

    def axes(self, bone):
        """A bone's own axes in the T-pose. At rest they are those of the world."""
        part, _, side = bone.partition(".")
        if self.rest == "A" and part in PARTS[1:4]:
            return about(Z, 50 if side == "L" else -50)
        if self.rest != "line":
            return np.eye(3)
        if part in PARTS[:4]:
            return about(Y, 180 * (side == "R")) @ about(X, 90)
        return about(Y, -90) if part in PARTS[6:] else about(Z, -90 if side else 90) @ about(X, 90)

    @cached_property
    def turns(self):
        """How each bone is turned from the T-pose, on each frame."""
        wave = np.sin(2 * np.pi * TIMES)
        turns = {bone: about(Y, 0 * wave) for bone in self.bones}
        for number in range(1, self.spine + 1):
            turns[f"spine{number}"] = about(Y, 12 * wave * number / self.spine)
        turns["neck"], turns["head"] = about(Y, 6 * wave), about(X, 15 * wave)
        for side, sign in (("L", 1), ("R", -1)):
            turns[f"clavicle.{side}"] = turns[f"spine{self.spine}"]
            turns[f"upper_arm.{side}"] = about(X, 30 * sign * wave) @ about(Z, -75 * sign)
            turns[f"forearm.{side}"] = turns[f"upper_arm.{side}"] @ about(Y, sign * (-40 + 20 * sign * wave))
            turns[f"hand.{side}"] = turns[f"forearm.{side}"] @ about(X, 20 * wave)
            _, down, ahead = (self.ankle(side) - self.pelvis).T * [[1], [-1], [1]]
            span, lean = np.hypot(down, ahead), np.arctan2(ahead, down)
            for bone, own, other, way in (("thigh", self.thigh, self.shin, 1), ("shin", self.shin, self.thigh, -1)):
                angle = np.arccos((span**2 + own**2 - other**2) / (2 * span * own))
                turns[f"{bone}.{side}"] = about(X, -np.degrees(lean + way * angle))
        return turns

    @property
    def leg(self):
        return self.thigh + self.shin

    @property
    def pelvis(self):
        """The point between the hip joints. It travels a leg's length a second."""
        return np.outer(TIMES, Z) * self.leg + np.outer(0.08 + self.leg * (0.92 - 0.015 * np.cos(4 * np.pi * TIMES)), Y)

    def phase(self, side):
        return np.divmod(TIMES + (0.5 if side == "R" else 0) + 1e-9, 1)

    def ankle(self, side):
        cycle, phase = self.phase(side)
        swing = np.clip((phase - STANCE) / (1 - STANCE), 0, 1)
        ahead = cycle + (1 - np.cos(np.pi * swing)) / 2 + STANCE / 2 - (0.5 if side == "R" else 0)
        return np.outer(ahead * self.leg, Z) + np.outer(0.08 + 0.12 * self.leg * np.sin(np.pi * swing), Y)

    @cached_property
    def places(self):
        """Where each joint is on each frame."""
        places = {"hips": self.pelvis + 0.05 * Y}
        for bone, (parent, offset) in list(self.bones.items())[1:]:
            places[bone] = places[parent] + self.turns[parent] @ offset
        return places

    @cached_property
    def skeleton(self):
        rest = Pose.identity(len(self.bones))
        for number, (parent, offset) in enumerate(self.bones.values()):
            rest.translation[number] = self.unit * self.world @ (self.axes(parent).T @ offset if parent else offset)
        if self.rest == "line" or any(self.start):
            rest.translation[0] = 0
        parents = np.array([self.node(parent) if parent else -1 for parent, _ in self.bones.values()])
        return Skeleton(tuple(map(self.name, self.bones)), parents, rest)

    @cached_property
    def local_turns(self):
        in_file = {bone: self.world @ self.turns[bone] @ self.axes(bone) @ self.world.T for bone in self.bones}
        above = (in_file[parent].swapaxes(1, 2) if parent else np.eye(3) for parent, _ in self.bones.values())
        return [back @ own for back, own in zip(above, in_file.values(), strict=True)]

    @property
    def path(self):
        return self.unit * (self.places["hips"] + self.start) @ self.world.T

    @property
    def clip(self):
        names = self.skeleton.names
        turns = (quaternion.continuous(quaternion.from_matrix(own)) for own in self.local_turns)
        tracks = (Track(name, "rotation", TIMES, own) for name, own in zip(names, turns, strict=True))
        return Clip("stroll", (Track(names[0], "translation", TIMES, self.path), *tracks))

    @property
    def rig(self):
        return Rig(self.skeleton, tuple(range(len(self.bones))))

    def write_glb(self, path, clips=None):
        skin = Skin(np.arange(len(self.bones)), np.linalg.inv(self.rig.rest))
        clips = (self.clip,) if clips is None else tuple(clips)
        path.write_bytes(b"".join(encode_glb(Model(self.skeleton, skins=(skin,), clips=clips))))
        return path

    def write_bvh(self, path):
        lines, order = ["HIERARCHY"], []

        def joint(node):
            order.append(node)
            lines.append(f"{'JOINT' if node else 'ROOT'} {self.skeleton.names[node]}")
            lines.extend(["{", "OFFSET {:f} {:f} {:f}".format(*self.skeleton.rest.translation[node])])
            lines.append(f"CHANNELS {3 if node else '6 Xposition Yposition Zposition'} Yrotation Xrotation Zrotation")
            if not [joint(child) for child in np.flatnonzero(self.skeleton.parents == node)]:
                lines.extend(["End Site", "{", f"OFFSET 0 {0.05 * self.unit} 0", "}"])
            lines.append("}")

        joint(0)
        columns = [self.path]
        for m in (self.local_turns[node] for node in order):
            angles = np.arctan2(m[:, 0, 2], m[:, 2, 2]), -np.arcsin(m[:, 1, 2]), np.arctan2(m[:, 1, 0], m[:, 1, 1])
            columns.append(np.degrees(angles).T)
        lines += ["MOTION", f"Frames: {len(TIMES)}", "Frame Time: 0.033333"]
        lines += [" ".join(f"{value:f}" for value in row) for row in np.hstack(columns)]
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")
        return path

    def add_to_scene(self):
        """Make it an armature with a skinned mesh, and return that armature."""
        from .scenes import add_rig, add_tube

        heads = dict(zip(self.bones, self.rig.places[:, [0, 2, 1]] * [1, -1, 1], strict=True))
        tails = {parent: heads[bone] for bone, (parent, _) in reversed(self.bones.items())}
        bones = {
            self.name(bone): (heads[bone], tails.get(bone, heads[bone] + 0.05), parent and self.name(parent))
            for bone, (parent, _) in self.bones.items()
        }
        rig = add_rig("hero", bones)
        body = add_tube(rig=rig, radius=0.1, height=1.7, rings=len(bones), sides=3)
        # Every bone has to move some vertex to become a joint.
        for number, group in enumerate(body.vertex_groups):
            group.add([3 * number], 1, "REPLACE")
        return rig

    def assert_followed(self, places, leg):
        """`places` gives another humanoid's joints on each frame, by the plain names. Its leg is `leg` long."""
        for start, end in LONG_BONES:
            assert degrees_between(places(end) - places(start), self.places[end] - self.places[start]).max() < 10
        for side in "LR":
            cycle, phase = self.phase(side)
            for step in np.unique(cycle[phase < STANCE]):
                assert np.ptp(places(f"foot.{side}")[(cycle == step) & (phase < STANCE)], axis=0).max() < 0.003
        assert places("thigh.L")[-1] - places("thigh.L")[0] == pytest.approx([0, 0, 2 * leg], abs=0.03 * leg)


def degrees_between(first, second):
    lengths = np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1)
    return np.degrees(np.arccos(np.clip((first * second).sum(axis=-1) / lengths, -1, 1)))
