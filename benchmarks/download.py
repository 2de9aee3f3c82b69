"""Measure whole downloads beside Blender's glTF exporter and gltfpack: `python benchmarks/download.py SCENE...`."""

import argparse
import gzip
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import bpy

from export import GLTFPACK, bundled_gltf
from harness import SCENE_HELP, export_actor, print_table, quiet, run_and_exit, scene_file

Download = tuple[list[Path], str]  # Its files, and its error.


def downloads(blend: Path, scratch: Path, options: list[str]) -> dict[str, Download]:
    """Export a file in each way. Kitbake's are of the actor that has the most clips."""
    found = {}
    for kind, flags in (("plain", []), ("compressed", ["--compress"])):
        folder = export_actor(blend, scratch / kind, "--merged", *flags, *options)
        index = json.loads(next(folder.glob("*.kit.json")).read_bytes())
        error = f"{max((clip['error_mm'] for clip in index['clips'].values()), default=0):.2f} mm"
        found[f"Folder, {kind}"] = [file for file in folder.iterdir() if file.name != index["merged"]], error
        found[f"One file, {kind}"] = [folder / index["merged"]], error
    with quiet():
        bpy.ops.wm.open_mainfile(filepath=str(blend))
        bundled_gltf(scratch)
    plain, packed = scratch / "gltf.glb", scratch / "gltfpack.glb"
    subprocess.run(["node", GLTFPACK, "-cc", "-i", plain, "-o", packed], check=True, capture_output=True)
    return found | {"glTF": ([plain], ""), "glTF + gltfpack -cc": ([packed], "")}


def sizes(files: list[Path]) -> tuple[int, int]:
    """Return the bytes of the files, as they are and each gzipped on its own."""
    contents = [file.read_bytes() for file in files]
    return sum(map(len, contents)), sum(len(gzip.compress(data)) for data in contents)


def main() -> None:
    """Print a table for each scene. Further options go to `kitbake export`."""
    parser = argparse.ArgumentParser(description=__doc__, epilog="Further options go to `kitbake export`.")
    parser.add_argument("scenes", nargs="+", metavar="SCENE", help=SCENE_HELP)
    arguments, options = parser.parse_known_args()
    if not GLTFPACK.is_file():
        sys.exit("For gltfpack, run `npm ci` in tests/support.")
    for scene in arguments.scenes:
        with tempfile.TemporaryDirectory() as scratch:
            found = downloads(scene_file(scene), Path(scratch), options)
            measured = {name: (*sizes(files), error) for name, (files, error) in found.items()}
        peer = measured["glTF + gltfpack -cc"][1]
        rows = (
            [name, f"{raw / 1e3:.0f} kB", f"{zipped / 1e3:.1f} kB ({zipped / peer:.2f}x)", error]
            for name, (raw, zipped, error) in measured.items()
        )
        print_table([Path(scene).name, "Size", "Gzipped (against gltfpack)", "Kitbake's error"], rows)


if __name__ == "__main__":
    run_and_exit(main)
