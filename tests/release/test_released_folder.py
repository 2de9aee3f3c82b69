"""An actor's folder that a release wrote still plays, and can still be exported over."""

import json
import shutil

import bpy
import numpy as np
import pytest

from kitbake.cli import main
from kitbake.formats import convert
from kitbake.runtime import Actor
from support.distance import distance_mm
from support.scenes import add_action, assign_action, save, turn
from support.three import play, play_file, read_index, validate
from support.truth import sample

OWN_CLIPS = ("bend", "stretch", "sway", "twist", "walk")
PARTS = {None: "body", "sword": "sword@rig", "tunic": "tunic@rig", "cape": "cape@rig"}
FRAMES = (1, 4, 8, 11)
TIMES = [(frame - 1) / 30 for frame in FRAMES]


def open_file(path):
    bpy.ops.wm.open_mainfile(filepath=str(path))
    return bpy.data.objects["rig"]


def blender_shows(clip):
    """Return the vertices of each part on each of FRAMES, in the open file."""
    actions = {"rig": clip}
    if clip == "bend":
        actions[bpy.data.objects["body"].data.shape_keys] = "rig.bend.body"
    return {item: sample([name], FRAMES, actions) for item, name in PARTS.items()}


@pytest.fixture(scope="module")
def truth(release, tmp_path_factory):
    """Give what Blender shows in each stored clip."""
    copy = shutil.copytree(release, tmp_path_factory.mktemp("truth") / "stored")
    open_file(copy / "hero.blend")
    shown = {clip: blender_shows(clip) for clip in OWN_CLIPS}
    open_file(copy / "wave.blend")
    return shown | {"wave": blender_shows("wave")}


def assert_plays(folder, truth):
    """Check that the folder has these clips, and that three.js and the runtime show them as Blender does."""
    validate(folder)
    actor = Actor.load(folder)
    assert set(actor.clips) == set(truth)
    for item in filter(None, PARTS):
        actor.equip(item)
    for clip, parts in truth.items():
        actor.play_action(clip)
        for item, clouds in parts.items():
            for frame, played, expected in zip(FRAMES, play(folder, clip, TIMES, item), clouds, strict=True):
                actor.set_action_frame(frame)
                assert distance_mm(played.vertices, expected) <= 1, ("three.js", clip, item, frame)
                assert distance_mm(actor.vertices(item), expected) <= 1, ("runtime", clip, item, frame)


def add_squash(rig):
    """Add an action that needs nodes which the stored tree lacks."""
    keys = {
        'pose.bones["lower"].scale': {1: (1, 1, 1), 11: (1.5, 0.6, 1.5)},
        'pose.bones["upper"].rotation_quaternion': {1: turn(0), 11: turn(40)},
    }
    return add_action("squash", rig, keys)


def run_json(capfd, *words):
    capfd.readouterr()
    status = main([*map(str, words), "--json"])
    printed = capfd.readouterr()
    assert status == 0, printed.err
    return json.loads(printed.out)


def codes(report):
    return {problem["code"] for file in report["files"] for problem in file["problems"]}


def key_paths(value, path=""):
    """Return the path of every key in a JSON value, with the entries of a list counted as one."""
    if isinstance(value, list):
        return {found for entry in value for found in key_paths(entry, f"{path}[]")}
    inner = value.items() if isinstance(value, dict) else ()
    return {path}.union(*(key_paths(entry, f"{path}.{key}") for key, entry in inner))


def names_in(folder):
    """Return what a game refers to: the files, the nodes, and the modes and kinds."""
    index = read_index(folder)
    return {
        "files": {path.name for path in folder.iterdir()},
        "nodes": {node for item in (None, *index["items"]) for node in play(folder, None, item=item)[0].nodes},
        "clips": {name: (clip["file"], clip["mode"], clip["source"]) for name, clip in index["clips"].items()},
        "items": {name: (item["file"], item["kind"], item.get("slot")) for name, item in index["items"].items()},
        "slots": {name: slot["node"] for name, slot in index["slots"].items()},
    }


def test_it_plays(stored, truth):
    assert_plays(stored / "out/rig", truth)
    actor = Actor.load(stored / "out/rig")
    actor.play_action("bend")
    assert [event.name for event in actor.update(0.3)] == ["bent"]
    actor.equip("belt")
    assert not actor.is_visible("belt")
    actor.play_action("walk")
    actor.update(1)
    assert actor.root_travel == pytest.approx([0, 0, 1], abs=1e-3)


