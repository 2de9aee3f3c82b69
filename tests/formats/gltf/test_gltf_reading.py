import base64
import json
import os
import tracemalloc

import numpy as np
import pytest

from kitbake.core.deform import posed_positions
from kitbake.core.problem import KitbakeError
from kitbake.formats.gltf import container
from kitbake.formats.gltf.read import read_model
from support.gltf_files import Sketch, edit, glb, parts_of, rich_model, write_model
from support.three import play_file, validate

pytestmark = pytest.mark.once
TRIANGLE = [[0, 0, 0], [1, 0, 0], [0, 2, 0]]
QUANTIZED = {key: ["KHR_mesh_quantization"] for key in ("extensionsUsed", "extensionsRequired")}


def read_as_three_js_does(sketch, folder, times=(0,)):
    """Only valid files, and each time the vertices that three.js shows."""
    path = sketch.write(folder / "a.glb")
    validate(path)
    model = read_model(path)
    tree, (mesh,), times = model.skeleton, model.meshes, np.array(times, float)
    tracks = [track for clip in model.clips for track in clip.tracks if track.path == "weights"]
    poses = model.clips[0].poses(tree, times) if model.clips else tree.rest[None]
    weights = tracks[0].sample(times) if tracks else np.tile(mesh.weights, (len(times), 1))
    for number, frame in enumerate(play_file(path, path if model.clips else None, times)):
        points = posed_positions(mesh, model.skins, tree.model_matrices(poses[number]), weights[number])
        np.testing.assert_allclose(points, frame.meshes[tree.names[mesh.node]].vertices, atol=1e-4)
    return model


def triangle(**document):
    sketch = Sketch(**document)
    sketch.mesh({"POSITION": sketch.accessor(TRIANGLE)})
    return sketch


def test_interleaved_attributes(tmp_path):
    sketch, uvs = Sketch(), [[0.5, 0.25], [1, 0], [0, 1]]
    # The view ends with the last value, short of a whole stride.
    view = sketch.view(np.column_stack([uvs, TRIANGLE, [9] * 3]).astype("f4").tobytes()[:-4], byteStride=24)
    places = sketch.accessor(TRIANGLE, bufferView=view, byteOffset=8)
    sketch.mesh({"POSITION": places, "TEXCOORD_0": sketch.accessor(uvs, bufferView=view)})
    (primitive,) = read_model(sketch.write(tmp_path / "a.glb")).meshes[0].primitives
    validate(tmp_path / "a.glb")
    assert (primitive.positions.tolist(), primitive.uvs[0].tolist()) == (TRIANGLE, uvs)


@pytest.mark.parametrize("index_type", ["uint8", "uint16", "uint32"])
@pytest.mark.parametrize("has_base", [False, True])
def test_sparse_accessors(tmp_path, index_type, has_base):
    sketch = triangle()
    kind = {"uint8": 5121, "uint16": 5123, "uint32": 5125}[index_type]
    rows = {"bufferView": sketch.view(np.array([0, 2], index_type).tobytes()), "componentType": kind}
    values = {"bufferView": sketch.view(np.float32([9, 4, 5, 6, 7, 8, 9]).tobytes()), "byteOffset": 4}
    result = [[4, 5, 6], [has_base] * 3, [7, 8, 9]]
    base = sketch.view(np.ones(9, "f4").tobytes()) if has_base else None
    target = sketch.accessor(result, bufferView=base, sparse={"count": 2, "indices": rows, "values": values})
    sketch.json["meshes"][0]["primitives"][0]["targets"] = [{"POSITION": target}]
    sketch.json["meshes"][0]["weights"] = [0.5]
    assert read_as_three_js_does(sketch, tmp_path).meshes[0].primitives[0].target_positions.tolist() == [result]


@pytest.mark.parametrize("normalized", [False, True])
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16"])
def test_quantized_positions(tmp_path, dtype, normalized):
    sketch, limits = Sketch(**QUANTIZED), np.iinfo(dtype)
    stored = np.array([[limits.min, 0, 1, 0], [limits.max, 3, 0, 0], [0, 100, 0, 0]], dtype)
    view = sketch.view(stored.tobytes(), byteStride=4 * stored.itemsize)
    sketch.mesh({"POSITION": sketch.accessor(stored[:, :3], dtype, bufferView=view, normalized=normalized)})
    positions = read_as_three_js_does(sketch, tmp_path).meshes[0].primitives[0].positions
    assert positions[:2, 0].tolist() == ([-(limits.min < 0), 1] if normalized else [limits.min, limits.max])


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16"])
def test_quantized_weights(tmp_path, dtype):
    sketch = triangle()
    sketch.json["meshes"][0]["primitives"][0]["targets"] = [{"POSITION": sketch.accessor(np.eye(3))}] * 2
    sketch.animate("weights", [0, 1], sketch.accessor([0, np.iinfo(dtype).max, 90, 0], dtype, normalized=True))
    assert read_as_three_js_does(sketch, tmp_path, [0, 0.3]).clips[0].tracks[0].values[0].tolist() == [0, 1]


