import json
import subprocess
import sys

import pytest

from kitbake.core.problem import KitbakeError
from kitbake.formats.index import (
    ClipEntry,
    Index,
    encode_index,
    find_index,
    index_beside,
    index_paths,
    needs_mesh_frames,
    read_index,
)
from support import puppet

pytestmark = pytest.mark.once
SMALLEST = {"format": 1, "name": "é", "model": "a.glb", "clips": {"walk": {"file": "b.glb", "fps": 24}}}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_index_as_other_tools_save_it(tmp_path, encoding):
    text = json.dumps(SMALLEST | {"format": 1.0, "unknown": [1]}, indent=1, ensure_ascii=False)
    (tmp_path / "A.KIT.JSON").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    (tmp_path / "._A.kit.json").write_bytes(b"\0")
    expected = Index(name="é", model="a.glb", clips={"walk": ClipEntry("b.glb", fps=24)})
    assert read_index(find_index(tmp_path)) == expected


def test_every_way_to_an_index_takes_its_ending_in_any_case(tmp_path):
    path = tmp_path / "A.KIT.JSON"
    for file in (path, tmp_path / "._A.kit.json", tmp_path / "b.glb"):
        file.write_text(json.dumps(SMALLEST))
    assert find_index(tmp_path) == path
    assert index_paths(tmp_path) == [path]
    assert index_beside(tmp_path / "b.glb")[0] == path
    assert index_beside(tmp_path / "unlisted.glb") is None
    assert index_beside(tmp_path / "missing" / "b.glb") is None


def test_reading_an_index_does_not_import_numpy(tmp_path):
    (tmp_path / "a.kit.json").write_text(json.dumps(SMALLEST))
    script = (
        "import pathlib, sys; from kitbake.formats.index import read_index;"
        "print(read_index(pathlib.Path(sys.argv[1])).model, 'numpy' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.kit.json"], text=True)
    assert output.split() == ["a.glb", "False"]


@pytest.mark.parametrize(("kind", "modes"), [("baked", ["bones", "frames"]), ("skinned", ["frames"]), ("rigid", [])])
def test_which_items_need_mesh_frames(kind, modes):
    assert [mode for mode in ("bones", "frames") if needs_mesh_frames(kind, mode)] == modes


def test_all_that_is_written_is_read(tmp_path):
    path = find_index(puppet.build(tmp_path))
    assert encode_index(read_index(path)) == path.read_bytes()
    assert read_index(path).clips["treadmill"].root_motion.travel == (0, 0, 3)


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        ({"format": 2, "model": {}}, "newer-index", "format 2"),
        ({"format": "1"}, "bad-index", "no format"),
        ({"model": "../a.glb"}, "bad-index", "no file in its folder"),
        ({"textures": ["C:\\a.png"]}, "bad-index", "no file in its folder"),
        ({"origin": [0, 0]}, "bad-index", "'origin' holds the wrong"),
        ({"clips": {"walk": {}}}, "bad-index", "'clips.walk.file' is missing"),
        ({"clips": {"walk": {"file": "a", "fps": 0}}}, "bad-index", "no valid fps"),
        ({"clips": {"walk": {"file": "a", "duration": float("nan")}}}, "bad-index", "'clips.walk.duration'"),
    ],
)
def test_faults_are_named(tmp_path, change, code, words):
    (tmp_path / "a.kit.json").write_text(json.dumps(SMALLEST | change))
    with pytest.raises(KitbakeError) as caught:
        read_index(tmp_path / "a.kit.json")
    assert caught.value.problem.code == code and words in caught.value.problem.cause


def test_an_index_that_cannot_be_read_has_its_own_code(tmp_path):
    with pytest.raises(KitbakeError, match="cannot be read") as caught:
        read_index(tmp_path / "missing.kit.json")
    assert caught.value.problem.code == "no-index"
