"""Show what would be exported, and by which rule."""

import argparse

from . import options

_MOTION = ("mode", "prefer", "root_motion", "in_place", "blend_seam")
_SETTINGS = ("engine", "assets", *_MOTION, "skeleton", "tolerance", "correctives", "scale", "material_tracks", "only")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the files, the settings that change the listing, and the options for running Blender."""
    parser.usage = "%(prog)s FILE... [options]"
    options.add_files(parser)
    options.add_settings(parser, _SETTINGS)
    options.add_saved_options(parser)
    options.add_running(parser)


def run(arguments: argparse.Namespace) -> int:
    """Print what each .blend file would export, and return the exit status."""
    from ..exporter.jobs.find_blends import BlendFinder
    from .batches import Batch
    from .show import listing

    with Batch("list", arguments, listing) as batch:
        return batch.run(BlendFinder(options.read_files(arguments)).find())
