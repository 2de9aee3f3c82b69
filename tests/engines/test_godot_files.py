"""What exporting again and compiling a graph do to a folder that Godot and its user also write to."""

import re

import bpy
import pytest

from kitbake.cli import main
from kitbake.exporter.pipeline import export, verify
from kitbake.exporter.settings import Settings
from support import godot
from support.deforming import add_material, add_shape_key
from support.equipment import add_blade, add_cape, add_outfit
from support.exports import contents, export_scene
from support.graphs import clip, graph_text, leaving, state, to
from support.scenes import add_bend, add_box, add_rig, add_tube, save
from support.teams import add_hero, baked, codes, link_rig, open_file
from support.three import read_index

INHERITED = """[gd_scene format=3]

[ext_resource type="PackedScene" path="res://rig/rig.tscn" id="1"]
[ext_resource type="Script" path="res://hero.gd" id="2"]

[node name="Hero" instance=ExtResource("1")]
script = ExtResource("2")
equipped = PackedStringArray("sword")

[node name="Torch" type="OmniLight3D" parent="Model/Skeleton3D/sword"]
"""
HERO = 'extends "res://rig/rig.gd"\n\nvar is_ready := false\n\n\nfunc _ready() -> void:\n\tis_ready = true\n'


@pytest.fixture
def rig(empty_scene, tmp_path):
    rig = add_rig()
    add_tube(rig=rig)
    add_blade("sword", parent=rig, bone="upper")
    add_bend("bend", rig)
    add_bend("nod", rig, 10)
    save(tmp_path / "rig.blend")
    return rig


@pytest.fixture
def out(tmp_path):
    return godot.new_project(tmp_path / "game")


def for_godot(out, **settings):
    return export_scene(out, engine="godot", **settings)


def compile_graph(out, body=None, name="moves.graph.xml", *flags):
    body = body or state("bend") + state("nod") + leaving("bend", to("nod", "go"))
    (out.parent / name).write_text(graph_text(body, "bend"))
    return main(["graph", "compile", str(out.parent / name), "--actor", str(out / "rig"), *flags])


def ids(folder):
    texts = {path.name: path.read_text() for path in folder.iterdir() if path.suffix in (".import", ".uid", ".tscn")}
    return {name: found[0] for name, text in texts.items() if (found := re.search(r"uid://\w+", text))}


@pytest.mark.once
@pytest.mark.godot
@pytest.mark.skipif(not godot.GODOT.exists(), reason="set KITBAKE_GODOT to Godot 4.6")
def test_exporting_again_keeps_ids_settings_and_inherited_scenes(rig, out):
    export_scene(out)  # At first without --engine, so that Godot writes import settings of its own.
    godot.godot(out, "--headless", "--import")
    settings, scene = out / "rig" / "rig.glb.import", out / "rig" / "rig.tscn"
    settings.write_text(settings.read_text().replace("generate_lods=true", "generate_lods=false"))
    for_godot(out)
    scene.write_text(scene.read_text().replace("format=3]", 'format=3 uid="uid://bq7x1y2w3v4u5"]', 1))
    (out / "hero.tscn").write_text(INHERITED)
    (out / "hero.gd").write_text(HERO)
    godot.import_all(out)
    before = ids(out / "rig")

    add_outfit("coat", rig)
    add_bend("bow", rig, 80)
    add_shape_key(bpy.data.objects["body"], "fat", lambda place: (place[0], 0, 0))
    assert not for_godot(out).problems
    godot.import_all(out)
    assert {"rig.glb.import", "sword@rig.glb.import", "rig.gd.uid", "rig.tscn"} <= before.keys()
    assert before.items() <= ids(out / "rig").items()
    assert "meshes/generate_lods=false" in settings.read_text()
    body = """
        var hero = spawn("hero.tscn")
        var torch = hero.find_child("Torch")
        play(hero, "bow", 1)
        await process_frame
        results = [hero.is_ready, hero.get_node("%sword_item").visible, hero.equip("coat"), torch.global_position.y]
    """
    assert godot.run(out, body) == [True, True, True, pytest.approx(1.1736, abs=1e-3)]  # 1 + cos 80°


