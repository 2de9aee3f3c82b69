import bpy
import pytest

from kitbake.exporter.pipeline import export
from kitbake.exporter.settings import Settings
from support.exports import contents, export_scene
from support.scenes import add_box, curves_of
from support.teams import add_hero, add_stretch, assert_same, baked, codes, export_again
from support.three import read_index, validate
from support.truth import worst_mm

pytestmark = pytest.mark.once


@pytest.fixture
def hero(tmp_path):
    hero = add_hero()
    hero.out, hero.folder = tmp_path / "out", tmp_path / "out" / "rig"
    add_box("crate", location=(4, 0, 0))
    export_scene(hero.out)
    return hero


def assert_a_full_export_catches_up(hero):
    export_again(hero.out)
    export_scene(hero.out.with_name("first"))
    assert_same(contents(hero.out), contents(hero.out.with_name("first")))


def test_other_clips_and_assets_wait_for_a_full_export(hero):
    before = contents(hero.out)
    for action in (hero.bend, hero.sway):
        curves_of(action)[3].keyframe_points[1].co.y = 0.4
    bpy.data.objects["crate"].scale.x = 2
    hero.tunic.data.vertices[0].co.x += 0.3
    assert baked(export_again(hero.out, only=("rig.b*",))) == {"bend"}
    changed = {name for name, data in contents(hero.out).items() if before[name] != data}
    assert changed == {"rig/rig.kit.json", "rig/rig.bend.glb", "rig/tunic@rig.glb"}
    assert_a_full_export_catches_up(hero)


def test_clips_exported_one_by_one_add_up(hero, tmp_path):
    add_stretch("stretch", hero.rig)
    hero.out = tmp_path / "single"
    for count, clip in enumerate(("sway", "stretch", "bend"), 1):
        export_scene(hero.out, only=(f"rig.{clip}",))
        assert len(read_index(hero.out / "rig")["clips"]) == count
    assert not (hero.out / "crate").exists()
    assert_a_full_export_catches_up(hero)


@pytest.mark.parametrize("pattern", ["rig", "rig.bend"])
@pytest.mark.parametrize("gone", ["sway", "sword"])
def test_nothing_is_removed(hero, pattern, gone):
    names = set(contents(hero.out))
    bpy.data.batch_remove([getattr(hero, gone)])
    export_again(hero.out, only=(pattern,))
    index = read_index(hero.folder)
    assert (set(contents(hero.out)), "sway" in index["clips"], "sword" in index["items"]) == (names, True, True)
    assert_a_full_export_catches_up(hero)
    assert not any(gone in name for name in contents(hero.out))


def test_a_new_tree_rewrites_every_file(hero):
    hero.sway.name = "swing"
    add_stretch("stretch", hero.rig)
    assert baked(export_again(hero.out, only=("rig.stretch",))) == {"bend", "stretch"}
    validate(hero.folder)
    for clip, action in (("bend", "bend"), ("sway", "swing"), ("stretch", "stretch")):
        for ob, item in ((hero.body, None), (hero.tunic, "tunic"), (hero.sword, "sword")):
            assert worst_mm(hero.folder, clip, [ob], actions={hero.rig: action}, item=item) <= 1
    hero.sway.name = "sway"
    assert_a_full_export_catches_up(hero)


def test_a_new_kind_of_item_rewrites_every_file(hero):
    hero.tunic.modifiers.new("wave", "WAVE")
    assert baked(export_again(hero.out, only=("rig.bend",))) == {"bend", "sway"}
    assert worst_mm(hero.folder, "sway", [hero.tunic], actions={hero.rig: "sway"}, item="tunic") <= 1


def test_a_pattern_that_matches_nothing(hero):
    before = contents(hero.out)
    report = export(hero.out, Settings(only=("rig.run",)))
    assert (report.failed, codes(report)) == (True, ["no-match"])
    assert "rig.bend" in report.problems[0].remedy
    assert codes(export_scene(hero.out, only=("rig.run", "crate"))) == ["no-match"]
    assert_same(contents(hero.out), before)
