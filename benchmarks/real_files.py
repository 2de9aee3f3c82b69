"""Measure how far clips are from Blender, beside its own glTF exporter: `python benchmarks/real_files.py DIR`.

It prints a Markdown table of the .blend files in DIR. The column `verify` is what `kitbake verify` finds. The next two
play both exports in three.js on every frame, and take the farthest that a vertex is from the other side's nearest.
Blender's exporter runs at its defaults.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from harness import KITBAKE, ROOT, gltf_document, quiet, run_and_exit
from kitbake.exporter.pipeline import export
from kitbake.exporter.settings import Settings
from kitbake.scene.assets import Asset, Take
from kitbake.scene.blender.undo_log import UndoLog
from kitbake.scene.discovery.find_assets import find_library
from kitbake.scene.staging.stage import apply_take
from kitbake.scene.storage.read_choices import read_choices

sys.path.insert(0, str(ROOT / "tests"))
from support.distance import distance_mm
from support.three import Frame, play, play_file, read_index
from support.truth import sample

NO_FILES = (
    "This benchmark measures other people's .blend files, which the repository cannot hold, and it was given none.\n"
    "Name some, or a folder of them: python benchmarks/real_files.py DIR"
)


@dataclass
class Row:
    """A row gathers one file's errors in mm, and prints as a line of the table."""

    name: str
    clips: int = 0
    verified: float = 0.0
    past: int = 0
    correctives: int = 0
    sizes: tuple[int, int] = (0, 0)  # The bytes of Kitbake's files, and of the bundled exporter's.
    unwarned: list[str] = field(default_factory=list)
    causes: dict[str, None] = field(default_factory=dict)
    ours: list[float] = field(default_factory=list)
    bundled: list[float] = field(default_factory=list)

    def __str__(self) -> str:
        lacking = f" ({len(self.bundled)} of the clips)" if 0 < len(self.bundled) < self.clips else ""
        past = f"{self.past}: {', '.join(self.causes)}" if self.past else "0"
        sizes = " | ".join(f"{size / 1e3:,.0f}" if size else "-" for size in self.sizes)
        past += f"; no warning for {', '.join(self.unwarned)}" if self.unwarned else ""
        errors = _mm([self.verified] if self.clips else []), _mm(self.ours), _mm(self.bundled) + lacking
        return f"| {self.name} | {self.clips} | {past} | {' | '.join(errors)} | {self.correctives} | {sizes} |"


def _mm(errors: list[float]) -> str:
    if not errors:
        return "-"
    largest = max(errors)
    return f"{largest:.2f}" if largest < 10 else f"{largest:.0f}"


def animation_names(file: Path) -> list[str]:
    """Return the names of the animations in a .glb file."""
    return [animation["name"] for animation in gltf_document(file).get("animations", ())]


def verified_assets(blend: Path, folder: Path) -> list[dict[str, Any]]:
    """Run `kitbake verify` on the export in `folder`, and return the assets of its report."""
    # The status is not 0 for a clip past the tolerance, which is a result here.
    done = subprocess.run([*KITBAKE, "verify", blend, folder, "--json"], capture_output=True, text=True)
    assets = [asset for file in json.loads(done.stdout or "{}").get("files", ()) for asset in file["assets"]]
    if done.returncode and not assets:
        raise RuntimeError(f"It could not be verified:\n{done.stderr}")
    return assets


@contextmanager
def playing(asset: Asset, take: Take) -> Iterator[None]:
    """Make the scene play a take as an export would, and put it back afterwards."""
    with UndoLog() as undo_log, bpy.context.temp_override(scene=asset.scene, view_layer=asset.scene.view_layers[0]):
        apply_take(asset, take, undo_log)
        yield


def worst(played: list[Frame], expected: dict[str, list[np.ndarray]], origin: list[float]) -> float:
    """Return the largest distance in mm on any frame, or NaN if the file has none of the expected meshes.

    Only the meshes that it has count: the bundled exporter leaves hidden ones out, and that is no error in a clip.
    """
    return max(
        (
            distance_mm(frame.meshes[name].vertices + origin, vertices)
            for name, shapes in expected.items()
            for frame, vertices in zip(played, shapes, strict=True)
            if name in frame.meshes
        ),
        default=np.nan,
    )


