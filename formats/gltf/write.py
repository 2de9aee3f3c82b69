"""Writes a `Model` as the bytes of a .glb file."""

import json
import struct
import zlib
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, TypeVar, cast
from urllib.parse import quote

import numpy as np

from ...core.arrays import Floats, Ints
from ...core.clip import Clip, Interpolation, Track
from ...core.instances import with_instance_nodes
from ...core.model import Mesh, Model, Primitive, Texture
from ...core.problem import KitbakeError
from .name_suffixes import converts_mesh

MAX_GLB_BYTES = 2**32 - 1

Json = dict[str, Any]
Chunk = bytes | memoryview
# What a track moves: ("nodes", number, path), or ("materials", number, the pointer below the material).
Target = tuple[str, int, str]
Stored = TypeVar("Stored")

_COMPONENTS = {"int8": 5120, "uint8": 5121, "int16": 5122, "uint16": 5123, "uint32": 5125, "float32": 5126}
COMPONENT_OF = {np.dtype(name): number for name, number in _COMPONENTS.items()}
ACCESSOR_TYPES = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 9: "MAT3", 16: "MAT4"}
_LARGEST = {dtype: np.iinfo(dtype).max for dtype in (np.int8, np.uint8, np.int16, np.uint16)}
VERTEX_VIEW, INDEX_VIEW = 34962, 34963  # A buffer view's target.
_SPARSE_JSON = 150  # The bytes that a sparse accessor's JSON takes beyond a dense one's.
# What morph targets may unpack to. Readers allow a file twice the first, and 32 times its size.
_FREE_UNPACKED_BYTES = 128 << 20
_UNPACKED_BYTES_PER_BYTE = 30