def test_an_export_with_no_change_writes_nothing_and_bakes_nothing(rig, out):
    for_godot(out)
    assert compile_graph(out) == 0
    times = {path: path.stat().st_mtime_ns for path in (out / "rig").iterdir()}
    assert not baked(for_godot(out))
    assert {path: path.stat().st_mtime_ns for path in (out / "rig").iterdir()} == times
    assert not verify(out).problems


def test_a_lost_or_conflicted_file_is_written_again(rig, out):
    for_godot(out)
    before = contents(out)
    (out / "rig" / "rig.bend.tres").unlink()
    (out / "rig" / "rig.glb.import").unlink()
    (out / "rig" / "rig.tscn").write_text("<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n")
    script = out / "rig" / "rig.gd"
    script.write_bytes(b"\xef\xbb\xbf" + script.read_bytes().replace(b"\n", b"\r\n"))
    report = for_godot(out)
    assert (report.problems, baked(report), contents(out)) == ((), set(), before)


def test_an_edited_file_is_kept_beside_the_new_one(rig, out):
    for_godot(out)
    scene = out / "rig" / "rig.tscn"
    ours = scene.read_text()
    for copy in ("rig.tscn.edited", "rig.tscn_2.edited"):
        scene.write_text(edited := f'{ours}\n[node name="{copy}" type="Node" parent="."]\n')
        assert codes(for_godot(out)) == ["godot-file-edited"]
        assert (scene.read_text(), scene.with_name(copy).read_text()) == (ours, edited)


def test_a_scene_of_the_users_is_never_written_over(rig, out):
    export_scene(out)
    (out / "rig" / "rig.tscn").write_text("mine")
    before = contents(out)
    assert codes(export(out, Settings.of(engine="godot"))) == ["cannot-write"]
    assert contents(out) == before
    (out / "rig" / "rig.tscn").rename(out / "mine.tscn")
    assert not for_godot(out).problems


def test_our_files_are_known_without_the_index(rig, out):
    for_godot(out)
    before = contents(out)
    (out / "rig" / "rig.kit.json").unlink()
    for_godot(out)
    assert contents(out) == before


def test_files_go_with_their_clip_and_with_the_engine(rig, out):
    for_godot(out)
    bpy.data.actions.remove(bpy.data.actions["nod"])
    for_godot(out)
    assert not list(out.rglob("*nod*"))
    export_scene(out)
    glbs = {"rig.glb", "rig.bend.glb", "sword@rig.glb"}
    assert set(contents(out / "rig")) == {"rig.kit.json", *glbs, "rig.glb.import", "sword@rig.glb.import"}


def test_another_files_clip_and_item_reach_the_scene(empty_scene, tmp_path, out):
    add_hero()
    save(tmp_path / "hero.blend")
    for_godot(out)
    rig = link_rig(tmp_path / "hero.blend", tmp_path / "more.blend")
    add_bend("extra", rig)
    add_outfit("coat", rig)
    save(tmp_path / "more.blend")
    export_scene(out, add=True)
    text = (out / "rig" / "rig.tscn").read_text()
    assert "rig.extra.tres" in text
    assert "coat@rig.glb" in text
    open_file(tmp_path / "hero.blend")
    for_godot(out, force=True)
    assert (out / "rig" / "rig.tscn").read_text() == text


