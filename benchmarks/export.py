"""Export time, key bytes and memory beside Blender's own exporters: python benchmarks/export.py MAKE_SCENES.py

The script is run as `MAKE_SCENES.py DIR NAME` and writes DIR/NAME.blend. A name that ends in x10 is ten times the work.
"""

import argparse
import contextlib
import json
import os
import resource
import shutil
import struct
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn
from xml.sax.saxutils import escape

import bpy

from kitbake.exporter.pipeline import export
from kitbake.exporter.settings import Settings

GLTFPACK = Path(__file__).resolve().parents[1] / "tests/support/node_modules/gltfpack/cli.js"
COMPONENT_BYTES = {5120: 1, 5121: 1, 5122: 2, 5123: 2, 5126: 4}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}


@dataclass(frozen=True)
class Result:
    seconds: dict[str, float]  # By exporter.
    key_bytes: dict[str, int]
    error_mm: float


def kitbake(folder: Path) -> float:
    """The largest error that the export's check found."""
    report = export(folder, Settings())
    indexes = [json.loads(path.read_bytes()) for path in folder.glob("*/*.kit.json")]
    errors = [clip["error_mm"] for index in indexes for clip in index["clips"].values()]
    if report.failed or not errors:
        raise RuntimeError(f"The export failed or has no clips: {report}")
    return max(errors)


def bundled_gltf(folder: Path) -> None:
    options = {"export_def_bones": True, "export_optimize_disable_viewport": True}
    bpy.ops.export_scene.gltf(filepath=str(folder / "gltf.glb"), **options)


def bundled_fbx(folder: Path) -> None:
    bpy.ops.export_scene.fbx(filepath=str(folder / "scene.fbx"), use_armature_deform_only=True, add_leaf_bones=False)


def gltfpack(folder: Path) -> None:
    command = ["node", GLTFPACK, "-i", folder / "gltf.glb", "-o", folder / "gltfpack.glb"]
    subprocess.run(command, check=True, capture_output=True)


def key_bytes(files: Iterable[Path]) -> int:
    """Of the accessors that animations use, each counted once."""
    total = 0
    for file in files:
        data = file.read_bytes()
        document = json.loads(data[20 : 20 + struct.unpack_from("<I", data, 12)[0]])
        samplers = [sampler for animation in document.get("animations", ()) for sampler in animation["samplers"]]
        for number in {sampler[side] for sampler in samplers for side in ("input", "output")}:
            accessor = document["accessors"][number]
            total += accessor["count"] * WIDTHS[accessor["type"]] * COMPONENT_BYTES[accessor["componentType"]]
    return total


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """Blender writes to the descriptor itself."""
    sys.stdout.flush()
    saved = os.dup(1)
    with tempfile.TemporaryFile() as sink:
        os.dup2(sink.fileno(), 1)
        try:
            yield
        finally:
            sys.stdout.flush()
            os.dup2(saved, 1)
            os.close(saved)


def timed(blend: Path, exporter: Callable[[Path], object], folder: Path) -> float:
    """On a freshly opened file, whose opening is not counted."""
    with quiet():
        bpy.ops.wm.open_mainfile(filepath=str(blend))
        started = time.perf_counter()
        exporter(folder)
        return time.perf_counter() - started


def compare(blend: Path, folder: Path, runs: int) -> Result:
    """The best of `runs` for each exporter. They take turns, so that a busy moment does not fall on one alone."""
    ours = folder / "kitbake"
    exporters = {
        "Kitbake": (kitbake, ours),
        "Kitbake, unchanged": (kitbake, ours),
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
        return Result(seconds, sizes, kitbake(ours))


def alone(blend: Path) -> dict[str, float]:
    """Time and peak memory, which only a process of its own can show."""
    command = [sys.executable, __file__, "--alone", blend]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])


def peak_megabytes() -> float:
    status = Path("/proc/self/status")
    if status.exists():  # Linux lets a child start with its parent's ru_maxrss.
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def measure_alone(blend: Path) -> None:
    bpy.ops.wm.open_mainfile(filepath=str(blend))
    bpy.context.view_layer.update()
    opened = peak_megabytes()
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        kitbake(Path(folder))
        print(json.dumps({"seconds": time.perf_counter() - started, "opened": opened, "peak": peak_megabytes()}))


def print_table(header: list[str], rows: Iterable[list[str]]) -> None:
    print()
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |", flush=True)


def print_comparison(results: dict[str, Result]) -> None:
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
    time_cell = f"{large['seconds']:.1f} s ({large['seconds'] / small['seconds']:.1f}x)"
    memory = f"{large['peak']:.0f} MB ({large['peak'] / large['opened']:.2f}x)"
    return [scene, f"{small['seconds']:.2f} s", time_cell, f"{large['opened']:.0f} MB", memory]


def chart(results: dict[str, Result]) -> str:
    """A bar for each exporter's seconds on each scene."""
    longest = max(taken for result in results.values() for taken in result.seconds.values())
    parts, y = [], 8
    for scene, result in results.items():
        parts.append(f'<text x="8" y="{y + 12}" font-weight="bold">{escape(scene)}</text>')
        for name, taken in result.seconds.items():
            width, color = max(380 * taken / longest, 1), "#e8710a" if name.startswith("Kitbake") else "#8d99a6"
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
    def scene(name: str) -> Path:
        blend = (arguments.keep or scratch).resolve() / f"{name}.blend"
        if not blend.exists():
            subprocess.run([sys.executable, arguments.make, blend.parent, name], check=True, stdout=subprocess.DEVNULL)
        return blend

    print(f"Blender {bpy.app.version_string}, {os.cpu_count()} cores, best of {arguments.runs}")
    results = {name: compare(scene(name), scratch, arguments.runs) for name in arguments.scenes}
    print_comparison(results)
    if arguments.chart:
        arguments.chart.write_text(chart(results))
    if not arguments.quick:
        from batch import time_batch

        rows = [growth(name, alone(scene(name)), alone(scene(f"{name}x10"))) for name in arguments.scenes]
        print_table(["Growth", "Time", "Ten times the work", "Its file open", "Its peak memory"], rows)
        batch = time_batch(scene(arguments.scenes[0]))
        rows = [[str(jobs), f"{taken:.1f} s ({batch[1] / taken:.2f}x)"] for jobs, taken in batch.items()]
        print_table(["Jobs", f"20 copies of {arguments.scenes[0]}"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("make", type=Path, help="The script that builds the scenes")
    parser.add_argument("--scenes", nargs="+", default=["hero", "rigify", "mocap"], metavar="NAME")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="Keep the scenes here, and use those already there")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--chart", type=Path, metavar="SVG", help="Also draw the times")
    parser.add_argument("--quick", action="store_true", help="Leave out the x10 scenes and the batch")
    if sys.argv[1:2] == ["--alone"]:
        return measure_alone(Path(sys.argv[2]))
    arguments = parser.parse_args()
    if not GLTFPACK.is_file():
        print("For gltfpack's figures, run `npm ci` in tests/support.", file=sys.stderr)
    with tempfile.TemporaryDirectory() as scratch:
        return run(arguments, Path(scratch))


def run_and_exit(command: Callable[[], int | None]) -> NoReturn:
    """In a normal exit the bpy module can crash or hang."""
    try:
        status = command() or 0
    except Exception:
        traceback.print_exc()
        status = 1
    sys.stdout.flush()
    os._exit(status)


if __name__ == "__main__":
    run_and_exit(main)
