"""Measure what playing costs, beside three.js: `python benchmarks/runtime.py`.

The scene's actor with the most clips is played, and needs at least two `bones` clips. An update here includes the
skinning matrices, as a renderer needs them.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from harness import ROOT, SCENE_HELP, export_actor, scene_file
from kitbake.runtime import Actor, Crowd

STEP = 1 / 60
CLIPS_IN_A_CROWD = 12
OVERLAY_WEIGHT = 0.6

THREE = """
import { readFileSync } from 'node:fs';
import { AnimationMixer, Texture } from 'three';
import { GLTFLoader } from 'three/addons/loaders/GLTFLoader.js';
import { clone } from 'three/addons/utils/SkeletonUtils.js';

const { model, pairs, weight, step } = JSON.parse(readFileSync(0));
const loader = new GLTFLoader().register(() => ({ name: 'EXT_texture_webp', loadTexture: async () => new Texture() }));
const load = (path) => loader.parseAsync(new Uint8Array(readFileSync(path)).buffer, '');
const { scene } = await load(model), clips = new Map();
for (const path of new Set(pairs.flat())) clips.set(path, (await load(path)).animations[0]);
const actors = pairs.map(([below, above], number) => {
  const root = clone(scene), mixer = new AnimationMixer(root);
  mixer.clipAction(clips.get(below)).setEffectiveWeight(1 - weight).play();
  mixer.clipAction(clips.get(above)).setEffectiveWeight(weight).play();
  mixer.update(number * 0.013);
  return { root, mixer, skeleton: root.getObjectByProperty('isSkinnedMesh', true)?.skeleton };
});
function best(some, repeats) {
  let least = Infinity;
  for (let run = 0; run < 15; run++) {
    const started = performance.now();
    for (let repeat = 0; repeat < repeats; repeat++) {
      for (const { root, mixer, skeleton } of some) {
        mixer.update(step);
        root.updateMatrixWorld(true);
        skeleton?.update();
      }
    }
    least = Math.min(least, (performance.now() - started) / 1000 / repeats / some.length);
  }
  return least;
}
console.log(JSON.stringify([best(actors.slice(0, 1), 500), best(actors, 1)]));
"""


def best(work: Callable[[], object], repeats: int = 1, runs: int = 7) -> float:
    """Return this thread's seconds for one call, in the fastest run after a call to warm up."""
    work()
    times = []
    for _ in range(runs):
        started = time.thread_time()
        for _ in range(repeats):
            work()
        times.append((time.thread_time() - started) / repeats)
    return min(times)


def clip_pairs(folder: Path, count: int) -> list[tuple[str, str]]:
    """Pick two different `bones` clips for each of `count` actors, the same ones on every run."""
    names = [name for name, clip in Actor.load(folder).clips.items() if clip.mode == "bones"][:CLIPS_IN_A_CROWD]
    random = np.random.default_rng(1)
    return [(names[a], names[b]) for a, b in (random.choice(len(names), 2, replace=False) for _ in range(count))]


def with_two_layers(folder: Path, pairs: list[tuple[str, str]]) -> list[Actor]:
    """Load an actor for each pair of clips, which plays one over the other from a time of its own."""
    actors = [Actor.load(folder) for _ in pairs]
    for number, (actor, (below, above)) in enumerate(zip(actors, pairs, strict=True)):
        actor.play_action(below, play_mode="loop")
        actor.play_action(above, play_mode="loop", layer=1, weight=OVERLAY_WEIGHT)
        actor.update(number * 0.013)
    return actors


def update(actor: Actor | Crowd) -> None:
    """Advance by one frame and compute the skinning matrices."""
    actor.update(STEP)
    actor.skinning_matrices()


