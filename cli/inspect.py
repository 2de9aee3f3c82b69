"""Show what an exported folder, an index, a glTF file or an HTR file holds."""

import argparse
import dataclasses
import json
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from ..core.problem import KitbakeError, Problem, counted, file_size, printable, some
from .options import path
from .show import table

Summary = dict[str, Any]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the path to inspect, and `--json`."""
    parser.add_argument("path", type=path, metavar="PATH", help="A folder, or a .kit.json, .glb, .gltf or .htr file")
    parser.add_argument("--json", action="store_true", help="Print it as JSON, with every name in full")


def run(arguments: argparse.Namespace) -> int:
    """Print the problems and the summary, and return 1 if any problem is an error, else 0."""
    from ..formats.inspecting import summary_of

    problems: list[Problem] = []
    try:
        summary = summary_of(arguments.path, problems)
    except KitbakeError as error:
        summary = {"kind": "unreadable", "path": str(arguments.path)}
        problems.append(error.problem)
    for problem in problems:
        print(problem, file=sys.stderr)
    if arguments.json:
        print(json.dumps(summary | {"problems": list(map(dataclasses.asdict, problems))}, indent=2))
    else:
        for line in _lines(summary):
            print(printable(line))
    return int(any(problem.severity == "error" for problem in problems))


def _lines(summary: Summary) -> Iterator[str]:
    if summary["kind"] == "folder":
        for number, entry in enumerate(summary["contents"]):
            if number:
                yield ""
            yield from _lines(entry)
    elif summary["kind"] != "unreadable":
        yield from {"actor": _actor, "gltf": _gltf, "htr": _htr}[summary["kind"]](summary)


def _listed(label: str, names: Sequence[str]) -> list[str]:
    """Return a line that counts the names and gives the first of them, or no line if there are none."""
    return [f"  {label} ({len(names)}): {some(names, 12)}"] if names else []


def _rows(label: str, rows: Sequence[Sequence[str]]) -> list[str]:
    """Return the lines of a table under a label, or none if it has no rows."""
    return [f"  {label}:", *table(rows, "    ")] if rows else []


def _actor(actor: Summary) -> Iterator[str]:
    def stored(name: str) -> list[str]:
        return [name, file_size(actor["files"][name]["bytes"]) if name in actor["files"] else "UNREADABLE"]

    def clip_row(name: str, clip: Summary) -> list[str]:
        timing = [f"{clip['frames'][0]:g}..{clip['frames'][1]:g} at {clip['fps']:g} fps", f"{clip['duration']:.2f} s"]
        events = f"events: {some([event['name'] for event in clip['events']])}" if clip["events"] else ""
        error = f"error {clip['error_mm']:.2f} mm"
        return [name, clip["mode"], *timing, "loop" if clip["loop"] else "once", error, *stored(clip["file"]), events]

    def item_row(name: str, item: Summary) -> list[str]:
        kind = f"{item['kind']}, on {item['slot']}" if "slot" in item else item["kind"]
        notes = [f"mesh frames for {some(list(item['clips']))}"] if item.get("clips") else []
        for key, label in (("tracks", "tracks for"), ("slots", "slots:"), ("hides", "hides")):
            if item.get(key):
                notes.append(f"{label} {some(list(item[key]))}")
        if "source" in item:
            notes.append(f"from {item['source']}")
        if "bound" in item:
            notes.append(f"only in {some(item['bound'])}")
        return [name, kind, *stored(item["file"]), "; ".join(notes)]

    size = f"{counted(len(actor['files']) + 1, 'file')}, {file_size(actor['bytes'])}"
    yield f"{actor['path']}: the {'actor' if actor['clips'] else 'asset'} '{actor['name']}', {size}"
    if actor["source"]:
        yield f"  Source: {actor['source']}"
    if actor.get("engine"):
        yield f"  Engine: {actor['engine']}"
    yield f"  Model: {', '.join(stored(actor['model']))}"
    if actor["model"] in actor["files"]:
        yield from _model(actor["files"][actor["model"]])
    yield from _rows("Clips", [clip_row(*pair) for pair in actor["clips"].items()])
    yield from _rows("Items", [item_row(*pair) for pair in actor["items"].items()])
    yield from _listed("Slots", list(actor["slots"]))
    yield from _listed("FBX", [name for name, file in actor["files"].items() if file["kind"] == "fbx"])
    yield from _listed("Graphs", list(actor.get("graphs") or ()))
    if actor.get("merged"):
        yield f"  Merged: {', '.join(stored(actor['merged']))}"


def _gltf(file: Summary) -> Iterator[str]:
    role = " ".join(str(file["kitbake"][key]) for key in ("mode", "role") if key in file["kitbake"])
    facts = ["glTF 2.0", role, file_size(file["bytes"]), file["generator"] and f"written by {file['generator']}"]
    yield f"{file['path']}: {', '.join(filter(None, facts))}"
    yield from _model(file)
    rows = [
        [clip["name"], f"{clip['duration']:.2f} s", counted(clip["tracks"], "track"), counted(clip["keys"], "key")]
        for clip in file["animations"]
    ]
    yield from _rows("Animations", rows)


def _model(file: Summary) -> Iterator[str]:
    def mesh_row(mesh: Summary) -> list[str]:
        targets = counted(mesh["morph_targets"], "morph target") if mesh["morph_targets"] else ""
        if mesh["shape_keys"]:
            targets += f" ({some(mesh['shape_keys'])})"
        notes = ", ".join(filter(None, ["skinned" if mesh["skinned"] else "", targets]))
        return [mesh["node"], f"{mesh['vertices']} vertices", counted(mesh["triangles"], "triangle"), notes]

    if file["bounds"]:
        yield f"  Size: {' x '.join(f'{high - low:.3g}' for low, high in zip(*file['bounds'], strict=True))} m"
    yield f"  Nodes: {len(file['nodes'])}"
    yield from _listed("Joints", file["joints"])
    yield from _rows("Meshes", [mesh_row(mesh) for mesh in file["meshes"]])
    yield from _listed("Materials", file["materials"])
    yield from _listed("Textures", [texture["name"] for texture in file["textures"]])
    yield from _listed("Extensions", file["extensions"])


def _htr(file: Summary) -> Iterator[str]:
    first, last = file["frames"]
    yield f"{file['path']}: HTR motion, {file_size(file['bytes'])}"
    yield f"  Frames ({last - first + 1}): {first}..{last} at {file['fps']:g} fps, {file['duration']:.2f} s"
    yield from _listed("Segments", list(file["segments"]))