def test_verify_accepts_it(stored, capfd):
    # The belt is past the tolerance in `twist`, as it was when it was exported.
    exact = [clip for clip in OWN_CLIPS if clip != "twist"]
    only = [f"--only=rig.{clip}" for clip in exact]
    for file, words, clips in (("hero.blend", only, exact), ("wave.blend", [], ["wave"])):
        report = run_json(capfd, "verify", stored / file, stored / "out", *words)
        assert {clip["name"] for clip in report["files"][0]["assets"][0]["clips"]} == set(clips)
        assert codes(report) == set()


def test_inspect_and_merge_accept_it(stored, truth, capfd):
    assert main(["inspect", str(stored / "out/rig")]) == 0
    assert {*truth, "sword", "tunic", "cape", "belt"} <= set(capfd.readouterr().out.split())
    merged = stored / "merged.glb"
    assert main(["merge", str(stored / "out/rig"), "--equip", "sword", "-o", str(merged)]) == 0
    validate(merged)
    for clip, parts in truth.items():
        (last,) = play_file(merged, merged, TIMES[-1:], animation=clip)
        assert distance_mm(last.vertices, [*parts[None][-1], *parts["sword"][-1]]) <= 1, clip


def test_an_export_over_it_keeps_the_added_clip_the_names_and_the_reports_keys(stored, truth, capfd):
    folder = stored / "out/rig"
    names, index = names_in(folder), read_index(folder)
    report = run_json(capfd, "export", stored / "hero.blend", "-o", stored / "out", "--force")
    assert codes(report) == set()  # Correctives have mended the release's one warning.
    assert names_in(folder) == names
    assert_plays(folder, truth)
    assert key_paths(index | {"build": None}) - key_paths(read_index(folder)) == set()
    warned = run_json(capfd, "export", stored / "hero.blend", "-o", stored / "out", "--correctives", "0")
    assert key_paths(json.loads((stored / "report.json").read_bytes())) - key_paths(warned) == set()


@pytest.mark.parametrize("only", ["", "rig.squash"], ids=["all clips", "only the new clip"])
def test_a_new_node_tree_converts_the_stored_clips(stored, truth, only):
    folder = stored / "out/rig"
    tree = read_index(folder)["tree"]
    add_squash(open_file(stored / "hero.blend"))
    assert bpy.ops.export_scene.kitbake(directory="//out", only=only) == {"FINISHED"}
    assert read_index(folder)["tree"] != tree
    assert_plays(folder, truth | {"squash": blender_shows("squash")})


def test_a_further_file_adds_its_clip(stored, truth, capfd):
    folder = stored / "out/rig"
    tree = read_index(folder)["tree"]
    rig = open_file(stored / "wave.blend")
    bpy.data.actions.remove(bpy.data.actions["wave"])
    assign_action(rig, add_squash(rig))
    squash = blender_shows("squash")
    report = run_json(capfd, "export", save(stored / "squash.blend"), "-o", stored / "out", "--add")
    assert codes(report) <= {"part-not-linked"}
    assert read_index(folder)["tree"] != tree
    assert_plays(folder, truth | {"squash": squash})


def test_the_graph_takes_its_transitions(stored, truth):
    actor = Actor.load(stored / "out/rig")
    actor.use_graph(stored / "rig.graph.xml")
    assert (actor.state, actor.trigger("greet")) == ("rest", False)
    actor.parameters["speed"] = 3
    actor.update(TIMES[1])
    assert actor.state == "move"
    assert distance_mm(actor.vertices(), truth["bend"][None][1]) <= 1
    actor.parameters["lean"] = 1
    actor.update(TIMES[2] - TIMES[1])
    assert distance_mm(actor.vertices(), truth["wave"][None][2]) <= 1
    assert actor.trigger("greet")
    actor.update(0.45)
    assert actor.state == "greet"
    actor.update(0.1)
    assert actor.state == "aim"
    assert (actor.trigger("stop"), actor.state) == (True, "rest")


def test_the_htr_file_plays_converts_and_imports(stored, truth):
    actor = Actor.load(stored / "out/rig")
    assert convert(stored / "wave.htr", stored / "captured.glb").problems == ()
    for file in ("wave.htr", "captured.glb"):
        (name,) = actor.add_clips(stored / file, f"from {file}")
        actor.play_action(name)
        actor.update(TIMES[2])
        assert distance_mm(actor.vertices(), truth["wave"][None][2]) <= 1, file
    open_file(stored / "wave.blend")
    assert bpy.ops.import_anim.kitbake_htr(filepath=str(stored / "wave.htr")) == {"FINISHED"}
    bpy.context.scene.frame_set(8)
    rigs = bpy.data.objects["rig"], bpy.context.view_layer.objects.active
    original, imported = (np.array(rig.matrix_world @ rig.pose.bones["top"].head) for rig in rigs)
    assert rigs[0] != rigs[1]
    assert imported == pytest.approx(original, abs=1e-3)
