"""A merged file must show in three.js what its parts show there."""

import json
from dataclasses import replace

import numpy as np
import pytest

from kitbake.core.model import Mesh
from kitbake.core.problem import KitbakeError
from kitbake.formats import merge
from kitbake.formats.gltf.read import read_model
from kitbake.formats.index import read_index
from kitbake.formats.merging.merge import merged_actor
from support import puppet
from support.distance import distance_mm
from support.gltf_files import Sketch, document_of, edit, exported_puppet, parts_of, rich_model, write_model
from support.puppet import add_items_with_tracks
from support.three import play, play_file, validate

pytestmark = pytest.mark.once
FRACTIONS = np.array([0, 0.23, 0.5, 0.77, 0.999])


@pytest.fixture
def folder(tmp_path):
    return exported_puppet(tmp_path / "puppet")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.glb"


def codes(merged):
    return [problem.code for problem in merged.problems]


def animation_names(path):
    return [animation["name"] for animation in document_of(path)["animations"]]


def material_tracks(path, clip):
    (found,) = (each for each in read_model(path).clips if each.name == clip)
    return {(track.target, track.path): track for track in found.tracks if track.is_material}


@pytest.mark.parametrize("timeline", [False, True])
@pytest.mark.parametrize("items", [(), ("sword", "tunic", "cape"), ("trail",)])
def test_every_clip_and_item_plays_as_its_own_files(folder, out, items, timeline):
    merged = merge(folder, [], out, equip=items, timeline=timeline)
    validate(out)
    index = read_index(folder / "puppet.kit.json")
    assert [clip.name for clip in merged.clips] == list(index.clips)
    assert set(codes(merged)) <= {"item-not-baked"}
    for clip in merged.clips:
        times = FRACTIONS * (clip.end - clip.start)
        worn = [item for item in items if clip.name in (index.items[item].clips or ()) or item == "sword"]
        parts = [play(folder, clip.name, times, item) for item in (None, *worn)]
        if "tunic" in items and "tunic" not in worn:
            parts.append(play_file(folder / "tunic.glb", clip.file, times))
        found = play_file(out, out, times + clip.start, animation="timeline" if timeline else clip.name)
        for frame, *expected in zip(found, *parts, strict=True):
            assert distance_mm(frame.vertices, np.concatenate([part.vertices for part in expected])) < 0.5, clip
            np.testing.assert_allclose(frame.nodes["slot_hand"], expected[0].nodes["slot_hand"], atol=5e-4)


@pytest.mark.parametrize("timeline", [False, True])
@pytest.mark.parametrize("items", [("bow", "robe"), ("sling", "bow")])
def test_items_bring_their_own_tracks_and_hide_parts(tmp_path, out, items, timeline):
    folder = add_items_with_tracks(exported_puppet(tmp_path / "archer"))
    merged = merge(folder, [], out, equip=items, timeline=timeline)
    validate(out)
    clips = {clip.name: clip for clip in merged.clips}
    for clip in map(clips.__getitem__, ("idle", "walk", "run", "strike", "melt")):
        times = FRACTIONS * (clip.end - clip.start)
        body = [] if "robe" in items or clip.name == "run" else [None]
        parts = [play(folder, clip.name, times, item) for item in (*body, *items)]
        found = play_file(out, out, times + clip.start, animation="timeline" if timeline else clip.name)
        for frame, *expected in zip(found, *parts, strict=True):
            assert distance_mm(frame.vertices, np.concatenate([part.vertices for part in expected])) < 0.5, clip


def test_an_added_items_material_is_its_own(tmp_path, out):
    folder = add_items_with_tracks(exported_puppet(tmp_path / "archer"))
    edit(folder / "robe.glb", lambda document: document["materials"][0].update(emissiveFactor=[0, 1, 0]))
    merge(folder / "puppet.glb", [], out, equip=["robe", "bow"])
    glows = {material["name"]: material["emissiveFactor"] for material in document_of(out)["materials"]}
    meshes = play_file(out)[0].meshes
    assert [glows[meshes[node].materials[0]] for node in ("tunic_2", "limb")] == [[0, 1, 0], [0.2, 0, 0]]


def test_at_rest_only_the_model_and_its_items_show(folder, out):
    merge(folder, [], out, equip="tunic; cape")
    assert sorted(name for name, mesh in play_file(out)[0].meshes.items() if not mesh.hidden) == [
        "body",
        "cape",
        "tunic",
    ]


def test_bones_clips_add_no_nodes_or_meshes(folder, out):
    merge(folder / "puppet.glb", [folder / "walk.glb", folder / "smile.glb"], out)
    before, after = document_of(folder / "puppet.glb"), document_of(out)
    assert [after[key] == before[key] for key in ("nodes", "meshes", "skins", "materials")] == [True] * 4