def play_both(row: Row, asset: Asset, take: Take, folder: Path, bundled: Path) -> None:
    """Play a take from both exports in three.js, and add their errors to the row."""
    frames = np.arange(take.start, take.end + 1e-6)
    index = read_index(folder)
    fps = asset.scene.render.fps / asset.scene.render.fps_base
    played = play(folder, take.name, (frames - take.start) / fps)
    if asset.instancers:  # Blender shows its meshes as one instance, and the bundled exporter has no clip for it.
        shown = {*asset.meshes, *dict(asset.instancers).values()} - dict(asset.instancers).keys()
        with playing(asset, take):
            pairs = zip(played, sample(shown, frames), strict=True)
        row.ours.append(max(distance_mm(frame.vertices + index["origin"], vertices) for frame, vertices in pairs))
        return
    with playing(asset, take):
        expected = {mesh.name: sample([mesh], frames) for mesh in asset.meshes}
    # A mesh gives way to a bone of its name.
    nodes = {name: name if name in played[0].meshes else f"{name}_2" for name in expected}
    row.ours.append(worst(played, {nodes[name]: shapes for name, shapes in expected.items()}, index["origin"]))
    # The bundled exporter names an animation for its action, and keeps Blender's time.
    if bundled.exists() and take.action in animation_names(bundled):
        error = worst(play_file(bundled, bundled, frames / fps, animation=take.action), expected, [0, 0, 0])
        if not np.isnan(error):
            row.bundled.append(error)


def measure(blend: Path, scratch: Path) -> Row:
    """Export a file with both exporters into `scratch`, and measure every clip. Raise RuntimeError if one fails."""
    row = Row(blend.name)
    bundled = scratch / "bundled.glb"
    bpy.ops.wm.open_mainfile(filepath=str(blend))
    with suppress(RuntimeError):  # It fails on some files, and then has no figures.
        bpy.ops.export_scene.gltf(filepath=str(bundled))
    bpy.ops.wm.open_mainfile(filepath=str(blend))
    exported = export(scratch, Settings())
    if exported.failed:
        raise RuntimeError("; ".join(map(str, exported.problems)))
    row.correctives = sum(asset.correctives for asset in exported.assets)
    row.sizes = sum(asset.bytes for asset in exported.assets), bundled.stat().st_size if bundled.exists() else 0
    told = {(asset.name, clip.name): clip.error_mm for asset in exported.assets for clip in asset.clips}
    for problem in (problem for problem in exported.problems if problem.code == "past-tolerance"):
        row.causes[problem.cause.partition("because of ")[2].partition(". ")[0].rstrip(".")] = None
    for report in (report for report in verified_assets(blend, scratch) if report["clips"]):
        # Once one instanced rig has played, Blender no longer shows the takes of another in its scene as they are.
        bpy.ops.wm.open_mainfile(filepath=str(blend))
        asset = next(asset for asset in find_library(read_choices()).assets if asset.name == report["name"])
        takes = {take.name: take for take in asset.takes}
        for clip in report["clips"]:
            row.clips += 1
            row.verified = max(row.verified, clip["error_mm"])
            if clip["error_mm"] > report["tolerance_mm"]:
                row.past += 1
                if told[asset.name, clip["name"]] <= report["tolerance_mm"]:
                    row.unwarned.append(clip["name"])
            play_both(row, asset, takes[clip["name"]], Path(report["folder"]), bundled)
    return row


def main() -> int:
    """Print the table, and return 1 if a file failed or a clip missed the tolerance without a warning."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, metavar="DIR", help="A folder, or .blend files")
    given = parser.parse_args().files
    blends = [blend for path in given for blend in (sorted(path.glob("*.blend")) if path.is_dir() else [path])]
    if not blends:
        sys.exit(NO_FILES)
    print(f"Blender {bpy.app.version_string}. The largest error of any clip, in mm.\n")
    errors = "`verify` | Kitbake in three.js | Bundled glTF in three.js"
    print(f"| File | Clips | Past the tolerance, and why | {errors} | Correctives | Kitbake's kB | Bundled glTF's kB |")
    print("|---|--:|---|" + "--:|" * 6)
    status = 0
    for blend in blends:
        try:
            with tempfile.TemporaryDirectory() as scratch, quiet():
                row = measure(blend.resolve(), Path(scratch))
            print(row, flush=True)
            status |= bool(row.unwarned)
        except RuntimeError as error:
            print(f"{blend}: {error}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    run_and_exit(main)