def encode_glb(model: Model) -> list[Chunk]:
    """Return the file in pieces, so that large arrays are written without a copy. Raise KitbakeError above 4 GB."""
    model = with_instance_nodes(model)
    storage: Json = {"accessors": [], "bufferViews": []}
    buffer = Buffer(storage)
    meshes, mesh_numbers = _meshes(model, buffer)
    asset: Json = {"version": "2.0", "generator": "Kitbake"}
    if model.extras:
        asset["extras"] = {"kitbake": model.extras}
    document: Json = {
        "asset": asset,
        "scene": 0,
        "scenes": [{"nodes": np.flatnonzero(model.skeleton.parents < 0).tolist()}],
        "nodes": _nodes(model, mesh_numbers),
        "meshes": meshes,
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


def can_share(mesh: Json, node: str) -> bool:
    """Tell whether the node of this name may have the same entry of a mesh as others.

    Godot would give all of them the collider of one. three.js names the primitives after their mesh, and would play
    each copy's morph weights on the first.
    """
    if converts_mesh(node):
        return False
    return len(mesh["primitives"]) < 2 or not any("targets" in primitive for primitive in mesh["primitives"])


def _normalized(values: Floats, dtype: Any) -> Floats:
    """Return values within -1 to 1 as the integers that glTF scales back."""
    return np.rint(values * _LARGEST[dtype]).astype(dtype)


def _as_stored(values: Floats, scaled_to: Any) -> Floats:
    if scaled_to is not None:
        return _normalized(values, scaled_to)
    return values.astype(np.float32, copy=False) if values.dtype.kind == "f" else values


def _plain(numbers: Iterable[float]) -> list[float]:
    """Return the numbers with 0, 1 and -1 as integers, which JSON writes with no decimal point."""
    return [int(number) if number in (0, 1, -1) else number for number in numbers]


def fewest_digits(values: Floats) -> list[float]:
    """Return the numbers of fewest digits that are these in their own precision."""
    return _plain(map(float, map(str, values))) if values.dtype.kind == "f" else values.tolist()


class Buffer:
    """A buffer collects a file's binary data, and adds the views and accessors for it to a document.

    Equal arrays of a mesh get one accessor.
    """

    def __init__(self, document: Json) -> None:
        self._document = document
        self._chunks: list[Chunk] = []
        self._size = 0
        # Tracks share one view, and equal ones one accessor: most are a single key.
        self._keys = bytearray()
        self._keys_view: int | None = None
        self._key_accessors: dict[tuple[bytes, int, bool, bool], int] = {}
        self._mesh_arrays: dict[Hashable, tuple[Floats, Any]] = {}  # With their accessors, by use and checksum.
        self._unpacked = 0  # The bytes of all morph targets, as a reader holds them.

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
        stored, scaled = _as_stored(values, scaled_to), scaled_to is not None
        return self._once(stored, ("attribute", scaled, bounds), lambda: self._dense(stored, scaled, bounds))

    def targets(self, offsets: Floats, *, scaled_to: Any = None, bounds: bool = False, sparse: bool) -> list[int]:
        """Store (targets, vertices, 3) offsets as `attribute` does, and return the number of each target's accessor.

        With `sparse` only the rows that are not 0 are stored, where that is smaller. A reader refuses a file that
        unpacks to very much more than its size, so targets stay dense wherever the file would come near that.
        """
        scaled = scaled_to is not None

        def accessor_of(target: Floats) -> int:
            stored = _as_stored(target, scaled_to)
            self._unpacked += 4 * stored.size
            if not sparse or self._unpacked > _FREE_UNPACKED_BYTES + _UNPACKED_BYTES_PER_BYTE * self._size:
                return self._dense(stored, scaled, bounds)
            return self._sparse(stored, scaled, bounds)

        return self._once(offsets, ("targets", scaled, bounds), lambda: [accessor_of(target) for target in offsets])

    def indices(self, primitive: Primitive) -> int:
        """Store a primitive's triangles, as shorts if they fit, and return their accessor's number."""
        values = primitive.triangles.astype(np.uint16 if len(primitive.positions) < 65535 else np.uint32).reshape(-1, 1)

        def store() -> int:
            return self._add_accessor(_accessor(values, self.view(values.tobytes(), target=INDEX_VIEW)))

        return self._once(values, "indices", store)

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

    def _once(self, values: Floats, use: Hashable, store: Callable[[], Stored]) -> Stored:
        """Return what `store` returns, or what it has returned for equal values of the same `use`."""
        tables = values if values.ndim > 2 else [values]  # All of a mesh's targets are too large to copy.
        key = (use, values.dtype, values.shape, *(zlib.crc32(np.ascontiguousarray(table).data) for table in tables))
        if key not in self._mesh_arrays or not np.array_equal(self._mesh_arrays[key][0], values):
            self._mesh_arrays[key] = values, store()
        return cast(Stored, self._mesh_arrays[key][1])

    def _dense(self, values: Floats, scaled: bool, bounds: bool) -> int:
        rows = values
        layout = {"target": VERTEX_VIEW}
        if values.shape[1] * values.itemsize % 4:  # glTF starts each vertex on a multiple of four bytes.
            rows = np.pad(values, ((0, 0), (0, 1)))
            layout["byteStride"] = rows.shape[1] * rows.itemsize
        view = self.view(np.ascontiguousarray(rows).data.cast("B"), **layout)
        return self._add_accessor(_accessor(values, view, scaled=scaled, bounds=bounds))

    def _sparse(self, values: Floats, scaled: bool, bounds: bool) -> int:
        rows: Ints = np.flatnonzero(values.any(axis=1)).astype(np.uint16 if len(values) < 65536 else np.uint32)
        if not len(rows):
            rows = np.zeros(1, rows.dtype)  # Some loaders fail on an accessor with no data at all.

        def store() -> int:
            if len(rows) * (rows.itemsize + values[0].nbytes) + _SPARSE_JSON >= values.nbytes:
                return self._dense(values, scaled, bounds)
            accessor = _accessor(values, 0, scaled=scaled, bounds=bounds)
            del accessor["bufferView"]
            places = self._once(rows, "rows", lambda: self.view(rows.tobytes()))
            accessor["sparse"] = {
                "count": len(rows),
                "indices": {"bufferView": places, "componentType": COMPONENT_OF[rows.dtype]},
                "values": {"bufferView": self.view(values[rows].tobytes())},
            }
            return self._add_accessor(accessor)

        return self._once(values, ("attribute", scaled, bounds), store)

    def _store_keys(self, rows: Floats, *, shorts: bool = False, bounds: bool = False) -> int:
        """Return the number of an accessor for a track's times or values, in the view that all tracks share."""
        rows = _normalized(rows, np.int16) if shorts else rows.astype(np.float32, copy=False)
        data = rows.tobytes()
        key = (data, rows.shape[1], shorts, bounds)
        if key not in self._key_accessors:
            if self._keys_view is None:
                self._keys_view = add_entry(self._document, "bufferViews", {})  # `close` fills it in.
            accessor = _accessor(rows, self._keys_view, scaled=shorts)
            if bounds:  # Only times have them, and those rise.
                accessor["min"], accessor["max"] = fewest_digits(rows[0]), fewest_digits(rows[-1])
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
        "componentType": COMPONENT_OF[values.dtype],
        "count": len(values),
        "type": ACCESSOR_TYPES[values.shape[1]],
    }
    if scaled:
        accessor["normalized"] = True
    if bounds:
        columns = values.T.copy()  # Reducing along the short axis is many times slower.
        accessor["min"] = fewest_digits(columns.min(axis=1))
        accessor["max"] = fewest_digits(columns.max(axis=1))
    return accessor


