import json
import shutil

import bpy
import pytest

from support import scenes, teams
from support.distance import distance_mm
from support.exports import contents, export_scene
from support.scenes import add_bend, curves_of, save
from support.teams import add_hero, add_texture, assert_same, baked, export_again, open_file
from support.three import play_file, read_index, validate
from support.truth import sample, worst_mm

BOTH = "bend sway"

# What is done, and the clips that have to be baked for it. Those marked * also run on the older Blenders.
EDITS = f"""
* pass                                                               ->
* scene.frame_set(7)                                                 ->
  assign_action(rig, sway)                                           ->
  add_box("crate", location=(5, 0, 0))                               ->
  bpy.data.actions.remove(sway)                                      -> bend
* curves_of(sway)[3].keyframe_points[1].co.y = 0.4                   -> sway
  curves_of(bend)[1].keyframe_points[1].co.x = 15                    -> bend
  curves_of(bend)[1].keyframe_points[0].interpolation = "CONSTANT"   -> bend
  curves_of(bend)[1].keyframe_points[0].handle_right.x += 3          -> bend
  curves_of(bend)[1].modifiers.new("NOISE")                          -> bend
  sway.pose_markers.new("step").frame = 4                            -> sway
  sway["damage"] = 3                                                 -> sway
  sway.use_frame_range, sway.frame_start, sway.frame_end = True, 2, 6 -> sway
  sway.name = "swing"                                                -> swing
  add_bend("wave", rig, 10)                                          -> wave
* add_bend("aim", rig, 10, frames=(-4, 30))                          -> aim
* add_stretch("stretch", rig)                                        -> {BOTH} stretch
  add_action("grin", body.data.shape_keys, {{'key_blocks["smile"].value': {{1: 0, 5: 1}}}}) -> {BOTH} grin
  edit_bones(rig, lambda bones: setattr(bones["top"], "roll", 1))    -> {BOTH}
  rig.data.bones["top"].name = "head"                                -> {BOTH}
  rig.pose.bones["top"].location.x = 0.2                             -> {BOTH}
  rig.pose.bones["top"].constraints.new("DAMPED_TRACK").target = add_object("aim") -> {BOTH}
  rig.pose.bones["top"].driver_add("location", 0).driver.expression = "frame / 50" -> {BOTH}
  rig.location.x = 3                                                 -> {BOTH}
  rig["team"] = "red"                                                -> {BOTH}
* tunic.data.vertices[3].co.x += 0.5                                 -> {BOTH}
  body.vertex_groups["top"].add([0], 1, "REPLACE")                   -> {BOTH}
  smile.name = "frown"                                               -> {BOTH}
  body.modifiers.new("wave", "WAVE")                                 -> {BOTH}
  tunic.modifiers.new("wave", "WAVE")                                -> {BOTH}
  body.modifiers[0].use_deform_preserve_volume = True                -> {BOTH}
  slot.location.y = 0.4                                              -> {BOTH}
  sword.name = "axe@rig"                                             -> {BOTH}
  bpy.data.objects.remove(tunic)                                     -> {BOTH}
  scene.render.fps = 24                                              -> {BOTH}
""".strip().splitlines()


def cases(lines):
    return [
        pytest.param(*line.lstrip("* ").split("->"), marks=() if line[0] == "*" else pytest.mark.once, id=line[2:50])
        for line in lines
    ]


@pytest.fixture
def hero(tmp_path):
    hero = add_hero()
    hero.out = tmp_path / "out"
    save(tmp_path / "hero.blend")
    return hero


@pytest.mark.parametrize(("edit", "clips"), cases(EDITS))
def test_after_an_edit_the_folder_is_that_of_a_first_export(hero, tmp_path, edit, clips):
    export_scene(hero.out)
    exec(edit, vars(scenes) | vars(teams) | vars(hero))
    assert baked(export_again(hero.out)) == set(clips.split())
    export_scene(tmp_path / "first")
    assert_same(contents(hero.out), contents(tmp_path / "first"))
    assert not baked(export_scene(hero.out))


@pytest.mark.once
@pytest.mark.parametrize(
    ("setting", "value", "clips"),
    [
        ("tolerance", 0.1, BOTH),
        ("mode", "frames", BOTH),
        ("root_motion", True, BOTH),
        ("compact", True, BOTH),
        ("origin", "world", BOTH),
        ("merged", True, ""),
        ("shared_textures", True, ""),
    ],
)
def test_a_setting_switched_on_and_off(hero, setting, value, clips):
    hero.rig.location.x = 2
    add_texture(hero.body, hero.tunic)
    export_scene(hero.out)
    plain = contents(hero.out)
    assert baked(export_again(hero.out, **{setting: value})) == set(clips.split())
    assert contents(hero.out) != plain
    export_scene(hero.out)
    assert_same(contents(hero.out), plain)


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[-9] ^= 1
    path.write_bytes(data)


def replace_text(old, new):
    def alter(path):
        assert old in path.read_bytes()
        path.write_bytes(path.read_bytes().replace(old, new))

    return alter


