import contextlib
import dataclasses
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import bpy
import pytest

from kitbake.scene.assets import Asset, Binding, Take
from kitbake.scene.blender import versions
from kitbake.scene.fingerprint.fingerprint import asset_fingerprint, take_fingerprint
from support import scenes
from support.scenes import add_action, add_bend, add_box, add_object, add_rig, add_tube, curves_of, save

KEYED = {('pose.bones["upper"].rotation_quaternion', index) for index in range(4)}


def drive(owner, path, source, source_path, expression="x"):
    driver = owner.driver_add(path).driver
    driver.expression = expression
    variable = driver.variables.new()
    variable.name = "x"
    variable.targets[0].id_type, variable.targets[0].id = source.id_type, source
    variable.targets[0].data_path = source_path
    return driver


def paint(path, color):
    image = bpy.data.images.new("paint", 4, 4)
    image.pixels = color * 16
    image.file_format = "TARGA_RAW"
    image.save(filepath=str(path))
    bpy.data.images.remove(image)


def add_nodes(ob):
    tree = bpy.data.node_groups.new("nodes", "GeometryNodeTree")
    for direction in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=direction, socket_type="NodeSocketGeometry")
    tree.interface.new_socket("Amount", socket_type="NodeSocketFloat")
    tree.links.new(tree.nodes.new("NodeGroupInput").outputs[0], tree.nodes.new("NodeGroupOutput").inputs[0])
    tree.nodes.new("GeometryNodeObjectInfo").inputs[0].default_value = add_box("seen")
    ob.modifiers.new("nodes", "NODES").node_group = tree
    return tree


def set_input(modifier, value):
    if hasattr(modifier, "properties"):
        modifier.properties.inputs.Socket_2.value = value
    else:
        modifier["Socket_2"] = value


@pytest.fixture
def s(empty_scene, tmp_path):
    """An actor that depends on one thing of every kind."""
    rig = add_rig()
    body = add_tube("body", rig)
    walk, other = add_bend("walk", rig, assign=True), add_bend("other", rig, 20)
    target = add_object("target", parent=add_object("holder"))
    sway = add_action("sway", target, {"location": {1: (0, 0, 0), 9: (1, 1, 1)}}, assign=True)
    bone = rig.pose.bones["lower"]
    bone.constraints.new("DAMPED_TRACK").target = target
    bone.constraints.new("ACTION").action = pose = add_bend("pose", rig, 5)
    bone.custom_shape, bone["amount"] = add_box("widget"), 0.5
    body.shape_key_add(name="Basis")
    smile, driven, shy = (body.shape_key_add(name=name) for name in ("smile", "driven", "shy"))
    driver = drive(driven, "value", rig, 'pose.bones["upper"].rotation_quaternion.x')
    empty_scene["wind"] = 0.5
    drive(shy, "value", empty_scene, '["wind"]')
    drive(shy, "slider_max", target, "show_name", "x + 1")
    drive(shy, "slider_min", empty_scene, "frame_end", "-x / 999")
    body.data.uv_layers.new()
    body.data.color_attributes.new("tint", "BYTE_COLOR", "CORNER")
    cage = add_object("cage", bpy.data.lattices.new("cage"))
    body.modifiers.new("cage", "LATTICE").object = cage
    path = add_object("path", bpy.data.curves.new("path", "CURVE"))
    path.data.splines.new("BEZIER").bezier_points.add(40)
    body.modifiers.new("path", "CURVE").object = path
    tree = add_nodes(body)
    material = bpy.data.materials.new("skin")
    if material.node_tree is None:
        material.use_nodes = True
    body.data.materials.append(material)
    nodes = material.node_tree.nodes
    paint(tmp_path / "skin.tga", (1, 0, 0, 1))
    image = nodes.new("ShaderNodeTexImage").image = bpy.data.images.load(str(tmp_path / "skin.tga"))
    ramp, bystander, scene, mesh = nodes.new("ShaderNodeValToRGB"), add_box("bystander"), empty_scene, body.data
    shader = nodes["Principled BSDF"]
    bpy.context.view_layer.update()
    return SimpleNamespace(**locals())


