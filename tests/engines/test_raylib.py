"""Files for raylib, played in raylib, against Blender."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from kitbake.exporter.pipeline import verify
from kitbake.formats.gltf.read import read_model
from kitbake.runtime import Actor
from support.distance import distance_mm, nearest
from support.equipment import Outfitter, add_bow
from support.exports import export_scene
from support.rigs import exported
from support.scenes import add_action, add_bend, add_box, add_mesh, add_rig, curves_of
from support.teams import add_stretch, add_texture, export_again, open_file
from support.three import HERE, read_index, validate
from support.truth import sample
from support.window import virtual_display

pytestmark = [pytest.mark.once, pytest.mark.skipif(not shutil.which("Xvfb"), reason="it needs Xvfb")]


@pytest.fixture(scope="module")
def play():
    """A function from [folder, earlier clip, clip, seconds, items] lists to the vertices by part for each."""
    with virtual_display((64, 64)) as display:

        def run(requests):
            options = {"input": json.dumps(requests, default=str), "env": {**os.environ, "DISPLAY": display}}
            done = subprocess.run(
                [sys.executable, HERE / "raylib_player.py"], capture_output=True, text=True, **options
            )
            assert done.returncode == 0, done.stderr
            answers = json.loads(done.stdout.splitlines()[-1])
            return [{name or None: np.array(points) for name, points in parts.items()} for parts in answers]

        yield run


def corrected_vertices(file):
    """How many vertices of a file a corrective or the key `dent` moves, with those at one place counted once."""
    moved = [np.empty((0, 3))]
    for mesh in read_model(file).meshes:
        if correctives := [n for n, name in enumerate(mesh.target_names) if name.startswith(("corrective_", "dent"))]:
            moved += (own.positions[own.target_positions[correctives].any(axis=(0, 2))] for own in mesh.primitives)
    return len(np.unique(np.concatenate(moved), axis=0))


def test_all_that_needs_no_corrective_is_within_the_tolerance(subject, play, tmp_path):
    folder = subject.export(tmp_path, "raylib")
    validate(folder)
    index = read_index(folder)
    played = play([[folder, each.after, each.clip, each.seconds, each.items] for each in subject.moments])
    for moment, parts in zip(subject.moments, played, strict=True):
        for part, expected in moment.parts.items():
            # From Blender's vertices to raylib's, since raylib also draws the parts of the body that an item covers.
            misses = (nearest(expected, parts[part] + index["origin"]) > 0.001).sum()
            allowed = corrected_vertices(folder / (index["items"][part]["file"] if part else index["model"]))
            assert misses <= allowed, (moment.clip, part)


def assert_plays(play, folder, clip, objects, actions, frames=range(1, 12)):
    played = play([[folder, clip, clip, (frame - 1) / 30, []] for frame in frames])
    for frame, parts, expected in zip(frames, played, sample(objects, frames, actions), strict=True):
        shown = parts[None] + read_index(folder)["origin"]
        assert distance_mm(shown, expected) <= 1, frame


def test_objects_jumps_and_the_last_frame_play(empty_scene, play, tmp_path):
    """Plain glTF has no joints for these, and a `STEP` track beside a linear one."""
    chest = add_box("chest", (1, 1, 1))
    lid = add_box("lid", (1, 1, 0.1), parent=chest, location=(0, 0, 0.6))
    keys = {"rotation_euler": {1: (0, 0, 0), 19: (0.6, 0, 0)}, "scale": {1: (1, 1, 1), 5: (3, 3, 3)}}
    for curve in curves_of(add_action("swing", lid, keys, assign=True)):
        curve.keyframe_points[0].interpolation = "CONSTANT" if curve.data_path == "scale" else "LINEAR"
    add_action("open", chest, {"hide_render": {1: False, 9: True, 12: False}}, assign=True)
    exported(tmp_path, engine="raylib")
    assert verify(tmp_path).problems == ()
    tracks = read_model(tmp_path / "chest/chest.open.glb").clips[0].tracks
    assert {track.interpolation for track in tracks} == {"LINEAR"}  # For raylib 6.0.
    assert_plays(play, tmp_path / "chest", "open", [chest, lid], {lid: "swing", chest: "open"}, range(1, 20))
    actor = Actor.load(tmp_path / "chest")
    actor.play_action("open", 7)
    assert distance_mm(actor.vertices(), sample([chest, lid], [7])[0]) <= 1


def test_a_mesh_of_more_vertices_than_shorts_can_number(empty_scene, play, tmp_path):
    rig, side = add_rig(), 260
    points = [(x / side, 0, 2 * z / side) for z in range(side) for x in range(side)]
    faces = [(a, a + 1, a + side + 1, a + side) for a in range(side * (side - 1)) if a % side < side - 1]
    sheet = add_mesh("sheet", points, faces, parent=rig)
    sheet.vertex_groups.new(name="upper").add(range(len(points)), 1, "REPLACE")
    sheet.modifiers.new("Armature", "ARMATURE").object = rig
    sheet.data.shade_smooth()
    add_bend("bend", rig)
    assert export_scene(tmp_path, engine="raylib").problems == ()
    assert_plays(play, tmp_path / "rig", "bend", [sheet], {rig: "bend"}, [6])


def test_clips_and_items_of_other_files_play_when_the_engine_changes(play, tmp_path):
    team = Outfitter(tmp_path)
    team.start(lambda hero: add_texture(hero.body, hero.tunic), shared_textures=True)
    team.add("wave")
    team.add_items("bow", lambda rig: add_bow("bow", parent=rig, bone="top"))
    team.edit_hero(lambda rig: None, engine="raylib", shared_textures=True)
    team.add("stretch", add_stretch)  # It needs further nodes, so every file is converted.
    team.assert_verifies()
    validate(team.folder)
    requests = [[team.folder, "sway", clip, 0.2, ["tunic", "sword", "bow"]] for clip in ("wave", "stretch", "bend")]
    for (_, _, clip, *_), parts in zip(requests, play(requests), strict=True):
        rig = open_file(tmp_path / f"{'bow' if clip == 'bend' else clip}.blend")
        objects = {None: "body", "tunic": "tunic@rig", "sword": "sword@rig"} | (
            {"bow": "bow_wood"} if clip == "bend" else {}
        )
        actions = {rig: clip} | ({"bow@rig": "rig.bend.bow"} if clip == "bend" else {})
        for part, name in objects.items():
            assert distance_mm(parts[part], sample([name], [7], actions)[0]) <= 1, (clip, part)
    open_file(team.hero)
    export_again(team.out, engine="raylib", shared_textures=True)
