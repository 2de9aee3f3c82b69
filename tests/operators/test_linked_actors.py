"""Items on an actor that File > Link has brought in, whatever Blender and the panel call it."""

import bpy
import pytest

from kitbake.exporter.pipeline import verify
from kitbake.operators import state
from support.equipment import Outfitter, add_outfit, changed, glb_files
from support.exports import export_scene
from support.panel import library, takes
from support.scenes import add_bend, reset, save
from support.teams import codes
from support.three import read_index
from support.truth import worst_mm

ops = bpy.ops.kitbake


def start(team, name):
    """Export the actor as `name`, and link it as an instance, which Blender names after the collection."""

    def edit(hero):
        hero.collection.name = "rig"
        add_bend("rig.nod", hero.rig, 25, assign=True)
        ops.set_asset(asset="rig", name=name)

    team.start(edit)
    reset()
    save(team.path / "mail.blend")
    bpy.ops.wm.link(directory=f"{team.hero}/Collection/", filename="rig", instance_collections=True)
    return bpy.data.objects["rig", None]


def override(instancer):
    """Object > Library Override > Make, which gives the armature a number while the instancer has its name."""
    scene = bpy.context.scene
    instancer.instance_collection.override_hierarchy_create(scene, scene.view_layers[0], do_fully_editable=True)
    bpy.data.objects.remove(instancer)
    return bpy.data.objects["rig.001", None]


def linked_rig(instancer):
    return instancer.instance_collection.objects["rig"]


@pytest.mark.parametrize("name", ["rig", "knight"])
@pytest.mark.parametrize("reach", [override, linked_rig])
@pytest.mark.parametrize("by", ["command", "panel"])
def test_an_item_is_added_to_the_actor_that_was_linked(addon, tmp_path, by, reach, name):
    team = Outfitter(tmp_path)
    rig, folder = reach(start(team, name)), team.out / name
    mail, before = add_outfit("mail", rig), glb_files(folder)
    save(tmp_path / "mail.blend")
    if by == "command":
        assert codes(export_scene(team.out, add=True)) == []
    else:
        bpy.context.scene.kitbake.directory = "//out"
        with pytest.raises(RuntimeError, match="another file"):
            ops.export()
        ops.export_again(answer="add")
        assert state.now.results.summary.startswith("Exported 1 asset, 1 added item,")
        assert list(takes(name)) == ["nod"]
    assert ([path.name for path in team.out.iterdir()], changed(folder, before)) == ([name], [])
    assert read_index(folder)["items"]["mail"]["source"] == "../../mail.blend"
    assert codes(verify(team.out)) == []
    assert worst_mm(folder, "nod", [mail], item="mail") <= 1


def test_the_panel_leaves_the_name_of_a_character_that_has_a_folder(addon, tmp_path):
    team = Outfitter(tmp_path)
    override(start(team, "knight"))
    export_scene(team.out)
    bpy.context.scene.kitbake.directory = "//out"
    ops.export()
    assert [asset.name for asset in library().assets] == ["rig.001"]
