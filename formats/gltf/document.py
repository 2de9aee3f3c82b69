"""Extends an existing glTF document with parts of other files."""

import hashlib
import json
from collections.abc import Callable, Mapping
from copy import deepcopy
from pathlib import Path

from ...core.clip import Interpolation, Track
from ...core.problem import KitbakeError
from . import meshopt
from .container import GltfFile, check_nesting, element_bytes, natural
from .materials import texture_places
from .read import channel_target, image_type
from .write import Buffer, Chunk, Json, Target, add_entry, pack_glb, without_empty_lists

_ACCESSOR_ORDER = ("bufferView", "byteOffset", "count", "type", "componentType", "normalized", "min", "max")
_WHOLE = slice(None)


class _MergedBuffer(Buffer):
    """A merged file's buffer stores equal bytes once.

    It also has its own spelling of accessors and samplers, which keeps merged files the same from release to release.
    """

    def __init__(self, document: Json) -> None:
        super().__init__(document)
        self._stored: dict[bytes, Json] = {}

    def store(self, data: Chunk) -> Json:
        """Return a view of these bytes, and append them unless equal ones are there."""
        digest = hashlib.sha256(data).digest()
        if digest not in self._stored:
            self._stored[digest] = super().store(data)
        return dict(self._stored[digest])

    def _add_accessor(self, accessor: Json) -> int:
        return super()._add_accessor({key: accessor[key] for key in _ACCESSOR_ORDER if key in accessor})

    def _sampler(self, times: int, values: int, interpolation: Interpolation) -> Json:
        return {"input": times, "output": values, "interpolation": interpolation}


