"""Exports with `compress`, against Blender."""

import gzip
import subprocess

import bpy
import numpy as np
import pytest

from kitbake.cli import main
from kitbake.core.problem import KitbakeError
from kitbake.exporter.pipeline import export, verify
from kitbake.exporter.settings import Settings
from kitbake.formats import merge
from kitbake.runtime import Actor
from support.compression import compressed_files, lacks_library, needs_library
from support.distance import distance_mm
from support.equipment import Outfitter, add_cape, add_twisting_outfit, changed, glb_files
from support.exports import contents, export_file, export_scene
from support.gltf_files import document_of
from support.scenes import add_action, add_bend, add_rig, add_tube, reset
from support.teams import add_hero, baked, codes, export_again, open_file
from support.three import GLTFPACK, play, play_file, read_index, validate
from support.three_package import play_steps
from support.truth import sample, worst_mm

TIMES = np.arange(11) / 30


def add_swell(name, rig, factor=40):
    return add_action(name, rig, {'pose.bones["lower"].scale': {1: (1, 1, 1), 11: (factor,) * 3}})


def paths_in(file):
    return {channel["target"]["path"] for channel in document_of(file)["animations"][0]["channels"]}


@needs_library
def test_an_actor_with_every_kind_of_item_plays_everywhere(tmp_path):
    hero = add_hero()
    add_twisting_outfit("plate", hero.rig)
    add_cape("cape", hero.rig)
    out, folder = tmp_path / "out", tmp_path / "out/rig"
    assert codes(export_scene(out, compress=True, merged=True)) == []
    validate(folder)
    assert compressed_files(folder) == {True}
    index, actions = read_index(folder), {hero.rig: "bend"}
    assert [item["kind"] for item in index["items"].values()] == ["baked", "skinned", "rigid", "skinned"]
    assert index["correctives"]
    assert "scale" not in paths_in(folder / "rig.bend.glb")
    for item in (None, *index["items"]):
        assert worst_mm(folder, "bend", [f"{item}@rig" if item else "body"], actions=actions, item=item) <= 1

    # The index, `verify` and `inspect` go by the same numbers.
    report = verify(out)
    assert report.problems == ()
    for clip in report.assets[0].clips:
        assert clip.error_mm == pytest.approx(index["clips"][clip.name]["error_mm"], abs=0.05)
    assert main(["inspect", str(folder)]) == 0

    # The merged file adds no error, and both runtimes play the folder.
    merged = folder / index["merged"]
    for alone, frame in zip(
        play_file(merged, merged, TIMES, animation="bend"), play(folder, "bend", TIMES), strict=True
    ):
        assert distance_mm(alone.vertices, frame.vertices) < 1e-3
    expected = sample([f"{item}@rig" for item in index["items"]] + ["body"], [1, 7], actions)[1]
    steps = [{"clip": clip, "items": list(index["items"]), "seconds": 0.2} for clip in ("sway", "bend")]
    assert distance_mm(play_steps(folder, steps)[1]["vertices"], expected) <= 1
    actor = Actor.load(folder)
    for item in index["items"]:
        actor.equip(item)
    actor.play_action("bend")
    actor.update(0.2)
    assert distance_mm(np.concatenate([actor.vertices(item) for item in (None, *index["items"])]), expected) <= 1

    for compress in (False, True):
        merge(folder, [], worn := tmp_path / "worn.glb", equip=index["items"], compress=compress)
        validate(worn)
        assert distance_mm(play_file(worn, worn, [0.2], animation="bend")[0].vertices, expected) <= 1

    before = contents(out)
    assert not baked(export_scene(out, compress=True, merged=True))
    assert contents(out) == before


