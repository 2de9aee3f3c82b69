"""Files to and from the plain data of `core`. Nothing here needs Blender."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .merging import Merged, MergedClip, merge

__all__ = ["Merged", "MergedClip", "merge"]


def __getattr__(name: str) -> Any:
    # On first use, so that reading an index does not wait for numpy.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import merging

    return getattr(merging, name)