class Document:
    """A document starts as a copy of one file, with its buffers and images embedded, and grows.

    All that it starts with keeps its number, so extensions need not be understood. What meshopt has compressed is
    decoded. Use it inside `blamed_on`.
    """

    def __init__(self, file: GltfFile) -> None:
        check_nesting(file.document)
        self.json = deepcopy(file.document)
        self._buffer = _MergedBuffer(self.json)
        self._shared: dict[tuple[str, str], int] = {}  # An entry's number, by its kind and its JSON.
        self._accessor_copies: dict[tuple[Path, int], int] = {}
        self.json["bufferViews"] = []
        for key in self.json.keys() & ("extensionsUsed", "extensionsRequired"):
            self.json[key] = [name for name in self.json[key] if name != meshopt.EXTENSION]
        for number in range(len(file.entries("bufferViews"))):
            view = self._stored_view(file, number)
            self._shared.setdefault(("bufferViews", json.dumps(view, sort_keys=True)), self.add("bufferViews", view))
        for kind in ("accessors", "samplers"):
            for number, entry in enumerate(file.entries(kind)):
                self._shared.setdefault((kind, json.dumps(entry, sort_keys=True)), number)
        for number, image in enumerate(file.entries("images")):
            self.json["images"][number] = self._embedded_image(file, image)

    def add(self, kind: str, entry: Json) -> int:
        """Append an entry to a list such as "nodes", and return its number."""
        return add_entry(self.json, kind, entry)

    def share(self, kind: str, entry: Json, user: str = "") -> int:
        """Add an entry unless an equal one is there for the same `user`, and return its number."""
        key = (kind, json.dumps(entry, sort_keys=True) + user)
        if key not in self._shared:
            self._shared[key] = self.add(kind, entry)
        return self._shared[key]

    def declare(self, extension: str, *, required: bool = False) -> None:
        """List an extension as used, and if need be as required."""
        for key in ("extensionsUsed", "extensionsRequired") if required else ("extensionsUsed",):
            if extension not in self.json.setdefault(key, []):
                self.json[key].append(extension)

    def copy_mesh(self, file: GltfFile, number: int, material_of: Callable[[int], int]) -> int:
        """Copy a file's mesh as it is stored, and return its number here.

        `material_of` turns a material's number in that file into its number here.
        """
        mesh = deepcopy(file.entry("meshes", number))
        for primitive in mesh["primitives"]:
            for attributes in (primitive["attributes"], *primitive.get("targets", ())):
                attributes.update({name: self.copy_accessor(file, old) for name, old in attributes.items()})
            if "indices" in primitive:
                primitive["indices"] = self.copy_accessor(file, primitive["indices"])
            if "material" in primitive:
                primitive["material"] = material_of(natural(primitive["material"]))
        self._declare_extensions_of(file)
        return self.add("meshes", mesh)

    def copy_accessor(self, file: GltfFile, number: int) -> int:
        """Copy a file's accessor with its data, unless an equal one is here, and return its number here."""
        if (file.path, number) in self._accessor_copies:  # Many meshes may share it.
            return self._accessor_copies[file.path, number]
        accessor = deepcopy(file.entry("accessors", number))
        sparse = accessor.get("sparse", {})
        # Equal bytes are stored once, but glTF lets unlike accessors share a view only if it has a stride.
        user = json.dumps(accessor | {"bufferView": None}, sort_keys=True)
        for place in (accessor, sparse.get("indices", {}), sparse.get("values", {})):
            if "bufferView" in place:
                # A compressed file's views hold many accessors each.
                part = _take_part(file, accessor, place) if file.is_compressed else _WHOLE
                view = self._stored_view(file, place["bufferView"], part)
                place["bufferView"] = self.share("bufferViews", view, user)
        self._accessor_copies[file.path, number] = self.share("accessors", accessor)
        return self._accessor_copies[file.path, number]

    def copy_material(self, file: GltfFile, number: int) -> int:
        """Copy a file's material with its textures, and return its number here."""
        material = deepcopy(file.entry("materials", number))
        for owner, key in texture_places(material):
            texture = deepcopy(file.entry("textures", owner[key]["index"]))
            if "sampler" in texture:
                texture["sampler"] = self.share("samplers", file.entry("samplers", texture["sampler"]))
            for holder in (texture, *texture.get("extensions", {}).values()):
                if "source" in holder:
                    image = self._embedded_image(file, file.entry("images", holder["source"]))
                    images = self.json.get("images", [])
                    holder["source"] = images.index(image) if image in images else self.add("images", image)
            owner[key]["index"] = self.share("textures", texture)
        self._declare_extensions_of(file)
        return self.add("materials", material)

    def set_tracks(self, animation: Json, tracks: Mapping[Target, Track]) -> None:
        """Put tracks into an animation, in place of any channels that it has for their targets."""
        channels = [channel for channel in animation.get("channels", ()) if channel_target(channel) not in tracks]
        samplers = animation.setdefault("samplers", [])
        if any(track.path != "weights" and track.values.shape[-1] > 4 for track in tracks.values()):
            raise ValueError("a track's values are matrices")
        channels += self._buffer.channels(tracks.items(), samplers)
        animation["channels"] = channels
        if any(kind == "materials" for kind, _, _ in tracks):
            self.declare("KHR_animation_pointer")

    def encode(self) -> list[Chunk]:
        """Return the .glb file in pieces. Call it once, at the end."""
        chunks = self._buffer.close()
        return pack_glb(without_empty_lists(self.json), chunks)

    def _stored_view(self, file: GltfFile, number: int, part: slice = _WHOLE) -> Json:
        """Store the bytes of a file's buffer view, and return a view of them that is not yet in the document."""
        view = dict(file.entry("bufferViews", number))
        extensions = {name: own for name, own in view.pop("extensions", {}).items() if name != meshopt.EXTENSION}
        for name, extension in extensions.items():
            if "buffer" in extension:
                cause = f"Its buffers are compressed with {name[:80]}."
                raise KitbakeError("unknown-extension", str(file.path), cause, "Merge first, and compress the result.")
        data = file.view(number)[part]
        file.spend(len(data))
        return view | self._buffer.store(data) | ({"extensions": extensions} if extensions else {})

    def _embedded_image(self, file: GltfFile, image: Json) -> Json:
        """Store the bytes of a file's image, and return an entry for it that is not yet in the document."""
        if "uri" not in image:
            return image | {"bufferView": self.share("bufferViews", self._stored_view(file, image["bufferView"]))}
        data = file.fetch(image["uri"])
        file.spend(len(data))
        view = self.share("bufferViews", self._buffer.store(data))
        without_uri = {key: item for key, item in image.items() if key != "uri"}
        return without_uri | {"mimeType": image_type(image), "bufferView": view}

    def _declare_extensions_of(self, file: GltfFile) -> None:
        for name in file.document.get("extensionsUsed", ()):
            if name not in ("KHR_animation_pointer", meshopt.EXTENSION):
                self.declare(name, required=name in file.document.get("extensionsRequired", ()))


def _take_part(file: GltfFile, accessor: Json, place: Json) -> slice:
    """Return the bytes of its view that an accessor, or a `place` of its sparse data, takes, and drop its offset."""
    start = natural(place.pop("byteOffset", 0))
    count = accessor["count"] if place is accessor else accessor["sparse"]["count"]
    is_index = place is not accessor and "componentType" in place
    size = element_bytes(place | {"type": "SCALAR"} if is_index else accessor)
    stride = file.entry("bufferViews", place["bufferView"]).get("byteStride") or size
    return slice(start, start + natural(count) * natural(stride))