def test_a_merged_file_takes_more_clips(folder, out, tmp_path):
    merge(folder / "puppet.glb", folder / "walk.glb", out)
    merged = merge(out, folder / "run.glb", tmp_path / "more.glb")
    validate(tmp_path / "more.glb")
    assert [clip.name for clip in merged.clips] == animation_names(tmp_path / "more.glb") == ["walk", "run"]
    merge(folder, [], out)
    with pytest.raises(KitbakeError, match="in one go"):
        merge(out, folder / "run.glb", tmp_path / "more.glb")


def test_the_exports_own_merged_file_is_the_same(folder, out):
    merge(folder, [], out)
    assert b"".join(merged_actor(read_index(folder / "puppet.kit.json"), folder.joinpath)[0]) == out.read_bytes()


def test_frames_whose_arrays_are_equal_byte_for_byte(folder, out):
    """A first morph target has zeros for positions and for normals."""
    model = rich_model()
    primitive = model.meshes[0].primitives[0]
    primitive.target_positions[0] = primitive.target_normals[0] = 0
    still = replace(primitive, joints=None, weights=None)
    mesh = Mesh("body", 10, (still,), weights=(0, 0))
    frames = replace(model, meshes=(mesh,), extras={"role": "clip", "mode": "frames"})
    plain = replace(model, clips=())
    merge(write_model(folder / "a.glb", plain), write_model(folder / "b.glb", frames), out)
    validate(out)


def test_material_tracks_bind_by_name(folder, out):
    def put_another_first(document):
        document["materials"].insert(0, {"name": "other"})
        document["meshes"][0]["primitives"][0]["material"] = 1

    merge(edit(folder / "puppet.glb", put_another_first), folder / "blink.glb", out)
    validate(out)
    document = document_of(out)
    pointers = [channel["target"].get("extensions") for channel in document["animations"][0]["channels"]]
    assert {"KHR_animation_pointer": {"pointer": "/materials/1/emissiveFactor"}} in pointers
    assert material_tracks(out, "blink")["skin", puppet.GLOW].values.tolist() == [[1, 0, 0], [1, 1, 0]]
    assert "extensionsRequired" not in document


def test_shape_keys_bind_by_name(folder, out):
    def naming(*names):
        return lambda document: document["meshes"][0].update(extras={"targetNames": names})

    model, clip = edit(folder / "puppet.glb", naming("a", "b")), edit(folder / "smile.glb", naming("b", "c"))
    edit(clip, lambda document: document["asset"].pop("extras"))
    (problem,) = merge(model, clip, out).problems
    assert "shape keys, so their tracks are left out: c." in problem.cause
    assert play_file(out, out, [0.75])[0].meshes["body"].weights == (0, 0.75)


def test_all_else_in_the_model_comes_through(tmp_path, out):
    def add_more(document):
        lights = {"KHR_lights_punctual": {"lights": [{"type": "point"}]}}
        document["extensions"] = lights | {"ACME_wind": {"accessor": 0}}
        document["extensionsUsed"] += document["extensions"]
        document["nodes"][2] |= {"extensions": {"KHR_lights_punctual": {"light": 0}}, "extras": {"hp": 3}}
        document["cameras"] = [{"type": "perspective", "perspective": {"yfov": 1, "znear": 1}}]
        document["asset"]["copyright"] = "Its maker"
        document["animations"][0] |= {"name": "own", "extras": {"loop": True}}
        del document["asset"]["extras"]

    model = edit(write_model(tmp_path / "model.glb", rich_model(quantized=True)), add_more)
    merge(model, write_model(tmp_path / "clip.glb", rich_model()), out)
    validate(out)
    before, after = document_of(model), document_of(out)
    for key in before.keys() - {"buffers", "bufferViews"}:
        assert (after[key][: len(before[key])] if key in ("accessors", "animations") else after[key]) == before[key]
    assert read_model(out).textures[0].data == read_model(model).textures[0].data
    np.testing.assert_array_equal(play_file(out, out, [0.3])[0].vertices, play_file(model, model, [0.3])[0].vertices)


def test_a_node_with_a_matrix_can_be_moved(tmp_path, out):
    model = Sketch(nodes=[{"name": "a", "matrix": [0, 2, 0, 0, -2, 0, 0, 0, 0, 0, 2, 0, 1, 1, 1, 1]}])
    clip = Sketch()
    clip.animate("translation", [0, 1], clip.accessor([[0, 0, 0], [8, 0, 0]]))
    assert not merge(model.write(tmp_path / "a.gltf"), clip.write(tmp_path / "b.gltf"), out).problems
    validate(out)
    expected = [[0, -2, 0, 4], [2, 0, 0, 0], [0, 0, 2, 0], [0, 0, 0, 1]]
    np.testing.assert_allclose(play_file(out, out, [0.5])[0].nodes["a"], expected, atol=1e-6)


