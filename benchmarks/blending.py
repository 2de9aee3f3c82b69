"""Measure cross-fades and layers with and without correctives: `python benchmarks/blending.py FILE...`.

The runtime blends seeded pairs of clips. Blender's bones are then put where its joints are, and Blender's own mesh is
the truth, for the largest skinned mesh. Only joints are posed, so this does not suit simulations, shape keys, or bendy
bones whose handles are no joints.
"""

import argparse
import random
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import bpy
import numpy as np

from harness import ROOT, SCENE_HELP, print_table, quiet, run_and_exit, scene_file
from kitbake.exporter.pipeline import export
from kitbake.exporter.settings import Settings
from kitbake.runtime import Actor, Below

sys.path.insert(0, str(ROOT / "tests"))
from support.posing import posed_error_mm

TRIALS = 12


def halves_and_limbs(actor: Actor) -> tuple[str, list[str]]:
    """Return the joint that the upper body starts at, and those of the next fork above it: the arms and the neck."""
    skeleton, joints = actor.skeleton, actor.model().skins[0].joints
    heights = skeleton.model_matrices(skeleton.rest)[:, 1, 3]
    below = {node: skeleton.below(node) & np.isin(np.arange(len(heights)), joints) for node in joints.tolist()}
    forks, node = [], int(joints[0])
    while children := [child for child in below if skeleton.parents[child] == node and below[child].sum() > 1]:
        node = max(children, key=lambda child: (below[child].sum(), heights[below[child]].max()))
        if len(children) > 1:
            forks.append((node, children))
    forks = forks or [(node, [node])]
    return skeleton.names[forks[0][0]], [skeleton.names[limb] for limb in forks[min(1, len(forks) - 1)][1]]


def blends(actor: Actor) -> dict[str, Callable[[random.Random], dict]]:
    """Return, for each column, what gives the arguments with which the second clip plays over the first."""
    upper, limbs = halves_and_limbs(actor)
    joints = [actor.skeleton.names[node] for node in actor.model().skins[0].joints]
    return {
        "Even cross-fade": lambda _: {"weight": 0.5, "mask": Below(actor.skeleton.names[0])},
        "Upper body": lambda _: {"mask": Below(upper)},
        "One limb": lambda rng: {"mask": Below(rng.choice(limbs))},
        "Below any joint": lambda rng: {"mask": Below(rng.choice(joints))},
    }


def errors_mm(blend: Path, settings: Settings) -> dict[str, list[float]]:
    """Export the file, and return the error of each trial of each blend, for its first actor with several clips."""
    with tempfile.TemporaryDirectory() as folder, quiet():
        bpy.ops.wm.open_mainfile(filepath=str(blend))
        asset = next(asset for asset in export(Path(folder), settings).assets if len(asset.clips) > 1)
        meshes = [bpy.data.objects[name] for name in asset.meshes]
        body = max((ob for ob in meshes if ob.find_armature()), key=lambda ob: len(ob.data.vertices))
        found = {}
        for name, arguments in blends(Actor.load(asset.folder)).items():
            rng, found[name] = random.Random(0), []
            for _ in range(TRIALS):
                actor = Actor.load(asset.folder)
                for layer, clip in enumerate(rng.sample(asset.clips, 2)):
                    more = arguments(rng) if layer else {}
                    actor.play_action(clip.name, rng.randint(*map(int, clip.frames)), layer=layer, **more)
                found[name].append(posed_error_mm(actor, asset.folder, body))
        return found


def main() -> None:
    """Print a row for each file."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenes", nargs="+", metavar="FILE", help=SCENE_HELP)
    rows = []
    for scene in parser.parse_args().scenes:
        before, after = (errors_mm(scene_file(scene), Settings(correctives=mb)) for mb in (0, Settings().correctives))
        cells = [[f"{np.median(own[name]):.1f} ({max(own[name]):.1f})" for own in (before, after)] for name in before]
        rows.append([Path(scene).stem, *map(" to ".join, cells)])
    print_table(["Median (worst) mm, without to with", *before], rows)


if __name__ == "__main__":
    run_and_exit(main)
