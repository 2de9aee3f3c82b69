"""Stores an unpacked document's arrays in few buffer views, and compresses those. It changes no value."""

import ctypes
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...core.arrays import Ints
from ..gltf import meshopt
from ..gltf.write import (
    ACCESSOR_TYPES,
    COMPONENT_OF,
    INDEX_VIEW,
    VERTEX_VIEW,
    Buffer,
    Chunk,
    Json,
    add_entry,
    fewest_digits,
    pack_glb,
    without_empty_lists,
)
from .filters import exponential
from .unpacked import TRIANGLES, Accessor, primitives

_SPARSE_ROWS = 64  # The rows of zeros from which leaving them out is worth its JSON.


class _ViewKind(NamedTuple):
    """Arrays of one kind share a view, since like numbers compress best together."""

    use: str
    target: int | None
    stride: int
    mode: str
    filter: str


@dataclass
class _View:
    number: int
    parts: list[Ints] = field(default_factory=list)
    size: int = 0


def encode(document: Json) -> list[Chunk]:
    """Return the .glb file in pieces. The document is used up."""
    store = _Store(document)
    for primitive in primitives(document):
        store.primitive(primitive)
    for skin in document.get("skins", ()):
        if "inverseBindMatrices" in skin:
            skin["inverseBindMatrices"] = store.accessor(skin["inverseBindMatrices"], "matrices")
    for animation in document.get("animations", ()):
        store.animation(animation)
    chunks = store.close()
    return pack_glb(without_empty_lists(document), chunks)


