"""One asset for a collection or for the file, from the exporter, the panel and the Collection properties."""

import bpy
import pytest

from kitbake.exporter.pipeline import describe, export, verify
from kitbake.exporter.settings import Settings
from kitbake.operators import state
from support.exports import export_scene
from support.panel import items, library, select, takes
from support.scenes import add_action, add_bend, add_box, add_object, add_rig, add_tube, save
from support.three import read_index, validate
from support.truth import worst_mm

ops = bpy.ops.kitbake


def collect(name, *objects, parent=None):
    collection = bpy.data.collections.new(name)
    (parent or bpy.context.scene.collection).children.link(collection)
    for ob in objects:
        bpy.context.scene.collection.objects.unlink(ob)
        collection.objects.link(ob)
    return collection


def add_gun():
    """The collection `gun` with a `stock`, and a `pump` and a `bolt` that `fire` moves. A `rock` is in none."""
    stock, pump, bolt = (add_box(name, location=(3, 0.3 * n, 1)) for n, name in enumerate(("stock", "pump", "bolt")))
    add_action("pump.fire", pump, {"location": {1: (3, 0.3, 1), 6: (3, 0.1, 1)}})
    add_action("bolt.fire", bolt, {"rotation_euler": {1: (0, 0, 0), 6: (1, 0, 0)}})
    add_box("rock", location=(-4, 0, 0))
    gun = collect("gun", stock, pump)
    collect("inner", bolt, parent=gun)
    gun.instance_offset = (3, 0, 0.5)
    bpy.context.view_layer.update()
    return gun


def add_pair():
    """Two rigs with the same bones and a clip each, a hat that only the `orc` wears, and a bare `metarig`."""
    for name, x, degrees in (("elf", -1, 60), ("orc", 2, -40)):
        rig = add_rig(name, location=(x, 0, 0))
        add_tube(f"{name}_body", rig)
        add_bend(f"{name}.{name}_walk", rig, degrees)
    add_box("hat@orc", parent=rig, bone="upper")
    add_rig("metarig")
    bpy.context.view_layer.update()


def folders(out):
    return sorted(path.name for path in out.iterdir())


def verified(out):
    report = verify(out)
    assert report.problems == ()
    return [asset.name for asset in report.assets]


def test_a_collection_is_one_asset_whose_parts_move_together(empty_scene, tmp_path):
    add_gun()
    add_box("scope@gun", location=(3, 0, 1.3))
    add_object("slot.muzzle@gun", location=(3, 1, 1))
    add_action("gun.check", bpy.data.objects["pump"], {"scale": {1: (1, 1, 1), 4: (2, 2, 2)}}, assign=True)
    export_scene(tmp_path, assets="collections")
    validate(tmp_path)
    index = read_index(tmp_path / "gun")
    assert (folders(tmp_path), index["origin"]) == (["gun", "rock"], [3, 0.5, 0])
    assert (set(index["clips"]), list(index["items"]), "muzzle" in index["slots"]) == (
        {"fire", "check"},
        ["scope"],
        True,
    )
    parts = ["stock", "pump", "bolt"]
    assert worst_mm(tmp_path / "gun", "fire", parts, actions={"pump": "pump.fire", "bolt": "bolt.fire"}) <= 1
    assert worst_mm(tmp_path / "gun", "check", parts, actions={"pump": "gun.check"}) <= 1
    assert (verified(tmp_path), verified(tmp_path / "gun")) == (["gun", "rock"], ["gun"])
    assert [asset.name for asset in describe(Settings(assets="collections")).assets] == ["gun", "rock"]
    bpy.data.objects["stock"].location.x += 0.1
    assert verify(tmp_path).failed


def test_the_file_is_one_asset_under_its_true_name_and_each_rig_keeps_its_clips(empty_scene, tmp_path):
    add_pair()
    save(tmp_path / "copy.blend")
    report = export(tmp_path / "out", Settings(assets="file"), source=tmp_path / "duel.blend")
    folder, bodies = tmp_path / "out/duel", ["elf_body", "orc_body"]
    assert (report.problems, folders(folder.parent), read_index(folder)["origin"]) == ((), ["duel"], [0, 0, 0])
    assert [name for name, _ in report.skipped] == ["metarig"]
    for name in ("elf", "orc"):
        assert worst_mm(folder, f"{name}_walk", bodies, actions={name: f"{name}.{name}_walk"}) <= 1
    assert worst_mm(folder, "orc_walk", ["hat@orc"], item="hat", actions={"orc": "orc.orc_walk"}) <= 1
    save(tmp_path / "duel.blend")
    assert verified(folder.parent) == ["duel"]


def test_two_instances_of_one_rig_both_show(empty_scene, tmp_path):
    rig = add_rig()
    source = collect("source", rig, add_tube(rig=rig))
    add_bend("bend", rig, assign=True)
    empty_scene.collection.children.unlink(source)
    for name, x in (("left", -2), ("right", 2)):
        empty = add_object(name, location=(x, 0, 0))
        empty.instance_type, empty.instance_collection = "COLLECTION", source
    export_scene(tmp_path, assets="file")
    assert worst_mm(tmp_path / "untitled", "bend", ["left", "right"]) <= 1


