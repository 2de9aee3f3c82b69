import json
import os
import signal
import subprocess
import sys
import time

import pytest

from support.commands import (
    CRASH,
    KITBAKE,
    RIG_FILES,
    codes,
    contents,
    hang,
    kitbake,
    process_id,
    running,
    save_rig,
    wait_for,
    while_staged,
)
from support.exports import export_file
from support.scenes import add_box, reset, save
from support.truth import worst_mm

pytestmark = [pytest.mark.once, pytest.mark.skipif(os.name == "nt", reason="this system has no POSIX signals")]


@pytest.fixture
def launcher(tmp_path):
    """For --blender: starts the script in this Python, and adds its process id to the file `starts`."""
    path = tmp_path / "launcher"
    path.write_text(f'#!/bin/sh\necho $$ >> "{tmp_path}/starts"\nshift 5\nexec "{sys.executable}" -P "$@"\n')
    path.chmod(0o755)
    return path


def starts(tmp_path):
    return [int(word) for word in (tmp_path / "starts").read_text().split()]


def has_ended(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] in ("", "Z")


def test_two_blenders_share_a_folder_of_files(tmp_path, launcher):
    names = ["a", "b", "deep/a", "deep/er/c"]
    for number, name in enumerate(names):
        save_rig(tmp_path / f"lib/{name}.blend", degrees=20 * number + 20)
    reset()
    add_box("crate")
    save(tmp_path / "lib/props.blend")
    result = kitbake("export", "lib", "-o", "out", "-j", 2, "--only", "rig", "--blender", launcher, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "Exported 4 assets and 4 clips from 4 files" in result.stdout
    assert len(starts(tmp_path)) == 2
    assert all(map(has_ended, starts(tmp_path)))
    assert set(contents(tmp_path / "out")) == {f"{name}/{file}" for name in names for file in RIG_FILES}
    save_rig(tmp_path / "again.blend", degrees=80)
    assert worst_mm(tmp_path / "out/deep/er/c/rig", "bend", ["body"], actions={"rig": "bend"}) <= 1


def test_a_pattern_that_matches_in_no_file_is_an_error(tmp_path):
    files = [save_rig(tmp_path / name) for name in ("a.blend", "b.blend")]
    result = kitbake("export", *files, "-o", tmp_path / "out", "--only", "orc", "-j", 1)
    assert result.returncode == 1
    assert "orc" in result.stderr
    assert not (tmp_path / "out").exists()


def test_a_crash_costs_only_its_file(tmp_path):
    save_rig(tmp_path / "crash.blend", script=while_staged(tmp_path / "out", CRASH))
    save_rig(tmp_path / "good.blend")
    result = kitbake("export", ".", "-o", "out", "--run-scripts", "-j", 1, cwd=tmp_path)
    assert result.returncode == 1
    assert "error: crash.blend: Blender crashed (SIGABRT)" in result.stderr
    assert result.stdout.endswith("1 of 2 files failed: crash.blend\n")
    assert set(contents(tmp_path / "out")) == {f"good/{name}" for name in RIG_FILES}


def test_a_file_is_given_up_at_the_timeout(tmp_path, launcher):
    blend = save_rig(tmp_path / "a.blend", script=hang(tmp_path / "sign"))
    result = kitbake("list", blend, "--run-scripts", "--timeout", 0.5, "--json", "--blender", launcher)
    assert (result.returncode, codes(json.loads(result.stdout)["files"][0])) == (1, ["timeout"])
    assert [has_ended(pid) for pid in starts(tmp_path)] == [True]


@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_blender_ends_with_the_command(tmp_path, name, status):
    out, sign = tmp_path / "out", tmp_path / "sign"
    blend = save_rig(tmp_path / "a.blend", script=while_staged(out, hang(sign)))
    options = {"stderr": subprocess.PIPE, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with running(*KITBAKE, "export", blend, "-o", out, "--run-scripts", **options) as command:
        blender = process_id(sign)
        command.send_signal(signal.Signals[name])
        assert command.wait(60) == status
        assert "Traceback" not in command.stderr.read()
    wait_for(lambda: has_ended(blender))
    assert not RIG_FILES & set(contents(out))
    assert name == "SIGKILL" or not out.exists()


def test_a_full_disk_leaves_the_earlier_export(tmp_path):
    out = tmp_path / "out"
    export_file(save_rig(tmp_path / "a.blend"), out)
    before = contents(out)
    full = "import errno; raise OSError(errno.ENOSPC, 'No space left on device')"
    save_rig(tmp_path / "a.blend", degrees=20, script=while_staged(out, full))
    result = kitbake("export", "a.blend", "-o", "out", "--run-scripts", cwd=tmp_path)
    assert result.returncode == 1
    assert "a.blend: error: out/rig: The disk is full." in result.stderr
    assert contents(out) == before


def test_a_second_export_waits_for_the_first_and_clears_up_when_that_is_killed(tmp_path):
    out, sign, log = tmp_path / "out", tmp_path / "sign", tmp_path / "log"
    words = [*KITBAKE, "export", save_rig(tmp_path / "a.blend", script=while_staged(out, hang(sign))), "-o", out]
    with running(*words, "--run-scripts") as first, log.open("w") as stream:
        blender = process_id(sign)
        with running(*words, stderr=stream) as second:
            wait_for(lambda: "waiting for another export" in log.read_text())
            assert not RIG_FILES & set(contents(out))
            os.kill(blender, signal.SIGKILL)
            assert (first.wait(60), second.wait(60)) == (1, 0)
    assert set(contents(out)) == RIG_FILES
    assert worst_mm(out / "rig", "bend", ["body"], actions={"rig": "bend"}) <= 1


def test_watch_exports_again_after_each_save(tmp_path, launcher):
    blend, log = save_rig(tmp_path / "a.blend"), tmp_path / "log"

    def rounds(count):
        wait_for(lambda: log.read_text().count("\n") == count)
        return [json.loads(line)["ok"] for line in log.read_text().splitlines()]

    words = ["export", blend, "-o", tmp_path / "out", "--watch", "--json", "--blender", launcher]
    with log.open("w") as stream, running(*KITBAKE, *words, stdout=stream) as command:
        assert rounds(1) == [True]
        blend.write_text("damaged")
        assert rounds(2) == [True, False]
        os.kill(starts(tmp_path)[0], signal.SIGKILL)  # A Blender that dies while it waits is replaced.
        save_rig(blend, degrees=20)
        assert rounds(3) == [True, False, True]
        assert worst_mm(tmp_path / "out/rig", "bend", ["body"], actions={"rig": "bend"}) <= 1
        time.sleep(0.6)
        command.terminate()
        assert command.wait(60) == 0
    assert len(rounds(3)) == 3