class _Store:
    """A store gives each distinct accessor a number and a place in a view."""

    def __init__(self, document: Json) -> None:
        self._document = document
        self._views: dict[_ViewKind, _View] = {}
        self._numbers: dict[tuple[object, ...], int] = {}

    def primitive(self, primitive: Json) -> None:
        attributes = primitive["attributes"]
        for name, own in attributes.items():
            attributes[name] = self.accessor(own, f"vertex {name}", VERTEX_VIEW, bounds=name == "POSITION")
            if name in ("NORMAL", "TANGENT"):
                self._require("KHR_mesh_quantization")
        for target in primitive.get("targets", ()):
            for name, own in target.items():
                target[name] = self.accessor(own, f"target {name}", VERTEX_VIEW, bounds=name == "POSITION", sparse=True)
        if "indices" in primitive:
            values = primitive["indices"].values.reshape(-1, 1)
            is_triangles = primitive.get("mode", TRIANGLES) == TRIANGLES and len(values) % 3 == 0
            indices = Accessor(values.astype(np.uint16 if values.max() < 65535 else np.uint32))
            primitive["indices"] = self.accessor(indices, "TRIANGLES" if is_triangles else "INDICES", INDEX_VIEW)

    def animation(self, animation: Json) -> None:
        samplers: dict[tuple[tuple[str, object], ...], int] = {}
        for channel in animation["channels"]:
            own = channel["sampler"]
            times = self.accessor(own["input"], "times", bounds=True)
            values = self.accessor(own["output"], f"keys of {channel['target']['path']}", keys=len(own["input"].values))
            sampler = {"input": times, "output": values, "interpolation": own.get("interpolation", "LINEAR")}
            stated = tuple(pair for pair in sampler.items() if pair[1] != "LINEAR")
            channel["sampler"] = samplers.setdefault(stated, len(samplers))
        animation["samplers"] = list(map(dict, samplers))

    def accessor(
        self,
        accessor: Accessor,
        use: str,
        target: int | None = None,
        *,
        bounds: bool = False,
        sparse: bool = False,
        keys: int = 0,
    ) -> int:
        """Store an accessor unless an equal one is there for this use, and return its number."""
        values, key = accessor.values, (use, *accessor.identity)
        if key in self._numbers:
            return self._numbers[key]
        entry: Json = {"componentType": COMPONENT_OF[values.dtype], "type": ACCESSOR_TYPES[values.shape[1]]}
        if accessor.normalized:
            entry["normalized"] = True
        rows = np.flatnonzero(values.any(axis=1)) if sparse and accessor.is_float else None
        if rows is not None and 2 * len(rows) + _SPARSE_ROWS < len(values):
            entry["sparse"] = self._sparse(accessor, rows if len(rows) else np.zeros(1, int), use)
        else:
            entry = self._place(accessor, use, target, keys) | entry
        entry["count"] = len(values)
        if "byteOffset" in entry:  # What differs from one to the next goes last, which gzip likes.
            entry["byteOffset"] = entry.pop("byteOffset")
        if bounds:
            columns = values.T.copy()
            entry |= {"min": fewest_digits(columns.min(axis=1)), "max": fewest_digits(columns.max(axis=1))}
        self._numbers[key] = add_entry(self._document, "accessors", entry)
        return self._numbers[key]

    def close(self) -> list[Chunk]:
        """Compress the views, add the images, and return the buffer's bytes in pieces."""
        document, buffer, size = self._document, Buffer(self._document), 0
        for kind, view in self._views.items():
            packed = buffer.store(_compressed(np.concatenate(view.parts), kind))
            packed |= {"byteStride": kind.stride, "count": view.size // kind.stride, "mode": kind.mode}
            packed |= {} if kind.filter == "NONE" else {"filter": kind.filter}
            entry: Json = {"buffer": 1, "byteOffset": size, "byteLength": view.size}
            entry |= {"byteStride": kind.stride} if kind.target == VERTEX_VIEW else {}
            entry |= {"target": kind.target} if kind.target else {}
            document["bufferViews"][view.number] = entry | {"extensions": {meshopt.EXTENSION: packed}}
            size += view.size + -view.size % 4
        for image in document.get("images", ()):
            if "bufferView" in image:
                image["bufferView"] = buffer.view(image["bufferView"])
        chunks = buffer.close()
        if self._views:
            document["buffers"].append({"byteLength": size, "extensions": {meshopt.EXTENSION: {"fallback": True}}})
            self._require(meshopt.EXTENSION)
        return chunks

    def _sparse(self, accessor: Accessor, rows: Ints, use: str) -> Json:
        indices = rows.astype(np.uint16 if rows[-1] < 65536 else np.uint32)[:, None]
        place = self._place(Accessor(indices), "INDICES") | {"componentType": COMPONENT_OF[indices.dtype]}
        return {"count": len(rows), "indices": place, "values": self._place(accessor.take(rows), use)}

    def _place(self, accessor: Accessor, use: str, target: int | None = None, keys: int = 0) -> Json:
        """Append the values to the view of their kind, and return where they lie."""
        filtered = accessor.filtered or (exponential(accessor.values) if accessor.is_float else None)
        rows = np.ascontiguousarray(filtered.rows if filtered else accessor.values).view(np.uint8)
        mode = use if use in ("TRIANGLES", "INDICES") else "ATTRIBUTES"
        # Each row is stored as its change from the last, so a row is all morph weights of one key.
        if use == "keys of weights" and rows.size % (4 * keys) == 0 and rows.size // keys <= meshopt.MOST_STRIDE:
            rows = rows.reshape(keys, -1)
        if target == VERTEX_VIEW:
            rows = np.pad(rows, ((0, 0), (0, -rows.shape[1] % 4)))
        elif mode == "ATTRIBUTES" and rows.shape[1] % 4:  # Keys have no stride, and so no room between them.
            rows = np.pad(rows.ravel(), (0, -rows.size % 4)).reshape(-1, 4)
        kind = _ViewKind(use, target, rows.shape[1], mode, filtered.name if filtered else "NONE")
        if kind not in self._views:
            self._views[kind] = _View(add_entry(self._document, "bufferViews", {}))  # `close` fills it in.
        view = self._views[kind]
        place = {"bufferView": view.number, "byteOffset": view.size} if view.size else {"bufferView": view.number}
        view.parts.append(rows)
        view.size += rows.size
        return place

    def _require(self, extension: str) -> None:
        for key in ("extensionsUsed", "extensionsRequired"):
            if extension not in self._document.setdefault(key, []):
                self._document[key].append(extension)


def _compressed(rows: Ints, kind: _ViewKind) -> bytes:
    """Return (count, stride) bytes compressed."""
    # The extension has these versions, and Blender's own exporter may have set others.
    meshopt.call("encodeVertexVersion", ctypes.c_int(0), returns=None)
    meshopt.call("encodeIndexVersion", ctypes.c_int(1), returns=None)
    function = f"encode{meshopt.CODECS[kind.mode][0]}"
    if kind.mode == "ATTRIBUTES":
        room = np.empty(meshopt.call(f"{function}Bound", len(rows), kind.stride), np.uint8)
        return room[: meshopt.call(function, room, len(room), rows, len(rows), kind.stride)].tobytes()
    indices = rows.view(f"<u{kind.stride}").astype(np.uint32)
    room = np.empty(meshopt.call(f"{function}Bound", len(indices), int(indices.max()) + 1), np.uint8)
    return room[: meshopt.call(function, room, len(room), indices, len(indices))].tobytes()