DAMAGE = {
    "clip deleted": ("rig.bend.glb", lambda path: path.unlink()),
    "clip altered": ("rig.bend.glb", flip_a_byte),
    "clip swapped": ("rig.bend.glb", lambda path: shutil.copy(path.with_name("rig.sway.glb"), path)),
    "model emptied": ("rig.glb", lambda path: path.write_bytes(b"")),
    "item deleted": ("sword@rig.glb", lambda path: path.unlink()),
    "merged altered": ("rig.merged.glb", flip_a_byte),
    "index deleted": ("rig.kit.json", lambda path: path.unlink()),
    "index cut": ("rig.kit.json", lambda path: path.write_bytes(path.read_bytes()[:200])),
    "index renamed": ("rig.kit.json", lambda path: path.rename(path.with_name("mine.kit.json"))),
    "entry edited": ("rig.kit.json", replace_text(b'"loop": false', b'"loop": true')),
    "notes edited": ("rig.kit.json", replace_text(b'"facts": []', b'"facts": ["scaled:bone:top"]')),
    "notes lost": ("rig.kit.json", replace_text(b'"build"', b'"other"')),
    "line ends": ("rig.kit.json", replace_text(b"\n", b"\r\n")),
}


@pytest.mark.once
@pytest.mark.parametrize(
    ("kind", "only"),
    [(kind, ()) for kind in DAMAGE]
    + [(kind, ("rig.sway",)) for kind in ("clip altered", "entry edited", "notes lost")],
)
def test_a_damaged_output_is_mended(hero, kind, only):
    export_scene(hero.out, merged=True)
    whole = contents(hero.out)
    name, damage = DAMAGE[kind]
    damage(hero.out / "rig" / name)
    if only:
        export_scene(hero.out, merged=True, only=only)
    export_scene(hero.out, merged=True)
    assert_same(contents(hero.out), whole)


def test_opening_the_file_again_bakes_nothing_and_repeats_the_warnings(hero, tmp_path):
    hero.body.modifiers[0].use_deform_preserve_volume = True
    save(tmp_path / "hero.blend")
    first = export_scene(hero.out, correctives=0)
    open_file(tmp_path / "hero.blend")
    second = export_again(hero.out, correctives=0)
    assert not baked(second)
    assert second.problems == first.problems != ()


@pytest.mark.once
def test_the_current_frame_does_not_touch_a_static_asset(empty_scene, tmp_path):
    scenes.add_box("crate")
    export_scene(tmp_path / "out")
    before = contents(tmp_path / "out")
    empty_scene.frame_set(9)
    export_again(tmp_path / "out")
    assert_same(contents(tmp_path / "out"), before)


@pytest.mark.once
def test_what_cannot_be_read_is_always_baked(hero):
    bpy.app.driver_namespace["lean"] = lambda: 0.0
    hero.rig.pose.bones["top"].driver_add("location", 0).driver.expression = "lean()"
    export_scene(hero.out)
    bpy.app.driver_namespace["lean"] = lambda: 0.5
    assert baked(export_again(hero.out)) == {"bend", "sway"}
    assert worst_mm(hero.out / "rig", "bend", [hero.body], actions={hero.rig: "bend"}) <= 1


@pytest.mark.once
def test_a_clip_that_changed_the_tree_takes_its_nodes_with_it(hero):
    export_scene(hero.out)
    plain = contents(hero.out)
    stretch = teams.add_stretch("stretch", hero.rig)
    export_scene(hero.out)
    assert read_index(hero.out / "rig")["tree"] != json.loads(plain["rig/rig.kit.json"])["tree"]
    bpy.data.actions.remove(stretch)
    export_again(hero.out)
    assert_same(contents(hero.out), plain)


@pytest.mark.once
def test_the_merged_file_follows_its_clips(hero):
    export_scene(hero.out, merged=True)
    curves_of(hero.sway)[3].keyframe_points[1].co.y = 0.6
    add_bend("wave", hero.rig, -40)
    assert baked(export_again(hero.out, merged=True)) == {"sway", "wave"}
    merged = hero.out / "rig" / read_index(hero.out / "rig")["merged"]
    validate(merged)
    for clip in ("bend", "sway", "wave"):
        (frame,) = play_file(merged, merged, [10 / 30], animation=clip)
        assert distance_mm(frame.vertices, sample([hero.body], [11], {hero.rig: clip})[0]) <= 1


def test_a_shared_texture_is_one_file_that_follows_the_image(hero):
    add_texture(hero.body, hero.tunic, hero.sword)
    export_scene(hero.out, shared_textures=True, merged=True)
    folder = hero.out / "rig"
    (name,) = read_index(folder)["textures"]
    red = (folder / name).read_bytes()
    assert [file for file, data in contents(folder).items() if red in data] == sorted(
        [name, "rig.merged.glb"], key=list(contents(folder)).index
    )
    validate(folder)
    (folder / name).unlink()
    assert not baked(export_again(hero.out, shared_textures=True, merged=True))
    assert (folder / name).read_bytes() == red
    bpy.data.images["weave"].pixels = (0, 1, 0, 1) * 16
    bpy.data.images["weave"].pack()
    export_again(hero.out, shared_textures=True, merged=True)
    assert (folder / name).read_bytes() != red
    assert (folder / name).read_bytes() in (folder / "rig.merged.glb").read_bytes()
