import errno
import itertools
import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from kitbake.core.problem import KitbakeError
from kitbake.exporter.output.actor_folder import ActorFolder, sweep
from kitbake.formats.gltf.write import pack_glb
from kitbake.formats.index import ClipEntry, Index
from support.commands import contents

pytestmark = pytest.mark.windows
INDEX = "elf.kit.json"


def write(path, files, index_name=INDEX):
    """The first file is the model."""
    model, *clips = files
    with ActorFolder(path) as folder:
        for name, data in files.items():
            folder.stage(name, [data])
        folder.commit(index_name, Index(name="elf", model=model, clips={name: ClipEntry(name) for name in clips}))


def held(path):
    return {file.name: file.is_file() and file.read_bytes() for file in path.iterdir() if file.name != INDEX}


def code_of(action):
    with pytest.raises(KitbakeError) as caught:
        action()
    return caught.value.problem.code


def test_a_commit_replaces_what_changed_and_removes_only_what_was_listed(tmp_path):
    write(tmp_path, {"elf.glb": b"model", "walk.glb": b"1", "run.glb": b"1"})
    (tmp_path / "notes.txt").write_bytes(b"mine")
    os.utime(tmp_path / "elf.glb", (1000, 1000))
    write(tmp_path, {"elf.glb": b"model", "walk.glb": b"2", "jump.glb": b"1"})
    assert held(tmp_path) == {"elf.glb": b"model", "walk.glb": b"2", "jump.glb": b"1", "notes.txt": b"mine"}
    assert (tmp_path / "elf.glb").stat().st_mtime == 1000


def test_a_file_whose_name_changes_only_in_case_is_not_lost(tmp_path):
    write(tmp_path, {"elf.glb": b"model", "run.glb": b"1"})
    write(tmp_path, {"elf.glb": b"model", "Run.glb": b"2"})
    assert len(held(tmp_path)) == 2
    assert (tmp_path / "Run.glb").read_bytes() == b"2"
    assert os.name == "nt" or "Run.glb" in held(tmp_path)  # Wine does not rename it.


OLD = {"elf.glb": b"old", "walk.glb": b"old", "hop.glb": b"old", "skip.glb": b"old"}
NEW = {"elf.glb": b"new", "run.glb": b"new", "walk.glb": b"new"}


@pytest.mark.parametrize("name", ["elf.glb", "walk.glb", INDEX, "skip.glb"])
def test_a_file_that_is_seized_during_the_commit_leaves_the_folder_as_it_was(tmp_path, monkeypatch, name):
    write(tmp_path, OLD)
    for path in tmp_path.iterdir():
        os.utime(path, (1000, 1000))
    before = contents(tmp_path)

    def refusing(change):
        def changed(*paths, **options):
            if tmp_path / name in paths and len(set(paths)) == len(paths):
                raise OSError(errno.EBUSY, "It is in use")
            return change(*paths, **options)

        return changed

    monkeypatch.setattr(Path, "replace", refusing(Path.replace))
    monkeypatch.setattr(Path, "unlink", refusing(Path.unlink))
    with pytest.raises(KitbakeError) as caught:
        write(tmp_path, NEW)
    assert (caught.value.problem.code, caught.value.problem.subject) == ("cannot-write", str(tmp_path / name))
    assert contents(tmp_path) == before
    assert {path.stat().st_mtime for path in tmp_path.iterdir()} == {1000}


@pytest.mark.skipif(os.name != "nt", reason="this system replaces a file that is open")
@pytest.mark.parametrize("name", ["walk.glb", INDEX, "skip.glb"])
def test_a_file_that_is_held_open_stops_the_commit_before_any_other_is_touched(tmp_path, name):
    write(tmp_path, OLD)
    before, model = contents(tmp_path), (tmp_path / "elf.glb").stat()
    with (tmp_path / name).open("rb"), pytest.raises(KitbakeError) as caught:
        write(tmp_path, NEW)
    assert (caught.value.problem.code, caught.value.problem.subject) == ("cannot-write", str(tmp_path / name))
    assert contents(tmp_path) == before
    assert os.path.samestat((tmp_path / "elf.glb").stat(), model)
    write(tmp_path, NEW)
    assert held(tmp_path) == NEW


def test_a_renamed_index_takes_the_old_one_with_it(tmp_path):
    write(tmp_path, {"elf.glb": b"model"}, "old.kit.json")
    write(tmp_path, {"elf.glb": b"model"})
    assert held(tmp_path) == {"elf.glb": b"model"}


def test_staged_files_are_seen_in_place_of_the_old_but_need_a_commit(tmp_path):
    write(tmp_path, {"elf.glb": b"abc"})
    with ActorFolder(tmp_path) as folder:
        assert folder.sides[0].model == "elf.glb"
        assert folder.digest("elf.glb") == "ba7816bf8f01cfea414140de5dae2223"  # SHA-256's published example.
        assert folder.digest("missing.glb") is None
        folder.stage("elf.glb", [b"first try"])
        assert folder.stage("elf.glb", [b"n", memoryview(b"ew")]) == folder.path_of("elf.glb")
        assert folder.path_of("elf.glb").read_bytes() == b"new"
        assert folder.digest("elf.glb").startswith("11507a0e")
    assert held(tmp_path) == {"elf.glb": b"abc"}


