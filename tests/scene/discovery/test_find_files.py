"""Whole files: the example, and other people's."""

import bpy
import pytest

from kitbake.scene.choices import Choices
from kitbake.scene.discovery.find_assets import find_library
from support.snapshot import changes, snapshot

PROPS = ["brain", "broom", "candle", "cat.0", "cobweb", "hand", "hat", "pumpkin", "scarecrow", "skull", "spider"]
# For each asset its number of meshes and of clips, and then the codes of the file's warnings.
EXPECTED = {
    "robot": ({"RobotArmature": (14, 14)}, []),
    "KnightCharacter": ({"HumanArmature": (1, 12)}, []),
    "Dragon": ({"DragonArmature": (2, 5)}, []),
    "Rifle": ({"RifleArmature": (1, 3)}, []),
    "character": ({"Armature": (1, 6)}, []),
    "The_Cartoon_Knight_anim": ({"Knight_rig": (6, 4)}, []),
    "Clara": ({"CharacterArmature": (4, 9)}, []),
    "items": (
        {f"@{name}": (1, 0) for name in PROPS} | {"@crow.0": (1, 1), "@rat.0": (1, 2)},
        ["not-in-scene", "empty-action", "unplaced-action"],
    ),
    "Trebuchet": ({"Armature": (1, 2)}, []),
    "35_broadcast_slots": (
        {"Armature": (1, 2)} | dict.fromkeys(["Cube", "Cube.001", "Cylinder", "Suzanne"], (1, 1)),
        [],
    ),
    "XX_blender_global_test": ({"Armature": (1, 2), "Suzanne": (1, 2)}, []),
    "00_drivers_multiple_actions": ({"Armature": (1, 3)}, []),
}
NEEDS_ACTION_SLOTS = {"Trebuchet", "35_broadcast_slots", "XX_blender_global_test"}


def outline(library):
    return [
        (
            [ob.name for ob in asset.all_objects],
            [
                (take.name, take.rule, [(b.datablock.name, b.action_slot) for b in take.bindings])
                for take in asset.takes
            ],
        )
        for asset in library.assets
    ]


@pytest.mark.parametrize("name", EXPECTED)
def test_a_real_file_needs_no_renaming(real_files, name):
    if name in NEEDS_ACTION_SLOTS and bpy.app.version < (4, 4):
        pytest.skip("this Blender has no action slots")
    bpy.ops.wm.open_mainfile(filepath=str(real_files / f"{name}.blend"))
    library = find_library(Choices())
    problems = [*library.problems, *(problem for asset in library.assets for problem in asset.problems)]
    counts = {asset.name: (len(asset.meshes), len(asset.takes)) for asset in library.assets}
    assert (counts, [problem.code for problem in problems]) == EXPECTED[name]


def test_a_file_from_before_2_50_has_its_clip_or_says_why_not(real_files):
    bpy.ops.wm.open_mainfile(filepath=str(real_files / "bird.blend"))
    library = find_library(Choices())
    if bpy.app.version < (5, 0):
        assert "Bird_Flying" in [take.name for take in library.assets[0].takes]
    else:
        assert ["2.50" in problem.cause for problem in library.problems] == [True]


def test_the_elf_is_found_alike_every_time_and_left_as_it_was(elf_blend):
    bpy.ops.wm.open_mainfile(filepath=str(elf_blend))
    before = snapshot()
    library = find_library(Choices())
    assert changes(before) == {}
    (elven,) = library.assets
    assert {"idle", "walk", "run", "strike"} <= {take.name for take in elven.takes}
    assert {"sword", "shield", "tunic", "cape"} <= {item.name for item in elven.items}
    assert library.problems == elven.problems == ()
    first = outline(library)
    bpy.ops.wm.open_mainfile(filepath=str(elf_blend))
    assert outline(find_library(Choices())) == first
