"""An actor to edit and export again, and files that link it."""

import os
import shutil
from types import SimpleNamespace

import bpy

from .exports import contents, export_scene
from .scenes import add_action, add_bend, add_box, add_object, add_rig, add_tube, reset, save

BONES = {
    "lower": ((0, 0, 0), (0, 0, 0.7), None),
    "upper": ((0, 0, 0.7), (0, 0, 1.4), "lower"),
    "top": ((0, 0, 1.4), (0, 0, 2), "upper"),
}


def add_hero():
    """`rig`, with the clips `bend` and `sway`, a body with a shape key, a skinned tunic, and a sword in a slot."""
    scene, rig = reset(), add_rig(bones=BONES)
    body, tunic = add_tube("body", rig), add_tube("tunic@rig", rig, radius=0.3, rings=5)
    rig.data.bones["top"].inherit_scale = "NONE"
    body.shape_key_add(name="Basis")
    smile = body.shape_key_add(name="smile")
    smile.data[30].co.x += 0.2
    smile.value = 0
    slot = add_object("slot.hand", parent=rig, bone="top", location=(0.3, 0, 0))
    sword = add_box("sword@rig", (0.05, 0.05, 1.5), parent=slot)
    collection = bpy.data.collections.new("hero")
    scene.collection.children.link(collection)
    for ob in bpy.data.objects:
        collection.objects.link(ob)
    bend, sway = add_bend("bend", rig, assign=True), add_bend("sway", rig, 30, bone="lower", axis=(0, 0, 1))
    return SimpleNamespace(**locals())


def add_stretch(name, rig):
    """An action that needs further nodes: `upper` grows long while its child turns."""
    keys = {
        'pose.bones["upper"].scale': {1: (1, 1, 1), 11: (0.7, 1.8, 0.7)},
        'pose.bones["top"].rotation_quaternion': {1: (1, 0, 0, 0), 11: (0.9, 0.4, 0, 0)},
    }
    return add_action(name, rig, keys)


def add_texture(*objects, color=(1, 0, 0, 1)):
    """One material with a packed image, on all of them."""
    material, image = bpy.data.materials.new("cloth"), bpy.data.images.new("weave", 4, 4)
    image.pixels = color * 16
    image.pack()
    if material.node_tree is None:
        material.use_nodes = True
    tree = material.node_tree
    node = tree.nodes.new("ShaderNodeTexImage")
    node.image = image
    tree.links.new(node.outputs["Color"], tree.nodes["Principled BSDF"].inputs["Base Color"])
    for ob in objects:
        ob.data.materials.append(material)
        ob.data.uv_layers.new()
    return material


def edit_bones(rig, edit):
    bpy.context.view_layer.objects.active = rig
    bpy.ops.object.mode_set(mode="EDIT")
    edit(rig.data.edit_bones)
    bpy.ops.object.mode_set(mode="OBJECT")


def open_file(path):
    bpy.ops.wm.open_mainfile(filepath=str(path))
    return bpy.data.objects.get("rig")


def link_rig(library, path, *, meshes=True, link=True):
    """Start the file `path` with library overrides of the rig and all that is with it, or of the rig alone."""
    scene = reset()
    save(path)
    with bpy.data.libraries.load(str(library), link=link, relative=True) as (_, wanted):
        wanted.collections, wanted.objects = (["hero"], []) if meshes else ([], ["rig"])
    (found,) = (*wanted.collections, *wanted.objects)
    if link:
        found.override_hierarchy_create(scene, scene.view_layers[0], do_fully_editable=True)
    else:
        (scene.collection.children if meshes else scene.collection.objects).link(found)
    bpy.context.view_layer.update()
    return bpy.data.objects["rig"]


def baked(report):
    return {clip.name for asset in report.assets for clip in asset.clips if clip.baked}


def codes(report):
    return sorted(problem.code for problem in report.problems)


def export_again(out, **settings):
    """Export over an earlier export. The result has to equal a forced one, and unchanged files keep their time."""
    forced = out.with_name("forced")
    shutil.rmtree(forced, ignore_errors=True)
    shutil.copytree(out, forced)
    before = contents(out)
    for name in before:
        os.utime(out / name, (1000, 1000))
    report = export_scene(out, **settings)
    after = contents(out)
    assert export_scene(forced, **settings | {"force": True}).problems == report.problems
    assert_same(after, contents(forced))
    for name, data in after.items():
        assert ((out / name).stat().st_mtime == 1000) == (before.get(name) == data), name
    return report


def assert_same(first, second):
    assert [name for name in sorted(first | second) if first.get(name) != second.get(name)] == []
