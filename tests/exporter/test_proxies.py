"""Colliders and levels of detail go along with their models, for the engines whose code hides them."""

import bpy
import pytest

from kitbake.cli import main
from kitbake.exporter.pipeline import describe, verify
from kitbake.exporter.settings import Settings
from kitbake.formats import merge
from kitbake.formats.gltf.read import read_model
from kitbake.runtime import Actor
from support.distance import distance_mm
from support.exports import export_scene
from support.scenes import add_box, add_object, add_tube, save
from support.teams import Team, add_hero, baked, link_rig
from support.three import play, read_index, validate
from support.truth import sample, worst_mm


def hidden(ob):
    ob.hide_render = ob.hide_viewport = True
    return ob


def move_to(name, *objects, hide=False):
    collection = bpy.data.collections.new(name)
    bpy.context.scene.collection.children.link(collection)
    collection.hide_render = collection.hide_viewport = hide
    for ob in objects:
        for other in ob.users_collection:
            other.objects.unlink(ob)
        collection.objects.link(ob)


def found(engine="web", **options):
    return {asset.name: set(asset.meshes) for asset in describe(Settings.of(engine=engine, **options)).assets}


def mesh_nodes(file):
    model = read_model(file)
    return {model.skeleton.names[mesh.node] for mesh in model.meshes}


def test_neighbours_go_along_under_their_names_and_in_their_places(empty_scene, tmp_path):
    add_box("crate", location=(3, 0, 0))
    add_box("crate_LOD1", location=(3, 0, 0.5))
    hidden(add_box("UCX_crate_01", location=(3, 1, 0)))
    move_to("physics", add_box("crate-colonly", location=(4, 0, 0)), hide=True)
    assert export_scene(tmp_path, engine="web").problems == ()
    assert [path.name for path in tmp_path.iterdir()] == ["crate"]
    validate(tmp_path)
    assert set(read_model(tmp_path / "crate/crate.glb").extras["unrendered"]) == {"UCX_crate_01", "crate-colonly"}
    (frame,) = play(tmp_path / "crate", None)
    centres = {
        name: mesh.vertices.mean(axis=0) - frame.meshes["crate"].vertices.mean(axis=0)
        for name, mesh in frame.meshes.items()
    }
    expected = {"crate": (0, 0, 0), "crate_LOD1": (0, 0.5, 0), "UCX_crate_01": (0, 0, -1), "crate-colonly": (1, 0, 0)}
    assert centres == {name: pytest.approx(centre, abs=1e-6) for name, centre in expected.items()}
    assert verify(tmp_path).problems == ()
    assert bpy.data.objects["UCX_crate_01"].hide_viewport


@pytest.mark.parametrize("engine", ["gltf", "bevy", "raylib"])
def test_other_engines_leave_them_to_the_plain_rules(empty_scene, engine):
    crate = add_box("crate")
    add_box("crate_LOD1")
    hidden(add_box("UCX_crate", parent=crate))
    assert found(engine) == {"crate": {"crate"}, "crate_LOD1": {"crate_LOD1"}}


def test_each_convention_finds_its_model(empty_scene):
    proxies = {
        "crate": ["crate-col", "crate-ConvCol", "crate-COLONLY.002", "crate-convcolonly", "UBX_crate", "USP_crate_07"],
        "crate.001": ["crate-colonly.001", "crate.001_LOD2", "UCP_crate.001"],
        "crate_01": ["UCX_crate_01", "UCX_crate_01_02"],
        "tree_LOD0": ["tree_lod1", "UCX_tree", "UCX_tree_LOD0_01"],
        "floor-col": ["floor_LOD1"],
    }
    for model, names in proxies.items():
        add_box(model)
        for name in names:
            hidden(add_box(name))
    for name in ("crate-color", "crate_LODGE", "UCX_nothing"):
        hidden(add_box(name))
    assert found() == {model: {model, *names} for model, names in proxies.items()}


def test_a_parent_goes_before_a_name_and_a_hidden_model_keeps_its_proxies_out(empty_scene):
    house = add_box("house")
    add_box("wall")
    add_box("wall-col", parent=house)
    add_box("UCX_wall", parent=add_object("colliders"))
    hidden(add_box("UCX_porch", parent=hidden(add_box("porch", parent=house))))
    assert found() == {"house": {"house", "wall-col"}, "wall": {"wall", "UCX_wall"}}


