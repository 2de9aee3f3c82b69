"""Check, compile, draw or start an animation graph."""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.problem import KitbakeError, Problem, counted, printable
from ..formats.file_io import write_files
from ..formats.graph.model import SCHEMA, Graph

if TYPE_CHECKING:
    from ..formats.graph.read import ActorNames

PICTURES = (".svg", ".png", ".pdf")
TEXTS = (".dot", ".gv")
DRAWING_SECONDS = 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the subcommands `check`, `compile`, `draw`, `init` and `schema`. Each one's docstring is its help."""
    verbs = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add_verb(verb: Callable[[argparse.Namespace], int]) -> argparse.ArgumentParser:
        added = verbs.add_parser(verb.__name__[1:], help=verb.__doc__, description=verb.__doc__, allow_abbrev=False)
        added.set_defaults(verb=verb)
        return added

    check, compiling, draw, init, _ = map(add_verb, (_check, _compile, _draw, _init, _schema))
    check.add_argument("graphs", metavar="GRAPH.xml", nargs="+", type=Path)
    compiling.add_argument("graph", metavar="GRAPH.xml", type=Path)
    compiling.add_argument("--actor", type=Path, metavar="DIR", required=True, help="the actor's folder")
    for verb in (check, compiling):
        verb.add_argument("--strict", action="store_true", help="exit with 1 on a warning too")
    draw.add_argument("graph", metavar="GRAPH.xml", type=Path)
    kinds = ", ".join(PICTURES + TEXTS)
    draw.add_argument("-o", "--output", type=Path, metavar="FILE", help=f"{kinds}; by default GRAPH.svg")
    for verb in (check, draw):
        verb.add_argument("--actor", type=Path, metavar="DIR", help="also check clips and bones against this actor")
    init.add_argument("actor", metavar="DIR", type=Path, help="an actor's folder")
    init.add_argument("-o", "--output", type=Path, metavar="FILE", help="by default DIR/NAME.graph.xml")
    init.add_argument("--force", action="store_true", help="write over an existing graph")


def run(arguments: argparse.Namespace) -> int:
    """Run the chosen subcommand, and return its exit status."""
    status: int = arguments.verb(arguments)
    return status


def _check(arguments: argparse.Namespace) -> int:
    """List every problem, each as FILE:LINE."""
    actor = _actor_names(arguments.actor)
    failed = False
    for path in arguments.graphs:
        graph, problems = _read(path, actor)
        severities = [problem.severity for problem in problems]
        counts = [counted(severities.count(kind), kind) for kind in ("error", "warning") if kind in severities]
        if graph:
            transitions = counted(sum(map(len, graph.transitions.values())), "transition")
            counts = [counted(len(graph.states), "state"), transitions, *(counts or ["no problems"])]
        print(printable(f"{path}: {', '.join(counts)}."))
        failed |= graph is None or (arguments.strict and bool(problems))
    return int(failed)


def _compile(arguments: argparse.Namespace) -> int:
    """Write a graph into an actor's folder: as an AnimationTree for Godot, and as JSON for the web."""
    from ..exporter.output.engine_files import add_graph
    from ..formats.index import find_index, read_index

    index_path = find_index(arguments.actor)
    engine = read_index(index_path).engine
    if engine not in (None, "web", "godot"):
        cause = f"It was exported for {engine}, for which Kitbake has nothing that plays a graph."
        raise KitbakeError("bad-option", str(arguments.actor), cause, "Export it with --engine godot or web.")
    graph, problems = _read(arguments.graph, _actor_names(index_path))
    if graph is None:
        return 1
    written, warnings = add_graph(index_path, arguments.graph, graph)
    for warning in warnings:
        print(warning, file=sys.stderr)
    print(printable(f"Wrote {written}, with {counted(len(graph.states), 'state')}"))
    return int(arguments.strict and bool(problems or warnings))


