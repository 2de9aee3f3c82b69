"""Add the clips of FBX, BVH, glTF or HTR files to an exported actor, whatever their skeleton."""

import argparse
import sys

from ..core.problem import counted
from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the actor, the motion files, and the options that choose clips and match bones."""
    parser.add_argument("actor", type=options.path, metavar="ACTOR_DIR", help="An exported actor's folder")
    text = "An .fbx, .bvh, .glb, .gltf or .htr file, or a folder of them"
    parser.add_argument("motions", nargs="+", type=options.path, metavar="MOTION", help=text)
    text = "Add only the clips of this name, in which * stands for anything; may be repeated"
    parser.add_argument("--clip", action="append", default=[], metavar="NAME", help=text)
    options.add_settings(parser, ("root_motion", "in_place"))
    options.add_motion_reading(parser)


def run(arguments: argparse.Namespace) -> int:
    """Add the clips, print any warnings, each match of bones and a line for each clip, and return 0."""
    from ..core.problem import printable
    from ..exporter.add_motions import MotionOptions, add_motions
    from ..exporter.jobs.motion_reader import MotionReader
    from ..formats.mocap.bone_map import read_bone_map
    from ..formats.mocap.motion_file import find_motion_files
    from .show import bone_match, table

    bone_map = read_bone_map(arguments.map) if arguments.map else {}
    chosen = MotionOptions(arguments.clip, bone_map, arguments.root_motion, arguments.in_place)
    with MotionReader(arguments.blender) as reader:
        added, problems = add_motions(arguments.actor, reader.read_each(find_motion_files(arguments.motions)), chosen)
    for problem in problems:
        print(problem, file=sys.stderr)
    lines = bone_match((motion.file, motion.method, motion.pairs) for motion in added)
    rows = []
    for motion in added:
        for name, entry in motion.clips.items():
            travel = f"{entry.root_motion.speed:.2f} m/s" if entry.root_motion else ""
            rows.append([name, f"{entry.duration:.2f} s", "loops" * entry.loop, travel, motion.file.name])
    print(*lines, printable(f"Added {counted(len(rows), 'clip')} to {arguments.actor}"), *table(rows), sep="\n")
    return 0
