"""Make the picture of docs/modular.md: the runtime dresses and poses the characters, and Cycles draws them."""

import argparse
import io
import os
import sys
import tempfile
from pathlib import Path

import bpy
from PIL import Image

from kitbake.runtime import Actor, Surface
from render_elf import HERE, STUDIO, TO_GLTF, aim, eye, sheet, studio

SIZE = (300, 380)


def cast(folder: Path) -> list[tuple[Actor, float]]:
    """Each posed character, with the camera's angle from its front in degrees."""
    elven, flail = Actor.load(folder / "elven"), Actor.load(folder / "flail")

    def posed(name: str, clip: str, frame: int, *items: str) -> Actor:
        actor = Actor.load(folder / name)
        for item in items:
            actor.equip(item, source=elven)
        actor.play_action(clip)
        actor.update((frame - 1) / 30)
        return actor

    knight = posed("elven", "walk", 13, "armour", "sword")
    archer = posed("elven", "shoot", 18, "tunic", "cape", "bow")
    archer.equip(Actor.load(folder / "arrow"), "nock")
    raider = posed("orc", "cheer", 16)
    raider.equip(flail, "hand_r")
    guard = posed("orc", "idle", 10, "armour", "cape", "axe")
    guard.set_shape_key("stout", 1)
    return [(knight, 35), (archer, -70), (raider, 15), (guard, 30)]


def add_surface(surface: Surface) -> bpy.types.Object:
    mesh, material = bpy.data.meshes.new(surface.mesh), bpy.data.materials.new(surface.mesh)
    mesh.from_pydata((surface.positions @ TO_GLTF).tolist(), [], surface.primitive.triangles.tolist())
    if not material.node_tree:
        material.use_nodes = True
    inputs = material.node_tree.nodes["Principled BSDF"].inputs
    inputs["Base Color"].default_value = surface.material["pbrMetallicRoughness"]["baseColorFactor"]
    inputs["Roughness"].default_value = 0.8
    mesh.materials.append(material)
    added = bpy.data.objects.new(surface.mesh, mesh)
    bpy.context.scene.collection.objects.link(added)
    return added


def render(actor: Actor, angle: float) -> Image.Image:
    bpy.ops.wm.read_homefile(use_empty=True)
    scene = studio(SIZE, samples=32)
    aim(scene.camera, eye(angle), STUDIO["look"])
    for part in (None, *actor.equipped):
        for surface in actor.surfaces(part):
            add_surface(surface)
    with tempfile.TemporaryDirectory() as scratch:
        scene.render.filepath = str(Path(scratch, "frame.png"))
        bpy.ops.render.render(write_still=True)
        return Image.open(io.BytesIO(Path(scene.render.filepath).read_bytes()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="`python tools/run.py modular` writes out/modular/export")
    parser.add_argument("-o", "--output", type=Path, default=HERE.parent / "docs" / "images" / "modular.png")
    arguments = parser.parse_args()
    pictures = [render(actor, angle) for actor, angle in cast(arguments.folder)]
    sheet(pictures).quantize(dither=Image.Dither.NONE).save(arguments.output, optimize=True)
    return 0


if __name__ == "__main__":
    status = main()
    sys.stdout.flush()
    os._exit(status)  # Some versions of bpy crash or hang in a normal exit.
