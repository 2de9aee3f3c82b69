"""Reads files into the plain data of `core`, and writes them from it. Nothing here needs Blender."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .converting import Converted, convert
    from .merging.merge import Merged, MergedClip, merge

__all__ = ["Converted", "Merged", "MergedClip", "convert", "merge"]


def __getattr__(name: str) -> Any:
    # These are imported on first use, so that reading an index does not wait for numpy.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import converting
    from .merging import merge as merging

    return getattr(converting if hasattr(converting, name) else merging, name)
