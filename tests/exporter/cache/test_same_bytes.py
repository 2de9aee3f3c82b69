import os
import shutil

import bpy
import pytest

from support.commands import kitbake
from support.exports import contents, export_scene
from support.scenes import save
from support.teams import add_hero, add_stretch, add_texture, assert_same, baked, link_rig, open_file


@pytest.mark.once
def test_in_other_processes_and_folders_with_other_hash_seeds(elf_blend, tmp_path):
    found = []
    for seed, place in enumerate((tmp_path / "a", tmp_path / "é b" / "deeper"), 1):
        place.mkdir(parents=True)
        shutil.copy(elf_blend, place)
        environment = os.environ | {"PYTHONHASHSEED": str(seed)}
        result = kitbake("export", place / "elven.blend", "-o", place / "out", "--merged", env=environment)
        assert result.returncode == 0, result.stderr
        found.append(contents(place / "out"))
    assert_same(*found)


@pytest.mark.once
def test_a_clip_baked_alone_is_that_baked_after_others(elf_blend, elf_export):
    out = shutil.copytree(elf_export.parent, elf_blend.parent / "alone")
    open_file(elf_blend)
    for name in ("elven.strike.glb", "cape@elven.walk.glb"):
        (out / "elven" / name).unlink()
        assert len(baked(export_scene(out))) == 1
        assert_same(contents(out), contents(elf_export.parent))


def test_a_project_with_libraries_and_a_lost_image_can_move(tmp_path):
    here, there = tmp_path / "here", tmp_path / "there"
    here.mkdir()
    hero = add_hero()
    add_texture(hero.body, hero.tunic)
    add_texture(hero.sword)
    image = bpy.data.images["weave.001"]
    image.unpack(method="REMOVE")
    image.source, image.filepath = "FILE", "//lost.png"
    save(here / "hero.blend")
    add_stretch("stretch", link_rig(here / "hero.blend", here / "stretch.blend"))
    save(here / "stretch.blend")
    shutil.copytree(here, there)
    for place in (here, there):
        for name in ("hero", "stretch"):
            open_file(place / f"{name}.blend")
            export_scene(place / "out", add=True)
    assert_same(contents(here / "out"), contents(there / "out"))
