"""A tiny exported actor whose every pose can be worked out by hand. Needs no Blender.

    root - hips - leg
                - spine - arm.R - slot_hand     (arm.R is the node "arm_R_1")
                                - arm_R_1_stretch
         - body, tunic, cape                    (mesh nodes)

Clips run at 10 frames a second from frame 1, and most slide nodes along x from their rest place at x = 0.
"""

import math
from dataclasses import replace

import numpy as np
import pytest

from kitbake.core.clip import Clip, Track
from kitbake.core.model import Mesh, Model, Primitive, Skin
from kitbake.core.pose import Pose
from kitbake.core.skeleton import Skeleton
from kitbake.formats.gltf.write import encode_glb
from kitbake.formats.index import (
    ClipEntry,
    EventEntry,
    Index,
    ItemEntry,
    RootMotion,
    SlotEntry,
    encode_index,
    read_index,
)

ARM, LEAF = "arm_R_1", "arm_R_1_stretch"
NAMES = ("root", "hips", "leg", "spine", ARM, "slot_hand", LEAF, "body", "tunic", "cape")
PARENTS = (-1, 0, 1, 1, 3, 4, 4, 0, 0, 0)
HEIGHTS = (0, 1, -0.5, 0.5, 0.25, 0.25, 0, 0, 0, 0)
TRIANGLE = np.array([[0, 0.5, 0], [1, 1, 0], [0, 2, 0]], np.float32)  # On leg, hips and arm.R.
GLOW = "/emissiveFactor"
SKIN = {"name": "skin", "emissiveFactor": [0.2, 0, 0]}


def skeleton(names=NAMES, parents=PARENTS, heights=HEIGHTS):
    rest = Pose.identity(len(names))
    rest.translation[:, 1] = heights
    return Skeleton(tuple(names), np.array(parents), rest)


def track(target, path, times, values, interpolation="LINEAR"):
    return Track(target, path, np.array(times, np.float32), np.array(values, np.float32), interpolation)


def slide(node, first, last, seconds=1):
    height = HEIGHTS[NAMES.index(node)]
    return track(node, "translation", [0, seconds], [[first, height, 0], [last, height, 0]])


def turn(node, first, last, axis=2):
    halves = np.radians([first, last]) / 2
    return track(node, "rotation", [0, 1], np.column_stack([np.outer(np.sin(halves), np.eye(3)[axis]), np.cos(halves)]))


def mesh(name, node=None, *, skinned=False, points=TRIANGLE, targets=None, weights=(), keys=()):
    count = len(points)
    binding = {
        "joints": np.array([[joint, 0, 0, 0] for joint in range(count)]),
        "weights": np.tile(np.float32([1, 0, 0, 0]), (count, 1)),
    }
    primitive = Primitive(
        np.float32(points),
        np.arange(count).reshape(-1, 3),
        np.tile(np.float32([0, 0, 1]), (count, 1)),
        target_positions=None if targets is None else np.float32([np.tile(offset, (count, 1)) for offset in targets]),
        material=0,
        **(binding if skinned else {}),
    )
    return Mesh(name, NAMES.index(name) if node is None else node, (primitive,), 0 if skinned else None, keys, weights)


def write(path, meshes=(), tracks=(), tree=None, name="clip", extras=None, joints=(2, 1, 4)):
    tree = tree or skeleton()
    skins = ()
    if any(each.skin is not None for each in meshes):
        joints = np.array(joints)
        skins = (Skin(joints, np.linalg.inv(tree.model_matrices(tree.rest)[joints])),)
    clips = (Clip(name, tuple(tracks)),) if tracks else ()
    path.write_bytes(b"".join(encode_glb(Model(tree, tuple(meshes), skins, (SKIN,), (), clips, extras or {}))))
    return path.name


def body():
    """Its two shape keys move it 1 along z and 1 along y; the second is saved at 0.25."""
    return mesh("body", skinned=True, targets=[(0, 0, 1), (0, 1, 0)], weights=(0, 0.25), keys=("smile", "tall"))