def test_a_cubic_spline_by_hand(tmp_path):
    sketch = triangle()
    keys = [[9, 9, 9], [0, 0, 0], [4, 0, 0], [0, 2, 0], [1, 0, 8], [9, 9, 9]]
    sketch.animate("translation", [1, 3], sketch.accessor(keys), "CUBICSPLINE")
    (track,) = read_as_three_js_does(sketch, tmp_path, [0, 1, 1.3, 2, 2.9]).clips[0].tracks
    # Halfway: the mean of the values, plus an eighth of the span times (out-tangent less in-tangent).
    assert track.sample(np.array([0, 2, 5])).tolist() == [[0, 0, 0], [1.5, -0.5, 4], [1, 0, 8]]


@pytest.mark.parametrize(
    ("mode", "triangles"), [(5, [[0, 1, 2], [1, 3, 2], [2, 3, 4]]), (6, [[1, 2, 0], [2, 3, 0], [3, 4, 0]]), (0, [])]
)
def test_strips_fans_and_points(tmp_path, mode, triangles):
    sketch = Sketch()
    sketch.mesh({"POSITION": sketch.accessor(np.arange(15).reshape(5, 3))}, mode=mode)
    assert read_model(sketch.write(tmp_path / "a.glb")).meshes[0].primitives[0].triangles.tolist() == triangles


def test_children_before_parents_matrices_and_repeated_names(tmp_path):
    mirror = [0, 2, 0, 0, 3, 0, 0, 0, 0, 0, 1, 0, 5, 6, 7, 1]
    nodes = [
        {"name": "a", "translation": [1, 0, 0]},
        {"children": [0], "matrix": mirror},
        {"name": "a", "children": [1]},
    ]
    sketch = triangle(nodes=nodes, scenes=[{"nodes": [2]}])
    tree = read_as_three_js_does(sketch, tmp_path).skeleton
    assert (tree.names, tree.parents.tolist()) == (("a_1", "node_1", "a"), [-1, 0, 1])


def test_only_the_default_scene_shows(tmp_path):
    nodes = [{"name": name, "mesh": 0} for name in ("other", "shown", "nowhere")]
    sketch = triangle(nodes=nodes, scene=1, scenes=[{"nodes": [0]}, {"nodes": [1]}])
    assert [mesh.node for mesh in read_as_three_js_does(sketch, tmp_path).meshes] == [1]


def test_a_skin_without_bind_matrices(tmp_path):
    nodes = [{"name": "a", "skin": 0}, {"name": "joint", "translation": [0, 0, 3]}]
    sketch = Sketch(nodes=nodes, scenes=[{"nodes": [0, 1]}], skins=[{"joints": [1]}])
    joints = sketch.accessor([[0] * 4] * 3, "uint8")
    weights = sketch.accessor([[255, 0, 0, 0]] * 3, "uint8", normalized=True)
    sketch.mesh({"POSITION": sketch.accessor(TRIANGLE), "JOINTS_0": joints, "WEIGHTS_0": weights})
    assert read_as_three_js_does(sketch, tmp_path).skins[0].inverse_binds.tolist() == [np.eye(4).tolist()]


def test_what_is_not_understood_and_not_required_is_passed_over(tmp_path):
    sketch = triangle(extensionsUsed=["ACME_wind"], extensions={"ACME_wind": {"speed": 3}})
    sketch.animate("ACME_sway", [0], sketch.accessor([1]))
    path = sketch.write(tmp_path / "a.glb")
    data = path.read_bytes() + b"\4\0\0\0ACMEdata"
    path.write_bytes(data[:8] + len(data).to_bytes(4, "little") + data[12:])
    assert read_model(path).clips[0].tracks == ()


def test_the_smallest_file(tmp_path):
    (tmp_path / "a.gltf").write_text('{"asset": {"version": "2.1"}}')
    assert read_model(tmp_path / "a.gltf").skeleton.names == ()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("uri", ["data", "my%20d%C3%A9.bin", "my dé.bin", "./parts/../my dé.bin"])
