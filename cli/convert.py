"""Turn HTR motion capture into a .glb clip file, or a clip into HTR."""

import argparse
import sys

from ..core.problem import counted
from .options import path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the two files, and the options that choose the clip and the frame rate."""
    parser.add_argument("source", type=path, metavar="FILE", help="An .htr file, or a .glb or .gltf file with a clip")
    parser.add_argument(
        "-o", "--output", required=True, type=path, metavar="OUT", help="The .glb or .htr file to write"
    )
    parser.add_argument("--clip", metavar="NAME", help="To .glb: the clip's name. To .htr: which of several clips")
    parser.add_argument("--fps", type=float, metavar="N", help="To .htr: frames a second (default: the clip's own)")


def run(arguments: argparse.Namespace) -> int:
    """Convert the file, print any warnings and what was written, and return 0."""
    from ..core.problem import printable
    from ..formats.converting import convert

    done = convert(arguments.source, arguments.output, clip=arguments.clip, fps=arguments.fps)
    for problem in done.problems:
        print(problem, file=sys.stderr)
    contents = f"{counted(done.segments, 'segment')}, {counted(done.frames, 'frame')} at {done.fps:g} fps"
    print(printable(f"Wrote the clip '{done.clip}' to {arguments.output}: {contents}."))
    return 0
