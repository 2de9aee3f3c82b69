import re
import unicodedata

import bpy
import pytest

from support.exports import contents, export_scene
from support.scenes import add_bend, add_box, add_rig, add_tube, save
from support.teams import add_hero, assert_same, baked, export_again, open_file
from support.three import read_index, validate
from support.truth import worst_mm

NAMES = [
    "Walk",
    "walk",
    "a/b",
    "a\\b",
    "../x",
    "CON",
    "走る",
    "é",
    "e\u0301",
    "a:b?",
    "end. ",
    "merged",
    "%41#",
    "x" * 60,
]


def assert_portable(out):
    paths = [path.relative_to(out).as_posix() for path in out.rglob("*")]
    assert len({unicodedata.normalize("NFC", path).casefold() for path in paths}) == len(paths)
    for path in paths:
        assert path.count("/") <= 1
        for part in path.split("/"):
            assert not re.search(r'[<>:"\\|?*\x00-\x1f\udc80-\udcff]|^\.|[. ]$|(?i:^(con|nul|aux)(\.|$))', part), path


def test_each_action_gets_a_portable_file_with_its_own_motion(empty_scene, tmp_path):
    rig, out = add_rig("CON"), tmp_path / "out"
    body = add_tube(rig=rig)
    for number, name in enumerate(NAMES):
        add_bend(name, rig, 10 + 5 * number, frames=(1, 2))
    for name in ("../up", "con", "nul.txt", "."):
        add_box(name)
    folder = tmp_path / next(a.folder for a in export_scene(out, merged=True).assets if a.name == "CON")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert len(list(out.iterdir())) == 5
    assert_portable(out)
    validate(out)
    for name in NAMES:
        assert worst_mm(folder, name, [body], actions={rig: name}) <= 1
    assert not baked(export_again(out, merged=True))


def test_names_that_are_not_utf8(tmp_path):
    hero, blend, out = add_hero(), tmp_path / "hero.blend", tmp_path / "out"
    hero.bend.name, hero.sway.name, hero.sword.name = "QQ1Q", "QQ2Q", "QQ1Qs@rig"
    add_box("QQ2Qbox")
    bpy.ops.wm.save_as_mainfile(filepath=str(blend), compress=False)
    blend.write_bytes(blend.read_bytes().replace(b"QQ1Q", b"caf\xe9").replace(b"QQ2Q", b"caf\xe8"))
    open_file(blend)
    export_scene(out)
    assert_portable(out)
    validate(out)
    assert len({(out / "rig" / clip["file"]).read_bytes() for clip in read_index(out / "rig")["clips"].values()}) == 2
    assert not baked(export_again(out))


@pytest.mark.once
def test_files_that_the_index_does_not_list_are_never_touched(tmp_path):
    hero, out = add_hero(), tmp_path / "out"
    export_scene(out)
    theirs = {"rig.bend.glb.import": b"a", "rig.old.glb": contents(out)["rig/rig.bend.glb"], "RIG.NOD.GLB": b"b"}
    for name, data in theirs.items():
        (out / "rig" / name).write_bytes(data)
    hero.bend.name = "nod"
    export_again(out)
    found = contents(out / "rig")
    assert theirs.items() <= found.items()
    assert "rig.bend.glb" not in found
    assert read_index(out / "rig")["clips"]["nod"]["file"] == "rig.nod_2.glb"


@pytest.mark.once
def test_names_do_not_depend_on_earlier_exports(tmp_path):
    hero, out = add_hero(), tmp_path / "out"
    save(tmp_path / "hero.blend")
    export_scene(out)
    add_bend("Sway", hero.rig, 15)
    export_scene(out, only=("rig.Sway",))
    assert_portable(out)
    export_again(out)
    export_scene(tmp_path / "first")
    assert_same(contents(out), contents(tmp_path / "first"))