def test_a_graph_stays_through_exports_until_it_names_what_is_gone(rig, out):
    for_godot(out)
    assert compile_graph(out, name="first.xml") == compile_graph(out) == 0
    scene = out / "rig" / "rig.tscn"
    add_bend("more", rig, 20)
    assert not for_godot(out).problems
    assert read_index(out / "rig")["graphs"] == {"moves": "moves.compiled.xml"}
    assert [path.name for path in out.rglob("*.xml")] == ["moves.compiled.xml"]
    assert 'type="AnimationTree"' in scene.read_text()

    bpy.data.actions.remove(bpy.data.actions["nod"])
    (problem,) = for_godot(out).problems
    assert (problem.code, "nod" in problem.cause) == ("graph-outdated", True)
    assert 'type="AnimationTree"' not in scene.read_text()
    assert compile_graph(out, state("bend")) == 0
    assert not for_godot(out).problems
    assert 'type="AnimationTree"' in scene.read_text()

    (out / "rig" / "moves.compiled.xml").unlink()
    assert not for_godot(out).problems
    assert "graphs" not in read_index(out / "rig")
    assert 'type="AnimationTree"' not in scene.read_text()


def test_the_web_keeps_several_graphs(rig, out, capsys):
    export_scene(out, engine="web")
    assert compile_graph(out) == compile_graph(out, name="Other.XML") == 0
    assert "Other.graph.json, with 2 states" in capsys.readouterr().out
    assert not baked(export_scene(out, engine="web"))
    add_bend("more", rig, 20)
    export_scene(out, engine="web")
    assert read_index(out / "rig")["graphs"] == {"moves": "moves.graph.json", "Other": "Other.graph.json"}


@pytest.mark.parametrize(("first", "then"), [("web", "godot"), ("godot", "web")])
def test_a_graph_has_to_be_compiled_again_for_another_engine(rig, out, capsys, first, then):
    export_scene(out, engine=first)
    assert compile_graph(out) == 0
    assert codes(export_scene(out, engine=then)) == codes(export_scene(out, engine=then)) == ["graph-outdated"]
    assert compile_graph(out, None, "moves.graph.xml", "--strict") == 0
    assert not export_scene(out, engine=then).problems
    assert main(["inspect", str(out / "rig")]) == 0
    assert re.search(rf"Engine: {then}\n.*Graphs \(1\): moves", capsys.readouterr().out, re.DOTALL)


def test_a_graph_with_an_error_or_for_another_engine_writes_nothing(rig, out, capsys):
    for engine, body, said in (("godot", "\n" + state("bend", clip("bent")), "xml:2"), ("bevy", None, "--engine")):
        export_scene(out, engine=engine)
        before = contents(out)
        assert compile_graph(out, body) != 0
        assert said in capsys.readouterr().err
        assert contents(out) == before


def test_mesh_frames_in_a_graph_are_named_by_line(rig, out, capsys):
    add_cape("cape", rig)
    for_godot(out, prefer="frames")
    assert compile_graph(out, "\n\n" + state("bend"), "moves.xml", "--strict") == 1
    assert re.search(r"moves\.xml:3: warning: bend: .*cannot blend mesh frames", capsys.readouterr().err)
    for_godot(out, prefer="bones")
    assert compile_graph(out, state("bend"), "moves.xml", "--strict") == 0


def test_what_godots_import_gets_wrong_is_named(rig, out):
    add_box("hull-colonly", parent=rig, bone="lower")
    wheel = add_box("front_wheel", parent=rig, bone="lower")
    body = bpy.data.objects["body"]
    add_shape_key(body, "fat", lambda place: (place[0], 0, 0))
    wheel.data.uv_layers.new()
    material, shader = add_material("tread", wheel)
    image, bump = (material.node_tree.nodes.new(kind) for kind in ("ShaderNodeTexImage", "ShaderNodeNormalMap"))
    image.image = bpy.data.images.new("tread", 4, 4)
    material.node_tree.links.new(image.outputs[0], bump.inputs["Color"])
    material.node_tree.links.new(bump.outputs[0], shader.inputs["Normal"])
    of_wheel, of_body = for_godot(out).problems
    assert ("'front_wheel'" in of_wheel.cause, "'body'" in of_body.cause) == (True, True)
    wheel.name = "wheel_front"
    body.data.uv_layers.new()
    assert not for_godot(out).problems
    settings = (out / "rig" / "rig.glb.import").read_text()
    assert "nodes/use_name_suffixes=true" in settings
    assert "meshes/ensure_tangents=false" not in settings
