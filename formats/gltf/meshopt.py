"""Finds meshoptimizer's library, which Blender ships from 5.2 on, and decodes EXT_meshopt_compression with it."""

import ctypes
import ctypes.util
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ...core.problem import KitbakeError

EXTENSION = "EXT_meshopt_compression"
MOST_STRIDE = 256

# Each mode's and each filter's name in the library's functions, and the strides that it takes.
CODECS = {
    "ATTRIBUTES": ("VertexBuffer", range(4, MOST_STRIDE + 1, 4)),
    "TRIANGLES": ("IndexBuffer", range(2, 5, 2)),
    "INDICES": ("IndexSequence", range(2, 5, 2)),
}
_FILTERS = {
    "OCTAHEDRAL": ("Oct", range(4, 9, 4)),
    "QUATERNION": ("Quat", range(8, 9)),
    "EXPONENTIAL": ("Exp", range(4, MOST_STRIDE + 1, 4)),
}
# Where it lies in the folder of the bpy module or of a Blender, on Linux, macOS and Windows.
_PLACES = ("lib/libmeshoptimizer*", "../Resources/lib/libmeshoptimizer*", "Contents/Resources/lib/libmeshoptimizer*")
_PLACES_ON_WINDOWS = ("meshoptimizer.dll", "blender.shared/meshoptimizer.dll")
_named_blenders: list[Path] = []


def look_beside(blender: Path) -> None:
    """Have the library looked for with this Blender too, which is an executable or its folder."""
    _named_blenders.append(blender)


def require_library(subject: str) -> None:
    """Raise a KitbakeError about `subject` unless the library is there."""
    try:
        _library()
    except FileNotFoundError:
        cause = "Compressed files need meshoptimizer's library, which comes with Blender 5.2 and was not found."
        remedy = "Use Blender 5.2 or later, on the PATH or as the module (pip install bpy), or do without --compress."
        raise KitbakeError("no-meshopt", subject, cause, remedy) from None


def call(name: str, *arguments: Any, returns: Any = ctypes.c_size_t) -> Any:
    """Call the library's `meshopt_NAME`. Arrays have to be contiguous, and a plain integer is passed as a size_t."""
    function = _library()[f"meshopt_{name}"]
    function.restype = returns
    return function(*map(_argument, arguments))


def decode(data: memoryview, count: int, stride: int, mode: str, filter_name: str) -> memoryview:
    """Return `count` elements of `stride` bytes, or raise ValueError if the data or their description are faulty."""
    # The library trusts these, and only checks the data.
    is_valid = mode in CODECS and stride in CODECS[mode][1] and count > 0 and not (mode == "TRIANGLES" and count % 3)
    if filter_name != "NONE":
        is_valid &= mode == "ATTRIBUTES" and filter_name in _FILTERS and stride in _FILTERS[filter_name][1]
    if not is_valid:
        raise ValueError("a compressed buffer view has an invalid mode, filter, count or stride")
    rows, source = np.empty((count, stride), np.uint8), np.frombuffer(data, np.uint8)
    if call(f"decode{CODECS[mode][0]}", rows, count, stride, source, len(source), returns=ctypes.c_int):
        raise ValueError("a compressed buffer view is damaged")
    return (rows if filter_name == "NONE" else unfiltered(rows, filter_name)).data.cast("B").toreadonly()


def unfiltered(rows: np.ndarray[Any, Any], filter_name: str) -> np.ndarray[Any, Any]:
    """Return what a loader makes of (count, width) rows that are stored with a filter, in the same type."""
    rows = rows.copy()
    call(f"decodeFilter{_FILTERS[filter_name][0]}", rows, len(rows), rows[0].nbytes, returns=None)
    return rows


def _argument(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return ctypes.c_void_p(value.ctypes.data)
    return ctypes.c_size_t(value) if isinstance(value, int) else value


@cache
def _library() -> ctypes.CDLL:
    for path in _candidates():
        with suppress(OSError):
            return ctypes.CDLL(path)
    raise FileNotFoundError


def _candidates() -> Iterator[str]:
    """Yield the library of the Blender that runs, of the bpy module and of other Blenders, and last the system's."""
    folders = [Path(sys.prefix).parent.parent] if "bpy" in sys.modules else []  # Its Python is in VERSION/python.
    folders += (Path(entry, "bpy") for entry in sys.path if entry)
    programs = filter(None, map(shutil.which, (*map(str, _named_blenders), "blender")))
    folders += [*_named_blenders, *(Path(program).resolve().parent for program in programs)]
    for folder in folders:
        for place in _PLACES_ON_WINDOWS if sys.platform == "win32" else _PLACES:
            yield from map(str, sorted(folder.glob(place)))
    yield from filter(None, [ctypes.util.find_library("meshoptimizer")])
