"""examples/modular.py, exported as its guide says: in three.js and in the runtime, against Blender."""

import contextlib
import re
import subprocess
import sys

import bpy
import numpy as np
import pytest

from kitbake.cli import main
from kitbake.runtime import Actor
from support.distance import distance_mm
from support.equipment import changed, glb_files
from support.graphs import ROOT, code_blocks
from support.scenes import assign_action
from support.teams import open_file
from support.three import play_file, read_index, validate
from support.three_package import play_steps
from support.truth import errors_mm, sample

pytestmark = pytest.mark.once

CLIPS = ("idle", "walk", "run", "strike", "shoot")
BODY = ["head", "hair", "torso", "limbs"]
KINDS = dict.fromkeys(("tunic", "armour", "cape"), "skinned") | dict.fromkeys(("sword", "axe", "bow"), "rigid")
GUIDE = code_blocks("modular.md", "sh")[0].splitlines()


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("modular")
    done = subprocess.run([sys.executable, ROOT / "examples/modular.py", folder], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert re.findall(r"(?m)^\$ (.*)$", done.stdout) == GUIDE
    assert "warning" not in done.stdout + done.stderr
    return folder


def own(name):
    """The override, and not the linked object of the same name."""
    return bpy.data.objects[name, None]


def actions(clip, owner="elven"):
    """What plays the clip in the open file."""
    playing = {own("elven"): f"{owner}.{clip}"}
    for part, name in (("leftFoot", "leftFoot"), ("rightFoot", "rightFoot"), ("bow", "bow@elven")):
        if (name, None) in bpy.data.objects:
            playing[own(name)] = bpy.data.actions.get(f"{owner}.{clip}.{part}")
    return playing


def shown(names, clip, frame, owner="elven"):
    return sample([own(name) for name in names], [1, frame], actions(clip, owner))[-1]


def append(project, file, name):
    """Bring an object of another file into the scene, on the open file's rig if it is skinned."""
    with bpy.data.libraries.load(str(project / f"{file}.blend")) as (_, wanted):
        wanted.objects = [name]
    (added,) = wanted.objects
    bpy.context.scene.collection.objects.link(added)
    return added


def test_equipment_leaves_the_characters_files_as_they_are(project, tmp_path):
    validate(project / "export")
    assert main(["export", str(project / "elven.blend"), "-o", str(tmp_path), "--skeleton", "rig"]) == 0
    assert changed(project / "export/elven", glb_files(tmp_path / "elven")) == []
    items = read_index(project / "export/elven")["items"]
    assert {name: item["kind"] for name, item in items.items()} == KINDS
    tracks = {name: set(item["tracks"]) for name, item in items.items() if "tracks" in item}
    assert tracks == {"cape": set(CLIPS), "bow": {"shoot"}}


def test_all_files_verify_at_once(project):
    assert main(["verify", *map(str, project.glob("*.blend")), str(project / "export")]) == 0


@pytest.mark.parametrize("item", KINDS)
def test_an_item_plays_as_its_file_shows_it(project, item):
    folder = project / "export/elven"
    open_file(project / f"{item}.blend")
    mesh = own("bow" if item == "bow" else f"{item}@elven")
    actor = Actor.load(folder)
    actor.equip(item)
    for clip in CLIPS:
        assert max(errors_mm(folder, clip, [mesh], actions=actions(clip), item=item)) <= 1, clip
        actor.play_action(clip, 17)
        assert distance_mm(actor.vertices(item), shown([mesh.name], clip, 17)) <= 1, clip


def test_the_three_package_draws_the_bow_and_hides_what_the_armour_covers(project):
    steps = [{"clip": "shoot", "items": ["armour", "bow"], "seconds": 0.5}]
    (page,) = play_steps(project / "export/elven", steps)
    expected = []
    for file, names in (("armour", ["armour@elven", "head", "limbs"]), ("bow", ["bow"])):
        open_file(project / f"{file}.blend")
        expected.append(shown(names, "shoot", 16))
    assert distance_mm(page["vertices"], np.concatenate(expected)) <= 1


def test_each_character_plays_the_others_clips(project):
    export = project / "export"
    elven, orc = Actor.load(export / "elven"), Actor.load(export / "orc")
    assert elven.skinning_matrices().shape == orc.skinning_matrices().shape
    open_file(project / "orc.blend")
    (played,) = play_file(export / "orc/orc.glb", export / "elven/elven.strike.glb", [0.4])
    assert distance_mm(played.vertices, shown(BODY, "strike", 13)) <= 1

    open_file(project / "elven.blend")
    with bpy.data.libraries.load(str(project / "orc.blend")) as (found, wanted):
        wanted.actions = [name for name in found.actions if name.startswith("orc.")]
    expected = shown(BODY, "cheer", 13, "orc")
    (played,) = play_file(export / "elven/elven.glb", export / "orc/orc.cheer.glb", [0.4])
    assert distance_mm(played.vertices, expected) <= 1
    elven.play_action(*elven.add_clips(export / "orc/orc.cheer.glb"))
    elven.update(0.4)
    assert distance_mm(elven.vertices(), expected) <= 1


def test_the_guides_code_dresses_the_orc_as_blender_does(project):
    (code,) = code_blocks("modular.md", "python")
    names = {"seen": []}
    with contextlib.chdir(project):
        exec(re.sub(r"(?m)^(\S.*?) +# -> (.*)$", r"seen.append(((\1), \2))", code), names)
    assert len(names["seen"]) == code.count("# ->")
    assert [got for got, _ in names["seen"]] == [value for _, value in names["seen"]]
    orc, elven = names["orc"], names["elven"]

    open_file(project / "orc.blend")
    armour = append(project, "armour", "armour@elven")
    armour.parent = armour.modifiers["Armature"].object = own("elven")
    armour.data.shape_keys.key_blocks["stout"].value = 1
    flail = append(project, "flail", "flail_mesh").parent
    bpy.context.scene.collection.objects.link(flail)
    flail.parent = own("slot.hand_r")
    with bpy.data.libraries.load(str(project / "flail.blend")) as (_, wanted):
        wanted.actions = ["flail.spin"]
    assign_action(flail, wanted.actions[0])
    for part, objects in ((None, ["head", "limbs"]), ("armour", [armour.name]), ("flail", ["flail_mesh"])):
        assert distance_mm(orc.vertices(part), shown(objects, "walk", 7)) <= 1, part

    open_file(project / "bow.blend")
    own("arrow").parent, own("arrow").location = own("slot.nock"), (0, 0, 0)
    assert distance_mm(elven.vertices("arrow"), shown(["arrow"], "shoot", 22)) <= 1
