"""The engine in the panel, the operators and a collection's exporter."""

import bpy
import pytest

from kitbake.operators import state
from support.scenes import save
from support.three import read_index

NAMES = ("engine", "scale", "skeleton", "prefer", "rotations")


def shown(holder):
    return tuple(getattr(holder, name) for name in NAMES)


def used(folder):
    return tuple(read_index(folder)["build"]["settings"][name] for name in NAMES)


def test_the_panel_shows_the_engines_defaults_and_keeps_what_was_set(rig, tmp_path):
    options = bpy.context.scene.kitbake
    options.engine = "bevy"
    assert shown(options) == ("bevy", "scene", "rig", "bones", "short")
    options.engine = "gltf"
    assert shown(options) == ("gltf", "", "used", "frames", "short")
    options.prefer, options.scale = "frames", "2"
    options.engine = "raylib"
    options.directory, options.export_on_save = str(tmp_path), True
    bpy.ops.wm.open_mainfile(filepath=str(save(tmp_path / "a.blend")))
    options = bpy.context.scene.kitbake
    assert shown(options) == used(tmp_path / "rig") == ("raylib", "2", "used", "frames", "float")

    bpy.ops.kitbake.reset_option(option="prefer")
    options.scale = ""
    assert shown(options) == ("raylib", "scene", "used", "bones", "float")


def test_a_script_gets_the_row_unless_it_gives_a_property(rig, tmp_path):
    bpy.ops.export_scene.kitbake(directory=str(tmp_path), prefer="frames", skeleton="used", engine="bevy")
    assert used(tmp_path / "rig") == ("bevy", "1", "used", "frames", "short")
    bpy.ops.export_scene.kitbake(directory=str(tmp_path), engine="bevy")
    assert used(tmp_path / "rig") == ("bevy", "1", "rig", "bones", "short")
    with pytest.raises(RuntimeError, match="raylib misreads rotations"):
        bpy.ops.export_scene.kitbake(directory=str(tmp_path / "other"), engine="raylib", rotations="short")
    assert not (tmp_path / "other").exists()


def test_a_collections_exporter_has_an_engine_of_its_own(rig, tmp_path):
    collection = bpy.data.collections.new("hero")
    bpy.context.scene.collection.children.link(collection)
    collection.objects.link(rig)
    layer = bpy.context.view_layer
    layer.active_layer_collection = layer.layer_collection.children["hero"]
    bpy.ops.collection.exporter_add(name="KITBAKE_FH_collection")
    options = collection.exporters[0].export_properties
    options.filepath, options.skeleton, options.engine = str(tmp_path / "any.kit.json"), "used", "bevy"
    assert shown(options) == ("bevy", "scene", "used", "bones", "short")
    bpy.ops.collection.export_all()
    assert used(tmp_path / "hero") == ("bevy", "1", "used", "bones", "short")


def test_the_panel_hints_at_godot_in_its_project(rig, tmp_path):
    (tmp_path / "project.godot").touch()
    bpy.context.scene.kitbake.directory = str(tmp_path / "actors")
    bpy.ops.kitbake.export()
    (hint,) = state.now.results.hints
    assert "Godot project" in hint