def test_a_clip_keeps_its_length_when_its_longest_track_is_left_out(folder, out):
    tree = puppet.skeleton([*puppet.NAMES, "tail"], [*puppet.PARENTS, 1], [*puppet.HEIGHTS, 0])
    tracks = [puppet.slide("leg", 0, 1), puppet.track("tail", "scale", [0, 3], [[1] * 3, [2] * 3])]
    puppet.write(folder / "wag.glb", [puppet.body()], tracks, tree)
    merged = merge(folder / "puppet.glb", folder / "wag.glb", out)
    assert (merged.clips[0].end, codes(merged)) == (3, ["not-in-model"])
    assert play_file(out, out, [2])[0].nodes["leg"][0, 3] == 1


def test_timeline_ranges(folder, out):
    merged = merge(folder / "puppet.glb", [folder / f"{n}.glb" for n in ("run", "pose", "blink")], out, timeline=True)
    assert merged.files == (out, out.with_name("out.ranges.json"))
    ranges = json.loads(merged.files[1].read_text())
    assert ranges == document_of(out)["animations"][0]["extras"]
    assert ranges == {
        "fps": 10,
        "clips": {
            "run": {"start": 0, "end": 0.5, "frames": [0, 5]},
            "pose": {"start": 0.6, "end": 0.6, "frames": [6, 6]},
            "blink": {"start": 0.7, "end": 1.7, "frames": [7, 17]},
        },
    }
    glow = material_tracks(out, "timeline")["skin", puppet.GLOW].sample(np.array([0.5, 0.7, 1.2]))
    np.testing.assert_allclose(glow, [[0.2, 0, 0], [1, 0, 0], [1, 0.5, 0]], atol=1e-5)


def test_a_timeline_of_linear_stepped_and_cubic_tracks(tmp_path, out):
    def renamed(number):
        def change(document):
            document["animations"][0]["name"] = f"take {number}"
            channels = document["animations"][0]["channels"]
            for channel in channels[:21]:  # Each joint gets another interpolation in each take.
                channel["target"]["node"] = (channel["target"]["node"] + number) % 9 + 1

        return edit(write_model(tmp_path / f"{number}.glb", rich_model(number)), change)

    files = [renamed(number) for number in range(3)]
    merged = merge(files[0], files[1:], out, timeline=True)
    validate(out)
    for clip, file in zip(merged.clips, files, strict=True):
        times = np.linspace(0, clip.end - clip.start - 1e-4, 17)
        for found, expected in zip(
            play_file(out, out, times + clip.start), play_file(files[0], file, times), strict=True
        ):
            np.testing.assert_allclose(found.vertices, expected.vertices, atol=1e-3)


@pytest.mark.parametrize(("timeline", "warned"), [(False, ["b.glb"]), (True, ["b.glb", "a.glb"])])
def test_tracks_that_cannot_be_bound_are_named(tmp_path, out, timeline, warned):
    for name in "ab":
        sketch = Sketch()
        sketch.animate("scale", [0], sketch.accessor([[1, 2, 3]]), name=name)
        sketch.animate("ACME_sway", [0], sketch.accessor([1]))
        sketch.write(tmp_path / f"{name}.glb")
    merged = merge(tmp_path / "a.glb", tmp_path / "b.glb", out, timeline=timeline)
    assert [problem.file for problem in merged.problems] == [str(tmp_path / name) for name in warned]
    assert len(document_of(out)["animations"][0]["channels"]) == (1 if timeline else 2)


def test_a_compressed_mesh_passes_through(tmp_path, out):
    name = "KHR_draco_mesh_compression"
    model, clip = Sketch(extensionsUsed=[name], extensionsRequired=[name]), Sketch()
    packed = {name: {"bufferView": model.view(b"DRACO and so on"), "attributes": {"POSITION": 0}}}
    model.mesh({"POSITION": model.accessor(np.eye(3), bufferView=None)}, extensions=packed)
    clip.animate("scale", [0], clip.accessor([[1, 2, 3]]))
    merge(model.write(tmp_path / "a.glb"), clip.write(tmp_path / "b.glb"), out)
    document, binary = parts_of(out)
    view = document["bufferViews"][0]
    assert (document["meshes"], document["extensionsRequired"]) == (model.json["meshes"], [name])
    assert binary[view["byteOffset"] :][: view["byteLength"]] == b"DRACO and so on"


def test_an_index_with_its_ending_in_capitals_lists_the_items_and_the_clips(tmp_path, out):
    folder = tmp_path / "capitals"
    folder.mkdir()
    exported_puppet(folder)
    index = json.loads((folder / "puppet.kit.json").rename(folder / "PUPPET.KIT.JSON").read_bytes())
    item = next(iter(index["items"]))
    merged = merge(folder / index["model"], folder, out, equip=item)
    assert merged.items == (item,)
    assert [clip.name for clip in merged.clips] == list(index["clips"])
