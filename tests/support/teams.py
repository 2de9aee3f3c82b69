"""An actor to edit and export again, and files that link it."""

import os
import shutil
from types import SimpleNamespace

import bpy
import numpy as np

from kitbake.exporter.pipeline import verify
from kitbake.formats.gltf.read import read_model

from .exports import contents, export_scene
from .scenes import add_action, add_bend, add_box, add_object, add_rig, add_tube, assign_action, reset, save
from .three import play, read_index, validate
from .truth import worst_mm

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


class Team:
    """hero.blend holds the actor, and each other file one action."""

    def __init__(self, path):
        self.path, self.out, self.folder, self.hero = path, path / "out", path / "out" / "rig", path / "hero.blend"

    def start(self, edit=lambda hero: None, **settings):
        edit(add_hero())
        save(self.hero)
        return export_scene(self.out, **settings)

    def animate(self, name, action=None, **linking):
        rig = link_rig(self.hero, self.path / f"{name}.blend", **linking)
        assign_action(rig, (action or add_wave)(name, rig))
        save(self.path / f"{name}.blend")
        return rig

    def add(self, name, action=None, **linking):
        self.animate(name, action, **linking)
        return export_scene(self.out, add=True)

    def edit_hero(self, edit, **settings):
        edit(open_file(self.hero))
        save(self.hero)
        return export_again(self.out, **settings)

    def clips(self):
        return {name: clip["source"].rpartition("/")[2] for name, clip in read_index(self.folder)["clips"].items()}

    def assert_plays(self, parts=(("body", None), ("tunic@rig", "tunic"), ("sword@rig", "sword"))):
        """Every clip is where the actor's own file shows it, once that has the action."""
        validate(self.folder)
        trees = {read_model(path).extras.get("tree") for path in self.folder.glob("*.glb") if "merged" not in path.name}
        assert trees - {None} == {read_index(self.folder)["tree"]}
        for clip, source in self.clips().items():
            rig = open_file(self.hero)
            if source != "hero.blend":
                with bpy.data.libraries.load(str(self.path / source)) as (_, wanted):
                    wanted.actions = [clip]
            for name, item in parts:
                assert worst_mm(self.folder, clip, [name], actions={rig: clip}, item=item) <= 1, (clip, name)
            assert not play(self.folder, clip)[0].warnings

    def assert_verifies(self):
        for source in set(self.clips().values()):
            open_file(self.path / source)
            report = verify(self.out)
            assert not report.problems
            assert {c.name for c in report.assets[0].clips} == {c for c, s in self.clips().items() if s == source}


def add_wave(name, rig):
    turns = {frame: (1, 0.3 * np.sin(frame), 0.2 * np.cos(frame), 0) for frame in range(1, 30, 7)}
    return add_action(name, rig, {f'pose.bones["{bone}"].rotation_quaternion': turns for bone in BONES})
