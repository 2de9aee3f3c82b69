"""Measure a cloth export beside its simulation alone: `python benchmarks/flag.py`.

Each run has a process of its own, for its peak memory. CPU time says more than the clock on a busy machine.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import bpy

from export import export_with_kitbake
from harness import SCENE_HELP, peak_megabytes, print_table, run_and_exit, scene_file

Figures = dict[str, float]


def measure(job: str, blend: Path, frames: int | None) -> Figures:
    """Export the file's one action, or only step through it. With `frames`, stop after that many.

    The times are in seconds, the peak memory and the clip in megabytes, and the error in mm.
    """
    bpy.ops.wm.open_mainfile(filepath=str(blend))
    (action,) = bpy.data.actions
    first, last = map(int, action.frame_range)
    if frames:
        last = first + frames - 1
        action.use_frame_range = True
        action.frame_start, action.frame_end = first, last
    with tempfile.TemporaryDirectory() as folder:
        error = 0.0
        clock, cpu = time.perf_counter(), time.process_time()
        if job == "export":
            error = export_with_kitbake(Path(folder))
        else:
            for frame in range(first, last + 1):
                bpy.context.scene.frame_set(frame)
        return {
            "clock": time.perf_counter() - clock,
            "cpu": time.process_time() - cpu,
            "peak": peak_megabytes(),
            "clip": max((file.stat().st_size for file in Path(folder).rglob("*.glb")), default=0) / 1e6,
            "error": error,
        }


def alone(job: str, blend: Path, frames: int | None) -> Figures:
    """Run `measure` in a process of its own."""
    command = [sys.executable, __file__, blend, "--job", job]
    if frames:
        command += ["--frames", str(frames)]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return json.loads(next(line for line in output.splitlines() if line.startswith(b'{"clock"')))


def row(blend: Path, frames: int | None) -> list[str]:
    """Measure both jobs on a file, and return the table row that compares them."""
    stepped, exported = alone("step", blend, frames), alone("export", blend, frames)
    more = exported["peak"] - stepped["peak"]
    return [
        blend.stem,
        *(f"{exported[k]:.1f} s / {stepped[k]:.1f} s ({exported[k] / stepped[k]:.2f}x)" for k in ("cpu", "clock")),
        f"{exported['peak']:.0f} MB / {stepped['peak']:.0f} MB",
        f"{exported['clip']:.1f} MB",
        f"{more / exported['clip']:.2f}x",
        f"{exported['error']:.2f} mm",
    ]


def main() -> None:
    """Print a row for each scene, or with `--job` the figures that `alone` asks for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="*", default=["flag"], help=f"{SCENE_HELP}, with a simulation and one action")
    parser.add_argument("--frames", type=int, help="Use only this many of the action's frames")
    parser.add_argument("--job", choices=("step", "export"), help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    blends = [scene_file(scene) for scene in arguments.scenes]
    if arguments.job:
        print(json.dumps(measure(arguments.job, blends[0], arguments.frames)))
        return
    print(f"Blender {bpy.app.version_string}, {os.cpu_count()} cores")
    header = ["Export / stepping", "CPU", "Clock", "Peak memory", "Clip", "More memory, in clips", "Error"]
    print_table(header, [row(blend, arguments.frames) for blend in blends])


if __name__ == "__main__":
    run_and_exit(main)
