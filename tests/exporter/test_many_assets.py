import bpy
import pytest

from kitbake.exporter import pipeline
from kitbake.exporter.settings import Settings
from kitbake.scene.blender import removal
from support.exports import contents, export_scene
from support.rigs import channel
from support.scenes import add_action, add_bend, add_box, add_object, add_rig, add_tube
from support.shader_nodes import Nodes
from support.snapshot import changes, snapshot
from support.teams import assert_same


def add_assets(count):
    """Still boxes with normal maps and shape keys, keyed boxes and rigs. The last two are posed by hand."""
    for number in range(count):
        box = add_box(f"still{number}")
        box.data.uv_layers.new()
        box.shape_key_add()
        box.data.materials.append(add_bumpy_material())
        mover = add_box(f"mover{number}")
        add_action(f"slide{number}", mover, {"location": {1: (0, 0, 0), 5: (1, 0, 0)}}, assign=True)
        rig = add_rig(f"rig{number}")
        add_tube(f"body{number}", rig)
        add_bend(f"rig{number}.bend", rig, assign=True)
    bpy.context.view_layer.update()
    for number in range(count):
        bpy.data.objects[f"mover{number}"].location.x = 7
        bpy.data.objects[f"rig{number}"].path_resolve(channel("upper", "rotation_quaternion")).z = 0.5


def add_bumpy_material():
    material = bpy.data.materials.new("bumpy")
    if material.node_tree is None:
        material.use_nodes = True
    nodes, links = material.node_tree.nodes, material.node_tree.links
    texture, normal = nodes.new("ShaderNodeTexImage"), nodes.new("ShaderNodeNormalMap")
    texture.image = bpy.data.images.new("bumps", 2, 2, is_data=True)
    texture.image.pack()
    links.new(texture.outputs["Color"], normal.inputs["Color"])
    links.new(normal.outputs[0], nodes["Principled BSDF"].inputs["Normal"])
    return material


@pytest.fixture
def large_file(monkeypatch):
    """Have temporary data wait to be removed, as it does among thousands of objects."""
    monkeypatch.setattr(removal, "_SEARCHED_FOR_EACH", 1)


def test_the_users_scene_is_evaluated_once_however_many_assets_there_are(empty_scene, tmp_path):
    add_assets(2)
    before, updates = snapshot(), []

    def count(scene, _):
        updates.append(scene == empty_scene)

    bpy.app.handlers.depsgraph_update_post.append(count)
    try:
        assert len(export_scene(tmp_path).assets) == 6
    finally:
        bpy.app.handlers.depsgraph_update_post.remove(count)
    assert sum(updates) == 1
    assert changes(before) == {}
    assert bpy.data.objects["mover0"].location.x == 7


def test_temporary_data_that_waits_changes_no_file_and_is_gone_at_the_end(empty_scene, tmp_path, request):
    add_assets(2)
    before = snapshot()
    export_scene(tmp_path / "small")
    request.getfixturevalue("large_file")
    scenes = []
    pipeline.export(tmp_path / "large", Settings(), progress=lambda *_: scenes.append(len(bpy.data.scenes)))
    assert max(scenes) > 4
    assert changes(before) == {}
    assert_same(contents(tmp_path / "small"), contents(tmp_path / "large"))


def test_copies_still_share_a_bake(empty_scene, large_file, tmp_path):
    nodes = Nodes("paint")
    nodes.feed(nodes.bsdf, {"Base Color": nodes.add("TexNoise").outputs["Color"]})
    first = nodes.on(add_box("first"))
    for number in range(12):
        add_object(f"copy{number}", first.data, location=(number, 0, 0), parent=first)
    said = []
    pipeline.export(tmp_path, Settings(bake_size=16), progress=lambda _, doing: said.append(doing))
    assert len([doing for doing in said if "baking" in doing]) == 1


def test_all_is_put_back_when_a_later_asset_is_interrupted(empty_scene, large_file, tmp_path):
    def interrupt(*_):
        if len(list(tmp_path.glob("*/*.kit.json"))) == 3:
            raise KeyboardInterrupt

    add_assets(2)
    before = snapshot()
    with pytest.raises(KeyboardInterrupt):
        pipeline.export(tmp_path, Settings(), progress=interrupt)
    assert changes(before) == {}