def _frames(path, name, reach, tracks=()):
    """Mesh frames that move `name` along z, from 0 to `reach` in a second."""
    fade = track(name, "weights", [0, 1], [[1, 0], [0, 1]])
    return write(path, [mesh(name, targets=[(0, 0, 0), (0, 0, reach)], weights=(0, 0))], [fade, *tracks])


def _pieces(path):
    """The body as one triangle, and from half a second on as two."""
    tree = skeleton((*NAMES, "body_0", "body_1"), (*PARENTS, 7, 7), (*HEIGHTS, 0, 0))
    meshes = [mesh("body_0", 10), mesh("body_1", 11, points=np.concatenate([TRIANGLE, TRIANGLE + 5]))]
    shown = [track(f"body_{n}", "scale", [0, 0.5], [[1 - n] * 3, [n] * 3], "STEP") for n in (0, 1)]
    return write(path, meshes, shown, tree)


def build(folder):
    folder.mkdir(parents=True, exist_ok=True)
    clips = {}

    def add(name, *tracks, seconds=1, events=(), file=None, **entry):
        mask = tuple(dict.fromkeys(t.target for t in tracks if t.target in NAMES[:6]))
        file = file or write(folder / f"{name}.glb", [body()], tracks, name=name)
        marks = tuple(EventEntry(*event) for event in events)
        frames = (1, 1 + 10 * seconds)
        clips[name] = ClipEntry(file, frames=frames, fps=10, duration=seconds, mask=mask, events=marks, **entry)

    steps = [("left", 0), ("right", 0.5)]
    add("idle", slide("leg", -1, -1), slide(ARM, -1, -1), loop=True)
    add("walk", slide("leg", 0, 1), slide(ARM, 0, 2), events=steps, loop=True)
    add("run", slide("leg", 0, 3, 0.5), slide(ARM, 0, 6, 0.5), seconds=0.5, events=[("stomp", 0.25)], loop=True)
    stretch = track(LEAF, "scale", [0], [[1, 2, 1]])
    add("strike", slide(ARM, 10, 20), slide("spine", 5, 5), stretch, events=[("hit", 0.3), ("done", 1)])
    add("bend", turn("spine", 0, 90))
    add("twist", turn("spine", 30, 120, axis=1), track("spine", "scale", [0, 1], [[2, 2, 2], [6, 6, 6]]))
    add("pose", track("spine", "translation", [0], [[7, 0.5, 0]]), seconds=0)
    add("smile", track("body", "weights", [0, 1], [[0, 0.25], [1, 0.25]]))
    add("blink", track("body", "weights", [0], [[0, 1]]), track("skin", GLOW, [0, 1], [[1, 0, 0], [1, 1, 0]]))
    add("march", slide("root", 0, 2), loop=True)
    add("veer", slide("root", 0, 2), turn("root", 0, 90, axis=1), loop=True)
    add("treadmill", slide("leg", 0, 1), root_motion=RootMotion((0, 0, 3), 0, 3, in_place=True), loop=True)
    add("melt", mode="frames", file=_frames(folder / "melt.glb", "body", 4, [slide(ARM, 0, 8)]))
    add("swell", mode="frames", file=_frames(folder / "swell.glb", "body", -2))
    add("burst", mode="frames", file=_pieces(folder / "burst.glb"))
    sword = write(folder / "sword.glb", [mesh("sword", 0)], tree=skeleton(["sword"], [-1], [0]))
    cape = write(folder / "cape.glb", [mesh("cape")])
    waves = {"walk": _frames(folder / "cape.walk.glb", "cape", 1), "run": _frames(folder / "cape.run.glb", "cape", 8)}
    items = {
        "sword": ItemEntry(sword, "rigid", "hand"),
        "tunic": ItemEntry(
            write(folder / "tunic.glb", [mesh("tunic", skinned=True)]),
            "skinned",
            clips={"melt": _frames(folder / "tunic.melt.glb", "tunic", 6)},
        ),
        "cape": ItemEntry(cape, "baked", clips=waves),
        "trail": ItemEntry(cape, "baked", clips={"strike": waves["run"]}, bound=("strike",)),
    }
    index = Index(
        name="puppet",
        model=write(folder / "puppet.glb", [body()], extras={"tree": "one"}),
        tree="one",
        clips=clips,
        slots={"hand": SlotEntry("slot_hand")},
        items=items,
        joints={"arm.R": ARM},
    )
    (folder / "puppet.kit.json").write_bytes(encode_index(index))
    return folder