def _draw(arguments: argparse.Namespace) -> int:
    """Write a picture with Graphviz, or DOT text where that is absent."""
    from ..formats.graph.write_dot import encode_dot

    if arguments.output and arguments.output.suffix.lower() not in PICTURES + TEXTS:
        remedy = f"End its name in one of: {', '.join(PICTURES + TEXTS)}."
        raise KitbakeError("bad-option", str(arguments.output), "This is no kind of picture that can be drawn.", remedy)
    graph, _ = _read(arguments.graph, _actor_names(arguments.actor))
    if graph is None:
        return 1
    output: Path = arguments.output or arguments.graph.with_suffix(".svg")
    data = encode_dot(graph).encode()
    if output.suffix.lower() in PICTURES:
        if dot := shutil.which("dot"):
            data = _rendered(dot, data, output)
        else:
            output = output.with_suffix(".dot")
            cause = "Graphviz's `dot` is not on the PATH, so this is DOT text."
            print(Problem("no-graphviz", str(output), cause, "Install Graphviz to get a picture."), file=sys.stderr)
    write_files({output: [data]}, [arguments.graph])
    print(printable(f"Wrote {output}"))
    return 0


def _rendered(dot: str, text: bytes, output: Path) -> bytes:
    """Return the picture that the program `dot` draws from DOT text, of the kind that `output` ends in."""
    try:
        command = [dot, f"-T{output.suffix.lower()[1:]}"]
        done = subprocess.run(command, input=text, capture_output=True, timeout=DRAWING_SECONDS)
        if not done.returncode and done.stdout:
            return done.stdout
        reason = done.stderr.decode(errors="replace").strip()[:200] or f"status {done.returncode}"
    except subprocess.TimeoutExpired:
        reason = f"it took over {DRAWING_SECONDS} s"
    except OSError as error:
        reason = str(error.strerror)
    raise KitbakeError("cannot-draw", str(output), f"Graphviz failed: {reason}.", "Ask for a .dot file instead.")


def _init(arguments: argparse.Namespace) -> int:
    """Write a first graph from an actor's clips, with the schema beside it."""
    from ..formats.graph.template import can_name, draft_graph
    from ..runtime.actor_files import load_actor_files

    actor = load_actor_files(arguments.actor)
    clips = {name: entry for name, entry in actor.entries.items() if can_name(name)}
    for name in (name for name in actor.entries if name not in clips):
        print(Problem("graph-attribute", name, "XML cannot hold this clip's name.", "Rename it."), file=sys.stderr)
    if not clips:
        cause = "It has no clips to make states of."
        raise KitbakeError("no-clips", str(arguments.actor), cause, "Name an actor that has some.")
    folder = arguments.actor if arguments.actor.is_dir() else arguments.actor.parent
    output: Path = arguments.output or folder / f"{Path(actor.index.model).stem}.graph.xml"
    if os.path.lexists(output) and not arguments.force:
        raise KitbakeError("graph-exists", str(output), "It exists already.", "Name another with -o, or use --force.")
    files = {output: [draft_graph(clips).encode()]}
    schema = output.parent / SCHEMA.name
    if not os.path.lexists(schema):
        files.setdefault(schema, [SCHEMA.read_bytes()])
    write_files(files, [actor.file, *(folder / name for name in actor.index.all_files())])
    print(printable(f"Wrote {output}, with {counted(len(clips), 'state')}"))
    return 0


def _schema(_: argparse.Namespace) -> int:
    """Print the XSD, which gives editors completion and errors."""
    sys.stdout.write(SCHEMA.read_text(encoding="utf-8"))
    return 0


def _actor_names(path: Path | None) -> "ActorNames | None":
    from ..formats.graph.read import ActorNames
    from ..runtime.actor_files import load_actor_files

    if not path:
        return None
    actor = load_actor_files(path)
    framed = {clip for item in actor.index.items.values() for clip in item.clips or ()}
    framed |= {clip for clip, entry in actor.entries.items() if entry.mode == "frames"}
    return ActorNames(actor.entries, actor.joints.nodes, framed if actor.index.engine == "godot" else ())


def _read(path: Path, actor: "ActorNames | None") -> tuple[Graph | None, list[Problem]]:
    """Read a graph as `read_graph` does, and print its problems."""
    from ..formats.graph.read import read_graph

    graph, problems = read_graph(path, actor)
    for problem in problems:
        print(problem, file=sys.stderr)
    return graph, problems
