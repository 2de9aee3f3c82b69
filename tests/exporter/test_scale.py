"""`--scale` changes every length alike, and a Unit Scale is never ignored in silence."""

import bpy
import numpy as np
import pytest

from kitbake.core.problem import KitbakeError
from kitbake.exporter.pipeline import verify
from kitbake.exporter.settings import Settings
from support.deforming import add_modifier
from support.distance import distance_mm
from support.exports import export_scene
from support.rigs import channel, exported, message
from support.scenes import add_action, add_bend, add_box, save
from support.teams import add_hero, baked, link_rig
from support.three import play, read_index
from support.truth import sample

FRAMES = [1, 4, 11]


def off_mm(folder, clip, objects, factor, actions, item=None):
    """From Blender's own vertices, times the factor."""
    played = play(folder, clip, [(frame - 1) / 30 for frame in FRAMES], item)
    origin = read_index(folder)["origin"]
    expected = sample(objects, FRAMES, actions)
    return max(distance_mm(a.vertices + origin, b * factor) for a, b in zip(played, expected, strict=True))


@pytest.mark.parametrize(("mode", "scale", "factor"), [("bones", "Scene", 0.01), ("frames", "2.5", 2.5)])
def test_everything_is_scaled_alike_and_no_node_is(tmp_path, mode, scale, factor):
    hero = add_hero()
    hero.scene.unit_settings.scale_length = 0.01
    hero.rig.location = (3, 0, 0)
    flag = add_box("flag@rig", parent=hero.rig)
    add_modifier(flag, "BUILD", frame_start=-5, frame_duration=14)
    add_action("rig.bend.body", hero.body.data.shape_keys, {'key_blocks["smile"].value': {1: 0, 11: 1}}, assign=True)
    hero.bend.name = "rig.bend"
    add_action("step", hero.rig, {channel("lower", "location"): {1: (0, 0, 0), 11: (2, 0, 0)}})
    exported(tmp_path, mode=mode, scale=scale, root_motion=True)
    folder = tmp_path / "rig"
    index = read_index(folder)
    assert index["origin"] == pytest.approx([3 * factor, 0, 0])
    assert index["clips"]["step"]["root_motion"]["travel"] == pytest.approx([2 * factor, 0, 0])
    assert index["tolerance_mm"] == pytest.approx(min(1, 2 * factor))
    for item, shown in ((None, hero.body), ("tunic", hero.tunic), ("sword", hero.sword), ("flag", flag)):
        assert off_mm(folder, "bend", [shown], factor, {}, item) <= index["tolerance_mm"], item
    for matrix in play(folder, None)[0].nodes.values():
        assert np.linalg.norm(matrix[:3, :3], axis=0) == pytest.approx(1, abs=1e-5)
    assert verify(tmp_path).problems == ()


def test_a_unit_scale_is_warned_of_until_a_scale_is_given(tmp_path):
    units = add_hero().scene.unit_settings
    units.scale_length = 0.01
    assert "100 times" in message(exported(tmp_path, warnings=["unit-scale"]), "unit-scale")
    exported(tmp_path, scale="1")
    exported(tmp_path, scale="scene")
    units.scale_length = 0.1
    assert baked(export_scene(tmp_path, scale="scene")) == {"bend", "sway"}
    units.system = "NONE"  # Blender then ignores the Unit Scale.
    exported(tmp_path)


@pytest.mark.once
def test_added_clips_take_the_actors_factor(tmp_path):
    add_hero().scene.unit_settings.scale_length = 0.5
    save(tmp_path / "hero.blend")
    export_scene(tmp_path / "out", scale="scene")
    rig = link_rig(tmp_path / "hero.blend", tmp_path / "more.blend")
    add_bend("nod", rig, 40, bone="top")
    export_scene(tmp_path / "out", add=True)
    body = bpy.data.objects["body", None]
    assert off_mm(tmp_path / "out/rig", "nod", [body], 0.5, {rig: "nod"}) <= 1


@pytest.mark.parametrize("text", ["0", "-1", "nan", "inf", "0,01", "cm", "1e9"])
def test_what_is_no_scale_is_refused(text):
    with pytest.raises(KitbakeError, match="Use 'scene', or a number"):
        Settings(scale=text)
