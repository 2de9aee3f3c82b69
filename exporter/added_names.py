"""Tells which items of an actor a .blend has added."""

import contextlib
from pathlib import Path

from ..core.problem import KitbakeError
from ..formats.index import Index, index_paths, read_index
from .cache.source_file import SourceFile
from .report import AssetReport, Report


def added_in(index: Index, source: SourceFile) -> list[str]:
    """Return the names of the items that the file has added to the actor."""
    return [name for name, item in index.items.items() if item.source is not None and source.is_this(item.source)]


def added_by(report: Report, asset: AssetReport) -> list[str]:
    """Return the items that the report's file has added to an exported asset, or none if its index cannot be read."""
    folder = Path(asset.folder)
    with contextlib.suppress(KitbakeError, OSError):
        for path in index_paths(folder) if asset.items and asset.folder else ():
            return added_in(read_index(path), SourceFile(Path(report.file) if report.file else None, folder))
    return []
