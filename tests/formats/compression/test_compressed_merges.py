"""`merge` with `compress`, and reading what it and gltfpack write. The truth is stock three.js."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kitbake.cli import main
from kitbake.core.clip import Clip, Track
from kitbake.core.model import Mesh, Model, Primitive
from kitbake.core.pose import Pose
from kitbake.core.problem import KitbakeError
from kitbake.core.skeleton import Skeleton
from kitbake.formats import merge
from kitbake.formats.compression.filters import exponential, grid_step, octahedral, on_grid
from kitbake.formats.compression.unpacked import Accessor
from kitbake.formats.gltf import meshopt
from kitbake.formats.gltf.read import read_model
from support.compression import lacks_library, needs_library
from support.distance import distance_mm
from support.gltf_files import document_of, edit, glb, parts_of, rich_model, write_model
from support.three import GLTFPACK, play_file, validate

EXTENSION = "EXT_meshopt_compression"
TIMES = np.linspace(0, 1.5, 16)
seeds = st.integers(0, 2**32)


def apart_mm(first, second):
    pairs = zip(play_file(first, first, TIMES), play_file(second, second, TIMES), strict=True)
    return max(distance_mm(a.vertices, b.vertices) for a, b in pairs)


def foreign(path, seed=0):
    return write_model(path, replace(rich_model(seed), extras={}))


def chain(path, *, links=1, size=1.0, scale=1.0, away=0.0):
    """A cloud of triangles at the end of a chain of turning nodes, whose first grows to `scale`."""
    chance = np.random.default_rng(links)
    names = tuple(f"link{number}" for number in range(links))
    rest = Pose.identity(links)
    rest.translation[1:, 1] = size
    times, turns = np.float32([0, 0.5, 1, 1.5]), chance.normal((0, 0, 0, 1), 0.02, (links, 4, 4))
    turns /= np.linalg.norm(turns, axis=2, keepdims=True)
    tracks = [Track(name, "rotation", times, own) for name, own in zip(names, turns, strict=True)]
    tracks.append(Track("link0", "scale", times[::3], np.array([[1.0] * 3, [scale] * 3])))
    cloud = Primitive(away + size * chance.random((90, 3)), np.arange(90).reshape(-1, 3))
    skeleton = Skeleton(names, np.arange(links) - 1, rest)
    return write_model(path, Model(skeleton, (Mesh("cloud", links - 1, (cloud,)),), clips=(Clip("a", tuple(tracks)),)))


@pytest.fixture
def packed(tmp_path):
    merge(foreign(tmp_path / "plain.glb"), [], tmp_path / "packed.glb", compress=True)
    return tmp_path / "packed.glb"


@needs_library
@pytest.mark.parametrize("seed", range(3))
def test_another_tools_file_keeps_all_that_it_has(tmp_path, seed):
    plain, packed, again = foreign(tmp_path / "plain.glb", seed), tmp_path / "packed.glb", tmp_path / "again.glb"
    assert main(["merge", str(plain), "-o", str(packed), "--compress"]) == 0
    merge(packed, [], again)
    validate(tmp_path)  # The validator decodes nothing, so it sees the numbers only in the last.
    assert EXTENSION in document_of(packed)["extensionsRequired"]
    assert EXTENSION not in str(document_of(again))
    assert all(document_of(packed)[kind] == document_of(plain)[kind] for kind in ("nodes", "materials", "textures"))
    assert 0 < apart_mm(plain, packed) <= 0.4
    assert apart_mm(packed, again) < 1e-3
    before, after = read_model(plain), read_model(packed)
    assert after.textures[0].data == before.textures[0].data
    assert after.clips[0].tracks[-1].values.tolist() == before.clips[0].tracks[-1].values.tolist()
    prop = after.meshes[1].primitives[0]
    assert sorted(prop.attributes["_WIND"].ravel()) == list(range(10))
    np.testing.assert_allclose(prop.tangents, [[0.6, 0, 0.8, -1]] * 5, atol=0.01)


@needs_library
@pytest.mark.parametrize(
    ("shape", "most_mm"),
    [({"size": 0.01}, 0.004), ({"links": 40}, 0.4), ({"scale": 300}, 0.4), ({"size": 3000}, 0.4), ({"away": 900}, 0.4)],
)
def test_the_error_is_bounded_at_any_size(tmp_path, shape, most_mm):
    merge(chain(tmp_path / "plain.glb", **shape), [], tmp_path / "packed.glb", compress=True)
    assert apart_mm(tmp_path / "plain.glb", tmp_path / "packed.glb") <= most_mm


@needs_library
def test_meshes_at_two_scales_go_on_sharing_their_positions(tmp_path):
    def add_large_copy(document):
        document["meshes"] *= 2
        document["nodes"].append({"name": "large", "mesh": 1, "scale": [50, 50, 50]})
        document["scenes"][0]["nodes"].append(1)

    plain, packed = edit(chain(tmp_path / "plain.glb"), add_large_copy), tmp_path / "packed.glb"
    merge(plain, [], packed, compress=True)
    first, second = document_of(packed)["meshes"]
    assert first["primitives"] == second["primitives"]
    assert apart_mm(plain, packed) <= 0.4


@needs_library
def test_what_gltfpack_compresses_is_read(tmp_path):
    plain, packed, again = chain(tmp_path / "plain.glb", links=3), tmp_path / "packed.glb", tmp_path / "again.glb"
    subprocess.run([*GLTFPACK, "-cc", "-kn", "-i", plain, "-o", packed], check=True)
    merge(packed, [], again)
    validate(again)
    assert apart_mm(packed, again) < 1e-3


@needs_library
@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"byteLength": 20}, "bad-gltf"),
        ({"byteOffset": 10**6}, "bad-gltf"),
        ({"mode": "TRIANGLES"}, "bad-gltf"),
        ({"filter": "QUATERNION"}, "bad-gltf"),
        ({"buffer": 1}, "bad-gltf"),
        ({"byteStride": 6}, "bad-gltf"),
        ({"count": 0}, "bad-gltf"),
        ({"count": 10**10}, "too-large"),
    ],
)
def test_a_damaged_view_is_refused(packed, change, code):
    def damage(document):
        view = document["bufferViews"][0]
        own = view["extensions"][EXTENSION]
        own |= change
        view["byteLength"] = own["count"] * own["byteStride"]

    with pytest.raises(KitbakeError) as refusal:
        read_model(edit(packed, damage))
    assert refusal.value.problem.code == code


@needs_library
def test_damaged_bytes_are_read_or_refused(packed):
    (document, binary), chance, codes = parts_of(packed), np.random.default_rng(0), set()
    for _ in range(60):
        damaged = np.frombuffer(binary, np.uint8).copy()
        damaged[chance.integers(len(damaged), size=3)] = chance.integers(256, size=3)
        packed.write_bytes(glb(document, damaged.tobytes()))
        try:
            read_model(packed)
        except KitbakeError as error:
            codes.add(error.problem.code)
    assert codes == {"bad-gltf"}


@needs_library
def test_an_extension_that_may_name_accessors_is_refused(tmp_path):
    plain = edit(chain(tmp_path / "plain.glb"), lambda document: document.update(extensionsUsed=["ACME_hair"]))
    with pytest.raises(KitbakeError, match=r"ACME_hair.*without --compress"):
        merge(plain, [], tmp_path / "packed.glb", compress=True)
    assert not (tmp_path / "packed.glb").exists()


@lacks_library
def test_without_the_library_the_remedy_is_named(tmp_path):
    plain, packed = chain(tmp_path / "plain.glb"), tmp_path / "packed.glb"
    with pytest.raises(KitbakeError, match=r"Use Blender 5\.2"):
        merge(plain, [], packed, compress=True)
    assert not packed.exists()
    subprocess.run([*GLTFPACK, "-cc", "-i", plain, "-o", packed], check=True)
    with pytest.raises(KitbakeError, match=r"Use Blender 5\.2"):
        read_model(packed)


@needs_library
@given(seeds, st.floats(-8, 8), st.floats(-6, 0))
def test_a_grid_holds_its_error_and_is_stored_exactly(seed, size, share):
    values = (np.random.default_rng(seed).uniform(-1, 1, (20, 3)) * 10**size).astype(np.float32)
    error = 10 ** (size + share)
    rounded = on_grid(Accessor(values), grid_step(error, 3)).values
    assert np.linalg.norm(rounded.astype(float) - values, axis=1).max() <= error
    name, rows = exponential(rounded)
    assert np.array_equal(meshopt.unfiltered(rows, name).view(np.float32), rounded)


@needs_library
@given(seeds)
def test_normals_are_within_a_degree_and_are_rounded_only_once(seed):
    normals = np.random.default_rng(seed).normal(size=(200, 3))
    once = octahedral(Accessor(normals))
    lengths = np.linalg.norm(once.floats(), axis=1) * np.linalg.norm(normals, axis=1)
    assert ((once.floats() * normals).sum(axis=1) / lengths).min() > np.cos(np.radians(1))
    assert np.array_equal(octahedral(once).values, once.values)
