"""Writes a `Model` as the bytes of a .glb file."""

import json
import struct
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote

import numpy as np

from ...core.arrays import Floats, Ints
from ...core.clip import Clip, Interpolation, Track
from ...core.model import Mesh, Model, Primitive, Texture
from ...core.problem import KitbakeError

MAX_GLB_BYTES = 2**32 - 1

Json = dict[str, Any]
Chunk = bytes | memoryview
# What a track moves: ("nodes", number, path), or ("materials", number, the pointer below the material).
Target = tuple[str, int, str]

_COMPONENTS = {"int8": 5120, "uint8": 5121, "int16": 5122, "uint16": 5123, "uint32": 5125, "float32": 5126}
_COMPONENT_OF = {np.dtype(name): number for name, number in _COMPONENTS.items()}
_TYPES = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"}
_LARGEST = {dtype: np.iinfo(dtype).max for dtype in (np.int8, np.uint8, np.int16, np.uint16)}
_VERTICES, _INDICES = 34962, 34963  # A buffer view's target.


def encode_glb(model: Model) -> list[Chunk]:
    """Return the file in pieces, so that large arrays are written without a copy. Raise KitbakeError above 4 GB."""
    storage: Json = {"accessors": [], "bufferViews": []}
    buffer = Buffer(storage)
    asset: Json = {"version": "2.0", "generator": "Kitbake"}
    if model.extras:
        asset["extras"] = {"kitbake": model.extras}
    document: Json = {
        "asset": asset,
        "scene": 0,
        "scenes": [{"nodes": np.flatnonzero(model.skeleton.parents < 0).tolist()}],
        "nodes": _nodes(model),
        "meshes": [_mesh(mesh, buffer) for mesh in model.meshes],
        "skins": [
            {"joints": skin.joints.tolist(), "inverseBindMatrices": buffer.matrices(skin.inverse_binds)}
            for skin in model.skins
        ],
        "materials": list(model.materials),
        **_textures(model.textures, buffer),
        "animations": [_animation(clip, model, buffer) for clip in model.clips if clip.tracks],
        **_extension_lists(model),
    }
    chunks = buffer.close()
    return pack_glb(without_empty_lists(document | storage), chunks)


def pack_glb(document: Json, chunks: list[Chunk]) -> list[Chunk]:
    """Wrap a document and its binary buffer in the .glb container. Raise KitbakeError above 4 GB."""
    text = json.dumps(document, separators=(",", ":"), allow_nan=False, check_circular=False).encode()
    text += b" " * (-len(text) % 4)
    size = sum(memoryview(chunk).nbytes for chunk in chunks)
    padding = bytes(-size % 4)
    total = 20 + len(text) + (8 + size + len(padding) if size else 0)
    if total > MAX_GLB_BYTES:
        cause = f"It would take {total / 2**30:.1f} GB, and a .glb file holds 4 GB."
        raise KitbakeError("too-large", "glTF file", cause, "Use fewer vertices, frames or clips.")
    head = struct.pack("<4sIII4s", b"glTF", 2, total, len(text), b"JSON") + text
    return [head, struct.pack("<I4s", size + len(padding), b"BIN\0"), *chunks, padding] if size else [head]


def without_empty_lists(document: Json) -> Json:
    """Return the document without the lists at its top that are empty, which glTF forbids."""
    return {key: value for key, value in document.items() if value != []}


def add_entry(document: Json, kind: str, entry: Json) -> int:
    """Append an entry to one of the document's lists, such as "nodes", and return its number."""
    entries = document.setdefault(kind, [])
    entries.append(entry)
    return len(entries) - 1


def _normalized(values: Floats, dtype: Any) -> Floats:
    """Return values within -1 to 1 as the integers that glTF scales back."""
    return np.rint(values * _LARGEST[dtype]).astype(dtype)


