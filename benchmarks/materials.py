"""Measure baking, and exporting images that need none: `python benchmarks/materials.py`.

The mesh is Suzanne, subdivided twice. Blender's own bake and its glTF exporter are the peers.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Node, NodeTree

from harness import print_table, quiet, run_and_exit
from kitbake.exporter.pipeline import export
from kitbake.exporter.settings import Settings

BAKE_SIZE, IMAGE_SIZE = 1024, 2048


def new_scene() -> tuple[NodeTree, Node]:
    """Start a file with the mesh, and return the nodes of its material and the Principled BSDF."""
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.mesh.primitive_monkey_add()
    monkey, material = bpy.context.object, bpy.data.materials.new("skin")
    monkey.modifiers.new("Subdivision", "SUBSURF").levels = 2
    bpy.ops.object.convert(target="MESH")
    monkey.data.shade_smooth()
    monkey.data.materials.append(material)
    if material.node_tree is None:
        material.use_nodes = True
    return material.node_tree, material.node_tree.nodes["Principled BSDF"]


def build_procedural(blend: Path) -> None:
    """Save the mesh with a colour of noise."""
    tree, shader = new_scene()
    tree.links.new(tree.nodes.new("ShaderNodeTexNoise").outputs["Color"], shader.inputs["Base Color"])
    bpy.ops.wm.save_as_mainfile(filepath=str(blend))


def build_textured(blend: Path) -> None:
    """Save the mesh with PNG files for its colour, metallic, roughness and normal."""
    tree, shader = new_scene()
    normal_map = tree.nodes.new("ShaderNodeNormalMap")
    tree.links.new(normal_map.outputs[0], shader.inputs["Normal"])
    targets = [*(shader.inputs[name] for name in ("Base Color", "Metallic", "Roughness")), normal_map.inputs["Color"]]
    for number, target in enumerate(targets):
        blocks = np.random.default_rng(number).random((IMAGE_SIZE // 8, IMAGE_SIZE // 8, 4), np.float32)
        if target.type == "VALUE":
            blocks[...] = blocks[..., :1]
        image = bpy.data.images.new(f"map{number}", IMAGE_SIZE, IMAGE_SIZE, is_data=number > 0)
        image.pixels.foreach_set(blocks.repeat(8, axis=0).repeat(8, axis=1).ravel())
        image.filepath_raw = str(blend.with_name(f"map{number}.png"))
        image.save()
        node = tree.nodes.new("ShaderNodeTexImage")
        node.image = image
        tree.links.new(node.outputs["Color"], target)
    bpy.ops.wm.save_as_mainfile(filepath=str(blend))


def bake_by_hand(folder: Path) -> None:
    """Do what an artist would at the least: bake the colour with one sample, and save it."""
    scene, tree = bpy.context.scene, bpy.data.materials["skin"].node_tree
    scene.render.engine, scene.cycles.samples = "CYCLES", 1
    target = tree.nodes.active = tree.nodes.new("ShaderNodeTexImage")
    target.image = bpy.data.images.new("baked", BAKE_SIZE, BAKE_SIZE)
    bpy.ops.object.bake(type="DIFFUSE", pass_filter={"COLOR"}, margin=8)
    target.image.save(filepath=str(folder / "baked.png"))


def export_stock(folder: Path) -> None:
    """Export with Blender's glTF add-on, with tangents as Kitbake writes them."""
    bpy.ops.export_scene.gltf(filepath=str(folder / "stock.glb"), export_tangents=True)


def export_ours(folder: Path, *, force: bool = True) -> None:
    """Export with Kitbake, which must have nothing to warn of."""
    if problems := export(folder / "out", Settings(bake_size=BAKE_SIZE, force=force)).problems:
        raise RuntimeError(problems)


def export_edited(folder: Path) -> None:
    """Export again after a change that has nothing to do with the bake."""
    bpy.data.materials["skin"].node_tree.nodes["Principled BSDF"].inputs["Roughness"].default_value = time.time() % 1
    export_ours(folder, force=False)


def best_seconds(blend: Path, work: Callable[[Path], None], runs: int) -> float:
    """Return the least time that the work takes on the freshly opened file."""
    times = []
    for _ in range(runs):
        bpy.ops.wm.open_mainfile(filepath=str(blend))
        start = time.perf_counter()
        work(blend.parent)
        times.append(time.perf_counter() - start)
    return min(times)


CASES = (
    (f"A colour of noise, baked to {BAKE_SIZE:,} pixels", build_procedural, export_ours, bake_by_hand),
    ("The same again, after another change", build_procedural, export_edited, bake_by_hand),
    (f"Four images of {IMAGE_SIZE:,} pixels, nothing to bake", build_textured, export_ours, export_stock),
)


def main() -> None:
    """Print a row for each case."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="The best of this many counts")
    runs, rows = parser.parse_args().runs, []
    for title, build, ours, peer in CASES:
        with tempfile.TemporaryDirectory() as folder, quiet():
            blend = Path(folder, "scene.blend")
            build(blend)
            export_ours(blend.parent)
            own, other = (best_seconds(blend, work, runs) for work in (ours, peer))
        rows.append([title, f"{own:.2f} s", f"{other:.2f} s", f"{own / other:.2f}"])
    print(f"Blender {bpy.app.version_string}, {os.cpu_count()} cores")
    print_table(["Material", "Kitbake", "Blender", "Ratio"], rows)


if __name__ == "__main__":
    run_and_exit(main)