def test_the_panel_edits_a_joined_asset_and_its_parts_keep_their_choices(addon, tmp_path):
    add_pair()
    ops.set_asset(asset="elf", name="hero")
    ops.set_clip(asset="hero", clip="elf_walk", name="stroll")
    ops.set_clip(asset="orc", clip="orc_walk", name="stomp")
    ops.bind_item(asset="orc", item="hat", clip="stomp", bound=False)
    save(tmp_path / "a.blend")
    bpy.context.scene.kitbake.assets = "file"
    assert state.is_out_of_date()
    ops.set_asset(asset="a", name="duel")
    ops.set_clip(asset="duel", clip="stomp", name="march")
    ops.bind_item(asset="duel", item="hat", clip="march", bound=True)
    assert [(a.name, [clip.name for clip in a.clips]) for a in state.now.overview.assets] == [
        ("duel", ["march", "stroll"])
    ]
    ops.export()
    assert state.now.results.problems == ()
    assert read_index(tmp_path / "export/duel")["items"]["hat"]["bound"] == ["march"]
    assert (list(takes("hero")), list(takes("orc")), items("orc")["hat"].bound) == (["stroll"], ["march"], ("march",))


def test_a_collection_has_a_name_and_a_switch_of_its_own_and_a_part_can_stay_out(addon, tmp_path):
    add_gun()
    ops.set_asset(asset="stock", enabled=False)
    bpy.context.scene.kitbake.assets = "collections"
    ops.set_asset(asset="gun", name="shotgun")
    bpy.ops.wm.open_mainfile(filepath=str(save(tmp_path / "a.blend")))
    ops.export()
    out = tmp_path / "export"
    assert (folders(out), verified(out)) == (["rock", "shotgun"], ["rock", "shotgun"])
    assert worst_mm(out / "shotgun", "fire", ["pump", "bolt"], actions={"pump": "pump.fire", "bolt": "bolt.fire"}) <= 1
    ops.set_asset(asset="shotgun", enabled=False)
    assert [each.name for each in state.now.overview.assets if each.enabled] == ["rock"]
    assert [each.name for each in library().assets if each.enabled] == ["bolt", "pump", "rock"]


def test_an_action_that_was_added_to_a_part_still_moves_that_part(addon, tmp_path):
    add_gun()
    spare = add_box("spare")
    add_action("drop", spare, {"location": {1: (3, 0, 1), 4: (3, 0, 0)}})
    bpy.data.objects.remove(spare)
    ops.add_action_clip(asset="stock", action="drop")
    export_scene(tmp_path, assets="collections")
    assert worst_mm(tmp_path / "gun", "drop", ["stock", "pump", "bolt"], actions={"stock": "drop"}) <= 1


def test_selected_only_goes_by_the_dialogs_own_option(addon, tmp_path):
    add_gun()
    select(bpy.data.objects["bolt"])
    bpy.ops.export_scene.kitbake(directory=str(tmp_path), assets="collections", use_selection=True)
    assert folders(tmp_path) == ["gun"]


def test_a_collections_exporter_writes_that_collection_beside_its_path(addon, tmp_path):
    add_gun()
    save(tmp_path / "a.blend")
    layers = bpy.context.view_layer
    layers.active_layer_collection = layers.layer_collection.children["gun"].children["inner"]
    bpy.ops.collection.exporter_add(name="KITBAKE_FH_collection")
    options = bpy.data.collections["inner"].exporters[0].export_properties
    options.filepath, options.merged = "//out/any.kit.json", True
    bpy.ops.collection.export_all()
    out = tmp_path / "out"
    assert (folders(out), read_index(out / "inner")["merged"]) == (["inner"], "inner.merged.glb")
    assert worst_mm(out / "inner", "fire", ["bolt"], actions={"bolt": "bolt.fire"}) <= 1
    assert verified(out / "inner") == ["inner"]
    assert export_scene(out).problems == ()


def test_a_collection_without_an_asset_is_refused(addon, tmp_path):
    add_gun()
    collect("lights")
    with pytest.raises(RuntimeError, match="lights: No collection of this name holds"):
        bpy.ops.export_scene.kitbake_collection(filepath=str(tmp_path / "a.kit.json"), collection="lights")
    assert folders(tmp_path) == []


@pytest.mark.parametrize(("count", "apart", "hinted"), [(3, 0.2, True), (2, 0.2, False), (5, 2, False), (20, 2, True)])
def test_parts_that_touch_and_levels_get_a_hint(addon, tmp_path, count, apart, hinted):
    for number in range(count):
        add_box(f"part{number}", location=(number * apart, 0, 0))
    bpy.context.view_layer.update()
    bpy.ops.export_scene.kitbake(directory=str(tmp_path))
    assert (any("--assets" in hint for hint in state.now.results.hints), state.now.results.problems) == (hinted, ())
    assert describe(Settings(assets="file")).hints == ()
