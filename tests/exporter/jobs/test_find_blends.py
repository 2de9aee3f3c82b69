import gzip
from pathlib import Path

import pytest

from kitbake.exporter.jobs.find_blends import BlendFinder
from kitbake.exporter.jobs.watch import Watcher
from kitbake.formats.blend_header import saved_version


@pytest.fixture
def library(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [
        "hero.blend",
        "hero.blend1",
        "._hero.blend",
        ".git/x.blend",
        "a/orc.blend",
        "a/deep/Wolf.BLEND",
        "b/Orc.blend",
    ]:
        Path("lib", name).parent.mkdir(parents=True, exist_ok=True)
        Path("lib", name).touch()


def folders(inputs):
    return {entry.path.as_posix(): entry.folder.as_posix() for entry in inputs.find()}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["lib/hero.blend"], {"lib/hero.blend": "."}),
        (["lib/b"], {"lib/b/Orc.blend": "Orc"}),
        (["lib/h*.blend"], {"lib/hero.blend": "hero"}),
        (["lib/hero.blend", "lib/a/../hero.blend"], {"lib/hero.blend": "hero"}),
        (["lib/b/Orc.blend", "lib/a/orc.blend"], {"lib/a/orc.blend": "orc", "lib/b/Orc.blend": "Orc_2"}),
        (["lib/a/deep/", "gone.blend"], {"lib/a/deep/Wolf.BLEND": "Wolf", "gone.blend": "gone"}),
        (
            ["lib"],
            {
                "lib/hero.blend": "hero",
                "lib/a/orc.blend": "a/orc",
                "lib/a/deep/Wolf.BLEND": "a/deep/Wolf",
                "lib/b/Orc.blend": "b/Orc",
            },
        ),
    ],
)
def test_each_file_gets_a_folder_of_its_own(library, arguments, expected):
    assert folders(BlendFinder(arguments)) == expected


def test_a_file_and_a_folder_of_one_name_both_keep_it(library):
    Path("lib/b.blend").touch()
    found = folders(BlendFinder(["lib"]))
    assert (found["lib/b.blend"], found["lib/b/Orc.blend"]) == ("b", "b/Orc")


def test_a_link_to_a_folder_above_ends_the_search(library):
    Path("lib/a/loop").symlink_to("..")
    assert len(BlendFinder(["lib"]).find()) == 4


def test_a_newcomer_does_not_take_over_a_folder(library):
    inputs = BlendFinder(["lib/a", "lib/b"])
    assert folders(inputs)["lib/b/Orc.blend"] == "Orc_2"
    Path("lib/a/ORC.blend").touch()
    assert folders(inputs)["lib/b/Orc.blend"] == "Orc_2"


def test_the_watcher_sees_saves_new_files_and_changes_to_what_a_file_uses(library):
    inputs = BlendFinder(["lib/a"])
    watcher = Watcher(inputs.find)
    for entry in inputs.find():
        watcher.note_start(entry.path)
    watcher.note_used(Path("lib/a/orc.blend"), ["lib/hero.blend"])
    for written, due in [("a/deep/Wolf.BLEND",) * 2, ("a/new.blend",) * 2, ("hero.blend", "a/orc.blend")]:
        Path("lib", written).write_text("saved")
        assert [entry.path for entry in watcher.wait()] == [Path("lib", due)]
        watcher.note_start(Path("lib", due))


@pytest.mark.parametrize(
    ("data", "version"),
    [
        (b"BLENDER-v402REND", (4, 2)),
        (b"BLENDER17-01v0501REND", (5, 1)),
        (gzip.compress(b"BLENDER_V249REND", mtime=0), (2, 49)),
        (b"\x1f\x8b cut short", None),
    ],
)
def test_the_version_is_read_from_either_header(tmp_path, data, version):
    (tmp_path / "a.blend").write_bytes(data)
    assert saved_version(tmp_path / "a.blend") == version
