"""Makes the files in this folder, apart from the graph, which is written by hand.

It is run on a checkout of commit 635e9f0 in a folder called `kitbake`, with bpy 4.2, whose files later versions open:

    PYTHONPATH=PARENT:PARENT/kitbake/tests python make.py

The files stand for what users have stored. Never make them again with later code to get a test to pass.
"""

import contextlib
import json
import os
import shutil
import sys
import traceback
from pathlib import Path

HERE = Path(__file__).resolve().parent
PLACE = Path("/tmp/kitbake-release")  # A .blend file holds its own path, and that of the home folder.
os.environ["HOME"] = os.environ["BLENDER_USER_RESOURCES"] = str(PLACE / "user")
(PLACE / "user").mkdir(parents=True)
sys.path.append(str(HERE.parent))

import bpy  # noqa: E402
from released_surface import read_surface  # noqa: E402

import kitbake  # noqa: E402
from kitbake.cli import main  # noqa: E402
from support import panel, scenes, teams, web  # noqa: E402

OPTIONS = {
    "mode": "frames",
    "tolerance": 0.5,
    "origin": "world",
    "root_motion": True,
    "in_place": True,
    "compact": True,
    "weights": "8",
    "pre_roll": 3,
    "blend_seam": 2,
    "shared_textures": True,
    "merged": True,
}


def save(name):
    bpy.ops.wm.save_as_mainfile(filepath=str(PLACE / name), compress=True)


def run(*words):
    assert main(words) == 0, words


def make_hero():
    """Save the actor `rig`, with an item of each kind. Its belt misses the tolerance in `twist`."""
    hero, ops = teams.add_hero(), bpy.ops.kitbake
    teams.add_texture(hero.body)
    teams.add_stretch("stretch", hero.rig)
    hero.bend.pose_markers.new("bent").frame = 7
    scenes.add_bend("twist", hero.rig, 90, axis=(0, 1, 0))
    scenes.add_action("walk", hero.rig, {'pose.bones["lower"].location': {1: (0, 0, 0), 11: (0, 0, 1)}})
    scenes.add_action("rig.bend.body", hero.body.data.shape_keys, {'key_blocks["smile"].value': {1: 0, 11: 1}})
    cape = scenes.add_tube("cape@rig", hero.rig, radius=0.4, rings=3, sides=4)
    cape.modifiers.new("wave", "WAVE").height = 0.1
    hero.collection.objects.link(cape)
    belt = scenes.add_tube("belt@rig", hero.rig, radius=0.35, rings=4, sides=4)
    belt.modifiers["Armature"].use_deform_preserve_volume = True
    ops.bind_item(asset="rig", item="belt", bound=False)
    ops.bind_item(asset="rig", item="belt", clip="twist")
    ops.set_clip(asset="rig", clip="walk", root_motion="on")
    save("hero.blend")


def make_wave():
    """Save a file that links the actor and adds the clip `wave`."""
    rig = teams.link_rig(PLACE / "hero.blend", PLACE / "wave.blend")
    turns = {1: scenes.turn(0), 6: scenes.turn(30, (1, 0, 1)), 11: scenes.turn(-20, (0, 1, 1))}
    keys = {f'pose.bones["{bone}"].rotation_quaternion': turns for bone in teams.BONES}
    scenes.add_action("wave", rig, keys, assign=True)
    save("wave.blend")