def actor():
    rig, body, walk = bpy.data.objects["rig"], bpy.data.objects["body"], bpy.data.actions["walk"]
    action_slot = next((slot.identifier for slot in versions.action_slots(walk)), None)
    take = Take("walk", 1, 11, (Binding(rig, walk, action_slot),), "")
    return Asset("rig", rig, bpy.context.scene, (rig, body), (body,), takes=(take,))


def fingerprint():
    bpy.context.view_layer.update()
    return asset_fingerprint(actor(), {bpy.data.objects["rig"]: KEYED})


def edit_bone(s, name, value):
    bpy.ops.object.mode_set(mode="EDIT")
    setattr(s.rig.data.edit_bones["upper"], name, value)
    bpy.ops.object.mode_set(mode="OBJECT")


def repaint(s):
    """The size and the time stay."""
    file = s.tmp_path / "skin.tga"
    status = file.stat()
    paint(file, (0, 1, 0, 1))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


def run(s, statement):
    exec(statement, {**vars(scenes), **globals(), **vars(s), "s": s})


EDITS = """
mesh.vertices[40].co.x += 1e-4
mesh.polygons[3].flip()
mesh.polygons[3].use_smooth = True
mesh.polygons[3].material_index = 1
mesh.edges[3].use_edge_sharp = True
mesh.uv_layers[0].data[7].uv.x += 0.1
mesh.uv_layers.new(name="second")
mesh.color_attributes["tint"].data[5].color = (1, 0, 0, 1)
mesh.attributes.new("mine", "FLOAT", "POINT")
mesh.normals_split_custom_set_from_vertices([(0, 0, 1)] * len(mesh.vertices))
mesh.name = "renamed"
body.vertex_groups[0].add([3], 0.123, "REPLACE")
body.vertex_groups[0].remove([3])
body.vertex_groups[0].name = "renamed"
smile.data[50].co.z += 0.01
smile.value = 0.3
smile.mute = True
smile.vertex_group = "upper"
smile.relative_key = shy
body.modifiers.new("more", "SUBSURF")
body.modifiers[0].use_deform_preserve_volume = True
body.modifiers[0].show_viewport = False
body.modifiers.move(0, 1)
body.matrix_parent_inverse[0][3] = 1
body.parent = None
body.hide_render = True
body["health"] = {"most": [1, 2]}
rig.scale.x = 2
rig.delta_location.x = 2
edit_bone(s, "roll", 0.1)
edit_bone(s, "tail", (0, 0, 2.5))
edit_bone(s, "parent", None)
edit_bone(s, "use_connect", True)
rig.data.bones["upper"].use_deform = False
rig.data.bones["upper"].inherit_scale = "NONE"
rig.pose.bones["upper"].location.x = 1
rig.pose.bones["upper"].rotation_mode = "XYZ"
bone.rotation_quaternion.x = 0.5
bone.ik_stiffness_x = 0.5
bone["amount"] = 0.6
bone.constraints[0].influence = 0.5
bone.constraints[0].target = bystander
bone.constraints[0].mute = True
curves_of(pose)[0].keyframe_points[1].co.y = 0.1
target.parent.location.x = 1
curves_of(sway)[0].keyframe_points[1].co.y = 3
curves_of(sway)[0].mute = True
target.animation_data.action = None
target.animation_data.action_influence = 0.5
target.animation_data.nla_tracks.new().strips.new("strip", 1, sway)
driver.expression = "x * 2"
driver.expression = "x ** 2"
driver.variables[0].targets[0].data_path = "location.x"
mesh.shape_keys.animation_data.drivers[0].mute = True
mesh.shape_keys.animation_data.drivers[0].modifiers.new("NOISE")
scene["wind"] = 0.7
scene.frame_end = 99
target.show_name = True
scene.render.fps = 25
scene.render.fps_base = 1.001
cage.data.points[0].co_deform.x += 1
cage.location.x = 1
path.data.splines[0].bezier_points[33].tilt = 1
set_input(body.modifiers["nodes"], 2.0)
tree.links.clear()
tree.nodes[2].mute = True
bpy.data.meshes["seen"].vertices[0].co.x = 5
body.material_slots[0].link = "OBJECT"
material.name = "renamed"
material.use_backface_culling = True
shader.inputs["Roughness"].default_value = 0.9
shader.inputs["Base Color"].default_value[1] = 0.1
material.node_tree.links.new(ramp.outputs[0], shader.inputs[0])
ramp.color_ramp.elements[0].position = 0.2
image.colorspace_settings.name = "Non-Color"
image.pack()
repaint(s)
(tmp_path / "skin.tga").unlink()
""".strip().splitlines()

