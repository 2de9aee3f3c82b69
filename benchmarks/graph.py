"""Time an update of the elf's graph with foot placement: `python benchmarks/graph.py`."""

import argparse
import math
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from harness import EXAMPLES, export_actor, scene_file
from kitbake.runtime import Actor, FootPlacement, KitbakeError

GRAPH = EXAMPLES / "elven.graph.xml"
STEP = 1 / 60
SPEED = 2.5  # Half walk and half run, so that both clips are sampled.
UPDATES_A_ROUND = 120  # Two seconds: a strike with its two transitions, and as long again without.
PEER = "one clip"


def hills(origin: tuple, direction: tuple, distance: float) -> tuple | None:
    """Return the point and normal at which an upright ray meets rolling ground, or None if it does not."""
    x, y, z = origin
    height, rise = 0.3 * math.sin(z), 0.3 * math.cos(z)
    return ((x, height, z), (0.0, 1.0, -rise)) if 0 <= (height - y) * direction[1] <= distance else None


def game(folder: Path, *, graph: bool, feet: bool) -> Callable[[int], object]:
    """Return what a game does for one actor on each frame, up to the matrices that its skinning shader takes."""
    actor = Actor.load(folder)
    actor.preload()
    if graph:
        actor.use_graph(GRAPH, state="move")
        actor.parameters["speed"] = SPEED
    else:
        actor.play_action("run", play_mode="loop")
    placement = FootPlacement(actor, hills)
    actor.modifiers = [placement] if feet else []

    def update(frame: int) -> object:
        if graph and frame % UPDATES_A_ROUND == 0 and not actor.trigger("strike"):
            raise RuntimeError(f"The elf cannot strike from '{actor.state}'.")
        if feet:
            z = frame * STEP * SPEED
            placement.position = 0.0, 0.3 * math.sin(z), z
        actor.update(STEP)
        return actor.skinning_matrices()

    return update


def time_graph(folder: Path, rounds: int = 15) -> dict[str, float]:
    """Return the milliseconds of CPU for an update of each case, in the median round.

    The cases take turns, so that they meet the same load.
    """
    games = {
        PEER: game(folder, graph=False, feet=False),
        "graph": game(folder, graph=True, feet=False),
        "graph with foot placement": game(folder, graph=True, feet=True),
    }
    taken: dict[str, list[float]] = {name: [] for name in games}
    for number in range(rounds):
        for name, update in games.items():
            started = time.process_time()
            for frame in range(number * UPDATES_A_ROUND, (number + 1) * UPDATES_A_ROUND):
                update(frame)
            taken[name].append(1000 * (time.process_time() - started) / UPDATES_A_ROUND)
    return {name: statistics.median(times) for name, times in taken.items()}


def main() -> None:
    """Export the elf unless an export is given, and print the time of each case."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("elf", type=Path, nargs="?", help="The folder of an elf that is exported already")
    folder = parser.parse_args().elf
    try:
        with tempfile.TemporaryDirectory() as scratch:
            milliseconds = time_graph(folder or export_actor(scene_file("elven"), Path(scratch)))
    except KitbakeError as error:
        parser.exit(1, f"{error.problem}\n")
    for name, taken in milliseconds.items():
        print(f"{name}: {taken:.2f} ms an update, {taken / milliseconds[PEER]:.1f} times {PEER}")


if __name__ == "__main__":
    main()