def make_choices():
    """Save a file with every kind of choice, and with no option at its default."""
    scene, ops = scenes.reset(), bpy.ops.kitbake
    rig = panel.add_actor()
    rig.location.x = 2
    body = bpy.data.objects["body"]
    teams.edit_bones(rig, add_sight)
    aim = panel.add_aim(rig)
    rig.pose.bones["upper"].constraints[0].influence = 0.5
    body.shape_key_add(name="Basis")
    body.shape_key_add(name="smile").data[30].co.x += 0.2
    scenes.add_action("grin", body.data.shape_keys, {'key_blocks["smile"].value': {1: 0, 11: 1}})
    cloth = teams.add_texture(body, bpy.data.objects["torch"])
    scenes.add_action("shine", cloth.node_tree, {'nodes["Principled BSDF"].inputs[2].default_value': {1: 0.2, 11: 1}})
    scenes.add_bend("draft", rig)
    scenes.add_bend("long", rig, frames=(1, 21))
    scenes.add_action("walk", rig, {'pose.bones["lower"].location': {1: (0, 0, 0), 11: (0, 0, 1)}})
    scenes.add_action("hop", aim, {"location": {1: (0, 0, 3), 6: (0, 2, 3)}})
    track = rig.animation_data.nla_tracks.new()
    track.name, track.mute = "later", True
    track.strips.new("lean", 31, bpy.data.actions["lean"])
    scenes.add_tube("tunic@rig", rig, radius=0.3, rings=3, sides=4)
    scenes.add_object("grip", parent=rig, bone="upper")
    scenes.add_box("crate", location=(5, 0, 0))
    scenes.add_box("spare", location=(6, 0, 0)).hide_render = True
    door = scenes.add_box("door", location=(7, 0, 0))
    scenes.add_action("door.open", door, {"rotation_euler": {101: (0, 0, 0), 111: (0, 0, 1)}}, assign=True)
    scene.timeline_markers.new("ajar_START", frame=101)
    scene.timeline_markers.new("ajar_END", frame=106)
    bpy.context.view_layer.update()

    ops.set_asset(asset="crate", enabled=False)
    ops.make_asset(object="spare")
    ops.set_clip(asset="door", clip="ajar", name="peek")
    ops.set_asset(asset="rig", mode="bones")
    ops.keep_bone(asset="rig", bone="sight")
    ops.set_clip(asset="rig", clip="draft", enabled=False)
    ops.set_clip(asset="rig", clip="lean", name="tilt", start=7, end=12, loop="on", mode="frames", root_motion="off")
    ops.add_range_clip(asset="rig", clip="long", name="half", start=1, end=9)
    ops.add_track_clip(asset="rig", track="later", name="strips")
    ops.add_action_clip(asset="rig", action="hop", name="look")
    for action, target in {"reach": "aim", "grin": "body (shape keys)", "shine": "cloth (nodes)"}.items():
        ops.bind(asset="rig", clip="bend", action=action, target=target)
    ops.mark_slot(asset="rig", object="grip", name="hand")
    ops.add_slot(asset="rig", bone="lower", name="belt")
    ops.rename_slot(asset="rig", slot="belt", name="hip")
    ops.make_item(asset="rig", object="torch")
    ops.choose_slot(asset="rig", item="torch", slot="hand")
    ops.bind_item(asset="rig", item="torch", clip="walk", bound=False)
    ops.set_item(asset="rig", item="torch", name="lamp")
    ops.set_item(asset="rig", item="tunic", mode="frames")
    for name, value in (OPTIONS | {"directory": "//game/", "export_on_save": True}).items():
        setattr(scene.kitbake, name, value)
    kitbake.unregister()  # Or saving would export.
    save("choices.blend")
    kitbake.register()


def add_sight(bones):
    sight = bones.new("sight")
    sight.head, sight.tail, sight.parent, sight.use_deform = (0, 0, 2), (0, -1, 2), bones["upper"], False


def make_preset():
    options = bpy.context.window_manager.operator_properties_last("export_scene.kitbake")
    for name, value in (OPTIONS | {"use_selection": True}).items():
        setattr(options, name, value)
    with bpy.context.temp_override(active_operator=options):
        bpy.ops.wm.operator_preset_add(name="preset", operator="EXPORT_SCENE_OT_kitbake")
    shutil.copy(next(PLACE.rglob("preset.py")), HERE / "preset.txt")  # As a .py file it would be formatted.


def make_all():
    assert bpy.app.version[:2] == (4, 2)
    os.chdir(PLACE)
    kitbake.register()
    make_hero()
    make_wave()
    make_choices()
    make_preset()
    with (HERE / "report.json").open("w") as report, contextlib.redirect_stdout(report):
        run("export", "hero.blend", "-o", "out", "--json")
    run("export", "wave.blend", "-o", "out", "--add")
    run("convert", "out/rig/rig.wave.glb", "-o", "wave.htr")
    run("graph", "check", str(HERE / "rig.graph.xml"), "--actor", "out/rig")
    for name in ("hero.blend", "wave.blend", "choices.blend", "wave.htr"):
        shutil.copy(name, HERE)
    shutil.copytree("out", HERE / "out", dirs_exist_ok=True)
    (HERE / "threejs.mjs").write_text(web.snippets()[1])
    lines = [f"{json.dumps(name)}: {json.dumps(facts)}" for name, facts in read_surface(HERE).items()]
    (HERE / "surface.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    status = 0
    try:
        make_all()
    except Exception:
        traceback.print_exc()
        status = 1
    shutil.rmtree(PLACE)
    sys.stdout.flush()
    os._exit(status)  # bpy 4.2 crashes in a normal exit.
