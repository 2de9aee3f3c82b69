"""The choices, options and presets that a release stored still take effect."""

import json
import runpy

import bpy

from support.distance import distance_mm
from support.three import play, read_index, validate
from support.truth import sample

OPTIONS = {
    "mode": "frames",
    "tolerance": 0.5,
    "origin": "world",
    "root_motion": True,
    "in_place": True,
    "compact": True,
    "weights": "8",
    "pre_roll": 3,
    "blend_seam": 2,
    "shared_textures": True,
    "merged": True,
}


def values_of(holder, expected):
    return {name: getattr(holder, name) for name in expected}


def extensions_of(path):
    data = path.read_bytes()
    return json.loads(data[20 : 20 + int.from_bytes(data[12:16], "little")]).get("extensionsUsed", [])


def test_the_choices_take_effect(stored):
    bpy.ops.wm.open_mainfile(filepath=str(stored / "choices.blend"))
    assert bpy.ops.export_scene.kitbake(directory="//game") == {"FINISHED"}
    folder = stored / "game/rig"
    validate(stored / "game")
    assert {path.name for path in (stored / "game").iterdir()} == {"rig", "door", "spare"}
    assert {name: clip["frames"] for name, clip in read_index(stored / "game/door")["clips"].items()} == {
        "peek": [101, 106]
    }

    index = read_index(folder)
    assert {name: (clip["frames"], clip["mode"]) for name, clip in index["clips"].items()} == {
        "bend": ([1, 15], "bones"),
        "half": ([1, 9], "bones"),
        "look": ([1, 6], "bones"),
        "strips": ([31, 51], "bones"),
        "tilt": ([7, 12], "frames"),
        "walk": ([1, 11], "bones"),
    }
    assert index["clips"]["tilt"]["loop"]
    assert set(index["slots"]) == {"hand", "hip"}
    assert {name: item["kind"] for name, item in index["items"].items()} == {"lamp": "rigid", "tunic": "baked"}
    assert index["items"]["lamp"]["slot"] == "hand"
    assert set(index["clips"]) - set(index["items"]["lamp"]["bound"]) == {"walk"}

    # The clip `bend` has further actions bound to an empty, to shape keys and to a material.
    actions = {"rig": "bend", "aim": "reach", bpy.data.objects["body"].data.shape_keys: "grin"}
    for item, name in {None: "body", "lamp": "torch", "tunic": "tunic@rig"}.items():
        (played,) = play(folder, "bend", [0.3], item)
        assert distance_mm(played.vertices + index["origin"], sample([name], [10], actions)[0]) <= 1, name
    assert "KHR_animation_pointer" in extensions_of(folder / "rig.bend.glb")
    assert "sight" in play(folder, None)[0].nodes


def test_the_scenes_options_take_effect(stored):
    bpy.ops.wm.open_mainfile(filepath=str(stored / "choices.blend"))
    expected = OPTIONS | {"directory": "//game/", "export_on_save": True}
    assert values_of(bpy.context.scene.kitbake, expected) == expected
    assert bpy.ops.kitbake.export() == {"FINISHED"}
    folder = stored / "game/rig"
    index = read_index(folder)
    # The rig's own mode and the root motion of `tilt` were chosen in the panel, and overrule the options.
    assert (read_index(stored / "game/door")["mode"], index["mode"]) == ("frames", "bones")
    assert index["clips"]["walk"]["root_motion"]["in_place"]
    assert "root_motion" not in index["clips"]["tilt"]
    assert (index["tolerance_mm"], index["origin"]) == (0.5, [0, 0, 0])
    assert (index["merged"], index["textures"]) == ("rig.merged.glb", ["rig.weave.png"])
    assert "KHR_mesh_quantization" in extensions_of(folder / "rig.glb")


def test_the_preset_sets_all_its_properties(stored, empty_scene):
    options = bpy.context.window_manager.operator_properties_last("export_scene.kitbake")
    expected = OPTIONS | {"use_selection": True}
    assert not values_of(options, expected).items() & expected.items()
    with bpy.context.temp_override(active_operator=options):
        runpy.run_path(str(stored / "preset.txt"))
    assert values_of(options, expected) == expected