def test_giving_up_removes_the_folders_that_were_made(tmp_path):
    with ActorFolder(tmp_path / "out" / "elf") as folder:
        folder.stage("elf.glb", [b"model"])
        assert code_of(lambda: folder.commit(INDEX, Index(name="elf", model="other.glb"))) == "cannot-write"
    assert held(tmp_path) == {}


def test_with_a_damaged_index_our_files_are_known_by_their_mark(tmp_path):
    ours = {"asset": {"extras": {"kitbake": {}}}, "images": [{"uri": "skin%201.png"}]}
    files = {
        "elf.glb": b"".join(pack_glb(ours, [])),
        "skin 1.png": b"png",
        "theirs.glb": b"".join(pack_glb({"asset": {}}, [])),
        "junk.glb": b"junk",
        INDEX: b"<<<<<<< HEAD",
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    with ActorFolder(tmp_path) as folder:
        assert folder.sides == []
        assert folder.foreign_names() == {"theirs.glb", "junk.glb"}
        assert code_of(lambda: folder.stage("theirs.glb", [b"ours"])) == "cannot-write"


def test_a_newer_format_is_left_alone(tmp_path):
    (tmp_path / INDEX).write_text(json.dumps({"format": 99}))
    assert code_of(lambda: write(tmp_path, {"elf.glb": b""})) == "newer-index"
    assert held(tmp_path) == {}


@pytest.mark.parametrize("folder", ["out", "out/elf", "out/deep/elf"])
def test_a_file_in_the_way_is_named(tmp_path, folder):
    (tmp_path / "out").write_bytes(b"mine")
    with pytest.raises(KitbakeError, match="in the way") as caught:
        write(tmp_path / folder, {"elf.glb": b""})
    assert caught.value.problem.subject == str(tmp_path / "out")
    assert held(tmp_path) == {"out": b"mine"}


def test_a_write_that_runs_out_of_room_loses_nothing(tmp_path):
    resource = pytest.importorskip("resource", reason="this system has no limit on a file's size")
    write(tmp_path, {"elf.glb": b"model"})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        code = code_of(lambda: write(tmp_path, {"elf.glb": b"new", "walk.glb": bytes(2000)}))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert code == "cannot-write"
    assert held(tmp_path) == {"elf.glb": b"model"}


def test_a_second_export_waits_and_then_sees_the_first(tmp_path):
    waiting, seen = threading.Event(), []

    def second():
        with ActorFolder(tmp_path, waiting=waiting.set) as folder:
            seen.append(folder.sides[0].model)

    thread = threading.Thread(target=second)
    with ActorFolder(tmp_path) as folder:
        folder.stage("first.glb", [b"1"])
        assert code_of(ActorFolder(tmp_path, patience=0).__enter__) == "folder-busy"
        sweep(tmp_path.parent)
        thread.start()
        assert waiting.wait(30)
        folder.commit(INDEX, Index(name="elf", model="first.glb"))
    thread.join()
    assert seen == ["first.glb"]
    assert held(tmp_path) == {"first.glb": b"1"}


DYING_EXPORT = """
import os, pathlib, sys
from kitbake.exporter.output.actor_folder import ActorFolder
from kitbake.formats.index import ClipEntry, Index

def die_at_step(event, arguments):
    global steps
    if event == "os.remove" and os.fspath(arguments[0]) in sys.argv[3:]:
        raise OSError("It is in use")
    if event in ("os.rename", "os.remove", "os.rmdir") and (steps := steps - 1) < 0:
        os._exit(9)

steps = int(sys.argv[2])
sys.addaudithook(die_at_step)
with ActorFolder(pathlib.Path(sys.argv[1])) as folder:
    folder.stage("elf.glb", [b"new"])
    folder.stage("run.glb", [b"new"])
    folder.commit("elf.kit.json", Index(name="elf", model="elf.glb", clips={"run": ClipEntry("run.glb")}))
"""


def die(path, step, *in_use):
    command = [sys.executable, "-c", DYING_EXPORT, path, str(step), *in_use]
    return subprocess.run(command, timeout=60, capture_output=True).returncode


@pytest.mark.once
@pytest.mark.parametrize("is_taken_back", [False, True])
def test_death_at_any_step_leaves_the_old_export_or_the_new(tmp_path, is_taken_back):
    old, new = {"elf.glb": b"old", "hop.glb": b"old", "walk.glb": b"old"}, {"elf.glb": b"new", "run.glb": b"new"}
    endings = []
    for step in itertools.count():
        path = tmp_path / str(step)
        write(path, old)
        if (status := die(path, step, *[path / "walk.glb"] * is_taken_back)) != 9:
            break
        index = json.loads((path / INDEX).read_text())
        assert all((path / clip["file"]).exists() for clip in index["clips"].values())
        with ActorFolder(path, patience=0) as folder:
            assert folder.foreign_names() == set()
        endings.append(held(path))
        assert set(endings[-1]) == set(folder.sides[0].files())
    assert status == is_taken_back
    assert [ending for ending, _ in itertools.groupby(endings)] == [old, new] + [old] * is_taken_back


def test_a_sweep_removes_all_that_a_killed_first_export_made(tmp_path):
    assert die(tmp_path / "out" / "elf", 0) == 9
    assert held(tmp_path / "out" / "elf")
    sweep(tmp_path / "out")
    assert held(tmp_path) == {}