NO_EDITS = """
scene.frame_set(5, subframe=0.5)
body.select_set(True); bpy.context.view_layer.objects.active = body
mesh.vertices[0].select = mesh.polygons[0].hide = True
rig.data.bones.active = rig.data.bones["upper"]; rig.data.bones["upper"].hide = True
bpy.context.view_layer.objects.active = rig; bpy.ops.object.mode_set(mode="POSE"); bpy.ops.pose.select_all()
body.active_shape_key_index = 2; body.vertex_groups.active_index = 0
body.modifiers[0].show_expanded = False; body.modifiers.active = body.modifiers[0]
shader.location.x += 50; shader.select = False
rig.pose.bones["upper"].rotation_quaternion.y = 0.4
assign_action(rig, other)
assign_action(rig, None)
rig.animation_data.nla_tracks.new().strips.new("stash", 1, other)
curves_of(walk)[0].keyframe_points[1].co.y = 0.1
bystander.location.x = 4; bystander.modifiers.new("collision", "COLLISION")
bone.custom_shape.data.vertices[0].co.x = 4
image.pixels[0]; mesh.calc_loop_triangles(); mesh.corner_normals[0]
(tmp_path / "skin.tga").touch()
""".strip().splitlines()

DOUBTS = """
driver.expression = "my_function(x)"
driver.expression = "bpy.data.objects[0].location.x"
driver.use_self = True; driver.expression = "self.value"
image.pixels[0] = 0.5
body.modifiers.new("smooth", "CORRECTIVE_SMOOTH").rest_source = "BIND"
body.modifiers.new("cloth", "CLOTH").point_cache.use_external = True
tree.nodes.new("GeometryNodeBake")
bpy.context.view_layer.objects.active = body; bpy.ops.object.mode_set(mode="EDIT")
""".strip().splitlines()

SIMULATION_EDITS = """
scene.gravity.z = -3
scene.use_gravity = False
body.modifiers["cloth"].settings.mass = 2
body.modifiers["cloth"].collision_settings.use_self_collision = True
bystander.location.x = 1
bystander.collision.thickness_outer = 0.3
bystander.hide_viewport = True
bpy.ops.object.effector_add(type="WIND")
""".strip().splitlines()


@pytest.mark.parametrize("edit", EDITS + SIMULATION_EDITS)
def test_an_edit_changes_it(s, edit):
    if edit in SIMULATION_EDITS:
        s.body.modifiers.new("cloth", "CLOTH")
        s.bystander.modifiers.new("collision", "COLLISION")
    before = fingerprint()
    assert before == fingerprint()
    run(s, edit)
    assert fingerprint() not in (before, None)


@pytest.mark.parametrize("edit", NO_EDITS)
def test_looking_around_does_not(s, edit):
    before = fingerprint()
    run(s, edit)
    assert fingerprint() == before is not None


@pytest.mark.parametrize("edit", DOUBTS)
def test_there_is_none_when_in_doubt(s, edit):
    run(s, edit)
    assert fingerprint() is None


class Inner(bpy.types.PropertyGroup):
    size: bpy.props.FloatProperty()


class AddOnSettings(bpy.types.PropertyGroup):
    inner: bpy.props.PointerProperty(type=Inner)
    text: bpy.props.PointerProperty(type=bpy.types.Text)


@contextlib.contextmanager
def add_on_for(kind):
    for settings in (Inner, AddOnSettings):
        bpy.utils.register_class(settings)
    kind.other_add_on = bpy.props.PointerProperty(type=AddOnSettings)
    try:
        yield
    finally:
        del kind.other_add_on
        for settings in (AddOnSettings, Inner):
            bpy.utils.unregister_class(settings)


