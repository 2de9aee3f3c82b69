"""Put a model, its clips and items into one .glb file."""

import argparse
import sys

from ..core.problem import counted
from .options import add_motion_reading, filled, path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the model, the clips, the output, what goes into it and how, and the options for retargeting."""
    parser.add_argument(
        "model", type=filled, metavar="MODEL", help="A .glb or .gltf file, or an actor's folder with all its clips"
    )
    parser.add_argument(
        "clips",
        metavar="CLIP",
        nargs="*",
        help='A .glb, .gltf, .fbx, .bvh or .htr file, a folder, or a list: "run.glb; jump.glb"',
    )
    parser.add_argument("-o", "--output", required=True, type=path, metavar="OUT.glb", help="The file to write")
    parser.add_argument(
        "--equip", action="append", default=[], metavar="ITEM", help="Put this item in; may be repeated"
    )
    parser.add_argument(
        "--timeline", action="store_true", help="Lay the clips end to end in one animation, and write OUT.ranges.json"
    )
    parser.add_argument(
        "--compress", action="store_true", help="Compress the file; loaders then need EXT_meshopt_compression"
    )
    parser.add_argument("--retarget", action="store_true", help="Carry clips of other skeletons over to the model's")
    add_motion_reading(parser)


def run(arguments: argparse.Namespace) -> int:
    """Merge the files, print any warnings and a line for each clip, and return 0."""
    from ..core.problem import printable
    from ..exporter.jobs.motion_reader import MotionReader
    from ..formats.merging.clip_sources import ClipSources
    from ..formats.merging.merge import merge_with
    from ..formats.mocap.bone_map import read_bone_map
    from .show import bone_match, table

    bone_map = read_bone_map(arguments.map) if arguments.map else {}
    with MotionReader(arguments.blender) as reader:
        sources = ClipSources(reader.read, retarget=arguments.retarget or bool(arguments.map), bone_map=bone_map)
        files = (arguments.model, arguments.clips, arguments.output)
        merged = merge_with(
            sources, *files, equip=arguments.equip, timeline=arguments.timeline, compress=arguments.compress
        )
    for problem in merged.problems:
        print(problem, file=sys.stderr)
    for line in bone_match(sources.matches):
        print(line)
    rows = [
        [clip.name, f"{clip.start:.3f} to {clip.end:.3f} s" if arguments.timeline else f"{clip.end:.2f} s", clip.file]
        for clip in merged.clips
    ]
    items = f" and {counted(len(merged.items), 'item')} ({', '.join(merged.items)})" if merged.items else ""
    print(printable(f"Merged {counted(len(merged.clips), 'clip')}{items} into {merged.files[0]}"))
    for line in table(rows):
        print(line)
    for ranges in merged.files[1:]:
        print(printable(f"The ranges are in {ranges}"))
    return 0
