"""The wolf's clips. The walk covers 1 m a second and the run 4 m, both on the spot."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import bpy
from bpy.types import Object
from mathutils import Vector

from modelling import Move, assign, key_bones, key_object, stride, wave

Pose = dict[str, Move]

FPS = 60  # A galloping paw is down for a ninth of a second, and must stay put between frames too.
TOE, ANKLE = 0.08, 0.05  # From a paw's joint to its tip, and to the floor.


@dataclass(frozen=True)
class Gait:
    body: Callable[[float], Pose]
    frames: int
    speed: float = 0.0
    planted: int = 0  # Frames that a paw stays down.
    landings: tuple[int, ...] = (0, 0, 0, 0)  # The frame of each paw: fore left and right, hind left and right.
    lift: float = 0.0
    curl: float = 0.0  # Degrees that a paw folds back in the air.

    def swing(self, phase: float) -> float:
        """0 on the ground, rising to 1 early in the air."""
        stance = self.planted / self.frames
        return math.sin(math.pi * (max(phase - stance, 0) / (1 - stance)) ** 0.8) ** 2 if self.speed else 0

    def paw(self, phase: float) -> Move:
        if not self.speed:
            return Move()
        pitch = math.radians(self.curl * self.swing(phase))
        clear = max(TOE * math.sin(pitch) - ANKLE * (1 - math.cos(pitch)), 0)
        path = stride(phase, self.planted / self.frames, self.speed * self.planted / FPS, self.lift)
        return Move((math.degrees(pitch), 0, 0), path + Vector((0, 0, clear)))

    def fold(self, paw: str, phase: float) -> Pose:
        """How the leg is bent before Blender's IK brings it to the paw."""
        curl, side = self.curl * self.swing(phase), paw[-1]
        if paw.startswith("fore"):
            return {f"forearm.{side}": Move((-0.3 * curl, 0, 0)), f"pastern.{side}": Move((1.1 * curl, 0, 0))}
        return {f"shin.{side}": Move((0.3 * curl, 0, 0)), f"hock.{side}": Move((-0.3 * curl, 0, 0))}


def animate(rig: Object, targets: dict[str, Object]) -> None:
    """Make `wolf.CLIP` for the rig, and `wolf.CLIP.TARGET` for each paw's IK target."""
    gaits = {
        "idle": Gait(_idle, 120),
        "walk": Gait(_walk, 40, speed=1, planted=24, landings=(10, 30, 0, 20), lift=0.055, curl=55),
        "run": Gait(_run, 30, speed=4, planted=7, landings=(16, 13, 0, 3), lift=0.14, curl=80),
    }
    for clip, gait in gaits.items():
        steps = range(0, gait.frames + 1, 1 if gait.speed else 4)
        poses = {1 + step: gait.body(step / gait.frames % 1) for step in steps}
        for (paw, target), landing in zip(targets.items(), gait.landings, strict=True):
            phases = {1 + step: (step - landing) % gait.frames / gait.frames for step in steps}
            key_object(f"wolf.{clip}.{target.name}", target, {f: gait.paw(p) for f, p in phases.items()}, loop=True)
            for frame, phase in phases.items():
                poses[frame] |= gait.fold(paw, phase)
        action = key_bones(f"wolf.{clip}", rig, poses, loop=True)
        for landing in gait.landings if gait.speed else ():
            action.pose_markers.new("step").frame = 1 + landing
    for target in targets.values():
        assign(target, bpy.data.actions[f"wolf.idle.{target.name}"])
    assign(rig, bpy.data.actions["wolf.idle"])
    bpy.context.scene.frame_end = gaits["idle"].frames
    bpy.context.scene.frame_set(1)


def _extremities(phase: float, tail: float, wag: float, flick: float, ears: float, jaw: float) -> Pose:
    """A wave runs down the tail, sideways by `wag` and up and down by `flick`."""
    pose = {"jaw": Move((jaw, 0, 0)), "ear.L": Move((ears, 0, 0)), "ear.R": Move((ears, 0, 0))}
    for number, share in enumerate((0.6, 0.35, 0.15)):
        swing = wave(phase, 0.15 * number)
        pose[f"tail.{number + 1}"] = Move((tail * share + flick * swing, 0, wag * swing))
    return pose


def _idle(phase: float) -> Pose:
    breath, glance = wave(2 * phase), wave(phase, 0.25)
    return _extremities(phase, 0, 9, 0, 5 * wave(phase), 7 + 3 * wave(4 * phase)) | {
        "hips": Move(shift=(0.006 * glance, 0, -0.006 + 0.003 * breath)),
        "spine": Move((0.5 * breath, 0, 0)),
        "chest": Move((-0.8 * breath, 0, 0)),
        "neck": Move((-3, 0, 8 * glance)),
        "head": Move((4 + breath, 4 * glance, 12 * glance)),
    }


def _walk(phase: float) -> Pose:
    sway, nod = wave(phase), wave(2 * phase, 0.6)
    return _extremities(phase, 14, 8, 0, 0, 3) | {
        "hips": Move((0, 2 * wave(phase, 0.25), -3 * sway), (0, 0, -0.022 + 0.008 * nod)),
        "spine": Move((0, -2 * wave(phase, 0.25), 4 * sway)),
        "chest": Move((0, 2 * sway, 2 * wave(phase, 0.75))),
        "neck": Move((16 - 2 * nod, 0, -2 * wave(phase, 0.75))),
        "head": Move((-10 + 2 * nod, -2 * sway, -sway)),
    }


def _run(phase: float) -> Pose:
    arch, dive = wave(phase, 0.88), wave(phase, 0.62)
    return _extremities(phase, 48, 0, 9, -35, 16 + 4 * dive) | {
        "hips": Move((7 * dive - 9 * arch, 0, 0), (0, -0.02 * arch, -0.062 + 0.03 * wave(phase, 0.75))),
        "spine": Move((9 * arch, 0, 0)),
        "chest": Move((8 * arch, 0, 0)),
        "neck": Move((24 - 5 * dive - 5 * arch, 0, 0)),
        "head": Move((-20 - 2 * dive - 3 * arch, 0, 0)),
    }
