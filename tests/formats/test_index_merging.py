"""The index's text under git."""

import shutil
import subprocess
from dataclasses import replace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from kitbake.core.problem import KitbakeError
from kitbake.formats.conflict_markers import conflict_sides
from kitbake.formats.index import ClipEntry, Index, ItemEntry, encode_index, read_index, read_sides
from support.git import merge_branches

pytestmark = [pytest.mark.once, pytest.mark.skipif(not shutil.which("git"), reason="install git")]


def index_of(clips):
    """Each clip is given with a version. Those named `own...` are the actor's, and others have a file each."""
    names = sorted(clips)
    sources = {name: "hero.blend" if name.startswith("own") else f"{name}.blend" for name in names}
    entries = {name: ClipEntry(f"{name}.glb", error_mm=clips[name], source=sources[name]) for name in names}
    cape = ItemEntry("cape.glb", "baked", clips={name: f"cape.{name}.glb" for name in names}, bound=tuple(names))
    build = {"clips": {name: {"inputs": f"{name} {clips[name]}"} for name in names}}
    return Index(name="a", model="a.glb", source="hero.blend", clips=entries, items={"cape": cape}, build=build)


def changed(clips, changes):
    return {name: version for name, version in (clips | changes).items() if version is not None}


def comparable(index):
    return replace(index, items={"cape": replace(index.items["cape"], bound=sorted(index.items["cape"].bound))})


NAMES = st.sampled_from(["own1", "own2", "own3", "hit1", "hit2", "hit3", "wave", "wink", "nod", "don"])
CHANGES = st.dictionaries(NAMES, st.sampled_from([None, 1]), max_size=2)


@given(st.dictionaries(NAMES, st.just(0)), CHANGES, CHANGES)
@example({}, {"hit1": 1}, {"wave": 1})
@example({"hit3": 0}, {"hit1": 1}, {"hit2": 1})
@example({"own1": 0}, {"own1": None}, {"wave": 1})
def test_a_clean_merge_is_valid_and_has_the_changes_of_both(tmp_path_factory, base, ours, theirs):
    folder = tmp_path_factory.mktemp("merge")
    theirs = {name: version for name, version in theirs.items() if name not in ours}
    for name, changes in {"ours": ours, "base": {}, "theirs": theirs}.items():
        (folder / name).write_bytes(encode_index(index_of(changed(base, changes))))
    if subprocess.run(["git", "merge-file", "ours", "base", "theirs"], cwd=folder).returncode == 0:
        assert comparable(read_index(folder / "ours")) == comparable(index_of(changed(base, ours | theirs)))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"hit1": 0}, {"hit2": 0}),
        ({"wave": 0}, {"wink": 0}),
        ({"own1": 1}, {"own2": 1}),
        ({"nod": 1}, {"don": 1}),
        ({"own3": 0}, {"zoom": 0}),
        ({"nod": None}, {"hit1": 0}),
    ],
)
def test_git_merges_changes_to_neighbouring_clips(tmp_path, ours, theirs):
    base, path = dict.fromkeys(["own1", "own2", "nod", "don"], 0), tmp_path / "a.kit.json"

    def write(changes):
        path.write_bytes(encode_index(index_of(changed(base, changes))))

    write({})
    assert merge_branches(tmp_path, lambda: write(ours), lambda: write(theirs)) == []
    assert path.read_bytes() == encode_index(index_of(changed(base, ours | theirs)))
    assert list(read_index(path).clips) == sorted(changed(base, ours | theirs))


LINES = st.lists(st.sampled_from(["a", "b", "c", "", '"<<<<<<<"', "<<<", "== x"]), max_size=6)


@given(LINES, LINES, LINES, st.sampled_from(["--no-diff3", "--diff3", "--zdiff3"]), st.sampled_from(["\n", "\r\n"]))
def test_the_sides_of_a_conflict_are_those_that_git_would_choose(tmp_path_factory, ours, base, theirs, style, end):
    folder = tmp_path_factory.mktemp("sides")
    for name, lines in {"ours": ours, "base": base, "theirs": theirs}.items():
        (folder / name).write_bytes("".join(line + end for line in lines).encode())

    def merged(*options):
        command = ["git", "merge-file", "--stdout", style, *options, "ours", "base", "theirs"]
        return subprocess.run(command, cwd=folder, capture_output=True).stdout

    assert conflict_sides(merged()) == (merged("--ours"), merged("--theirs"))


def test_a_conflict_inside_the_ancestor_is_passed_over():
    text = b"<<<<<<< a\n1\n||||||| b\n<<<<<<<<< c\n2\n=========\n3\n>>>>>>>>> d\n=======\n4\n>>>>>>> e\n5\n"
    assert conflict_sides(text) == (b"1\n5\n", b"4\n5\n")


def test_a_conflict_that_is_cut_short_is_named(tmp_path):
    (tmp_path / "a.kit.json").write_bytes(b'{\n<<<<<<< HEAD\n"format": 1,\n')
    with pytest.raises(KitbakeError, match="conflict markers"):
        read_sides(tmp_path / "a.kit.json")
