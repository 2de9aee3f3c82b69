"""Measure what many props cost in time, and repeated meshes in bytes: `python benchmarks/large_files.py`."""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import bpy
import numpy as np

from export import bundled_gltf, timed
from harness import print_table, quiet, run_and_exit
from kitbake.exporter.pipeline import export
from kitbake.exporter.settings import Settings


def add_props(count: int) -> None:
    """Add triangles that each have a mesh and a material of their own, and so are an asset each."""
    for number in range(count):
        mesh = bpy.data.meshes.new(f"prop{number}")
        mesh.from_pydata(np.eye(3) * (1 + number / count), [], [range(3)])
        mesh.materials.append(bpy.data.materials.new(mesh.name))
        bpy.context.scene.collection.objects.link(bpy.data.objects.new(mesh.name, mesh))


def add_duplicates() -> None:
    """Add one asset that shows the same smooth ball 50 times."""
    bpy.ops.mesh.primitive_uv_sphere_add()
    first = bpy.context.object
    first.data.shade_smooth()
    for place in range(1, 50):
        other = bpy.data.objects.new("ball", first.data)
        other.parent, other.location = first, (3 * place, 0, 0)
        bpy.context.scene.collection.objects.link(other)


def add_face() -> None:
    """Add a smooth sheet of 5,041 vertices with 150 shape keys, each of which lifts a twentieth of them."""
    bpy.ops.mesh.primitive_grid_add(x_subdivisions=70, y_subdivisions=70)
    sheet = bpy.context.object
    sheet.data.shade_smooth()
    rest = np.array([point.co for point in sheet.shape_key_add().data], np.float32)
    for first in np.linspace(0, len(rest) - 250, 150).astype(int):
        lifted = rest.copy()
        lifted[first : first + 250, 2] = 0.02
        key = sheet.shape_key_add(from_mix=False)
        key.data.foreach_set("co", lifted.ravel())
        key.value = 0


def export_with_kitbake(folder: Path) -> None:
    """Export the open file with the defaults."""
    if (report := export(folder, Settings())).failed:
        raise RuntimeError(f"The export failed: {report.problems}")


def measure(build: Callable[[], None]) -> list[tuple[float, int]]:
    """Return the seconds and the bytes that a scene takes with Kitbake, and with Blender's glTF exporter."""
    with tempfile.TemporaryDirectory() as scratch:
        blend, results = Path(scratch, "scene.blend"), []
        with quiet():
            bpy.ops.wm.read_homefile(use_empty=True)
            build()
            bpy.ops.wm.save_as_mainfile(filepath=str(blend))
        for exporter in (export_with_kitbake, bundled_gltf):
            folder = Path(scratch, exporter.__name__)
            folder.mkdir()
            seconds = timed(blend, exporter, folder)
            results.append((seconds, sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())))
    return results


def main() -> None:
    """Print a table of times and one of sizes."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--props", type=int, nargs="+", default=[100, 1000], metavar="COUNT")
    rows = []
    for count in parser.parse_args().props:
        (ours, _), (theirs, _) = measure(partial(add_props, count))
        rows.append([f"{count:,}", f"{ours:.1f} s", f"{1000 * ours / count:.0f} ms", f"{theirs:.1f} s"])
    print_table(["Props", "Kitbake, a folder each", "For each", "glTF, one file"], rows)
    rows = []
    for scene, build in {"One mesh, used 50 times": add_duplicates, "150 small shape keys": add_face}.items():
        (_, ours), (_, theirs) = measure(build)
        rows.append([scene, f"{ours / 1000:,.0f} kB ({ours / theirs:.2f}x)", f"{theirs / 1000:,.0f} kB"])
    print_table(["Bytes", "Kitbake", "glTF"], rows)


if __name__ == "__main__":
    run_and_exit(main)
