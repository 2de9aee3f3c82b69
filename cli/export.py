"""Export .blend files: a model for each asset, and a file for each clip and item."""

import argparse
import sys
from typing import TYPE_CHECKING

from ..core.problem import KitbakeError
from . import options

if TYPE_CHECKING:
    from ..exporter.jobs.find_blends import BlendFinder
    from .batches import Batch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's files and options to its parser."""
    parser.usage = "%(prog)s FILE... -o DIR [options]"
    options.add_files(parser)
    parser.add_argument(
        "-o", "--output", dest="directory", type=options.path, required=True, metavar="DIR", help="Where to write"
    )
    options.add_settings(parser)
    options.add_saved_options(parser)
    running = options.add_running(parser)
    running.add_argument("--watch", action="store_true", help="Export again whenever a file is saved, until Ctrl-C")
    running.add_argument("--scheduler", type=options.filled, metavar="ADDRESS", help="Run on this Dask cluster")


def run(arguments: argparse.Namespace) -> int:
    """Export the files, with `--watch` again after each save, and return the exit status."""
    from ..exporter.jobs.find_blends import BlendFinder
    from .batches import Batch
    from .show import export_summary

    if arguments.scheduler and arguments.jobs:
        cause, remedy = "A cluster runs as many jobs as its workers have threads.", "Leave it out with --scheduler."
        raise KitbakeError("bad-option", "--jobs", cause, remedy)
    inputs = BlendFinder(options.read_files(arguments))
    with Batch("export", arguments, export_summary) as batch:
        return _watch(batch, inputs) if arguments.watch else batch.run(inputs.find())


def _watch(batch: "Batch", inputs: "BlendFinder") -> int:
    from ..exporter.jobs.watch import Watcher

    watcher = Watcher(inputs.find)
    due = inputs.find()
    while True:
        for entry in due:
            watcher.note_start(entry.path)
        status = batch.run(due)
        if batch.broken or not any(entry.path.exists() for entry in inputs.find()):
            return status
        for path, outcome in batch.outcomes.items():
            watcher.note_used(path, outcome.files_used)
        try:
            print("Watching for saves. Ctrl-C ends it.", file=sys.stderr, flush=True)
            due = watcher.wait()
        except KeyboardInterrupt:
            return 0
