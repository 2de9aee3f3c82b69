"""Two characters on one rig, and their equipment in files of its own: `python examples/modular.py FOLDER`.

It saves the .blend files in FOLDER, and exports them to FOLDER/export. docs/modular.md is the guide to it.
"""

import contextlib
import io
import os
import sys
from pathlib import Path

import bpy
from bpy.types import Object

import elf
import kitbake
import kitbake.cli
import modular_bodies as bodies
import modular_weapons as weapons
from elf_motion import animate, key_gesture
from modelling import add_mesh, add_rig, add_slot, new_file

# The words after `kitbake export`. The flail is an actor of its own, and the other equipment is added to the elf.
EXPORTS = (
    "elven.blend -o export --skeleton rig",
    "orc.blend -o export --skeleton rig",
    "flail.blend -o export",
    "tunic.blend armour.blend cape.blend sword.blend axe.blend bow.blend -o export --add",
)


def elven() -> None:
    """The rig with its slots and clips, in the collection `rig`. The collection `elven` has that and a body."""
    rig = add_rig("elven", elf.BONES)
    x, y, z = elf.FIST
    add_slot("hand_r", rig, "hand.R", (-x, y, z), (90, 0, 0))
    add_slot("hand_l", rig, "hand.L", (x, y, z), (90, -17, 0))
    add_slot("back", rig, "chest", (0, 0.2, 1.1), (0, 150, 0))
    feet = elf.add_feet(rig)
    key_gesture("elven.shoot", weapons.SHOOT, rig, *feet).pose_markers.new("loose").frame = weapons.LOOSE
    animate(rig, *feet)
    _stash_actions(rig)
    _collect("rig")
    bodies.add_elf(rig)
    _collect("elven")


def orc() -> None:
    """Another body on the linked rig, with a clip that the elf lacks."""
    rig = _link("rig")
    bodies.add_orc(rig)
    bpy.ops.kitbake.set_asset(asset="elven", name="orc")
    key_gesture("orc.cheer", bodies.CHEER, rig, _own("leftFoot"), _own("rightFoot"))


def tunic() -> None:
    rig = _link("elven")
    bodies.add_slider(add_mesh("tunic@elven", elf.tunic_parts(_paints()), rig))


def armour() -> None:
    rig = _link("elven")
    bodies.add_slider(add_mesh("armour@elven", bodies.armour_parts(_paints()), rig))
    for part in ("torso", "hair"):
        bpy.ops.kitbake.hide_part(asset="elven", item="armour", object=part)


def cape() -> None:
    """Cloth, which is simulated in each of the elf's clips."""
    rig = _link("elven")
    elf.add_cape(_paints()["red"], rig)


def sword() -> None:
    _link("elven")
    add_mesh("sword@elven", elf.sword_parts(_paints())).parent = _own("slot.hand_r")


def axe() -> None:
    _link("elven")
    add_mesh("axe@elven", weapons.axe_parts(_paints())).parent = _own("slot.hand_r")


def bow() -> None:
    """The bow is drawn in one of the elf's clips. The arrow is an asset of its own, for the game to put on it."""
    _link("elven")
    paints = _paints()
    weapons.add_bow("bow@elven", "elven.shoot.bow", paints).parent = _own("slot.hand_l")
    bpy.ops.kitbake.set_item(asset="elven", item="bow", mode="bones")
    add_mesh("arrow", weapons.arrow_parts(paints)).location.x = 1


def flail() -> None:
    """It knows no character."""
    weapons.add_flail(_paints())


FILES = (elven, orc, tunic, armour, cape, sword, axe, bow, flail)


def build(folder: Path) -> None:
    """Save each of FILES under its name. The add-on has to be registered."""
    folder.mkdir(parents=True, exist_ok=True)
    bpy.context.preferences.filepaths.save_version = 0
    for fill in FILES:
        new_file()
        bpy.ops.wm.save_as_mainfile(filepath=str(folder / f"{fill.__name__}.blend"))  # Links are relative to it.
        fill()
        bpy.ops.wm.save_mainfile()


def _paints() -> elf.Paints:
    return elf.add_paints(elf.COLORS)


def _stash_actions(rig: Object) -> None:
    """Put each action on a muted NLA track of what it moves, so that it comes along with a link."""
    for action in bpy.data.actions:
        owner = bpy.data.objects.get(action.name.rpartition(".")[2], rig)
        track = owner.animation_data.nla_tracks.new()
        track.name, track.mute = "[Action Stash]", True
        track.strips.new(action.name, 1, action)


def _collect(name: str) -> None:
    """Move all that the scene has into a new collection."""
    top, collection = bpy.context.scene.collection, bpy.data.collections.new(name)
    for source, target in ((top.objects, collection.objects), (top.children, collection.children)):
        for member in list(source):
            target.link(member)
            source.unlink(member)
    top.children.link(collection)


def _link(collection: str) -> Object:
    """File > Link a collection of elven.blend, and make a library override of it. Returns the armature."""
    with bpy.data.libraries.load("//elven.blend", link=True, relative=True) as (_, wanted):
        wanted.collections = [collection]
    scene = bpy.context.scene
    wanted.collections[0].override_hierarchy_create(scene, scene.view_layers[0], do_fully_editable=True)
    return _own("elven")


def _own(name: str) -> Object:
    """The override, and not the linked object of the same name."""
    return bpy.data.objects[name, None]


def main(folder: Path) -> int:
    kitbake.register()
    with contextlib.redirect_stdout(io.StringIO()):  # Blender reports each save.
        build(folder)
    os.chdir(folder)
    for words in EXPORTS:
        print(f"\n$ kitbake export {words}", flush=True)
        if status := kitbake.cli.main(["export", *words.split()]):
            return status
    print(f"\nThe files are in {folder}. Try them on with `kitbake play {folder / 'export' / 'elven'}`.")
    return 0


if __name__ == "__main__":
    if len(sys.argv) != 2:
        print(f"usage: python {sys.argv[0]} FOLDER", file=sys.stderr)
    status = main(Path(sys.argv[1]).resolve()) if len(sys.argv) == 2 else 2
    sys.stdout.flush()
    os._exit(status)  # Some versions of bpy crash or hang in a normal exit.
