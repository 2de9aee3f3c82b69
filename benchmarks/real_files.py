"""How far clips are from Blender, beside its own glTF exporter at its defaults: python benchmarks/real_files.py DIR

Prints a Markdown table of the .blend files in DIR. The column `verify` is what `kitbake verify` finds. The last two
play both exports in three.js on every frame, and take the farthest that a vertex is from the other side's nearest.
"""

import argparse
import json
import struct
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import bpy
import numpy as np

from export import quiet, run_and_exit
from kitbake.exporter.check.hausdorff import hausdorff_distance
from kitbake.exporter.pipeline import export, verify
from kitbake.exporter.settings import Settings
from kitbake.scene.assets import Asset, Take
from kitbake.scene.blender.undo_log import UndoLog
from kitbake.scene.discovery.find_assets import find_library
from kitbake.scene.staging.stage import apply_take
from kitbake.scene.storage.read_choices import read_choices

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.three import Frame, play, play_file, read_index
from support.truth import sample


@dataclass
class Row:
    name: str
    clips: int = 0
    verified: float = 0.0
    past: int = 0
    unwarned: list[str] = field(default_factory=list)
    causes: dict[str, None] = field(default_factory=dict)
    ours: list[float] = field(default_factory=list)
    bundled: list[float] = field(default_factory=list)

    def __str__(self) -> str:
        lacking = f" ({len(self.bundled)} of the clips)" if 0 < len(self.bundled) < self.clips else ""
        past = f"{self.past}: {', '.join(self.causes)}" if self.past else "0"
        past += f"; no warning for {', '.join(self.unwarned)}" if self.unwarned else ""
        errors = _mm([self.verified] if self.clips else []), _mm(self.ours), _mm(self.bundled) + lacking
        return f"| {self.name} | {self.clips} | {past} | {' | '.join(errors)} |"


def _mm(errors: list[float]) -> str:
    return "-" if not errors else f"{max(errors):.2f}" if max(errors) < 10 else f"{max(errors):.0f}"


def animation_names(file: Path) -> list[str]:
    data = file.read_bytes()
    document = json.loads(data[20 : 20 + struct.unpack_from("<I", data, 12)[0]])
    return [animation["name"] for animation in document.get("animations", ())]


@contextmanager
def playing(asset: Asset, take: Take) -> Iterator[None]:
    with UndoLog() as journal:
        apply_take(asset, take, journal)
        yield


def worst(played: list[Frame], expected: dict[str, list[np.ndarray]], origin: list[float]) -> float:
    """Of the meshes that a file has: the bundled exporter leaves hidden ones out, and that is no error in a clip."""
    return max(
        (
            1000 * hausdorff_distance(frame.meshes[name].vertices + origin, vertices)
            for name, shapes in expected.items()
            for frame, vertices in zip(played, shapes, strict=True)
            if name in frame.meshes
        ),
        default=np.nan,
    )


def play_both(row: Row, asset: Asset, take: Take, folder: Path, bundled: Path) -> None:
    frames, index = np.arange(take.start, take.end + 1e-6), read_index(folder)
    fps = asset.scene.render.fps / asset.scene.render.fps_base
    with playing(asset, take):
        expected = {mesh.name: sample([mesh], frames) for mesh in asset.meshes}
    played = play(folder, take.name, (frames - take.start) / fps)
    # A mesh gives way to a bone of its name.
    nodes = {name: name if name in played[0].meshes else f"{name}_2" for name in expected}
    row.ours.append(worst(played, {nodes[name]: shapes for name, shapes in expected.items()}, index["origin"]))
    # The bundled exporter names an animation for its action, and keeps Blender's time.
    if take.action in animation_names(bundled):
        error = worst(play_file(bundled, bundled, frames / fps, animation=take.action), expected, [0, 0, 0])
        row.bundled += [] if np.isnan(error) else [error]


def measure(blend: Path, scratch: Path) -> Row:
    row, bundled = Row(blend.name), scratch / "bundled.glb"
    bpy.ops.wm.open_mainfile(filepath=str(blend))
    bpy.ops.export_scene.gltf(filepath=str(bundled))
    bpy.ops.wm.open_mainfile(filepath=str(blend))
    exported = export(scratch, Settings())
    if exported.failed:
        raise RuntimeError("; ".join(map(str, exported.problems)))
    told = {(asset.name, clip.name): clip.error_mm for asset in exported.assets for clip in asset.clips}
    for problem in (problem for problem in exported.problems if problem.code == "past-tolerance"):
        row.causes[problem.cause.partition("because of ")[2].partition(". ")[0].rstrip(".")] = None
    assets = {asset.name: asset for asset in find_library(read_choices()).assets}
    for report in verify(scratch).assets:
        takes = {take.name: take for take in assets[report.name].takes}
        for clip in report.clips:
            row.clips, row.verified = row.clips + 1, max(row.verified, clip.error_mm)
            row.past += clip.error_mm > report.tolerance_mm
            if clip.error_mm > report.tolerance_mm >= told[report.name, clip.name]:
                row.unwarned.append(clip.name)
            play_both(row, assets[report.name], takes[clip.name], Path(report.folder), bundled)
    return row


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path, metavar="DIR", help="A folder, or .blend files")
    given = parser.parse_args().files
    blends = [blend for path in given for blend in (sorted(path.glob("*.blend")) if path.is_dir() else [path])]
    print(f"Blender {bpy.app.version_string}. The largest error of any clip, in mm.\n")
    print("| File | Clips | Past the tolerance, and why | `verify` | Kitbake in three.js | Bundled glTF in three.js |")
    print("|---|--:|---|--:|--:|--:|")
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
