"""Edits that change the files, though no plain property of the asset shows them."""

import os
import sys

import bpy
import pytest

from support.exports import contents, export_scene
from support.images import add_painted_box, paint
from support.scenes import add_action, add_box, add_mesh, add_rig, add_tube
from support.teams import export_again
from support.truth import worst_mm

pytestmark = pytest.mark.usefixtures("empty_scene")


def assert_counts(out, edit):
    """The edit changes what is written, and a plain export writes what a forced one does."""
    export_scene(out)
    before = contents(out)
    edit()
    bpy.context.view_layer.update()
    export_again(out)
    assert contents(out) != before


def lift_by(owner, source, path):
    driver = owner.driver_add("location", 2).driver
    driver.type = "SUM"
    target = driver.variables.new().targets[0]
    target.id_type, target.id, target.data_path = source.id_type, source, path


def add_crate():
    crate = add_box("crate")
    add_action("slide", crate, {"location": {1: (0, 0, 0), 4: (1, 0, 0)}}, assign=True)
    return crate


def add_sheet(scene):
    scene.frame_end = 8
    sheet = add_mesh("sheet", [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)], [(0, 1, 2, 3)])
    sheet.modifiers.new("Cloth", "CLOTH")
    return sheet


@pytest.mark.parametrize("holder", ["object", "pose bone", "bone", "data", "bone collection", "scene"])
def test_the_limits_of_a_keyed_custom_property(tmp_path, empty_scene, holder):
    rig = add_rig()
    add_tube(rig=rig)
    owner, path = {
        "object": (rig, ""),
        "pose bone": (rig.pose.bones["lower"], 'pose.bones["lower"]'),
        "bone": (rig.data.bones["lower"], 'bones["lower"]'),
        "data": (rig.data, ""),
        "bone collection": (rig.data.collections.new("arms"), 'collections_all["arms"]'),
        "scene": (empty_scene, ""),
    }[holder]
    owner["height"] = 0.0
    lift_by(rig.pose.bones["upper"], owner.id_data, f'{path}["height"]')
    add_action("rig.rise", owner.id_data, {f'{path}["height"]': {1: 0.0, 4: 3.0}}, assign=True)
    owner.id_properties_ui("height").update(max=1.0)
    empty_scene.frame_end = 4
    assert_counts(tmp_path / "out", lambda: owner.id_properties_ui("height").update(max=2.0))


@pytest.mark.parametrize("value", [[], None, {"size": 1, "tags": []}])
def test_an_empty_value_among_the_extras(tmp_path, value):
    box = add_box("box")
    if isinstance(value, dict):
        box["loot"] = {"size": 1}
    assert_counts(tmp_path / "out", lambda: box.__setitem__("loot", value))


def test_the_frame_of_another_scene_that_a_driver_reads(tmp_path):
    other = bpy.data.scenes.new("other")
    lift_by(add_crate(), other, "frame_current")
    assert_counts(tmp_path / "out", lambda: setattr(other, "frame_current", 5))


def test_excluding_a_collider_whose_eye_is_closed(tmp_path, empty_scene):
    add_sheet(empty_scene)
    table, furniture = add_box("table", (3, 3, 1), location=(0, 0, -0.55)), bpy.data.collections.new("furniture")
    table.hide_render = True
    table.modifiers.new("Collision", "COLLISION")
    empty_scene.collection.children.link(furniture)
    empty_scene.collection.objects.unlink(table)
    furniture.objects.link(table)
    bpy.context.view_layer.update()
    table.hide_set(True)
    layer = bpy.context.view_layer.layer_collection.children["furniture"]
    assert_counts(tmp_path / "out", lambda: setattr(layer, "exclude", True))


def test_keyed_gravity_is_played_whatever_the_current_frame(tmp_path, empty_scene):
    sheet = add_sheet(empty_scene)
    add_action("weather", empty_scene, {"gravity": {1: (0, 0, -1), 8: (9, 0, -9)}}, assign=True)
    (clip,) = export_scene(tmp_path / "out").assets[0].clips
    assert worst_mm(tmp_path / "out" / "sheet", clip.name, [sheet]) <= 1
    empty_scene.frame_set(6)
    export_again(tmp_path / "out")


@pytest.mark.parametrize("state", ["packed", "missing"])
def test_the_path_of_an_image_whose_file_is_not_read(tmp_path, state):
    image = add_painted_box(tmp_path / "red.png")
    if state == "packed":
        image.pack()
    (tmp_path / "red.png").unlink()
    path = "//blue.png" if state == "packed" else "//elsewhere/red.png"
    assert_counts(tmp_path / "out", lambda: setattr(image, "filepath_raw", path))


def assert_repainting_counts(out, file, image):
    def repaint():
        paint(file, (0, 0, 1, 1))
        image.reload()

    assert_counts(out, repaint)


@pytest.mark.windows
@pytest.mark.skipif(sys.platform != "win32", reason="this system has no UNC paths")
def test_a_texture_on_a_unc_path(tmp_path):
    file = tmp_path / "paint.png"
    image = add_painted_box(file)
    image.filepath_raw = rf"\\?\{file}"  # It starts as a path on a server does, and needs no share.
    assert_repainting_counts(tmp_path / "out", file, image)


@pytest.mark.skipif(sys.platform != "linux", reason="this system has only Unicode file names")
def test_a_texture_in_a_folder_whose_name_is_not_utf8(tmp_path):
    file = tmp_path / os.fsdecode(b"d\xe9cor") / "paint.png"
    file.parent.mkdir()
    assert_repainting_counts(tmp_path / "out", file, add_painted_box(file))
