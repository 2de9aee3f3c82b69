import json
from dataclasses import replace

import numpy as np
import pytest

from kitbake.core.deform import posed_positions
from kitbake.core.model import Mesh, Model, Primitive
from kitbake.core.pose import Pose
from kitbake.core.problem import KitbakeError
from kitbake.core.skeleton import Skeleton
from kitbake.formats.gltf import write
from kitbake.formats.gltf.read import read_model
from support.gltf_files import document_of, rich_model, write_model
from support.three import play_file, validator_messages

pytestmark = pytest.mark.once
ONE_NODE = Skeleton(("a",), np.array([-1]), Pose.identity(1))


def errors(path):
    return [message for message in validator_messages(path) if message["severity"] == 0]


@pytest.mark.parametrize("influences", [4, 8])
@pytest.mark.parametrize("quantized", [False, True])
def test_all_that_a_model_holds_is_valid_and_comes_back(tmp_path, quantized, influences):
    model = rich_model(quantized=quantized, influences=influences)
    path = write_model(tmp_path / "a.glb", model)
    assert errors(path) == []
    back = read_model(path)
    assert (back.skeleton.names, back.extras, back.materials) == (model.skeleton.names, model.extras, model.materials)
    assert back.textures[0].data == model.textures[0].data and back.textures[0].sampler == model.textures[0].sampler
    np.testing.assert_array_equal(back.skeleton.parents, model.skeleton.parents)
    np.testing.assert_allclose(back.skeleton.rest.matrices(), model.skeleton.rest.matrices(), atol=1e-8)
    np.testing.assert_allclose(back.skins[0].inverse_binds, model.skins[0].inverse_binds, atol=1e-6)
    for found, given in zip(back.meshes, model.meshes, strict=True):
        assert vars(found) | {"primitives": 0} == vars(given) | {"primitives": 0}
        for a, b in zip(found.primitives, given.primitives, strict=True):
            assert a.attributes.keys() == b.attributes.keys()
            arrays = vars(a) | a.attributes
            for name, value in (vars(b) | b.attributes | {"attributes": None}).items():
                room = 4e-3 if quantized and name.endswith(("normals", "tangents")) else 2e-5
                assert name == "attributes" or (arrays[name] is None) == (value is None)
                if value is not None:
                    np.testing.assert_allclose(arrays[name], value, atol=room, err_msg=name)
    for a, b in zip(back.clips[0].tracks, model.clips[0].tracks, strict=True):
        assert (a.target, a.path, a.interpolation, a.quantized) == (b.target, b.path, b.interpolation, b.quantized)
        np.testing.assert_array_equal(a.times, b.times)
        np.testing.assert_allclose(a.values, b.values, atol=2e-5)
    assert document_of(path).get("extensionsRequired") == (["KHR_mesh_quantization"] if quantized else None)


@pytest.mark.parametrize("quantized", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_sampling_and_skinning_equal_three_js(tmp_path, seed, quantized):
    path = write_model(tmp_path / "a.glb", rich_model(seed, quantized=quantized))
    model = read_model(path)
    tree, (clip,) = model.skeleton, model.clips
    keys = [time for track in clip.tracks[:3] for time in track.times]
    times = np.float32([0, *np.linspace(0.01, clip.duration - 0.01, 23), *keys]).astype(float)
    times = times[times < clip.duration]
    morphing = next(track for track in clip.tracks if track.path == "weights")
    ours = zip(tree.model_matrices(clip.poses(tree, times)), morphing.sample(times), strict=True)
    for frame, (matrices, weights) in zip(play_file(path, path, times), ours, strict=True):
        # three.js leaves a rotation that was stored as shorts unnormalized.
        room = 2e-3 if quantized else 2e-5
        np.testing.assert_allclose(matrices, [frame.nodes[name] for name in tree.names], atol=room)
        for mesh in model.meshes:
            points = posed_positions(mesh, model.skins, matrices, weights)
            np.testing.assert_allclose(points, frame.meshes[tree.names[mesh.node]].vertices, atol=room)


@pytest.mark.parametrize("count", [65535, 65536, 65538])
def test_the_last_vertex_of_a_large_mesh_is_no_restart_mark(tmp_path, count):
    positions = np.random.default_rng(1).random((count, 3))
    mesh = Mesh("a", 0, (Primitive(positions, np.array([[0, 1, count - 1]])),))
    path = write_model(tmp_path / "a.glb", Model(ONE_NODE, (mesh,)))
    assert errors(path) == []
    assert read_model(path).meshes[0].primitives[0].triangles.tolist() == [[0, 1, count - 1]]


def test_a_file_with_only_a_node(tmp_path):
    name = 'é "\\\n\u2028'
    path = write_model(tmp_path / "a.glb", Model(replace(ONE_NODE, names=(name,))))
    assert errors(path) == []
    assert json.loads(path.read_bytes()[20:])["nodes"] == [{"name": name}]


def test_a_texture_beside_the_file(tmp_path):
    model = rich_model()
    (tmp_path / "a b%20#é.png").write_bytes(model.textures[0].data)
    path = write_model(
        tmp_path / "a.glb", replace(model, textures=(replace(model.textures[0], data=b"", uri="a b%20#é.png"),))
    )
    assert errors(path) == []
    assert read_model(path).textures[0].uri == "a b%20#é.png"


def test_more_than_a_file_can_hold(monkeypatch):
    monkeypatch.setattr(write, "MAX_GLB_BYTES", 1000)
    with pytest.raises(KitbakeError, match="holds 4 GB"):
        write.encode_glb(rich_model())


@pytest.mark.parametrize("quantized", [False, True])
@pytest.mark.parametrize("count", [30, 70_000])
def test_sparse_targets_are_small_and_play_as_they_were_given(tmp_path, quantized, count):
    random = np.random.default_rng(0)
    points, offsets = random.uniform(-1, 1, (count, 3)), np.zeros((3, count, 3))
    offsets[0, [2, count - 1]], offsets[1] = (0.5, 0, -0.25), random.uniform(-1, 1, (count, 3))  # The last stays 0.
    primitive = Primitive(points, np.arange(count - count % 3).reshape(-1, 3)[:, ::-1], target_positions=offsets)
    mesh = Mesh("m", 0, (primitive,), weights=(1, 0.5, 1), quantized=quantized, sparse=True)
    path = write_model(tmp_path / "a.glb", Model(ONE_NODE, (mesh,)))
    assert errors(path) == [] and read_model(path).meshes[0].sparse
    document = document_of(path)
    stored = (document["accessors"][target["POSITION"]] for target in document["meshes"][0]["primitives"][0]["targets"])
    assert [accessor.get("sparse", {}).get("count") for accessor in stored] == [2, None, 1]
    np.testing.assert_allclose(play_file(path)[0].vertices, points + offsets[0] + offsets[1] / 2, atol=1e-4)