def three_js(folder: Path, pairs: list[tuple[str, str]]) -> list[float] | None:
    """Return three.js's seconds for one actor alone and for each of the crowd, or None if it is not installed."""
    support = ROOT / "tests" / "support"
    actor = Actor.load(folder)
    if not shutil.which("node") or not (support / "node_modules" / "three").is_dir():
        print("For three.js's figures, install Node.js and run `npm ci` in tests/support.", file=sys.stderr)
        return None
    request = {
        "model": str(folder / json.loads(next(folder.glob("*.kit.json")).read_bytes())["model"]),
        "pairs": [[str(folder / actor.clips[name].file) for name in pair] for pair in pairs],
        "weight": OVERLAY_WEIGHT,
        "step": STEP,
    }
    command = ["node", "--input-type=module", "-e", THREE]
    return json.loads(subprocess.check_output(command, input=json.dumps(request), text=True, cwd=support))


def layers_and_crowd(folder: Path, count: int) -> None:
    """Print the time of an update for one actor, for `count` of them one by one, and for those as a crowd."""
    pairs = clip_pairs(folder, count)
    crowd = Crowd(with_two_layers(folder, pairs))
    first = crowd.actors[0]
    # In turns, so that a busy moment of the machine does not fall on one side of a ratio.
    ways = (
        (lambda: update(first), 200, 1),
        (lambda: list(map(update, crowd.actors)), 1, count),
        (lambda: update(crowd), 10, count),
    )
    rounds = [[best(work, repeats, runs=1) / each for work, repeats, each in ways] for _ in range(7)]
    alone, one_by_one, together = np.min(rounds, axis=0)
    peer = three_js(folder, pairs) or [np.nan] * 2
    print(f"\n| {first.name}: {len(first.skeleton.names)} nodes, two layers | For each actor | three.js | Ratio |")
    print("|---|---|---|---|")
    rows = [("One actor (target: 300 us)", alone, peer[0]), (f"{count}, one by one", one_by_one, peer[1])]
    for label, ours, theirs in [*rows, (f"{count}, as a Crowd", together, peer[1])]:
        print(f"| {label} | {ours * 1e6:.1f} us | {theirs * 1e6:.1f} us | {ours / theirs:.2f} |")
    print(f"\nTogether is {one_by_one / together:.1f} times as fast as one by one (target: 10).")
    print(f"Advancing time alone takes {best(lambda: crowd.update(STEP)) / count * 1e6:.1f} us an actor.")


def frames_against_skinning(bones: Path, frames: Path, clip: str) -> None:
    """Print the time to compute a clip's vertices, and its size, in the exports of both modes."""
    print(f"\n| {clip}, {len(Actor.load(bones).vertices())} vertices | Positions | With normals | Clip file |")
    print("|---|---|---|---|")
    for label, folder in (("Skinning", bones), ("Mesh frames", frames)):
        actor = Actor.load(folder)
        actor.play_action(clip, play_mode="loop")
        times = [best(lambda a=actor, n=n: (a.update(STEP), a.surfaces(normals=n)), 20) for n in (False, True)]
        size = (folder / actor.clips[clip].file).stat().st_size
        print(f"| {label} | {times[0] * 1e3:.2f} ms | {times[1] * 1e3:.2f} ms | {size / 1000:,.0f} kB |")


def main() -> None:
    """Export the scene in both modes, and print both tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scene", nargs="?", default="hero", help=SCENE_HELP)
    parser.add_argument("--actors", type=int, default=1000)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="Keep the exports here, for the next run")
    arguments = parser.parse_args()
    blend = scene_file(arguments.scene)
    with tempfile.TemporaryDirectory() as scratch:
        out = (arguments.keep or Path(scratch)).resolve()
        bones = export_actor(blend, out / "bones", "--mode=bones")
        hero = Actor.load(bones)
        clip = next(iter(hero.clips))
        frames = export_actor(blend, out / "frames", "--mode=frames", f"--only={hero.name}.{clip}")
        print(f"Python {sys.version.split()[0]}, numpy {np.__version__}")
        layers_and_crowd(bones, arguments.actors)
        frames_against_skinning(bones, frames, clip)


if __name__ == "__main__":
    main()
