"""Show what would be exported, and by which rule."""

import argparse

from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE... [options]"
    options.add_files(parser)
    options.add_settings(parser, ("mode", "tolerance", "only"))
    options.add_running(parser)


def run(arguments: argparse.Namespace) -> int:
    from ..exporter.jobs.find_blends import BlendFinder
    from .batches import Batch
    from .show import listing

    with Batch("list", arguments, listing) as batch:
        return batch.run(BlendFinder(options.read_files(arguments)).find())
