"""Measure export time, key bytes and memory beside Blender's own exporters: `python benchmarks/export.py`."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from xml.sax.saxutils import escape

import bpy

from batch import time_batch
from harness import ROOT, gltf_document, peak_megabytes, print_table, quiet, run_and_exit, scene_file
from kitbake.exporter.pipeline import export
from kitbake.exporter.settings import Settings

GLTFPACK = ROOT / "tests/support/node_modules/gltfpack/cli.js"
COMPONENT_BYTES = {5120: 1, 5121: 1, 5122: 2, 5123: 2, 5126: 4}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}


@dataclass(frozen=True)
class Comparison:
    """A comparison holds each exporter's time and bytes of keys on one scene, and Kitbake's largest error."""

    seconds: dict[str, float]
    key_bytes: dict[str, int]
    error_mm: float


def export_with_kitbake(folder: Path) -> float:
    """Export the open file with the defaults, and return the largest error in mm that the check found."""
    report = export(folder, Settings())
    indexes = [json.loads(path.read_bytes()) for path in folder.glob("*/*.kit.json")]
    errors = [clip["error_mm"] for index in indexes for clip in index["clips"].values()]
    if report.failed or not errors:
        raise RuntimeError(f"The export failed or has no clips: {report}")
    return max(errors)


def bundled_gltf(folder: Path) -> None:
    """Export the open file with Blender's glTF exporter at its fastest setting."""
    options = {"export_def_bones": True, "export_optimize_disable_viewport": True}
    bpy.ops.export_scene.gltf(filepath=str(folder / "gltf.glb"), **options)


def bundled_fbx(folder: Path) -> None:
    """Export the open file with Blender's FBX exporter, keeping only the deforming bones."""
    bpy.ops.export_scene.fbx(filepath=str(folder / "scene.fbx"), use_armature_deform_only=True, add_leaf_bones=False)


def gltfpack(folder: Path) -> None:
    """Compress the file that `bundled_gltf` wrote."""
    command = ["node", GLTFPACK, "-i", folder / "gltf.glb", "-o", folder / "gltfpack.glb"]
    subprocess.run(command, check=True, capture_output=True)


def key_bytes(files: Iterable[Path]) -> int:
    """Return the size of the accessors that animations use, each counted once."""
    total = 0
    for file in files:
        document = gltf_document(file)
        samplers = [sampler for animation in document.get("animations", ()) for sampler in animation["samplers"]]
        for number in {sampler[side] for sampler in samplers for side in ("input", "output")}:
            accessor = document["accessors"][number]
            total += accessor["count"] * WIDTHS[accessor["type"]] * COMPONENT_BYTES[accessor["componentType"]]
    return total


def timed(blend: Path, exporter: Callable[[Path], object], folder: Path) -> float:
    """Return an exporter's seconds on a freshly opened file, whose opening is not counted."""
    with quiet():
        bpy.ops.wm.open_mainfile(filepath=str(blend))
        started = time.perf_counter()
        exporter(folder)
        return time.perf_counter() - started


def compare(blend: Path, folder: Path, runs: int) -> Comparison:
    """Take the best of `runs` for each exporter, in turns, so that a busy moment does not fall on one alone."""
    ours = folder / "kitbake"
    exporters = {
        "Kitbake": (export_with_kitbake, ours),
        "Kitbake, unchanged": (export_with_kitbake, ours),
        "glTF": (bundled_gltf, folder),
        "FBX": (bundled_fbx, folder),
    }
    files = {"glTF": folder / "gltf.glb"}
    if GLTFPACK.is_file() and shutil.which("node"):
        exporters["glTF + gltfpack"] = (gltfpack, folder)
        files["glTF + gltfpack"] = folder / "gltfpack.glb"
    seconds = dict.fromkeys(exporters, float("inf"))
    for _ in range(runs):
        shutil.rmtree(ours, ignore_errors=True)
        for name, (exporter, target) in exporters.items():
            seconds[name] = min(seconds[name], timed(blend, exporter, target))
    if "glTF + gltfpack" in seconds:
        seconds["glTF + gltfpack"] += seconds["glTF"]
    sizes = {"Kitbake": key_bytes(ours.glob("*/*.glb"))} | {name: key_bytes([file]) for name, file in files.items()}
    with quiet():
        return Comparison(seconds, sizes, export_with_kitbake(ours))


def alone(blend: Path) -> dict[str, float]:
    """Return the figures of `measure_alone` from a process of its own, as only that can show the peak memory."""
    command = [sys.executable, __file__, "--alone", blend]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])