@needs_library
@pytest.mark.parametrize(
    ("size", "settings"),
    [(0.01, {}), (60, {}), (1, {"tolerance": 0.02}), (1, {"mode": "frames", "compact": True})],
    ids=["tiny", "huge", "exact", "frames"],
)
def test_the_tolerance_holds_at_any_size(tmp_path, size, settings):
    reset()
    rig = add_rig()
    rig.scale = (size,) * 3
    body = add_tube(rig=rig)
    add_bend("bend", rig)
    assert codes(export_scene(tmp_path, compress=True, **settings)) == []
    tolerance = read_index(tmp_path / "rig")["tolerance_mm"]
    assert worst_mm(tmp_path / "rig", "bend", [body], actions={rig: "bend"}) <= tolerance
    export_scene(tmp_path / "plain", **settings)
    ours, plain = (play(out / "rig", "bend", [0.2], normals=True)[0] for out in (tmp_path, tmp_path / "plain"))
    np.testing.assert_allclose(ours.meshes["body"].normals, plain.meshes["body"].normals, atol=0.03)


@needs_library
def test_a_clip_that_scales_up_gets_a_finer_model(tmp_path):
    team = Outfitter(tmp_path)
    team.start(compress=True)
    before = glb_files(team.folder)
    (problem,) = team.add("swell", add_swell).problems
    assert "compression" in problem.cause
    assert "actor's own file" in problem.remedy
    assert "rig.glb" not in changed(team.folder, before)
    assert codes(team.edit_hero(lambda rig: None, compress=True)) == []
    open_file(tmp_path / "swell.blend")
    assert codes(export_scene(team.out, add=True)) == []
    assert "scale" in paths_in(team.folder / "rig.bend.glb"), "Some engines would keep the other clip's."
    team.assert_plays()

    hero = add_hero()
    add_swell("swell", hero.rig)
    assert codes(export_scene(out := tmp_path / "own", compress=True)) == []
    assert worst_mm(out / "rig", "swell", [hero.sword], actions={hero.rig: "swell"}, item="sword") <= 1
    assert not baked(export_again(out, compress=True))


@needs_library
def test_what_other_files_add_follows_the_actor_on_and_off(tmp_path):
    def twist(hero):
        hero.body.modifiers["Armature"].use_deform_preserve_volume = True

    team = Outfitter(tmp_path)
    team.start(twist, compress=True)
    before = glb_files(team.folder)
    assert codes(team.add("lean", lambda name, rig: add_bend(name, rig, 40))) == []
    assert codes(team.add_items("plate", lambda rig: add_twisting_outfit("plate", rig))) == ["item-without-clips"]
    assert changed(team.folder, before) == []
    assert compressed_files(team.folder) == {True}
    for compress in (False, True):
        open_file(team.hero)
        export_scene(team.out, compress=compress)
        assert compressed_files(team.folder) == {compress}
        assert ("scale" in paths_in(team.folder / "rig.lean.glb")) != compress
        team.assert_plays((("body", None),))
        assert team.worst("plate", "plate") <= 1


@needs_library
def test_one_file_is_about_as_small_as_gltfpacks(real_files, tmp_path):
    actor = "RobotArmature"
    folder = export_file(real_files / "robot.blend", tmp_path, correctives=0, compress=True, merged=True) / actor
    bpy.ops.export_scene.gltf(filepath=str(tmp_path / "blender.glb"))
    subprocess.run([*GLTFPACK, "-cc", "-i", tmp_path / "blender.glb", "-o", tmp_path / "peer.glb"], check=True)
    ours, peer = (
        len(gzip.compress(file.read_bytes())) for file in (folder / f"{actor}.merged.glb", tmp_path / "peer.glb")
    )
    assert ours <= 1.15 * peer


@pytest.mark.parametrize("engine", ["godot", "bevy", "raylib"])
def test_engines_that_cannot_decode_it_refuse_it(engine):
    with pytest.raises(KitbakeError, match=r"EXT_meshopt_compression\. Leave it off"):
        Settings.of(engine=engine, compress=True)


@lacks_library
def test_without_the_library_the_folder_stays_as_it_is(tmp_path):
    add_hero()
    export_scene(tmp_path)
    before = contents(tmp_path)
    (problem,) = export(tmp_path, Settings(compress=True)).problems
    assert (problem.code, problem.severity) == ("no-meshopt", "error")
    assert contents(tmp_path) == before