class Buffer:
    """A buffer collects a file's binary data, and adds the views and accessors for it to a document."""

    def __init__(self, document: Json) -> None:
        self._document = document
        self._chunks: list[Chunk] = []
        self._size = 0
        # Tracks share one view, and equal ones one accessor: most are a single key.
        self._keys = bytearray()
        self._keys_view: int | None = None
        self._key_accessors: dict[tuple[bytes, int, bool, bool], int] = {}
        self._sparse_accessors: dict[tuple[bytes, bytes, int, bool], int] = {}  # Those of no offsets are all alike.

    def store(self, data: Chunk) -> Json:
        """Append bytes, padded to a multiple of four, and return a view of them that is not yet in the document."""
        view = {"buffer": 0, "byteOffset": self._size, "byteLength": len(data)}
        padding = bytes(-len(data) % 4)
        self._chunks += [data, padding]
        self._size += len(data) + len(padding)
        return view

    def view(self, data: Chunk, **properties: int) -> int:
        """Store bytes in a view of their own, and return its number."""
        return add_entry(self._document, "bufferViews", self.store(data) | properties)

    def attribute(self, values: Floats, *, scaled_to: Any = None, bounds: bool = False) -> int:
        """Store (vertices, width) values, and return their accessor's number.

        With `scaled_to` they become normalized integers of that type. With `bounds` the accessor states min and max.
        """
        if scaled_to is not None:
            values = _normalized(values, scaled_to)
        elif values.dtype.kind == "f":
            values = values.astype(np.float32, copy=False)
        rows = values
        layout = {"target": _VERTICES}
        if values.shape[1] * values.itemsize % 4:  # glTF starts each vertex on a multiple of four bytes.
            rows = np.pad(values, ((0, 0), (0, 1)))
            layout["byteStride"] = rows.shape[1] * rows.itemsize
        view = self.view(np.ascontiguousarray(rows).data.cast("B"), **layout)
        return self._add_accessor(_accessor(values, view, scaled=scaled_to is not None, bounds=bounds))

    def sparse_attribute(self, values: Floats, *, scaled_to: Any = None, bounds: bool = False) -> int:
        """Store values as `attribute` does, but only the rows that are not 0 if that is smaller."""
        stored = values.astype(np.float32, copy=False) if scaled_to is None else _normalized(values, scaled_to)
        rows: Ints = np.flatnonzero(stored.any(axis=1)).astype(np.uint16 if len(stored) < 65536 else np.uint32)
        if len(rows) * (rows.itemsize + stored[0].nbytes) >= stored.nbytes:
            return self.attribute(values, scaled_to=scaled_to, bounds=bounds)
        if not len(rows):
            rows = np.zeros(1, rows.dtype)  # Some loaders fail on an accessor with no data at all.
        key = (rows.tobytes(), stored[rows].tobytes(), len(stored), bounds)
        if key not in self._sparse_accessors:
            accessor = _accessor(stored, 0, scaled=scaled_to is not None, bounds=bounds)
            del accessor["bufferView"]
            accessor["sparse"] = {
                "count": len(rows),
                "indices": {"bufferView": self.view(key[0]), "componentType": _COMPONENT_OF[rows.dtype]},
                "values": {"bufferView": self.view(key[1])},
            }
            self._sparse_accessors[key] = self._add_accessor(accessor)
        return self._sparse_accessors[key]

    def indices(self, primitive: Primitive) -> int:
        """Store a primitive's triangles, as shorts if they fit, and return their accessor's number."""
        values = primitive.triangles.astype(np.uint16 if len(primitive.positions) < 65535 else np.uint32)
        view = self.view(values.tobytes(), target=_INDICES)
        return self._add_accessor(_accessor(values.reshape(-1, 1), view))

    def matrices(self, matrices: Floats) -> int:
        """Store (count, 4, 4) affine matrices, and return their accessor's number.

        glTF wants them in a view that holds nothing else, with a last row of exactly 0 0 0 1.
        """
        columns = matrices.transpose(0, 2, 1).astype(np.float32, order="C")
        columns[:, :, 3] = (0, 0, 0, 1)
        return self._add_accessor(_accessor(columns.reshape(-1, 16), self.view(columns.tobytes())))

    def channels(self, tracks: Iterable[tuple[Target, Track]], samplers: list[Json]) -> list[Json]:
        """Store tracks and return a channel for each. Their samplers are appended to the animation's `samplers`."""
        inputs: dict[bytes, int] = {}
        numbers: dict[tuple[int, int, Interpolation], int] = {}
        channels = []
        for target, track in tracks:
            times = track.times.tobytes() + track.times.dtype.char.encode()
            if times not in inputs:
                inputs[times] = self._store_keys(track.times.reshape(-1, 1), bounds=True)
            width = 1 if track.path == "weights" else track.values.shape[-1]
            output = self._store_keys(track.values.reshape(-1, width), shorts=track.quantized)
            sampler = (inputs[times], output, track.interpolation)
            if sampler not in numbers:
                numbers[sampler] = len(samplers)
                samplers.append(self._sampler(*sampler))
            channels.append({"sampler": numbers[sampler], "target": _target_entry(target)})
        return channels

    def close(self) -> list[Chunk]:
        """Store the keys, list the buffer in the document, and return its bytes in pieces. Call it once, at the end."""
        if self._keys_view is not None:
            self._document["bufferViews"][self._keys_view] = self.store(bytes(self._keys))
        self._document["buffers"] = [{"byteLength": self._size}] if self._size else []
        return self._chunks

    def _store_keys(self, rows: Floats, *, shorts: bool = False, bounds: bool = False) -> int:
        """Return the number of an accessor for a track's times or values, in the view that all tracks share."""
        rows = _normalized(rows, np.int16) if shorts else rows.astype(np.float32, copy=False)
        data = rows.tobytes()
        key = (data, rows.shape[1], shorts, bounds)
        if key not in self._key_accessors:
            if self._keys_view is None:
                self._keys_view = add_entry(self._document, "bufferViews", {})  # `close` fills it in.
            accessor = _accessor(rows, self._keys_view, scaled=shorts, bounds=bounds)
            accessor["byteOffset"] = len(self._keys)
            self._key_accessors[key] = self._add_accessor(accessor)
            self._keys += data
        return self._key_accessors[key]

    def _add_accessor(self, accessor: Json) -> int:
        return add_entry(self._document, "accessors", accessor)

    def _sampler(self, times: int, values: int, interpolation: Interpolation) -> Json:
        sampler: Json = {"input": times, "output": values}
        if interpolation != "LINEAR":
            sampler["interpolation"] = interpolation
        return sampler


