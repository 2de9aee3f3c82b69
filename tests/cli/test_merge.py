import shutil

import bpy
import numpy as np
import pytest

from kitbake.cli import main
from kitbake.formats.gltf.read import read_model
from support import scenes, truth
from support.distance import distance_mm
from support.gltf_files import document_of, edit, exported_puppet
from support.three import play_file, validate


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """In the puppet's folder. Gives the status, stdout and stderr."""
    monkeypatch.chdir(exported_puppet(tmp_path / "puppet"))

    def command(*words):
        capfd.readouterr()
        return main(["merge", *map(str, words)]), *capfd.readouterr()

    return command


def clips_in(path):
    return [animation["name"] for animation in document_of(path).get("animations", ())]


@pytest.mark.once
@pytest.mark.parametrize(
    "clips",
    [["walk.glb", "run.glb"], ["walk.glb; run.glb;"], [' ;"walk.glb";;', "run.glb"], ["a;b.glb", "run.glb"], ["loose"]],
)
def test_ways_to_name_clips(run, tmp_path, clips):
    shutil.copy("walk.glb", "a;b.glb")
    (tmp_path / "puppet/loose").mkdir()
    shutil.copy("walk.glb", "loose/1.GLB")
    shutil.copy("run.glb", "loose/2.glb")
    status, out, err = run("puppet.glb", *clips, "-o", "../out.glb")
    assert (status, err, clips_in(tmp_path / "out.glb")) == (0, "", ["walk", "run"])
    assert out.startswith("Merged 2 clips into ../out.glb\n  walk  1.00 s")


@pytest.mark.once
@pytest.mark.parametrize("words", [["."], ["puppet.kit.json"], ["puppet.glb", "."], [".", "."]])
def test_an_actors_folder(run, tmp_path, words):
    status, out, _ = run(*words, "--equip", "sword", "--equip", "tunic@puppet", "-o", "../out.glb")
    assert (status, len(clips_in(tmp_path / "out.glb"))) == (0, 15)
    assert out.startswith("Merged 15 clips and 2 items (sword, tunic) into")


@pytest.mark.once
def test_a_timeline_shows_its_ranges(run):
    _, out, _ = run("puppet.glb", "run.glb", "walk.glb", "--timeline", "-o", "all.glb")
    assert out.splitlines()[1:] == [
        "  run   0.000 to 0.500 s  run.glb",
        "  walk  0.600 to 1.600 s  walk.glb",
        "The ranges are in all.ranges.json",
    ]


def rename_leg(document):
    document["nodes"][2]["name"] = "limb"


def drop_skin(document):
    del document["skins"], document["nodes"][7]["skin"]


@pytest.mark.once
@pytest.mark.parametrize(
    ("change", "words", "kept"),
    [
        (lambda document: document["animations"][0].update(name="walk"), "'walk' came from walk.glb already", False),
        (lambda document: document.pop("animations"), "It has no animation", False),
        (drop_skin, "It has no skeleton", True),
        (rename_leg, "lacks these joints or nodes, so their tracks are left out: limb.", True),
        (
            lambda document: document["nodes"][1].update(translation=[0, 1.01, 0]),
            "differs from the model's at hips",
            True,
        ),
    ],
)
def test_warnings_name_the_file_and_the_rest_is_merged(run, tmp_path, change, words, kept):
    edit(edit(tmp_path / "puppet/run.glb", change), lambda document: document["asset"].pop("extras"))
    status, _, err = run("puppet.glb", "walk.glb", "run.glb", "bend.glb", "-o", "../out.glb")
    (line,) = err.splitlines()
    assert status == 0 and line.startswith("warning: run.glb: ") and words in line
    assert clips_in(tmp_path / "out.glb") == ["walk", *["run"] * kept, "bend"]
    validate(tmp_path / "out.glb")


@pytest.mark.once
@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("puppet.glb absent.glb -o out.glb", 1, "absent.glb: It cannot be read"),
        ("puppet.glb walk.glb cut.glb -o out.glb", 1, "cut.glb: This is no valid glTF"),
        ("puppet.glb --equip swrod -o out.glb", 1, "Its items are: sword, tunic"),
        ("out.glb --equip sword -o new.glb", 1, "No index beside it"),
        (".. -o out.glb", 1, "actor folders: puppet"),
        ("puppet.glb walk.glb -o puppet.glb", 1, "one of the inputs"),
        ("puppet.glb walk.glb -o run.glb", 1, "one of the inputs"),
        ("puppet.glb walk.glb -o out.glb/a.glb", 1, "cannot be written"),
        ("puppet.glb walk.glb -o out.fbx", 2, "is a .glb"),
    ],
)
def test_bad_input_changes_no_file(run, tmp_path, words, status, message):
    folder = tmp_path / "puppet"
    (folder / "cut.glb").write_bytes((folder / "run.glb").read_bytes()[:-8])
    shutil.copy("puppet.glb", "out.glb")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    found, out, err = run(*words.split())
    assert (found, out) == (status, "") and message in err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(("form", "suffix"), [("GLB", ".glb"), ("GLTF_SEPARATE", ".gltf")])
def test_files_from_blenders_own_exporter(empty_scene, run, tmp_path, form, suffix):
    rig = scenes.add_rig(location=(1, 0, 0))
    body = scenes.add_tube(rig=rig)
    body.data.uv_layers.new()
    material = bpy.data.materials.new("paint")
    material.use_nodes = True
    image, shader = material.node_tree.nodes.new("ShaderNodeTexImage"), material.node_tree.nodes["Principled BSDF"]
    image.image = bpy.data.images.new("my image", 2, 2)
    material.node_tree.links.new(image.outputs[0], shader.inputs["Base Color"])
    shader.inputs["Coat Weight"].default_value = 0.5
    body.data.materials.append(material)

    def export(name, **options):
        bpy.ops.export_scene.gltf(filepath=str(tmp_path / f"{name}{suffix}"), export_format=form, **options)
        return tmp_path / f"{name}{suffix}"

    model, clips, expected = export("model"), [], {}
    # The second is exported without its mesh, and its keys as curves.
    for name, bone, options in (("bow", "upper", {}), ("sway", "lower", {"use_selection": True})):
        action = scenes.add_bend(name, rig, 70, bone=bone, axis=(1, 0, 1), assign=True)
        expected[name] = truth.sample([body], [1, 4, 10])
        empty_scene.frame_set(1)
        rig.select_set(True)
        clips.append(export(name, **options))
        bpy.data.actions.remove(action)
    out = tmp_path / "out" / "all.glb"
    assert run(model, *clips, "-o", out)[::2] == (0, "")
    validate(out)
    assert clips_in(out) == ["bow", "sway"]
    for name, clouds in expected.items():
        for frame, cloud in zip(play_file(out, out, np.array([1, 4, 10]) / 30, animation=name), clouds, strict=True):
            assert distance_mm(frame.vertices, cloud) < 0.1
    before, after = read_model(model), read_model(out)
    assert after.materials == before.materials and "KHR_materials_clearcoat" in document_of(out)["extensionsUsed"]
    assert after.textures[0].data == (before.textures[0].data or (tmp_path / "my image.png").read_bytes())