def _target_entry(target: Target) -> Json:
    kind, number, path = target
    if kind == "nodes":
        return {"node": number, "path": path}
    return {"path": "pointer", "extensions": {"KHR_animation_pointer": {"pointer": f"/materials/{number}{path}"}}}


def _nodes(model: Model, mesh_numbers: list[int]) -> list[Json]:
    skeleton = model.skeleton
    nodes: list[Json] = [{"name": name} for name in skeleton.names]
    for path, default in (("translation", [0, 0, 0]), ("rotation", [0, 0, 0, 1]), ("scale", [1, 1, 1])):
        rounded = np.round(getattr(skeleton.rest, path).astype(float), 9)
        for node, value in zip(nodes, rounded.tolist(), strict=True):
            if value != default:
                node[path] = _plain(value)
    for node in nodes:
        if extras := model.node_extras.get(node["name"]):
            node["extras"] = extras
    for child, parent in enumerate(skeleton.parents.tolist()):
        if parent >= 0:
            nodes[parent].setdefault("children", []).append(child)
    for number, mesh in zip(mesh_numbers, model.meshes, strict=True):
        nodes[mesh.node]["mesh"] = number
        if mesh.skin is not None:
            nodes[mesh.node]["skin"] = mesh.skin
    return nodes


def _meshes(model: Model, buffer: Buffer) -> tuple[list[Json], list[int]]:
    """Return the entries of the meshes, and the number of each one's entry. Equal meshes share that of the first."""
    entries: list[Json] = []
    numbers = []
    number_of: dict[str, int] = {}
    stored: dict[Hashable, list[Json]] = {}
    for mesh in model.meshes:
        if (key := (*mesh.primitives, mesh.quantized)) not in stored:
            stored[key] = [_primitive(primitive, mesh, buffer) for primitive in mesh.primitives]
        entry: Json = {"primitives": stored[key]}
        if mesh.weights:
            entry["weights"] = _plain(map(float, mesh.weights))
        if extras := mesh.extras | ({"targetNames": list(mesh.target_names)} if mesh.target_names else {}):
            entry["extras"] = extras
        is_shared = can_share(entry, model.skeleton.names[mesh.node])
        numbers.append(number_of.setdefault(repr(entry), len(entries)) if is_shared else len(entries))
        if numbers[-1] == len(entries):
            entries.append({"name": mesh.name, **entry})
    return entries, numbers


def _primitive(primitive: Primitive, mesh: Mesh, buffer: Buffer) -> Json:
    quantized = mesh.quantized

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
    morphed = (
        ("POSITION", primitive.target_positions, np.int16),
        ("NORMAL", primitive.target_normals, np.int8),
        ("TANGENT", primitive.target_tangents, np.int8),
    )
    # One component type for all targets: loaders pack them into one array.
    accessors = {
        name: buffer.targets(
            offsets, scaled_to=integer_type(offsets, dtype), bounds=name == "POSITION", sparse=mesh.sparse
        )
        for name, offsets, dtype in morphed
        if offsets is not None
    }
    if accessors:
        entry["targets"] = [
            dict(zip(accessors, target, strict=True)) for target in zip(*accessors.values(), strict=True)
        ]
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