def _accessor(values: Floats, view: int, *, scaled: bool = False, bounds: bool = False) -> Json:
    accessor: Json = {
        "bufferView": view,
        "componentType": _COMPONENT_OF[values.dtype],
        "count": len(values),
        "type": _TYPES[values.shape[1]],
    }
    if scaled:
        accessor["normalized"] = True
    if bounds:
        columns = values.T.copy()  # Reducing along the short axis is many times slower.
        accessor["min"] = columns.min(axis=1).tolist()
        accessor["max"] = columns.max(axis=1).tolist()
    return accessor


def _target_entry(target: Target) -> Json:
    kind, number, path = target
    if kind == "nodes":
        return {"node": number, "path": path}
    return {"path": "pointer", "extensions": {"KHR_animation_pointer": {"pointer": f"/materials/{number}{path}"}}}


def _nodes(model: Model) -> list[Json]:
    skeleton = model.skeleton
    nodes: list[Json] = [{"name": name} for name in skeleton.names]
    for path, default in (("translation", [0, 0, 0]), ("rotation", [0, 0, 0, 1]), ("scale", [1, 1, 1])):
        rounded = np.round(getattr(skeleton.rest, path).astype(float), 9) + 0.0  # No minus zero.
        for node, value in zip(nodes, rounded.tolist(), strict=True):
            if value != default:
                node[path] = value
    for node in nodes:
        if extras := model.node_extras.get(node["name"]):
            node["extras"] = extras
    for child, parent in enumerate(skeleton.parents.tolist()):
        if parent >= 0:
            nodes[parent].setdefault("children", []).append(child)
    for number, mesh in enumerate(model.meshes):
        nodes[mesh.node]["mesh"] = number
        if mesh.skin is not None:
            nodes[mesh.node]["skin"] = mesh.skin
    return nodes


def _mesh(mesh: Mesh, buffer: Buffer) -> Json:
    entry: Json = {"name": mesh.name, "primitives": [_primitive(p, mesh, buffer) for p in mesh.primitives]}
    if mesh.weights:
        entry["weights"] = [float(weight) for weight in mesh.weights]
    if extras := mesh.extras | ({"targetNames": list(mesh.target_names)} if mesh.target_names else {}):
        entry["extras"] = extras
    return entry


