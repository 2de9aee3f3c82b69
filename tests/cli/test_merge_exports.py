"""Merging what Kitbake itself exported, with Blender as the truth."""

import bpy
import numpy as np
import pytest

from kitbake.formats import convert, merge
from kitbake.formats.gltf.read import read_model
from kitbake.runtime import Actor
from support import elven, scenes, teams, truth
from support.distance import distance_mm
from support.exports import export_scene
from support.three import play_file, read_index, validate

pytestmark = [pytest.mark.once, pytest.mark.filterwarnings("ignore::DeprecationWarning")]


def worst_mm(file, animation, times, clouds, origin=0):
    played = play_file(file, file, times, animation=animation)
    return max(distance_mm(frame.vertices + origin, cloud) for frame, cloud in zip(played, clouds, strict=True))


@pytest.mark.parametrize("export", ["elf_export", "elf_frames_export"])
def test_the_equipped_elf(request, elf_blend, tmp_path, export):
    folder = request.getfixturevalue(export)
    index = read_index(folder)
    bpy.ops.wm.open_mainfile(filepath=str(elf_blend))
    apart = merge(folder, [], tmp_path / "apart.glb", equip=elven.ITEMS)
    joined = merge(folder, [], tmp_path / "joined.glb", equip=elven.ITEMS, timeline=True)
    assert not apart.problems + joined.problems and {clip.name for clip in joined.clips} == set(elven.FRAMES)
    validate(tmp_path)
    for clip in joined.clips:
        frames = elven.FRAMES[clip.name][:-1:15]  # From the first, where the cloth starts.
        clouds = truth.sample(elven.OBJECTS, frames, elven.actions(clip.name))
        times = (np.array(frames) - 1) / index["clips"][clip.name]["fps"]
        assert worst_mm(tmp_path / "apart.glb", clip.name, times, clouds, index["origin"]) <= 1
        assert worst_mm(tmp_path / "joined.glb", "timeline", times + clip.start, clouds, index["origin"]) <= 1


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize("mode", ["bones", "frames"])
def test_the_exports_option_with_shape_keys_and_a_material_track(empty_scene, tmp_path, mode, compact):
    rig = scenes.add_rig()
    body = scenes.add_tube(rig=rig)
    body.shape_key_add()
    body.shape_key_add(name="bulge").data[40].co.x += 0.5
    material = bpy.data.materials.new("paint")
    material.use_nodes = True
    body.data.materials.append(material)
    scenes.add_bend("bend", rig, assign=True)
    scenes.add_action("swell", body.data.shape_keys, {'key_blocks["bulge"].value': {1: 0, 11: 1}}, assign=True)
    alpha = material.node_tree.nodes["Principled BSDF"].inputs["Alpha"].path_from_id("default_value")
    scenes.add_action("fade", material.node_tree, {alpha: {1: 1, 11: 0}}, assign=True)
    export_scene(tmp_path, merged=True, mode=mode, compact=compact)
    file = tmp_path / "rig" / read_index(tmp_path / "rig")["merged"]
    validate(file)
    assert worst_mm(file, "bend", np.arange(10) / 30, truth.sample([body], range(1, 11))) <= 1
    model = read_model(file)
    (fade,) = (t for clip in model.clips if clip.name == "bend" for t in clip.tracks if t.is_material)
    assert fade.sample(np.array([0, 5, 10]) / 30)[:, 3] == pytest.approx([1, 0.5, 0], abs=0.01)
    assert [(each["name"], each["alphaMode"]) for each in model.materials] == [("paint", "BLEND")]


@pytest.mark.parametrize(("mode", "frames"), [("bones", (1, 11)), ("frames", (1, 11)), ("bones", (1, 1))])
def test_a_clip_that_the_artist_called_reset(empty_scene, tmp_path, mode, frames):
    rig = scenes.add_rig()
    body = scenes.add_tube(rig=rig)
    scenes.add_bend("sway", rig, bone="lower")
    scenes.add_bend("RESET", rig, frames=frames, assign=True)
    times = np.arange(0, frames[1], 4)
    clouds = truth.sample([body], times + 1)
    assert export_scene(tmp_path, merged=True, mode=mode).problems == ()
    folder = tmp_path / "rig"
    apart = merge(folder, [], tmp_path / "apart.glb")
    joined = merge(folder, [], tmp_path / "joined.glb", timeline=True)
    assert [clip.name for clip in apart.clips] == [clip.name for clip in joined.clips] == ["RESET", "sway"]
    assert apart.problems == ()
    validate(tmp_path)
    for file, animation in ((folder / "rig.merged.glb", "RESET"), (tmp_path / "joined.glb", "timeline")):
        assert worst_mm(file, animation, times / 30, clouds) <= 1
    assert "RESET" in Actor.load(tmp_path / "apart.glb").clips
    assert "RESET" not in Actor.load(folder / "rig.glb").clips
    assert convert(folder / "rig.RESET.glb", tmp_path / "reset.htr").clip == "RESET"


def test_the_exports_option_reports_what_it_leaves_out(tmp_path):
    teams.add_hero()
    hero, out = scenes.save(tmp_path / "hero.blend"), tmp_path / "out"
    export_scene(out)
    rig = teams.link_rig(hero, tmp_path / "moves.blend")
    scenes.add_bend("wave", rig, assign=True)
    scenes.save(tmp_path / "moves.blend")
    export_scene(out, add=True)
    (out / "rig/rig.wave.glb").write_bytes((out / "rig/rig.bend.glb").read_bytes())
    teams.open_file(hero)
    for _ in range(2):
        (problem,) = (each for each in export_scene(out, merged=True).problems if each.code == "clip-exists")
        assert problem.subject == "rig.merged.glb"
        assert problem.cause.startswith("rig.wave.glb: A clip 'bend' came from rig.bend.glb already")
    teams.open_file(tmp_path / "moves.blend")
    assert export_scene(out, add=True).problems == ()


def test_clips_cross_between_kitbake_blenders_exporter_and_htr(empty_scene, tmp_path):
    rig = scenes.add_rig()
    body = scenes.add_tube(rig=rig)
    bpy.ops.export_scene.gltf(filepath=str(tmp_path / "stock_model.glb"))
    scenes.add_bend("sway", rig, bone="lower", axis=(1, 0, 1), frames=(0, 10), assign=True)
    clouds = truth.sample([body], range(10))
    bpy.ops.export_scene.gltf(filepath=str(tmp_path / "stock_clip.glb"))
    export_scene(tmp_path)
    convert(tmp_path / "rig/rig.sway.glb", tmp_path / "sway.htr")
    convert(tmp_path / "sway.htr", tmp_path / "htr_clip.glb")
    for model, clip in [
        ("rig/rig.glb", "stock_clip.glb"),
        ("rig/rig.glb", "htr_clip.glb"),
        ("stock_model.glb", "rig/rig.sway.glb"),
    ]:
        assert merge(tmp_path / model, tmp_path / clip, tmp_path / "out.glb").problems == ()
        validate(tmp_path / "out.glb")
        assert worst_mm(tmp_path / "out.glb", "sway", np.arange(10) / 30, clouds) <= 1
