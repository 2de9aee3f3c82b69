import tempfile

import pytest

from kitbake.exporter.jobs.background_export import BackgroundExport
from kitbake.exporter.settings import Settings
from kitbake.formats.index import read_index
from support.commands import RIG_FILES, contents, hang, process_id, save_rig, wait_for, while_staged


def test_a_copy_is_exported_as_its_source(tmp_path):
    out, source = tmp_path / "out", tmp_path / "real.blend"
    export = BackgroundExport(save_rig(tmp_path / "copy.blend"), out, Settings(mode="frames"), source=source)
    assert export.poll() is None
    report = wait_for(export.poll)
    assert (report.file, report.problems, export.progress[0]) == (str(source), (), 1)
    assert export.poll() == report
    index = read_index(out / "rig" / "rig.kit.json")
    assert (index.source, index.clips["bend"].mode) == ("../../real.blend", "frames")
    assert set(contents(out)) == RIG_FILES


@pytest.mark.once
def test_cancelling_midway_leaves_nothing_behind(tmp_path, monkeypatch):
    out, sign, temporary = tmp_path / "out", tmp_path / "sign", tmp_path / "tmp"
    temporary.mkdir()
    blend = save_rig(tmp_path / "a.blend", script=while_staged(out, hang(sign)))
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    export = BackgroundExport(blend, out, Settings(), run_scripts=True)
    wait_for(lambda: export.poll() or sign.exists())
    assert process_id(sign)
    assert contents(out)
    export.cancel()
    assert [problem.code for problem in export.poll().problems] == ["cancelled"]
    assert not out.exists()
    assert contents(temporary) == {}


def test_a_missing_blender_is_a_problem_in_the_report(tmp_path):
    export = BackgroundExport(tmp_path / "a.blend", tmp_path, Settings(), blender=tmp_path / "nothing")
    assert [problem.code for problem in export.poll().problems] == ["no-blender"]