def measure_alone(blend: Path) -> None:
    """Print as JSON an export's seconds, and the peak megabytes before and after it."""
    bpy.ops.wm.open_mainfile(filepath=str(blend))
    bpy.context.view_layer.update()
    opened = peak_megabytes()
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        export_with_kitbake(Path(folder))
        print(json.dumps({"seconds": time.perf_counter() - started, "opened": opened, "peak": peak_megabytes()}))


def print_comparison(results: dict[str, Comparison]) -> None:
    """Print a table of times and one of sizes, with a row for each scene."""
    first = next(iter(results.values()))
    times = [
        [scene, *(f"{taken:.2f} s ({result.seconds['glTF'] / taken:.1f}x)" for taken in result.seconds.values())]
        for scene, result in results.items()
    ]
    print_table(["Time (speed against glTF)", *first.seconds], times)
    sizes = [
        [
            scene,
            *(f"{size / 1e6:.2f} MB ({size / result.key_bytes['glTF']:.0%})" for size in result.key_bytes.values()),
            f"{result.error_mm:.2f} mm",
        ]
        for scene, result in results.items()
    ]
    print_table(["Keys (share of glTF's)", *first.key_bytes, "Kitbake's error"], sizes)


def growth(scene: str, small: dict[str, float], large: dict[str, float]) -> list[str]:
    """Return the table row that sets a scene beside its tenfold."""
    time_cell = f"{large['seconds']:.1f} s ({large['seconds'] / small['seconds']:.1f}x)"
    memory = f"{large['peak']:.0f} MB ({large['peak'] / large['opened']:.2f}x)"
    return [scene, f"{small['seconds']:.2f} s", time_cell, f"{large['opened']:.0f} MB", memory]


def chart(results: dict[str, Comparison]) -> str:
    """Return an SVG image with a bar for each exporter's seconds on each scene."""
    longest = max(taken for result in results.values() for taken in result.seconds.values())
    parts = []
    y = 8
    for scene, result in results.items():
        parts.append(f'<text x="8" y="{y + 12}" font-weight="bold">{escape(scene)}</text>')
        for name, taken in result.seconds.items():
            width = max(380 * taken / longest, 1)
            color = "#e8710a" if name.startswith("Kitbake") else "#8d99a6"
            parts += [
                f'<text x="194" y="{y + 12}" text-anchor="end">{name}</text>',
                f'<rect x="200" y="{y + 1}" width="{width:.1f}" height="14" fill="{color}"/>',
                f'<text x="{206 + width:.1f}" y="{y + 12}">{taken:.2f} s</text>',
            ]
            y += 18
        y += 10
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="650" height="{y}" font-family="sans-serif" font-size="12">'
    background = '<title>Seconds to export</title><rect width="100%" height="100%" fill="#fff"/>'
    return "\n".join([head, background, *parts, "</svg>\n"])


def run(arguments: argparse.Namespace, scratch: Path) -> None:
    """Compare the exporters, and then measure growth and the batch unless `--quick` is given."""
    print(f"Blender {bpy.app.version_string}, {os.cpu_count()} cores, best of {arguments.runs}")
    results = {name: compare(scene_file(name), scratch, arguments.runs) for name in arguments.scenes}
    print_comparison(results)
    if arguments.chart:
        arguments.chart.write_text(chart(results))
    if not arguments.quick:
        rows = [growth(name, alone(scene_file(name)), alone(scene_file(f"{name}x10"))) for name in arguments.scenes]
        print_table(["Growth", "Time", "Ten times the work", "Its file open", "Its peak memory"], rows)
        batch = time_batch(scene_file(arguments.scenes[0]))
        rows = [[str(jobs), f"{taken:.1f} s ({batch[1] / taken:.2f}x)"] for jobs, taken in batch.items()]
        print_table(["Jobs", f"20 copies of {arguments.scenes[0]}"], rows)


def main() -> None:
    """Run the benchmark, or with `--alone` the one export that `alone` asks for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--scenes",
        nargs="+",
        default=["hero", "rigify", "bendy", "mocap"],
        metavar="NAME",
        help="Scenes of workloads.py",
    )
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--chart", type=Path, metavar="SVG", help="Also draw the times")
    parser.add_argument("--quick", action="store_true", help="Leave out the x10 scenes and the batch")
    parser.add_argument("--alone", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.alone:
        measure_alone(arguments.alone)
        return
    if not GLTFPACK.is_file():
        print("For gltfpack's figures, run `npm ci` in tests/support.", file=sys.stderr)
    with tempfile.TemporaryDirectory() as scratch:
        run(arguments, Path(scratch))


if __name__ == "__main__":
    run_and_exit(main)