def test_a_collection_takes_the_colliders_that_are_named_after_nothing(empty_scene, tmp_path):
    move_to("level", add_box("rock"), hidden(add_box("bounds-colonly")))
    assert found() == {"rock": {"rock"}}
    export_scene(tmp_path, engine="web", assets="collections")
    assert mesh_nodes(tmp_path / "level/level.glb") == {"rock", "bounds-colonly"}
    assert verify(tmp_path).assets[0].unrendered == ("bounds-colonly",)


@pytest.mark.parametrize("mode", ["bones", "frames"])
def test_an_actors_proxies_play_and_are_not_drawn(tmp_path, mode):
    hero = add_hero()
    coarse = hidden(add_tube("body_LOD1", hero.rig, radius=0.4, rings=3))
    hidden(add_box("UCX_sword@rig", (1, 1, 1), parent=hero.sword))
    assert export_scene(tmp_path, engine="web", mode=mode).problems == ()
    folder, playing = tmp_path / "rig", {hero.rig: "bend"}
    assert set(read_index(folder)["items"]) == {"sword", "tunic"}
    assert worst_mm(folder, "bend", [hero.body, coarse], actions=playing) <= 1
    assert read_model(folder / "rig.bend.glb").unrendered == ("body_LOD1",) * (mode == "frames")
    assert verify(tmp_path).problems == ()

    actor = Actor.load(folder)
    actor.equip("sword")
    actor.play_action("bend", 6)
    assert actor.hidden_parts == ("body_LOD1",)
    for part, ob in ((None, hero.body), ("sword", hero.sword)):
        assert distance_mm(actor.vertices(part), sample([ob], [6], playing)[0]) <= 1

    merge(folder, [], tmp_path / "all.glb", equip=["sword"])
    copies = {"body_LOD1_bend", "body_LOD1_sway"} if mode == "frames" else set()
    assert set(read_model(tmp_path / "all.glb").unrendered) == {"body_LOD1", "UCX_sword@rig", *copies}


def test_a_hidden_item_still_shows_its_finest_level(tmp_path):
    hero = add_hero()
    axe = hidden(add_object("axe@rig", parent=hero.slot))
    for name in ("axe_LOD0", "axe_LOD1"):
        hidden(add_box(name, parent=axe))
    export_scene(tmp_path, engine="web")
    assert read_model(tmp_path / "rig/axe@rig.glb").unrendered == ("axe_LOD1",)


def test_the_cache_sees_a_proxy_change(tmp_path):
    hero = add_hero()
    collider = hidden(add_box("UCX_body", parent=hero.rig))
    model = tmp_path / "rig/rig.glb"
    export_scene(tmp_path, engine="web")
    assert baked(export_scene(tmp_path, engine="web")) == set()
    before = model.read_bytes()
    collider.data.vertices[0].co.x += 1
    export_scene(tmp_path, engine="web")
    assert model.read_bytes() != before
    collider.hide_render = False
    export_scene(tmp_path, engine="web")
    assert "UCX_body" in mesh_nodes(model) and "unrendered" not in read_model(model).extras


def test_an_added_item_takes_its_proxies_by_the_actors_engine(tmp_path):
    team = Team(tmp_path)
    team.start(engine="web")
    link_rig(team.hero, tmp_path / "axe.blend")
    axe = add_box("axe@rig", parent=bpy.data.objects["slot.hand", None])
    hidden(add_box("axe-colonly", parent=axe))
    save(tmp_path / "axe.blend")
    assert export_scene(team.out, add=True).problems == ()
    assert read_model(team.folder / "axe@rig.glb").unrendered == ("axe-colonly",)
    assert verify(team.out).problems == ()


def test_the_listing_and_the_panel_show_them(addon, tmp_path, capfd):
    from kitbake.scene.edit.overview import outline, read_overview

    add_box("crate")
    add_box("crate_LOD1")
    hidden(add_box("UCX_crate"))
    assert main(["list", str(save(tmp_path / "crate.blend")), "--engine", "godot"]) == 0
    assert "  Meshes: crate, UCX_crate, crate_LOD1\n  Not rendered, but exported: UCX_crate\n" in capfd.readouterr().out
    before = outline()
    assert len(read_overview().assets) == 2
    bpy.context.scene.kitbake.engine = "godot"
    assert outline() != before
    assert [asset.parts for asset in read_overview().assets] == [("UCX_crate", "crate", "crate_LOD1")]
