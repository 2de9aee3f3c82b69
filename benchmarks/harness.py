"""The benchmarks get their scenes, print their tables and end through this module, which does not load Blender."""

import contextlib
import hashlib
import importlib.metadata
import json
import os
import struct
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NoReturn

ROOT = Path(__file__).resolve().parents[1]
EXAMPLES = ROOT / "examples"
WORKLOADS = ROOT / "benchmarks" / "workloads.py"
KEPT_SCENES = ROOT / "out" / "benchmarks"
KITBAKE = [sys.executable, "-m", "kitbake.cli"]
SCENE_HELP = "A scene of workloads.py by its name, or a .blend file"


def scene_file(scene: str) -> Path:
    """Return the file of a scene of workloads.py, which is built on first use. A .blend file stands for itself.

    End the program with the reason if there is no such scene or file.
    """
    if scene.endswith(".blend"):
        if not Path(scene).is_file():
            sys.exit(f"There is no file {scene}.")
        return Path(scene).resolve()
    blend = _scene_folder() / f"{scene}.blend"
    if not blend.exists():
        print(f"Building {scene}, to keep in {blend.parent}.", file=sys.stderr)
        # In a process of its own, so that neither its memory nor Rigify stays in the one that measures.
        built = subprocess.run([sys.executable, WORKLOADS, scene, blend], capture_output=True, text=True)
        if built.returncode:
            sys.exit(f"The scene {scene} could not be built:\n{built.stderr}")
    return blend


def _scene_folder() -> Path:
    """Name the folder for what builds the scenes, so that none of another Blender or of older code is measured."""
    try:
        version = importlib.metadata.version("bpy")
    except importlib.metadata.PackageNotFoundError:
        sys.exit("Building a scene needs the bpy module. See docs/benchmarks.md.")
    code = b"".join(path.read_bytes() for path in (WORKLOADS, *sorted(EXAMPLES.glob("*.py"))))
    return KEPT_SCENES / f"{version}-{hashlib.sha256(code).hexdigest()[:8]}"


def export_actor(blend: Path, folder: Path, *options: str) -> Path:
    """Run `kitbake export` into `folder`, and return the folder of the actor that has the most clips."""
    done = subprocess.run([*KITBAKE, "export", blend, "-o", folder, *options], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return max(folder.glob("*/*.kit.json"), key=lambda index: len(json.loads(index.read_bytes())["clips"])).parent


def gltf_document(glb: Path) -> dict[str, Any]:
    """Return the JSON chunk of a .glb file."""
    data = glb.read_bytes()
    (length,) = struct.unpack_from("<I", data, 12)
    return json.loads(data[20 : 20 + length])


def peak_megabytes() -> float:
    """Return the most memory that this process has held so far."""
    status = Path("/proc/self/status")
    if status.exists():  # Linux lets a child start with its parent's ru_maxrss.
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    import resource  # Windows has none, and most benchmarks need none.

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """Discard standard output at its descriptor, to which Blender writes directly."""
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


def print_table(header: list[str], rows: Iterable[list[str]]) -> None:
    """Print a Markdown table after a blank line."""
    print()
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |", flush=True)


def run_and_exit(command: Callable[[], int | None]) -> NoReturn:
    """Run `command` and leave at once with its status, because in a normal exit the bpy module can crash or hang."""
    try:
        status = command()
    except SystemExit as stop:
        status = stop.code
    except Exception:
        traceback.print_exc()
        status = 1
    if isinstance(status, str):
        print(status, file=sys.stderr)
        status = 1
    sys.stdout.flush()
    os._exit(status or 0)
