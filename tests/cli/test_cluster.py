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
    kitbake,
    process_id,
    running,
    save_rig,
    wait_for,
    while_staged,
)

pytest.importorskip("distributed")

DASK = [sys.executable, "-m", "dask"]
LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def start_scheduler(stack, tmp_path):
    """Returns its process, its address, and a function that starts a worker with so many threads."""
    contact = tmp_path / "scheduler.json"
    quiet = {"stderr": subprocess.DEVNULL, "env": os.environ | {"DASK_TEMPORARY_DIRECTORY": str(tmp_path)}}
    words = ["scheduler", *LOCAL, "--port", 0, "--scheduler-file", contact]
    scheduler = stack.enter_context(running(*DASK, *words, **quiet))
    wait_for(lambda: contact.exists() and contact.read_text().rstrip().endswith("}"))
    address = json.loads(contact.read_text())["address"]

    def start_worker(threads):
        words = ["worker", address, *LOCAL, "--nthreads", threads, "--no-nanny"]
        return stack.enter_context(running(*DASK, *words, **quiet))

    return scheduler, address, start_worker


@pytest.mark.once
def test_added_files_take_turns_as_they_do_on_one_machine(tmp_path):
    # Were both begun at once, the first would not go on until the second had made itself the actor.
    index = tmp_path / "cluster/rig/rig.kit.json"
    dawdle = f"""
import os, time
for _ in range(40 if os.path.exists({str(tmp_path / "scheduler.json")!r}) else 0):
    time.sleep(0 if os.path.exists({str(index)!r}) else 0.1)
"""
    files = save_rig(tmp_path / "a.blend", script=dawdle), save_rig(tmp_path / "b.blend", degrees=20)
    words = ["export", *files, "--add", "--run-scripts", "-o"]
    assert kitbake(*words, tmp_path / "local").returncode == 0
    with contextlib.ExitStack() as stack:
        _, address, start_worker = start_scheduler(stack, tmp_path)
        start_worker(2)
        assert kitbake(*words, tmp_path / "cluster", "--scheduler", address).returncode == 0
    assert json.loads(index.read_bytes())["source"] == "../../a.blend"
    assert contents(tmp_path / "cluster") == contents(tmp_path / "local")


@pytest.mark.once
def test_a_cluster_finishes_though_a_worker_is_killed_midway(tmp_path):
    out, sign = tmp_path / "out", tmp_path / "sign"
    hang_once = f"import os\nif not os.path.exists({str(sign)!r}): exec({hang(sign)!r})"
    save_rig(tmp_path / "lib/stalls.blend", script=while_staged(out, hang_once))
    save_rig(tmp_path / "lib/crash.blend", script=CRASH)
    save_rig(tmp_path / "lib/good.blend")
    with contextlib.ExitStack() as stack:
        scheduler, address, start_worker = start_scheduler(stack, tmp_path)
        first = start_worker(1)
        words = ["export", "lib", "-o", "out", "--scheduler", address, "--run-scripts", "--json"]
        command = stack.enter_context(running(*KITBAKE, *words, cwd=tmp_path, stdout=subprocess.PIPE))
        assert process_id(sign)
        second = start_worker(1)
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
