"""The five actors that each engine is tested on, and where Blender shows their vertices.

The fixture `subject` gives each in turn:

    folder = subject.export(tmp_path, "web")
    for moment in subject.moments:
        # Play `moment.after`, put on `moment.items`, go to `moment.seconds` of `moment.clip`, and read what shows.
        assert moment.error_mm(folder, vertices) <= 1
"""

import contextlib
import io
from dataclasses import dataclass, field
from pathlib import Path

import bpy
import numpy as np

import kitbake
import modular

from . import copies, elven
from .distance import distance_mm
from .exports import export_file
from .scenes import reset, save
from .three import read_index
from .truth import sample

# A real file's armature, and a frame of each of some clips.
_REAL = {
    "KnightCharacter": ("HumanArmature", {"Run": 8, "Roll": 16, "Idle": 20}),
    "Clara": ("CharacterArmature", {"Run": 8, "Death": 16, "Idle": 20}),
}


@dataclass(frozen=True)
class Moment:
    """One frame of a clip, with some items on."""

    clip: str
    frame: int
    seconds: float  # From the clip's start.
    after: str  # Another clip, to play first.
    parts: dict  # Blender's vertices by item, and under None those of the body that no item covers.

    @property
    def items(self):
        return tuple(part for part in self.parts if part is not None)

    def error_mm(self, folder, vertices):
        """How far vertices in the model space of an exported actor are from Blender's."""
        expected = np.concatenate([*self.parts.values()])
        return distance_mm(np.reshape(vertices, (-1, 3)) + read_index(folder)["origin"], expected)


@dataclass(frozen=True)
class Subject:
    name: str
    actor: str
    blends: tuple[Path, ...]  # The actor's own file, then those that add items.
    moments: tuple[Moment, ...]
    settings: dict = field(default_factory=dict)

    def export(self, directory, engine, **settings):
        """Export for an engine, and return the actor's folder. It replaces the open file."""
        export_file(self.blends[0], directory, engine=engine, **self.settings | settings)
        for blend in self.blends[1:]:
            export_file(blend, directory, add=True, only=(self.actor,))
        return directory / self.actor


def elf_subject(blend):
    bpy.ops.wm.open_mainfile(filepath=str(blend))
    worn = {("walk", 7): tuple(elven.ITEMS), ("strike", 13): ("sword", "cape"), ("run", 11): ("shield", "tunic")}
    shown = {}
    for (clip, frame), items in worn.items():
        objects = {None: "body"} | {item: f"{item}@elven" for item in items}
        shown[clip, frame] = {part: _on_frame([name], frame, elven.actions(clip)) for part, name in objects.items()}
    return Subject("elf", "elven", (blend,), _moments(shown, first=1))


def modular_subject(folder):
    """The armour covers the torso and the hair. The cape and the bow have tracks of their own."""
    kitbake.register()
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            modular.build(folder)
    finally:
        kitbake.unregister()
    worn = {("shoot", 17): ("armour", "bow"), ("run", 11): ("cape", "sword"), ("walk", 7): ("armour", "cape", "bow")}
    shown = {}
    for (clip, frame), items in worn.items():
        body = ["head", "limbs"] if "armour" in items else ["head", "hair", "torso", "limbs"]
        shown[clip, frame] = {None: _in_modular_file(folder / "elven.blend", body, clip, frame)}
        for item in items:
            name = "bow" if item == "bow" else f"{item}@elven"
            shown[clip, frame][item] = _in_modular_file(folder / f"{item}.blend", [name], clip, frame)
    blends = tuple(folder / f"{name}.blend" for name in ("elven", "armour", "cape", "sword", "bow"))
    return Subject("modular", "elven", blends, _moments(shown, first=1))


def copies_subject(folder):
    """Linked duplicates, instances and sparse shape keys. The belt covers the studs, which are instances."""
    kitbake.register()
    try:
        reset()
        body, items = copies.build_actor()
        bpy.ops.kitbake.hide_part(asset="rig", item="belt", object="studs")
        blend = save(folder / "copies.blend")
    finally:
        kitbake.unregister()
    shown = {}
    for (clip, frame), worn in {("bend", 7): ("mace",), ("sway", 9): ("belt",)}.items():
        parts = {None: [name for name in body if name != "studs" or "belt" not in worn]}
        parts |= {item: items[item] for item in worn}
        shown[clip, frame] = {part: _on_frame(names, frame, copies.actions(clip)) for part, names in parts.items()}
    return Subject("copies", "rig", (blend,), _moments(shown, first=1))


def real_subject(folder, name):
    blend, (rig, frames) = folder / f"{name}.blend", _REAL[name]
    bpy.ops.wm.open_mainfile(filepath=str(blend))
    meshes = [ob for ob in bpy.data.objects[rig].children_recursive if ob.type == "MESH"]
    shown = {(clip, frame): {None: sample(meshes, [frame], {rig: clip})[0]} for clip, frame in frames.items()}
    return Subject(name, rig, (blend,), _moments(shown, first=0), {"only": tuple(f"{rig}.{clip}" for clip in frames)})


def _moments(shown, first):
    """Each moment comes after the clip of the one before it. `first` is the frame on which the clips start."""
    render, clips = bpy.context.scene.render, [clip for clip, _ in shown]
    return tuple(
        Moment(clip, frame, (frame - first) * render.fps_base / render.fps, clips[number - 1], parts)
        for number, ((clip, frame), parts) in enumerate(shown.items())
    )


def _on_frame(objects, frame, actions):
    """A simulation runs there from frame 1."""
    return sample(objects, [1, frame], actions)[-1]


def _in_modular_file(blend, names, clip, frame):
    bpy.ops.wm.open_mainfile(filepath=str(blend))
    own = {ob.name: ob for ob in bpy.data.objects if not ob.library}  # An override has the name of its linked object.
    actions = {own["elven"]: f"elven.{clip}"}
    for part, name in (("leftFoot", "leftFoot"), ("rightFoot", "rightFoot"), ("bow", "bow@elven")):
        if name in own:
            actions[own[name]] = bpy.data.actions.get(f"elven.{clip}.{part}")
    return _on_frame([own[name] for name in names], frame, actions)
