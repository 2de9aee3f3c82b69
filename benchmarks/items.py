"""Measure one more item on an actor that has 10 or 100: `python benchmarks/items.py`.

The actor is hero, with a slot in its hand. Half of its items are outfits, and half are weapons on that slot.
"""

import argparse
import os
import shutil
import tempfile
import time
from pathlib import Path

import bpy
from bpy.types import Object

from harness import print_table, quiet, run_and_exit, scene_file
from kitbake.exporter.pipeline import export
from kitbake.exporter.settings import Settings

OUTFIT_SHARE = 0.1  # Of the body's faces.


def add_item(number: int, outfit: bpy.types.Mesh) -> None:
    """Add an outfit for an even number, and a weapon for an odd one."""
    rig, is_outfit = bpy.data.objects["hero"], number % 2 == 0
    item = bpy.data.objects.new(f"item{number}@hero", outfit.copy())
    bpy.context.scene.collection.objects.link(item)
    item.parent = rig if is_outfit else bpy.data.objects["slot.hand"]
    if is_outfit:
        item.modifiers.new("Armature", "ARMATURE").object = rig
    else:
        item.scale = (0.5, 0.5, 0.5)


def outfit_of(body: Object) -> bpy.types.Mesh:
    """Return a coarser copy of the body, with its weights."""
    decimate = body.modifiers.new("Decimate", "DECIMATE")
    decimate.ratio = OUTFIT_SHARE
    body.modifiers["Armature"].show_viewport = False
    graph = bpy.context.evaluated_depsgraph_get()
    mesh = bpy.data.meshes.new_from_object(body.evaluated_get(graph), preserve_all_data_layers=True, depsgraph=graph)
    body.modifiers.remove(decimate)
    body.modifiers["Armature"].show_viewport = True
    mesh.name, mesh.use_fake_user = "outfit", True
    return mesh


def build_actor(blend: Path, count: int) -> None:
    """Save hero with this many further items."""
    bpy.ops.wm.open_mainfile(filepath=str(scene_file("hero")))
    slot = bpy.data.objects.new("slot.hand", None)
    bpy.context.scene.collection.objects.link(slot)
    slot.parent, slot.parent_type, slot.parent_bone = bpy.data.objects["hero"], "BONE", "hand.L"
    outfit = outfit_of(bpy.data.objects["hero_body"])
    for number in range(count):
        add_item(number, outfit)
    bpy.ops.wm.save_as_mainfile(filepath=str(blend))


def link_actor(blend: Path, *, with_clips: bool) -> None:
    """Start a file beside the actor's that links its rig, and its actions if asked."""
    bpy.ops.wm.read_homefile(use_empty=True)
    with bpy.data.libraries.load(str(blend), link=True) as (found, wanted):
        wanted.objects, wanted.meshes = ["hero"], ["outfit"]
        wanted.actions = list(found.actions) if with_clips else []
    scene = bpy.context.scene
    scene.collection.objects.link(wanted.objects[0])
    for action in wanted.actions:
        action.use_fake_user = True


def seconds_to_add(blend: Path, exported: Path, way: str) -> float:
    """Time the export of one more outfit into a copy of the exported actor. It must rewrite no other .glb file."""
    out = exported.with_name("again")
    shutil.rmtree(out, ignore_errors=True)
    shutil.copytree(exported, out)
    if way == "own":
        bpy.ops.wm.open_mainfile(filepath=str(blend))
    else:
        link_actor(blend, with_clips=way == "clips")
    add_item(1000, bpy.data.meshes["outfit"])
    start = time.perf_counter()
    report = export(out, Settings(add=True), source=blend if way == "own" else blend.with_name("armour.blend"))
    seconds = time.perf_counter() - start
    rewritten = [
        old.name for old in exported.glob("hero/*.glb") if old.read_bytes() != (out / "hero" / old.name).read_bytes()
    ]
    if report.problems or rewritten or not (out / "hero/item1000@hero.glb").exists():
        raise RuntimeError(f"The item was not added cleanly: {report.problems}, {rewritten}")
    return seconds


def measure(count: int, runs: int) -> dict[str, float]:
    """Return the best seconds for each way to add an item to an actor with this many."""
    with tempfile.TemporaryDirectory() as folder, quiet():
        blend, exported = Path(folder, "hero.blend"), Path(folder, "out")
        build_actor(blend, count)
        export(exported, Settings())
        return {way: min(seconds_to_add(blend, exported, way) for _ in range(runs)) for way in WAYS}


WAYS = {"bare": "`--add`, without the clips", "clips": "`--add`, checked in 40 clips", "own": "In the actor's own file"}


def main() -> None:
    """Print a row for each way."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2, help="The best of this many counts")
    runs = parser.parse_args().runs
    few, many = measure(10, runs), measure(100, runs)
    print(f"Blender {bpy.app.version_string}, {os.cpu_count()} cores")
    rows = (
        [title, f"{few[way]:.2f} s", f"{many[way]:.2f} s", f"{many[way] / few[way]:.2f}x"]
        for way, title in WAYS.items()
    )
    print_table(["One more outfit", "With 10 items", "With 100", "Ratio"], rows)


if __name__ == "__main__":
    run_and_exit(main)