@pytest.mark.parametrize(
    ("kind", "owner"), [("Object", "rig"), ("PoseBone", "bone"), ("Material", "material"), ("Node", "shader")]
)
def test_it_does_not_depend_on_the_add_ons_that_are_enabled(s, kind, owner):
    """The window has the artist's add-ons, and the Blender that exports for it has none."""
    untouched = fingerprint()
    with add_on_for(getattr(bpy.types, kind)):
        settings = getattr(s, owner).other_add_on
        assert (settings.inner.size, settings.text) == (0, None)  # As a panel reads them.
        assert fingerprint() == untouched
    assert fingerprint() == untouched
    with add_on_for(getattr(bpy.types, kind)):
        getattr(s, owner).other_add_on.inner.size = 2
        with_add_on = fingerprint()
    assert fingerprint() == with_add_on is not None


def test_packed_images_count_by_content(s):
    found = set()
    for data in (b"\0first", b"\0other"):
        s.image.pack(data=data, data_len=len(data))
        found.add(fingerprint())
    assert len(found - {None}) == 2


def test_in_the_window_reloading_a_repainted_image_counts(s, monkeypatch):
    monkeypatch.setattr("kitbake.scene.fingerprint.fingerprint._WINDOW_OPENED_AT", 0)
    assert s.image.pixels[0] == 1
    repaint(s)
    before = fingerprint()
    s.image.reload()
    assert s.image.pixels[0] == 0
    assert fingerprint() not in (before, None)


def test_the_artists_choices_count(s):
    changes = [{}, {"mode": "frames"}, {"kept_bones": ((s.rig, "upper"),)}, {"extras": {"team": 2}}, {"meshes": ()}]
    assert len({asset_fingerprint(dataclasses.replace(actor(), **change)) for change in changes}) == len(changes)


def test_it_is_the_same_in_another_folder_and_process(s, tmp_path_factory):
    before = f"{fingerprint()} {take_fingerprint(actor().takes[0])}"
    s.image.filepath_raw = "//skin.tga"
    save(s.tmp_path / "actor.blend")
    moved = shutil.copytree(s.tmp_path, tmp_path_factory.mktemp("elsewhere") / "copy")
    script = (
        "import os, sys; sys.path[:0] = sys.argv[2:]; import bpy, test_fingerprint as t;"
        "bpy.ops.wm.open_mainfile(filepath=sys.argv[1]);"
        "print(t.fingerprint(), t.take_fingerprint(t.actor().takes[0]), flush=True); os._exit(0)"
    )
    command = [sys.executable, "-c", script, moved / "actor.blend", Path(__file__).parent, Path(__file__).parents[2]]
    assert before in subprocess.run(command, capture_output=True, text=True, check=True).stdout


STRIP_EDITS = """
strip.repeat = 2
strip.scale = 2
strip.blend_in = 2
strip.blend_type = "ADD"
strip.use_reverse = True
strip.mute = True
strip.extrapolation = "NOTHING"
strip.action_frame_end = 5
strip.use_animated_influence = True
strip.use_animated_time = True
curves_of(other)[1].keyframe_points[1].co.y = 0.7
rig.animation_data.nla_tracks[0].strips.new("second", 40, walk)
""".strip().splitlines()


@pytest.mark.parametrize("edit", STRIP_EDITS)
def test_a_tracks_take_follows_its_strips(s, edit):
    s.strip = s.rig.animation_data.nla_tracks.new().strips.new("strip", 1, s.other)
    take = Take("track", 1, 11, (Binding(s.rig, nla_tracks=(0,)),), "")
    before = take_fingerprint(take)
    s.strip.select = not s.strip.select
    s.scene.frame_set(6)
    assert take_fingerprint(take) == before
    run(s, edit)
    assert take_fingerprint(take) != before


def test_a_take_follows_its_settings_and_its_own_curves(s):
    (take,) = actor().takes
    changes = [{}, {"end": 12}, {"loop": True}, {"events": (("step", 3),)}, {"bindings": ()}, {"mode": "frames"}]
    assert len({take_fingerprint(dataclasses.replace(take, **change)) for change in changes}) == len(changes)
    before = take_fingerprint(take)
    curves_of(s.other)[0].keyframe_points[1].co.y = 0.1
    assert take_fingerprint(take) == before
    curves_of(s.walk)[0].keyframe_points[1].co.y = 0.1
    assert take_fingerprint(take) != before