def _primitive(primitive: Primitive, mesh: Mesh, buffer: Buffer) -> Json:
    quantized = mesh.quantized
    store_offsets = buffer.sparse_attribute if mesh.sparse else buffer.attribute

    def integer_type(values: Floats, dtype: Any, lowest: int = -1) -> Any:
        """Return `dtype` if the values may be stored as normalized integers of it, else None."""
        return dtype if quantized and values.min() >= lowest and values.max() <= 1 else None

    attributes = {"POSITION": buffer.attribute(primitive.positions, bounds=True)}
    if primitive.normals is not None:
        attributes["NORMAL"] = buffer.attribute(primitive.normals, scaled_to=np.int8 if quantized else None)
    if primitive.tangents is not None:
        attributes["TANGENT"] = buffer.attribute(primitive.tangents, scaled_to=np.int8 if quantized else None)
    for number, uv in enumerate(primitive.uvs):
        attributes[f"TEXCOORD_{number}"] = buffer.attribute(uv, scaled_to=integer_type(uv, np.uint16, 0))
    for number, color in enumerate(primitive.colors):
        clipped = np.clip(color, 0, 1)
        is_data = number > 0 and not np.array_equal(clipped, color)  # glTF limits only the colours that tint.
        attributes[f"COLOR_{number}"] = (
            buffer.attribute(color) if is_data else buffer.attribute(clipped, scaled_to=np.uint16)
        )
    attributes |= {name: buffer.attribute(values) for name, values in primitive.attributes.items()}
    if primitive.joints is not None and primitive.weights is not None:
        joints = primitive.joints.astype(np.uint8 if primitive.joints.max() < 256 else np.uint16)
        for first in range(0, joints.shape[1], 4):
            attributes[f"JOINTS_{first // 4}"] = buffer.attribute(joints[:, first : first + 4])
            attributes[f"WEIGHTS_{first // 4}"] = buffer.attribute(primitive.weights[:, first : first + 4])
    entry: Json = {"attributes": attributes, "indices": buffer.indices(primitive)}
    if primitive.material is not None:
        entry["material"] = primitive.material
    if primitive.target_positions is not None:
        # One component type for all targets: loaders pack them into one array.
        scaled_to = integer_type(primitive.target_positions, np.int16)
        entry["targets"] = [
            {"POSITION": store_offsets(offsets, scaled_to=scaled_to, bounds=True)}
            for offsets in primitive.target_positions
        ]
        for name, directions in (("NORMAL", primitive.target_normals), ("TANGENT", primitive.target_tangents)):
            if directions is not None:
                scaled_to = integer_type(directions, np.int8)
                for target, offsets in zip(entry["targets"], directions, strict=True):
                    target[name] = store_offsets(offsets, scaled_to=scaled_to)
    return entry


def _textures(textures: tuple[Texture, ...], buffer: Buffer) -> Json:
    entries: list[Json] = []
    images: list[Json] = []
    samplers: list[dict[str, int]] = []
    image_of: dict[bytes | str, int] = {}
    for texture in textures:
        key = texture.uri or texture.data
        if key not in image_of:
            image_of[key] = len(images)
            place = {"uri": quote(texture.uri)} if texture.uri else {"bufferView": buffer.view(texture.data)}
            images.append({"name": texture.name, "mimeType": texture.mime_type, **place})
        if texture.sampler not in samplers:
            samplers.append(texture.sampler)
        source: Json = {"source": image_of[key]}
        if texture.mime_type == "image/webp":
            source = {"extensions": {"EXT_texture_webp": source}}
        entries.append({"sampler": samplers.index(texture.sampler), **source})
    return {"textures": entries, "images": images, "samplers": samplers}


def _animation(clip: Clip, model: Model, buffer: Buffer) -> Json:
    materials = {material.get("name"): number for number, material in enumerate(model.materials)}

    def target_of(track: Track) -> Target:
        if track.is_material:
            return "materials", materials[track.target], track.path
        return "nodes", model.skeleton.index[track.target], track.path

    samplers: list[Json] = []
    channels = buffer.channels(((target_of(track), track) for track in clip.tracks), samplers)
    return {"name": clip.name, "channels": channels, "samplers": samplers}


def _extension_lists(model: Model) -> Json:
    required = []
    if any(mesh.quantized for mesh in model.meshes):
        required.append("KHR_mesh_quantization")
    if any(texture.mime_type == "image/webp" for texture in model.textures):
        required.append("EXT_texture_webp")
    used = {*required, *_extensions(list(model.materials))}
    if any(track.is_material for clip in model.clips for track in clip.tracks):
        used.add("KHR_animation_pointer")
    return {"extensionsUsed": sorted(used), "extensionsRequired": required}


def _extensions(value: Any) -> Iterator[str]:
    """Yield the name of every extension within a JSON value, but for those inside extras."""
    if isinstance(value, dict):
        yield from value.get("extensions", ())
        value = [item for key, item in value.items() if key != "extras"]
    if isinstance(value, list):
        for item in value:
            yield from _extensions(item)
