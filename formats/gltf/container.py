"""Opens a .glb or .gltf file as its JSON document and checked access to its bytes.

Faults in the document surface as ordinary exceptions; use it inside `blamed_on`, which turns them into one clear error.
"""

import base64
import json
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.parse import unquote, unquote_to_bytes

import numpy as np

from ...core.arrays import Floats
from ...core.problem import KitbakeError
from ..file_io import read_bounded
from . import meshopt
from .write import MAX_GLB_BYTES, Json

MAX_JSON_BYTES = 1 << 30
MAX_JSON_VALUES = 20_000_000  # Each takes many times its bytes once parsed.
MAX_NESTING = 64
# Sparse and shared accessors let a small file ask for any amount of memory.
FREE_DECODED_BYTES = 256 << 20
DECODED_BYTES_PER_BYTE = 32
_PER_COMPRESSED_BYTE = 128  # meshopt packs up to 64 bytes in one, and both a view and its arrays count.

_DTYPES = {
    number: np.dtype(name)
    for number, name in {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}.items()
}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT2": 4, "MAT3": 9, "MAT4": 16}
FLOAT = 5126


def is_gltf(path: Path) -> bool:
    """Tell whether the suffix is .glb or .gltf, in any case."""
    return path.suffix.lower() in (".glb", ".gltf")


@contextmanager
def blamed_on(path: Path) -> Iterator[None]:
    """Turn the exceptions that a faulty document causes within the block into a KitbakeError about `path`."""
    try:
        with np.errstate(all="ignore"):
            yield
    except (KeyError, ValueError, TypeError, AttributeError, IndexError, OverflowError, RecursionError) as error:
        if isinstance(error, KeyError):
            fault = f"the property {error} is missing"
        elif isinstance(error, RecursionError):
            fault = "it is nested too deeply"
        else:
            fault = str(error) if type(error) is ValueError else "a property holds the wrong kind of value"
        cause = f"This is no valid glTF 2.0: {fault[:200]}."
        raise KitbakeError("bad-gltf", str(path), cause, "Export or copy the file again.") from None


