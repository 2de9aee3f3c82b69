"""Check exported files against Blender, on every frame."""

import argparse

from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the files, the exported folder, `--only` and the options for running Blender."""
    parser.usage = "%(prog)s FILE... DIR [options]"
    options.add_files(parser)
    parser.add_argument("directory", type=options.path, metavar="DIR", help="The folder that was exported to")
    options.add_settings(parser, ("only",))
    options.add_running(parser)


def run(arguments: argparse.Namespace) -> int:
    """Print how far each exported clip is from Blender, and return the exit status."""
    from ..exporter.jobs.find_blends import BlendFinder
    from .batches import Batch
    from .show import verification

    with Batch("verify", arguments, verification) as batch:
        return batch.run(BlendFinder(options.read_files(arguments)).find())
