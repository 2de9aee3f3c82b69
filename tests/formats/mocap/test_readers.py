"""Which reader a file gets."""

import pytest

from kitbake.core.problem import KitbakeError
from kitbake.formats.mocap.readers import read_clips, read_motion
from support.gltf_files import rich_model, write_model
from support.htr_files import LEG, htr_text

pytestmark = pytest.mark.once


@pytest.mark.parametrize("name", ["take.htr", "take.HTR", "take.htr2"])
def test_captured_motion_is_one_clip_with_its_warnings(tmp_path, name):
    (tmp_path / name).write_text(htr_text().replace("[Header]", "[Header]\nColour red"))
    model, problems = read_clips(tmp_path / name)
    assert model.skeleton.names == ("htr_root", *LEG)
    assert [clip.name for clip in model.clips] == ["take"]
    assert [problem.code for problem in problems] == ["htr-keyword"]


@pytest.mark.parametrize("name", ["rich.glb", "rich.vrm"])
def test_any_other_suffix_is_read_as_gltf(tmp_path, name):
    model, problems = read_clips(write_model(tmp_path / name, rich_model()))
    assert [clip.name for clip in model.clips] == [clip.name for clip in rich_model().clips]
    assert problems == []


def test_an_unknown_suffix_is_htr_only_where_motion_is_asked_for(tmp_path):
    (tmp_path / "take.txt").write_text(htr_text())
    assert read_motion(tmp_path / "take.txt")[0].skeleton.names == tuple(LEG)
    with pytest.raises(KitbakeError, match="no valid glTF"):
        read_clips(tmp_path / "take.txt")