class GltfFile:
    """A glTF file gives checked access to its entries and data, and limits the memory that they may unpack to."""

    def __init__(self, path: Path, locate: Callable[[str], Path] | None = None, data: bytes | None = None) -> None:
        """Read the file, or the `data` that stand for it, or raise KitbakeError.

        `locate` finds the files that it names, where those are not yet beside it.
        """
        self.path = path
        self._locate = locate
        data = _read(path) if data is None else data
        self._buffers: dict[int, memoryview] = {}
        self._views: dict[int, memoryview] = {}
        self.fetched: dict[Path, bytes] = {}  # The other files that have been read for it.
        with blamed_on(path):
            text, self._binary = _chunks(data) if data[:4] == b"glTF" else (data, None)
            self.document = _document(text)
            # Where the extension is optional, the file has the plain data too.
            self.is_compressed = meshopt.EXTENSION in self.document.get("extensionsRequired", ())
        self._bytes_per_byte = _PER_COMPRESSED_BYTE if self.is_compressed else DECODED_BYTES_PER_BYTE
        self._allowance = FREE_DECODED_BYTES + self._bytes_per_byte * len(data)

    def entries(self, kind: str) -> list[Json]:
        """Return one of the document's lists, such as "nodes". One that is missing is empty."""
        entries = self.document.get(kind, [])
        if type(entries) is not list or any(type(entry) is not dict for entry in entries):
            raise ValueError(f"'{kind}' is no list of objects")
        return entries

    def entry(self, kind: str, number: Any) -> Json:
        """Return an entry of one of the document's lists, by a number that need not be valid."""
        entries = self.document.get(kind, ())
        entry: Json = entries[index_into(entries, number, kind)]
        return entry

    def spend(self, size: int) -> None:
        """Count an array of `size` bytes before it is made, and raise KitbakeError past the file's allowance.

        A negative size gives bytes back.
        """
        self._allowance -= size
        if self._allowance < 0:
            cause = (
                f"Its data would unpack to more than {FREE_DECODED_BYTES >> 20} MB "
                f"plus {self._bytes_per_byte} times its size."
            )
            raise KitbakeError("too-large", str(self.path), cause, "Export it again, without sparse or shared data.")

    def beside(self, uri: str) -> Path:
        """Return where the file that a relative URI names is to be found."""
        name = self.name_beside(uri)
        return self._locate(name) if self._locate else self.path.parent / name

    def name_beside(self, uri: str) -> str:
        """Return the path that a relative URI stands for, or raise KitbakeError if it leaves the file's folder."""
        name = unquote(uri).replace("\\", "/")
        target = self.path.parent / name
        try:
            inside = target.resolve().is_relative_to(self.path.parent.resolve())
        except (OSError, RuntimeError):
            inside = False
        if not inside or ":" in name or PureWindowsPath(name).root:
            cause = f"It refers to '{uri[:200]}', which is outside its folder."
            raise KitbakeError(
                "outside-folder", str(self.path), cause, "Export it as .glb, or with its files beside it."
            )
        return name

    def fetch(self, uri: str) -> bytes:
        """Return the bytes of a data URI, or of the file that a relative URI names."""
        if uri.startswith("data:"):
            header, _, payload = uri.partition(",")
            try:
                return base64.b64decode(unquote(payload)) if header.endswith(";base64") else unquote_to_bytes(payload)
            except ValueError:
                raise ValueError("an embedded buffer or image is damaged") from None
        target = self.beside(uri).resolve()
        if target not in self.fetched:
            self.fetched[target] = _read(target)
            self._allowance += self._bytes_per_byte * len(self.fetched[target])
        return self.fetched[target]

    def buffer(self, number: int) -> memoryview:
        """Return a buffer's bytes, up to its stated length."""
        entry = self.entry("buffers", number)
        if number not in self._buffers:
            data = self.fetch(entry["uri"]) if "uri" in entry or number or self._binary is None else self._binary
            if len(data) < natural(entry["byteLength"]):
                raise ValueError(f"buffer {number} is cut short")
            self._buffers[number] = memoryview(data)[: natural(entry["byteLength"])]
        return self._buffers[number]

    def view(self, number: int) -> memoryview:
        """Return a buffer view's bytes, without a copy. Compressed ones are decoded."""
        if number not in self._views:
            entry = self.entry("bufferViews", number)
            packed = entry.get("extensions", {}).get(meshopt.EXTENSION) if self.is_compressed else None
            self._views[number] = self._decoded(number, packed) if packed else self._part_of_buffer(number, entry)
        return self._views[number]

    def stored(self, number: int) -> Floats:
        """Return an accessor as (count, width) in its own component type. It may share the file's memory."""
        entry = self.entry("accessors", number)
        dtype = _DTYPES.get(entry["componentType"])
        width = _WIDTHS.get(entry["type"])
        count = natural(entry["count"])
        if dtype is None or width is None or not count:
            raise ValueError(f"accessor {number} is empty or of an unknown type")
        values = self._array(number, entry, count, width, dtype) if "bufferView" in entry else None
        self.spend(4 * count * width)
        if values is None:
            values = np.zeros((count, width), dtype)
        if "sparse" in entry:
            sparse = entry["sparse"]
            changed = natural(sparse["count"])
            index_type = _DTYPES.get(sparse["indices"]["componentType"])
            if index_type is None or index_type.kind != "u" or not 0 < changed <= count:
                raise ValueError(f"accessor {number} has invalid sparse indices")
            rows = self._array(number, sparse["indices"], changed, 1, index_type)[:, 0]
            if rows.max() >= count:
                raise ValueError(f"accessor {number} has a sparse index out of range")
            values = values.copy()
            values[rows] = self._array(number, sparse["values"], changed, width, dtype)
        return values

    def floats(self, number: int) -> Floats:
        """Return an accessor as (count, width) float32 in memory of its own, with normalized integers scaled back."""
        stored = self.stored(number)
        values = stored.astype(np.float32)
        if stored.dtype.kind == "f":
            if not np.isfinite(values).all():
                raise ValueError(f"accessor {number} holds a number that is not finite")
        elif self.entry("accessors", number).get("normalized"):
            bits = 8 * stored.itemsize - 1 if stored.dtype.kind == "i" else 8 * stored.itemsize
            values /= (1 << bits) - 1
            np.maximum(values, -1, out=values)
        return values

    def _part_of_buffer(self, view: int, place: Json) -> memoryview:
        buffer = self.buffer(place["buffer"])
        start, length = natural(place.get("byteOffset", 0)), natural(place["byteLength"])
        if start + length > len(buffer):
            raise ValueError(f"buffer view {view} reaches past the end of its buffer")
        return buffer[start : start + length]

    def _decoded(self, view: int, packed: Json) -> memoryview:
        count, stride = natural(packed["count"]), natural(packed["byteStride"])
        if count * stride != natural(self.entry("bufferViews", view)["byteLength"]):
            raise ValueError(f"buffer view {view} is not as long as its compressed data")
        self.spend(count * stride)
        meshopt.require_library(str(self.path))
        data = self._part_of_buffer(view, packed)
        return meshopt.decode(data, count, stride, packed["mode"], packed.get("filter", "NONE"))

    def _array(self, accessor: int, place: Json, count: int, width: int, dtype: np.dtype[Any]) -> Floats:
        """Return (count, width) values from the view and offset that `place` names, without a copy."""
        view = self.view(place["bufferView"])
        size = width * dtype.itemsize
        stride = natural(self.entry("bufferViews", place["bufferView"]).get("byteStride", 0)) or size
        start = natural(place.get("byteOffset", 0))
        if stride < size or start + stride * (count - 1) + size > len(view):
            raise ValueError(f"accessor {accessor} does not fit its buffer view")
        return np.ndarray((count, width), dtype, view, start, (stride, dtype.itemsize))


