import contextlib
import json
import os
import subprocess
import sys

import pytest

from support.commands import (
    CRASH,
    KITBAKE,
    RIG_FILES,
    codes,
    contents,
    hang,
    process_id,
    running,
    save_rig,
    wait_for,
    while_staged,
)

pytest.importorskip("distributed")

DASK = [sys.executable, "-m", "dask"]
LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.mark.once
def test_a_cluster_finishes_though_a_worker_is_killed_midway(tmp_path):
    out, sign, contact = tmp_path / "out", tmp_path / "sign", tmp_path / "scheduler.json"
    hang_once = f"import os\nif not os.path.exists({str(sign)!r}): exec({hang(sign)!r})"
    save_rig(tmp_path / "lib/stalls.blend", script=while_staged(out, hang_once))
    save_rig(tmp_path / "lib/crash.blend", script=CRASH)
    save_rig(tmp_path / "lib/good.blend")
    quiet = {"stderr": subprocess.DEVNULL, "env": os.environ | {"DASK_TEMPORARY_DIRECTORY": str(tmp_path)}}
    with contextlib.ExitStack() as stack:
        words = ["scheduler", *LOCAL, "--port", 0, "--scheduler-file", contact]
        scheduler = stack.enter_context(running(*DASK, *words, **quiet))
        wait_for(lambda: contact.exists() and contact.read_text().rstrip().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        worker = [*DASK, "worker", address, *LOCAL, "--nthreads", 1, "--no-nanny"]
        first = stack.enter_context(running(*worker, **quiet))
        words = ["export", "lib", "-o", "out", "--scheduler", address, "--run-scripts", "--json"]
        command = stack.enter_context(running(*KITBAKE, *words, cwd=tmp_path, stdout=subprocess.PIPE))
        assert process_id(sign)
        second = stack.enter_context(running(*worker, **quiet))
        first.kill()
        document = json.loads(command.communicate(timeout=200)[0])

        second.kill()
        stranded = stack.enter_context(running(*KITBAKE, *words, cwd=tmp_path, stderr=subprocess.PIPE))
        assert "waiting for a Dask worker" in stranded.stderr.readline()
        scheduler.kill()
        (said,) = stranded.communicate(timeout=100)[1].splitlines()
    assert (stranded.returncode, said.endswith("[no-cluster]")) == (1, True)
    assert command.returncode == 1
    assert {report["file"]: codes(report) for report in document["files"]} == {
        "lib/crash.blend": ["blender-crashed"],
        "lib/good.blend": [],
        "lib/stalls.blend": [],
    }
    assert set(contents(out)) == {f"{stem}/{name}" for stem in ("good", "stalls") for name in RIG_FILES}
