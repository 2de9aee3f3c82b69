"""A `Model` as the bytes of a .glb file."""

import json
import struct
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import numpy as np

from ...core.arrays import Floats
from ...core.clip import Clip, Track
from ...core.model import Mesh, Model, Primitive, Texture
from ...core.problem import KitbakeError

MAX_GLB_BYTES = 2**32 - 1

Json = dict[str, Any]
Chunk = bytes | memoryview

_COMPONENTS = {"int8": 5120, "uint8": 5121, "int16": 5122, "uint16": 5123, "uint32": 5125, "float32": 5126}
_COMPONENT_OF = {np.dtype(name): number for name, number in _COMPONENTS.items()}
_TYPES = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"}
_LARGEST = {dtype: np.iinfo(dtype).max for dtype in (np.int8, np.uint8, np.int16, np.uint16)}
_VERTICES, _INDICES = 34962, 34963


def encode_glb(model: Model) -> list[Chunk]:
    """The file in pieces, so that large arrays are written without a copy."""
    buffer = _Buffer()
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
    }
    buffer.close()
    required = ["KHR_mesh_quantization"] if any(mesh.quantized for mesh in model.meshes) else []
    used = {*required, *_extensions(document["materials"])}
    if any(track.is_material for clip in model.clips for track in clip.tracks):
        used.add("KHR_animation_pointer")
    if any(texture.mime_type == "image/webp" for texture in model.textures):
        required.append("EXT_texture_webp")
    document |= {"extensionsUsed": sorted({*used, *required}), "extensionsRequired": required}
    document |= {"accessors": buffer.accessors, "bufferViews": buffer.views}
    document["buffers"] = [{"byteLength": buffer.size}] if buffer.size else []
    return pack_glb({key: value for key, value in document.items() if value != []}, buffer.chunks)


def pack_glb(document: Json, chunks: list[Chunk]) -> list[Chunk]:
    """Wrap a document and its binary buffer in the .glb container."""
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


def normalized(values: Floats, dtype: Any) -> Floats:
    """Values within -1 to 1 as the integers that glTF scales back."""
    return np.rint(values * _LARGEST[dtype]).astype(dtype)


class _Buffer:
    def __init__(self) -> None:
        self.chunks: list[Chunk] = []
        self.views: list[Json] = []
        self.accessors: list[Json] = []
        self.size = 0
        # Tracks share one view, and equal ones one accessor: most are a single key.
        self._packed = bytearray()
        self._packed_view: int | None = None
        self._known: dict[tuple[bytes, int, int, bool], int] = {}

    def view(self, data: Chunk, **properties: int) -> int:
        self.views.append({"buffer": 0, **self._append(data), **properties})
        return len(self.views) - 1

    def _append(self, data: Chunk) -> Json:
        place = {"byteOffset": self.size, "byteLength": len(data)}
        self.chunks += [data, bytes(-len(data) % 4)]
        self.size += len(data) + -len(data) % 4
        return place

    def _accessor(self, values: Floats, view: int, scaled: bool, bounds: bool) -> int:
        accessor = {"bufferView": view, "componentType": _COMPONENT_OF[values.dtype], "count": len(values)}
        entry: Json = {**accessor, "type": _TYPES[values.shape[1]]}
        if scaled:
            entry["normalized"] = True
        if bounds:
            columns = values.T.copy()  # Reducing along the short axis is many times slower.
            entry["min"], entry["max"] = columns.min(axis=1).tolist(), columns.max(axis=1).tolist()
        self.accessors.append(entry)
        return len(self.accessors) - 1

    def attribute(self, values: Floats, *, scaled_to: Any = None, bounds: bool = False) -> int:
        if scaled_to is not None:
            values = normalized(values, scaled_to)
        elif values.dtype.kind == "f":
            values = values.astype(np.float32, copy=False)
        rows, layout = values, {"target": _VERTICES}
        if values.shape[1] * values.itemsize % 4:
            rows = np.pad(values, ((0, 0), (0, 1)))
            layout["byteStride"] = rows.shape[1] * rows.itemsize
        view = self.view(np.ascontiguousarray(rows).data.cast("B"), **layout)
        return self._accessor(values, view, scaled_to is not None, bounds)

    def indices(self, primitive: Primitive) -> int:
        values = primitive.triangles.astype(np.uint16 if len(primitive.positions) < 65535 else np.uint32)
        return self._accessor(values.reshape(-1, 1), self.view(values.tobytes(), target=_INDICES), False, False)

    def matrices(self, matrices: Floats) -> int:
        """glTF wants them in a view that holds nothing else, with a last row of exactly 0 0 0 1."""
        columns = matrices.transpose(0, 2, 1).astype(np.float32, order="C")
        columns[:, :, 3] = (0, 0, 0, 1)
        return self._accessor(columns.reshape(-1, 16), self.view(columns.tobytes()), False, False)

    def packed(self, values: Floats, *, shorts: bool = False, bounds: bool = False) -> int:
        values = normalized(values, np.int16) if shorts else values.astype(np.float32, copy=False)
        key = (values.tobytes(), values.shape[1], values.itemsize, bounds)
        if key not in self._known:
            if self._packed_view is None:
                self._packed_view = len(self.views)
                self.views.append({"buffer": 0})
            self._known[key] = self._accessor(values, self._packed_view, shorts, bounds)
            self.accessors[-1]["byteOffset"] = len(self._packed)
            self._packed += key[0]
        return self._known[key]

    def close(self) -> None:
        if self._packed_view is not None:
            self.views[self._packed_view] |= self._append(bytes(self._packed))