def test_text_files_and_their_buffers(tmp_path, uri, encoding):
    document, binary = parts_of(triangle().write(tmp_path / "a.glb"))
    (tmp_path / "parts").mkdir()
    (tmp_path / "my dé.bin").write_bytes(binary)
    embedded = "data:application/gltf-buffer;base64," + base64.b64encode(binary).decode()
    document["buffers"][0]["uri"] = embedded if uri == "data" else uri
    document["accessors"][0]["count"] = 3.0
    text = json.dumps(document, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    (tmp_path / "a.gltf").write_bytes(text.encode(encoding))
    assert read_model(tmp_path / "a.gltf").meshes[0].primitives[0].positions.tolist() == TRIANGLE


def refusal(path):
    with pytest.raises(KitbakeError) as caught:
        read_model(path)
    return caught.value.problem


def test_a_file_cut_anywhere(tmp_path):
    data = triangle().write(tmp_path / "a.glb").read_bytes()
    for length in range(len(data)):
        (tmp_path / "a.glb").write_bytes(data[:length])
        assert refusal(tmp_path / "a.glb").code == "bad-gltf"
    assert f"cut short, at {len(data) - 1} of {len(data)} bytes" in refusal(tmp_path / "a.glb").cause


def setting(*keys, **values):
    def change(document):
        for key in keys:
            document = document[key]
        document.update(values)

    return change


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        (setting("bufferViews", 0, byteOffset=10**9), "bad-gltf", "buffer view 0 reaches past"),
        (setting("bufferViews", 0, byteOffset=-4), "bad-gltf", "-4 stands where"),
        (setting("bufferViews", 0, byteStride=4), "bad-gltf", "accessor 0 does not fit"),
        (setting("buffers", 0, byteLength=10**12), "bad-gltf", "buffer 0 is cut short"),
        (setting("accessors", 0, byteOffset=4), "bad-gltf", "accessor 0 does not fit"),
        (setting("accessors", 0, count=10**18), "bad-gltf", "accessor 0 does not fit"),
        (setting("nodes", 9, children=[0]), "bad-gltf", "cycle"),
        (setting("nodes", 11, children=[11]), "bad-gltf", "cycle"),
        (setting("nodes", 11, mesh=7), "bad-gltf", "number 7 of its 2 meshes"),
        (setting("nodes", 1, rotation=[1, 0, 0]), "bad-gltf", "rotation is not 4 finite numbers"),
        (setting("skins", 0, joints=[1]), "bad-gltf", "a joint that its skin lacks"),
        (setting("asset", version="1.0"), "bad-gltf", "version 1.0"),
        (setting("asset", minVersion="2.1"), "bad-gltf", "version 2.1"),
        (setting(extensionsRequired=["ACME_secret"]), "unknown-extension", "ACME_secret"),
        (setting("asset", "extras", "kitbake", format=2), "newer-index", "format 2"),
        (setting("buffers", 0, uri="absent.bin"), "no-file", "cannot be read"),
    ],
)
def test_faults_are_named(tmp_path, change, code, words):
    problem = refusal(edit(write_model(tmp_path / "a.glb", rich_model()), change))
    assert problem.code == code and words in problem.cause


@pytest.mark.parametrize("kind", ["buffers", "images"])
@pytest.mark.parametrize(
    "uri", ["../x.bin", "%2E%2E%2Fx.bin", "..\\x.bin", "{}/x.bin", "file://{}/x.bin", "C:x", "link"]
)
def test_paths_stay_in_the_folder(tmp_path, uri, kind):
    (tmp_path / "in").mkdir()
    path = write_model(tmp_path / "in" / "a.glb", rich_model())
    (tmp_path / "x.bin").write_bytes(parts_of(path)[1])
    (tmp_path / "in" / "link").symlink_to(tmp_path / "x.bin")
    assert refusal(edit(path, setting(kind, 0, uri=uri.format(tmp_path)))).code == "outside-folder"


def test_what_is_no_file(tmp_path):
    os.mkfifo(tmp_path / "pipe.glb")
    assert [refusal(tmp_path / name).code for name in ("pipe.glb", ".", "absent.glb", "x" * 300)] == ["no-file"] * 4
    (tmp_path / "a.glb").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "Git LFS" in refusal(tmp_path / "a.glb").cause


def test_a_small_file_cannot_ask_for_much_memory(tmp_path):
    sketch = Sketch()
    sketch.mesh({"POSITION": sketch.accessor(TRIANGLE, bufferView=None, count=10**9)})
    many = triangle()
    many.json["accessors"].append(many.json["accessors"][0] | {"count": 10**5})
    del many.json["accessors"][1]["bufferView"]
    many.mesh({"POSITION": 1}, targets=[{"POSITION": 1}] * 10_000)
    tracemalloc.start()
    try:
        assert [refusal(each.write(tmp_path / "a.glb")).code for each in (sketch, many)] == ["too-large"] * 2
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_limits_of_the_document(tmp_path, monkeypatch):
    (tmp_path / "a.gltf").write_text("[" * 10**6)
    assert "nested too deeply" in refusal(tmp_path / "a.gltf").cause
    monkeypatch.setattr(container, "MAX_JSON_VALUES", 1000)
    (tmp_path / "a.glb").write_bytes(glb({"asset": {"version": "2.0"}, "nodes": [{}] * 1000}))
    assert "more than 1,000 values" in refusal(tmp_path / "a.glb").cause


def test_a_very_deep_tree(tmp_path):
    nodes = [{"translation": [1, 0, 0], "children": [number - 1] * bool(number)} for number in range(5000)]
    tree = read_model(Sketch(nodes=nodes, scenes=[{"nodes": [4999]}]).write(tmp_path / "a.glb")).skeleton
    assert tree.model_matrices(tree.rest)[-1, 0, 3] == 5000
