"""Time the export of 20 copies of a scene, with one job and with two: `python benchmarks/batch.py`."""

import argparse
import json
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from harness import KITBAKE, SCENE_HELP, scene_file


def time_batch(blend: Path, *, files: int = 20, jobs: tuple[int, ...] = (1, 2)) -> dict[int, float]:
    """Return the seconds of the whole command for each number of jobs.

    Blender's start is included, and every run bakes every clip.
    """
    seconds = {}
    with tempfile.TemporaryDirectory() as scratch:
        library, out = Path(scratch, "library"), Path(scratch, "out")
        library.mkdir()
        for number in range(files):
            shutil.copyfile(blend, library / f"{blend.stem}_{number:02}.blend")
        for count in jobs:
            command = [*KITBAKE, "export", library, "-o", out, f"--jobs={count}", "--json"]
            started = time.perf_counter()
            result = subprocess.run(command, capture_output=True, text=True)
            seconds[count] = time.perf_counter() - started
            if result.returncode or sum(bool(each["assets"]) for each in json.loads(result.stdout)["files"]) != files:
                raise RuntimeError(f"The batch did not export every file:\n{result.stderr}")
            shutil.rmtree(out)
    return seconds


def main() -> None:
    """Print the time for each number of jobs."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scene", nargs="?", default="hero", help=SCENE_HELP)
    parser.add_argument("--files", type=int, default=20)
    arguments = parser.parse_args()
    seconds = time_batch(scene_file(arguments.scene), files=arguments.files)
    for jobs, taken in seconds.items():
        print(f"{arguments.files} files, --jobs {jobs}: {taken:.1f} s, {seconds[1] / taken:.2f} times as fast as one")


if __name__ == "__main__":
    main()
