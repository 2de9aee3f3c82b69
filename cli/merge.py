"""Put a model, its clips and items into one .glb file."""

import argparse
import sys

from .options import filled, path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the model, the clips, the output, `--equip` and `--timeline`."""
    parser.add_argument(
        "model", type=filled, metavar="MODEL", help="A .glb or .gltf file, or an actor's folder with all its clips"
    )
    parser.add_argument("clips", metavar="CLIP", nargs="*", help='A file, a folder, or a list: "run.glb; jump.glb"')
    parser.add_argument("-o", "--output", required=True, type=path, metavar="OUT.glb", help="The file to write")
    parser.add_argument(
        "--equip", action="append", default=[], metavar="ITEM", help="Put this item in; may be repeated"
    )
    parser.add_argument(
        "--timeline", action="store_true", help="Lay the clips end to end in one animation, and write OUT.ranges.json"
    )


def run(arguments: argparse.Namespace) -> int:
    """Merge the files, print any warnings and a line for each clip, and return 0."""
    from ..core.problem import printable
    from ..formats import merge
    from .show import counted, table

    merged = merge(
        arguments.model, arguments.clips, arguments.output, equip=arguments.equip, timeline=arguments.timeline
    )
    for problem in merged.problems:
        print(problem, file=sys.stderr)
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