def add_items_with_tracks(folder):
    """Give the puppet items with nodes of their own, which all use the same names. Tracks slide `cord` along z.

    bow    rigid, in the hand: grip - cord - slot_nock. From 0 to 1 in `walk`, and 10 to 20 in `strike`. Only in
           `walk` its shape key `smile`, 1 along x, goes to 1.
    sling  the same file, with no tracks, and bound to `run`. It hides the body.
    robe   skinned, from another file, with `cord` under the hips for its second vertex. From 0 to 2 in `walk` and in
           `melt`. Its mesh is called `tunic_2`, and its shape key `tall` is 1 along y. It hides the body.
    """
    index = read_index(folder / "puppet.kit.json")

    def pull(first, last):
        return track("cord", "translation", [0, 1], [[0, 0, first], [0, 0, last]])

    def tracks(name, tree, *own, meshes=()):
        return write(folder / f"{name}.glb", meshes, own, tree, extras={"role": "item-tracks"})

    tree = skeleton(["grip", "cord", "slot_nock", "limb"], [-1, 0, 1, 0], [0, 0, 3, 0])
    limb = mesh("limb", 3, skinned=True, targets=[(1, 0, 0)], weights=(0,), keys=("smile",))
    file = write(folder / "bow.glb", [limb], tree=tree, joints=(0, 1, 2))
    flex = track("limb", "weights", [0, 1], [[0], [1]])
    stand_in = mesh("limb", 3, targets=[(0, 0, 0)], weights=(0,), keys=("smile",))
    moves = {
        "walk": tracks("bow.walk", tree, pull(0, 1), flex, meshes=[stand_in]),
        "strike": tracks("bow.strike", tree, pull(10, 20)),
    }
    bow = ItemEntry(file, "rigid", "hand", tracks=moves, slots={"nock": SlotEntry("slot_nock")})
    tree = skeleton((*NAMES, "cord", "tunic_2"), (*PARENTS, 1, 0), (*HEIGHTS, 0, 0))
    cloth = mesh("tunic_2", 11, skinned=True, targets=[(0, 1, 0)], weights=(0,), keys=("tall",))
    file = write(folder / "robe.glb", [cloth], tree=tree, joints=(2, 10, 4, 0, 1, 3))
    moves = dict.fromkeys(["walk", "melt"], tracks("robe.walk", skeleton(["cord"], [-1], [0]), pull(0, 2)))
    items = {
        "bow": bow,
        "sling": replace(bow, tracks=None, bound=("run",), hides=("body",)),
        "robe": ItemEntry(file, "skinned", tracks=moves, hides=("body", "gone"), source="robe.blend"),
    }
    (folder / "puppet.kit.json").write_bytes(encode_index(replace(index, items=index.items | items)))
    return folder


def x(actor, joint):
    """How far a joint has slid from its parent."""
    return float(actor.pose().translation[actor.joint_index(joint), 0])


def degrees(actor, joint):
    """How far a joint has turned about z."""
    _, _, z, w = actor.pose().rotation[actor.joint_index(joint)]
    return math.degrees(2 * math.atan2(z, w))


def near(value):
    return pytest.approx(value, abs=1e-5)


def moved(dx=0, dy=0, dz=0):
    return near(TRIANGLE + np.array([dx, dy, dz]))


def names(events):
    return [event.name for event in events]
