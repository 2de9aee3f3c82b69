"""Time 100 actors in kitbake-three, beside three.js's bare mixer: `python benchmarks/three_actors.py`.

Of each scene, the actor with the most clips is played. It needs at least two `bones` clips.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.sax.saxutils import quoteattr

from harness import KITBAKE, ROOT, SCENE_HELP, export_actor, print_table, scene_file
from kitbake.runtime import Actor

PACKAGE = ROOT / "engines" / "three"
THREE = ROOT / "tests" / "support" / "node_modules" / "three"
GRAPH = """<animationGraph initialState="move">
  <parameter name="speed"/>
  <state name="move">
    <blend1D parameter="speed"><clip name={} at="0" loop="true"/><clip name={} at="1" loop="true"/></blend1D>
  </state>
</animationGraph>
"""


def measure(blend: Path, engine: str, count: int, scratch: Path) -> list[dict]:
    """Return for each case its name, and the milliseconds of CPU that a frame takes on each side."""
    folder = export_actor(blend, scratch / "out", f"--engine={engine}")
    clips = [name for name, clip in Actor.load(folder).clips.items() if clip.mode == "bones"][:2]
    if len(clips) < 2:
        sys.exit(f"{blend.name} has no actor with two bones clips.")
    graph = scratch / "blend.graph.xml"
    graph.write_text(GRAPH.format(*map(quoteattr, clips)), encoding="utf-8")
    subprocess.run([*KITBAKE, "graph", "compile", graph, "--actor", folder], check=True, stdout=subprocess.DEVNULL)

    # Both sides have to import the one copy of three.js.
    modules = scratch / "node_modules"
    shutil.copytree(PACKAGE, modules / "kitbake-three", ignore=shutil.ignore_patterns("node_modules"))
    shutil.copytree(THREE, modules / "three")
    script = shutil.copy(Path(__file__).with_suffix(".mjs"), scratch)
    request = {"url": next(folder.glob("*.kit.json")).as_uri(), "clips": clips, "count": count}
    return json.loads(subprocess.check_output(["node", script], input=json.dumps(request), encoding="utf-8"))


def main() -> None:
    """Print a table for each scene."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="*", default=["elven", "hero"], help=SCENE_HELP)
    parser.add_argument("--actors", type=int, default=100)
    parser.add_argument("--engine", choices=["web", "gltf"], default="web", help="With gltf, cloth has mesh frames")
    arguments = parser.parse_args()
    if not shutil.which("node") or not THREE.is_dir():
        sys.exit("Install Node.js, and run `python tools/run.py setup`.")
    for scene in arguments.scenes:
        with tempfile.TemporaryDirectory() as scratch:
            cases = measure(scene_file(scene), arguments.engine, arguments.actors, Path(scratch))
        rows = [
            [case["name"], f"{case['ours']:.2f} ms", f"{case['bare']:.2f} ms", f"{case['ours'] / case['bare']:.2f}"]
            for case in cases
        ]
        print_table([f"{arguments.actors} of {scene}", "kitbake-three", "Bare mixer", "Ratio (target: 1.5)"], rows)


if __name__ == "__main__":
    main()
