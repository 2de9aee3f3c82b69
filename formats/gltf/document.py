"""A glTF document that grows. All that it starts with keeps its number, so extensions need not be understood."""

import hashlib
import json
from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

import numpy as np

from ...core.arrays import Floats
from ...core.clip import Track
from ...core.problem import KitbakeError
from .container import FLOAT, GltfFile, check_nesting, natural
from .materials import texture_places
from .read import channel_target, image_type
from .write import Chunk, Json, normalized, pack_glb

# ("nodes", number, path) or ("materials", number, pointer below it)
Target = tuple[str, int, str]

_SHORT = 5122
_TYPES = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4"}


class Document:
    def __init__(self, file: GltfFile) -> None:
        check_nesting(file.document)
        self.json = deepcopy(file.document)
        self._chunks: list[Chunk] = []
        self._size = 0
        self._places: dict[bytes, int] = {}
        self._shared: dict[tuple[str, str], int] = {}
        self._keys: list[bytes] = []
        self._keys_size = 0
        self._keys_view: int | None = None
        self._key_accessors: dict[tuple[Any, ...], int] = {}
        self.json["bufferViews"] = []
        for number in range(len(file.entries("bufferViews"))):
            view = self._view_of(file, number)
            self._shared.setdefault(("bufferViews", json.dumps(view, sort_keys=True)), self.add("bufferViews", view))
        for kind in ("accessors", "samplers"):
            for number, entry in enumerate(file.entries(kind)):
                self._shared.setdefault((kind, json.dumps(entry, sort_keys=True)), number)
        for number, image in enumerate(file.entries("images")):
            self.json["images"][number] = self._image_of(file, image)

    def add(self, kind: str, entry: Json) -> int:
        self.json.setdefault(kind, []).append(entry)
        return len(self.json[kind]) - 1

    def share(self, kind: str, entry: Json, user: str = "") -> int:
        """Add an entry unless an equal one is there, for the same `user`."""
        key = (kind, json.dumps(entry, sort_keys=True) + user)
        if key not in self._shared:
            self._shared[key] = self.add(kind, entry)
        return self._shared[key]

    def declare(self, extension: str, *, required: bool = False) -> None:
        for key in ("extensionsUsed", "extensionsRequired")[: 1 + required]:
            if extension not in self.json.setdefault(key, []):
                self.json[key].append(extension)

    def copy_mesh(self, file: GltfFile, number: int, material_of: Callable[[int], int]) -> int:
        mesh = deepcopy(file.entry("meshes", number))
        for primitive in mesh["primitives"]:
            for attributes in (primitive["attributes"], *primitive.get("targets", ())):
                attributes.update({name: self.copy_accessor(file, old) for name, old in attributes.items()})
            if "indices" in primitive:
                primitive["indices"] = self.copy_accessor(file, primitive["indices"])
            if "material" in primitive:
                primitive["material"] = material_of(natural(primitive["material"]))
        self._declare_those_of(file)
        return self.add("meshes", mesh)

    def copy_accessor(self, file: GltfFile, number: int) -> int:
        accessor = deepcopy(file.entry("accessors", number))
        sparse = accessor.get("sparse", {})
        # Equal bytes are stored once, but glTF lets unlike accessors share a view only if it has a stride.
        user = json.dumps(accessor | {"bufferView": None}, sort_keys=True)
        for place in (accessor, sparse.get("indices", {}), sparse.get("values", {})):
            if "bufferView" in place:
                place["bufferView"] = self.share("bufferViews", self._view_of(file, place["bufferView"]), user)
        return self.share("accessors", accessor)

    def copy_material(self, file: GltfFile, number: int) -> int:
        material = deepcopy(file.entry("materials", number))
        for owner, key in texture_places(material):
            texture = deepcopy(file.entry("textures", owner[key]["index"]))
            if "sampler" in texture:
                texture["sampler"] = self.share("samplers", file.entry("samplers", texture["sampler"]))
            for holder in (texture, *texture.get("extensions", {}).values()):
                if "source" in holder:
                    image = self._image_of(file, file.entry("images", holder["source"]))
                    images = self.json.get("images", [])
                    holder["source"] = images.index(image) if image in images else self.add("images", image)
            owner[key]["index"] = self.share("textures", texture)
        self._declare_those_of(file)
        return self.add("materials", material)

    def set_tracks(self, animation: Json, tracks: Mapping[Target, Track]) -> None:
        """In place of any channels that the animation has for these targets."""
        channels = [channel for channel in animation.get("channels", ()) if channel_target(channel) not in tracks]
        samplers = animation.setdefault("samplers", [])
        known: dict[tuple[int, int, str], int] = {}
        for (kind, number, path), track in tracks.items():
            rows = track.values.reshape(-1, 1 if path == "weights" else track.values.shape[-1])
            times = self._key_accessor(track.times.reshape(-1, 1), bounds=True)
            key = (times, self._key_accessor(rows, shorts=track.quantized), track.interpolation)
            if key not in known:
                known[key] = len(samplers)
                samplers.append(dict(zip(("input", "output", "interpolation"), key, strict=True)))
            target: Json = {"node": number, "path": path}
            if kind == "materials":
                self.declare("KHR_animation_pointer")
                pointer = {"pointer": f"/materials/{number}{path}"}
                target = {"path": "pointer", "extensions": {"KHR_animation_pointer": pointer}}
            channels.append({"sampler": known[key], "target": target})
        animation["channels"] = channels

    def encode(self) -> list[Chunk]:
        if self._keys_view is not None:
            self.json["bufferViews"][self._keys_view] = self._stored(b"".join(self._keys))
        self.json["buffers"] = [{"byteLength": self._size}] if self._size else []
        return pack_glb({key: value for key, value in self.json.items() if value != []}, self._chunks)

    def _stored(self, data: Chunk) -> Json:
        digest = hashlib.sha256(data).digest()
        if digest not in self._places:
            self._places[digest] = self._size
            self._chunks += [data, bytes(-len(data) % 4)]
            self._size += len(data) + -len(data) % 4
        return {"buffer": 0, "byteOffset": self._places[digest], "byteLength": len(data)}

    def _view_of(self, file: GltfFile, number: int) -> Json:
        view = file.entry("bufferViews", number)
        for name, extension in view.get("extensions", {}).items():
            if "buffer" in extension:
                cause = f"Its buffers are compressed with {name[:80]}."
                raise KitbakeError("unknown-extension", str(file.path), cause, "Merge first, and compress the result.")
        file.spend(len(file.view(number)))
        return view | self._stored(file.view(number))

    def _image_of(self, file: GltfFile, image: Json) -> Json:
        if "uri" not in image:
            return image | {"bufferView": self.share("bufferViews", self._view_of(file, image["bufferView"]))}
        data = file.fetch(image["uri"])
        file.spend(len(data))
        view = self.share("bufferViews", self._stored(data))
        return {key: item for key, item in image.items() if key != "uri"} | {
            "mimeType": image_type(image),
            "bufferView": view,
        }

    def _declare_those_of(self, file: GltfFile) -> None:
        for name in file.document.get("extensionsUsed", ()):
            if name != "KHR_animation_pointer":
                self.declare(name, required=name in file.document.get("extensionsRequired", ()))

    def _key_accessor(self, rows: Floats, *, shorts: bool = False, bounds: bool = False) -> int:
        if rows.shape[1] not in _TYPES:
            raise ValueError("a track's values are matrices")
        rows = normalized(rows, np.int16) if shorts else rows.astype(np.float32, copy=False)
        data = rows.tobytes()
        key = (data, rows.shape[1], shorts, bounds)
        if key not in self._key_accessors:
            if self._keys_view is None:
                self._keys_view = self.add("bufferViews", {})
            accessor: Json = {"bufferView": self._keys_view, "byteOffset": self._keys_size, "count": len(rows)}
            accessor |= {"type": _TYPES[rows.shape[1]], "componentType": _SHORT if shorts else FLOAT}
            accessor |= {"normalized": True} if shorts else {}
            accessor |= {"min": [float(rows.min())], "max": [float(rows.max())]} if bounds else {}
            self._key_accessors[key] = self.add("accessors", accessor)
            self._keys.append(data)
            self._keys_size += len(data)
        return self._key_accessors[key]
