import unicodedata
from pathlib import PureWindowsPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kitbake.exporter.output.file_names import FileNames, folder_names
from kitbake.formats.index import Index, encode_index


@pytest.mark.parametrize(
    ("stem", "suffix", "name"),
    [
        ("sword@elven.walk", ".glb", "sword@elven.walk.glb"),
        ("騎士.歩く (2)", ".glb", "騎士.歩く (2).glb"),
        ("Console", "", "Console"),
        ("a/b\\c|d", ".glb", "a_b_c_d.glb"),
        ("../x", ".glb", "___x.glb"),
        ("..", "", "__"),
        ("", ".glb", "_.glb"),
        ("elf. ", "", "elf__"),
        ("CON", "", "CON_"),
        ("nul.walk", ".glb", "nul_.walk.glb"),
        ("com¹ .x", ".glb", "com¹_ .x.glb"),
        ("take #2 50%", ".glb", "take _2 50_.glb"),
        ("caf\udce9\n", ".glb", "caf__.glb"),
        ("e\u0301", ".glb", "\u00e9.glb"),
    ],
)
def test_a_name_changes_only_where_it_must(stem, suffix, name):
    assert FileNames().claim(stem, suffix) == name


def test_names_that_a_system_confuses_are_numbered():
    names = FileNames(["run.GLB", "e\u0301.glb"])
    claimed = [names.claim(stem, ".glb") for stem in ("Walk", "walk", "WALK", "walk_2", "run", "\u00c9")]
    assert claimed == ["Walk.glb", "walk_2.glb", "WALK_3.glb", "walk_2_2.glb", "run_2.glb", "\u00c9_2.glb"]


def test_a_long_name_does_not_depend_on_its_siblings():
    first, second = "歩" * 200 + "a", "歩" * 200 + "b"
    names = FileNames()
    assert names.claim(first, ".glb") != names.claim(second, ".glb") == FileNames().claim(second, ".glb")


@given(
    st.lists(
        st.text(max_size=200) | st.text("aA\u0131I. /\u200dé\u0301e", max_size=3) | st.sampled_from(["aux", "LPT1."])
    ),
    st.sampled_from(["", ".glb", ".kit.json"]),
)
def test_any_text_gives_safe_and_distinct_names(stems, suffix):
    names = FileNames()
    claimed = [names.claim(stem, suffix) for stem in stems]
    assert len({unicodedata.normalize("NFD", name).upper() for name in claimed}) == len(stems)
    for name in claimed:
        assert 0 < len(name.encode()) <= 143
        assert PureWindowsPath(name).parts == (name,)
        assert name.split(".")[0].strip().upper() not in ("", "AUX", "LPT1")
        assert name[-1] not in ". "
        assert name.endswith(suffix)
        assert not any(c in '<>:"|?*' or c < " " for c in name)


def exported(directory, folder, asset):
    (directory / folder).mkdir()
    (directory / folder / "a.kit.json").write_bytes(encode_index(Index(name=asset, model="a.glb")))


def test_folders_do_not_depend_on_the_order_of_assets(tmp_path):
    assets = ["elf", "a/b", "Elf", "a_b"]
    expected = {"Elf": "Elf", "elf": "elf_2", "a_b": "a_b", "a/b": "a_b_2"}
    assert folder_names(assets, tmp_path / "new") == folder_names(assets[::-1], tmp_path) == expected


def test_an_asset_keeps_its_folder_and_takes_no_other(tmp_path):
    exported(tmp_path, "elf", "elf")
    exported(tmp_path, "orc_2", "orc")
    exported(tmp_path, "a_b", "a:b")
    exported(tmp_path, "wolf_old", "wolf")
    expected = {"Elf": "Elf_2", "elf": "elf", "orc": "orc_2", "a/b": "a_b_2", "wolf": "wolf"}
    assert folder_names(expected, tmp_path) == expected