def natural(value: Any) -> int:
    """Return a count, an offset or an index as an int, or raise ValueError. JSON may spell an integer as 3.0."""
    if type(value) is int and value >= 0:
        return value
    if type(value) is float and value >= 0 and value.is_integer():
        return int(value)
    raise ValueError(f"{str(value)[:40]} stands where a count, an offset or an index belongs")


def element_bytes(accessor: Json) -> int:
    """Return the size of one of an accessor's elements."""
    return _DTYPES[accessor["componentType"]].itemsize * _WIDTHS[accessor["type"]]


def index_into(entries: Any, number: Any, kind: str) -> int:
    """Return `number` as an index into `entries`, or raise a ValueError that calls them `kind`."""
    index = natural(number)
    if index >= len(entries):
        raise ValueError(f"it refers to number {index} of its {len(entries)} {kind}")
    return index


def check_nesting(value: Any) -> None:
    """Raise ValueError for a JSON object or list that is nested too deeply to copy or write safely."""
    level = [value]
    for _ in range(MAX_NESTING):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
        if not level:
            return
    raise ValueError(f"it is nested more than {MAX_NESTING} deep")


def _read(path: Path) -> bytes:
    data = read_bounded(path, MAX_GLB_BYTES, if_not_regular="Name a .glb or .gltf file.")
    if data is None:
        raise KitbakeError("too-large", str(path), "It is larger than 4 GB.", "Split it into several files.")
    return data


def _chunks(data: bytes) -> tuple[bytes, memoryview | None]:
    """Return a .glb file's JSON text, and its binary chunk if it has one."""
    if len(data) < 20:
        raise ValueError("it is cut short")
    version, total = struct.unpack_from("<II", data, 4)
    if version != 2:
        raise ValueError(f"its container has version {version}")
    if total > len(data):
        raise ValueError(f"it is cut short, at {len(data)} of {total} bytes")
    chunks: list[tuple[bytes, memoryview]] = []
    start = 12
    while start + 8 <= total and len(chunks) < 2:
        length, kind = struct.unpack_from("<I4s", data, start)
        start += 8 + length
        if start > total:
            raise ValueError("a chunk reaches past the end of the file")
        chunks.append((kind, memoryview(data)[start - length : start]))
    if not chunks or chunks[0][0] != b"JSON":
        raise ValueError("it does not begin with a JSON chunk")
    text = bytes(chunks[0][1]).rstrip(b"\0")
    last_kind, last = chunks[-1]
    return text, last if last_kind == b"BIN\0" else None


def _document(text: bytes) -> Json:
    if not text:
        raise ValueError("it is empty")
    if text.startswith(b"version https://git-lfs"):
        raise ValueError("it is a Git LFS pointer, whose file has not been fetched")
    if len(text) > MAX_JSON_BYTES:
        raise ValueError(f"its JSON is larger than {MAX_JSON_BYTES >> 30} GB")
    if len(text) > MAX_JSON_VALUES and sum(map(text.count, b",[{")) > MAX_JSON_VALUES:
        raise ValueError(f"its JSON holds more than {MAX_JSON_VALUES:,} values")
    try:
        document = json.loads(text, parse_constant=_no_constant)
    except json.JSONDecodeError as error:
        raise ValueError(f"its JSON breaks off or is damaged at line {error.lineno}, column {error.colno}") from None
    except UnicodeDecodeError:
        raise ValueError("it is neither a .glb container nor UTF-8 JSON") from None
    if not isinstance(document, dict):
        raise ValueError("its JSON is no object")
    asset = document["asset"]
    if str(asset["version"]).partition(".")[0] != "2" or asset.get("minVersion", "2.0") != "2.0":
        raise ValueError(f"it needs version {asset.get('minVersion', asset['version'])}")
    return document


def _no_constant(name: str) -> None:
    raise ValueError(f"its JSON holds {name}")