def _nodes(model: Model) -> list[Json]:
    skeleton = model.skeleton
    nodes: list[Json] = [{"name": name} for name in skeleton.names]
    for path, default in (("translation", [0, 0, 0]), ("rotation", [0, 0, 0, 1]), ("scale", [1, 1, 1])):
        rounded = np.round(getattr(skeleton.rest, path).astype(float), 9) + 0.0
        for node, value in zip(nodes, rounded.tolist(), strict=True):
            if value != default:
                node[path] = value
    for child, parent in enumerate(skeleton.parents.tolist()):
        if parent >= 0:
            nodes[parent].setdefault("children", []).append(child)
    for number, mesh in enumerate(model.meshes):
        nodes[mesh.node]["mesh"] = number
        if mesh.skin is not None:
            nodes[mesh.node]["skin"] = mesh.skin
    return nodes


def _mesh(mesh: Mesh, buffer: _Buffer) -> Json:
    entry: Json = {"name": mesh.name, "primitives": [_primitive(p, mesh.quantized, buffer) for p in mesh.primitives]}
    if mesh.weights:
        entry["weights"] = [float(weight) for weight in mesh.weights]
    if mesh.target_names:
        entry["extras"] = {"targetNames": list(mesh.target_names)}
    return entry


def _primitive(primitive: Primitive, quantized: bool, buffer: _Buffer) -> Json:
    def small(values: Floats, dtype: Any, lowest: int = -1) -> Any:
        return dtype if quantized and values.min() >= lowest and values.max() <= 1 else None

    attributes = {"POSITION": buffer.attribute(primitive.positions, bounds=True)}
    if primitive.normals is not None:
        attributes["NORMAL"] = buffer.attribute(primitive.normals, scaled_to=np.int8 if quantized else None)
    for number, uv in enumerate(primitive.uvs):
        attributes[f"TEXCOORD_{number}"] = buffer.attribute(uv, scaled_to=small(uv, np.uint16, 0))
    for number, color in enumerate(primitive.colors):
        attributes[f"COLOR_{number}"] = buffer.attribute(np.clip(color, 0, 1), scaled_to=np.uint16)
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
        scaled_to = small(primitive.target_positions, np.int16)
        entry["targets"] = [
            {"POSITION": buffer.attribute(offsets, scaled_to=scaled_to, bounds=True)}
            for offsets in primitive.target_positions
        ]
        if primitive.target_normals is not None:
            scaled_to = small(primitive.target_normals, np.int8)
            for target, offsets in zip(entry["targets"], primitive.target_normals, strict=True):
                target["NORMAL"] = buffer.attribute(offsets, scaled_to=scaled_to)
    return entry


def _textures(textures: tuple[Texture, ...], buffer: _Buffer) -> Json:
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


def _animation(clip: Clip, model: Model, buffer: _Buffer) -> Json:
    materials = {material.get("name"): number for number, material in enumerate(model.materials)}
    samplers: dict[tuple[int, int, str], int] = {}
    inputs: dict[bytes, int] = {}
    channels = []
    for track in clip.tracks:
        width = 1 if track.path == "weights" else track.values.shape[-1]
        if (times := inputs.get(key := track.times.tobytes() + track.times.dtype.char.encode())) is None:
            times = inputs[key] = buffer.packed(track.times.reshape(-1, 1), bounds=True)
        values = buffer.packed(track.values.reshape(-1, width), shorts=track.quantized)
        sampler = samplers.setdefault((times, values, track.interpolation), len(samplers))
        channels.append({"sampler": sampler, "target": _target(track, model, materials)})
    entries = [
        {"input": i, "output": o, **({} if kind == "LINEAR" else {"interpolation": kind})} for i, o, kind in samplers
    ]
    return {"name": clip.name, "channels": channels, "samplers": entries}


def _target(track: Track, model: Model, materials: dict[Any, int]) -> Json:
    if not track.is_material:
        return {"node": model.skeleton.index[track.target], "path": track.path}
    pointer = f"/materials/{materials[track.target]}{track.path}"
    return {"path": "pointer", "extensions": {"KHR_animation_pointer": {"pointer": pointer}}}


def _extensions(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value.get("extensions", ())
        value = [item for key, item in value.items() if key != "extras"]
    if isinstance(value, list):
        for item in value:
            yield from _extensions(item)
