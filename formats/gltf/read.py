"""Reads a .glb or .gltf file as a `Model`."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np

from ...core.arrays import Floats, Ints
from ...core.clip import Clip, Track
from ...core.instances import Instances
from ...core.model import Mesh, Model, Primitive, Skin, Texture
from ...core.problem import KitbakeError
from ...core.skeleton import Skeleton
from ..index import FORMAT
from .container import FLOAT, GltfFile, blamed_on, check_nesting, index_into, natural
from .materials import texture_places
from .nodes import node_names, node_parents, number_rows, parents_first, rest_pose, unique_names
from .write import Json, Target

_IMAGE_EXTENSIONS = ("EXT_texture_webp", "EXT_texture_avif", "KHR_texture_basisu")
# These change nothing about geometry or motion, or are understood.
_READABLE_EXTENSIONS = (
    "EXT_meshopt_compression",
    "KHR_animation_pointer",
    "KHR_lights_punctual",
    "KHR_materials_",
    "KHR_mesh_quantization",
    "KHR_texture_transform",
    *_IMAGE_EXTENSIONS,
)
_MESH_EXTENSIONS = ("KHR_draco_mesh_compression", "EXT_mesh_gpu_instancing")
_TRACK_WIDTHS = {"translation": 3, "rotation": 4, "scale": 3}
_MIME_TYPES = {".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".webp": "image/webp", ".ktx2": "image/ktx2"}
_TRIANGLES, _STRIP, _FAN = 4, 5, 6

Decoded = TypeVar("Decoded")


def read_model(path: Path) -> Model:
    """Read a file, or raise KitbakeError.

    Arrays are shared wherever the file shares accessors, so leave them unchanged. The nodes of the instances that an
    export has written are no part of the skeleton: their parent's mesh holds them.
    """
    return decode_model(GltfFile(path))


def decode_model(file: GltfFile, *, meshes: bool = True) -> Model:
    """Return an open file as a model, or raise KitbakeError.

    Without `meshes` it has none, and extensions that concern only meshes are no obstacle.
    """
    with blamed_on(file.path):
        if name := unreadable_extension(file, meshes=meshes):
            cause = f"It requires the extension {name[:80]}, which Kitbake cannot read."
            raise KitbakeError("unknown-extension", str(file.path), cause, "Export it without that extension.")
        return _ModelReader(file).model(meshes)


def unreadable_extension(file: GltfFile, *, meshes: bool = True) -> str | None:
    """Return the first extension that the file requires and `decode_model` cannot read, or None."""
    readable = _READABLE_EXTENSIONS if meshes else _READABLE_EXTENSIONS + _MESH_EXTENSIONS
    required: list[str] = file.document.get("extensionsRequired", [])
    return next((name for name in required if not name.startswith(readable)), None)


def kitbake_extras(file: GltfFile) -> Json:
    """Return `asset.extras.kitbake`, which is empty for other tools' files. Raise KitbakeError for a newer format."""
    extras = file.document["asset"].get("extras")
    ours = extras.get("kitbake") if isinstance(extras, dict) else None
    if not isinstance(ours, dict):
        return {}
    if natural(ours.get("format", FORMAT)) > FORMAT:
        cause = f"It has format {ours['format']}, and this Kitbake reads up to {FORMAT}."
        raise KitbakeError("newer-index", str(file.path), cause, "Update Kitbake.")
    check_nesting(ours)
    return ours


def channel_target(channel: Json) -> Target | None:
    """Return the node's or material's property that a channel moves, or None if it moves anything else."""
    target = channel["target"]
    path = target["path"]
    if path == "pointer":
        steps = target["extensions"]["KHR_animation_pointer"]["pointer"].split("/", 3)[1:]
        kind, number, path = [*steps, "", ""][:3]
        if kind not in ("nodes", "materials") or not (number.isascii() and number.isdigit() and path):
            return None
        if kind == "materials":
            return kind, int(number), f"/{path}"
        target = {"node": int(number)}
    known = "node" in target and (path in _TRACK_WIDTHS or path == "weights")
    return ("nodes", natural(target["node"]), path) if known else None


def instance_nodes(file: GltfFile) -> dict[int, list[int]]:
    """Return the children of each node that the extras list under `instances`, if they are no more than that."""
    if not isinstance(listed := kitbake_extras(file).get("instances"), list):
        return {}
    nodes, meshes, names = file.entries("nodes"), file.entries("meshes"), set(listed)
    targets = (channel_target(channel) for entry in file.entries("animations") for channel in entry["channels"])
    moved = {target[1] for target in targets if target and target[0] == "nodes"}
    moved.update(natural(joint) for skin in file.entries("skins") for joint in skin["joints"])
    still = {number for number, mesh in enumerate(meshes) if not any("targets" in each for each in mesh["primitives"])}

    def is_instance(number: int) -> bool:
        node = file.entry("nodes", number)
        is_plain = node.keys() <= {"name", "mesh", "translation", "rotation", "scale"}
        return is_plain and node.get("mesh") in still and number not in moved

    holders = (number for number, node in enumerate(nodes) if node.get("name") in names and "mesh" not in node)
    found = {number: [natural(child) for child in nodes[number].get("children", ())] for number in holders}
    return {holder: children for holder, children in found.items() if children and all(map(is_instance, children))}


def image_type(image: Json) -> str:
    """Return an image's MIME type: the stated one, else what its URI shows, else PNG."""
    uri = image.get("uri", "")
    embedded = uri[5:100].partition(";")[0] if uri.startswith("data:image/") else None
    return str(image.get("mimeType") or embedded or _MIME_TYPES.get(Path(uri[-10:]).suffix.lower(), "image/png"))


def _extras(entry: Json) -> Json:
    """Return a copy of an entry's extras, or none if they are no object."""
    if not isinstance(extras := entry.get("extras"), dict):
        return {}
    check_nesting(extras)
    return dict(extras)


class _ModelReader:
    """This decodes one file. It sorts the nodes parents first, and decodes what the file shares only once."""

    def __init__(self, file: GltfFile) -> None:
        self.file = file
        self.nodes = file.entries("nodes")
        self.names = {"nodes": node_names(file)}
        self.names["materials"] = unique_names(file.entries("materials"), "material")
        self.parents = node_parents(self.nodes)
        self.instances = instance_nodes(file)
        folded = {node for children in self.instances.values() for node in children}
        self.order = [node for node in parents_first(self.parents) if node not in folded]
        self.sorted_number = {-1: -1} | {old: new for new, old in enumerate(self.order)}
        self._decoded: dict[Hashable, Any] = {}
        self._times: dict[int, Floats] = {}
        self._meshes: dict[tuple[int, int | None], Mesh] = {}
        self._images: dict[int, Texture] = {}

    def model(self, with_meshes: bool) -> Model:
        extras = {key: value for key, value in kitbake_extras(self.file).items() if key != "instances"}
        skeleton = Skeleton(
            tuple(self.names["nodes"][old] for old in self.order),
            np.array([self.sorted_number[self.parents[old]] for old in self.order], dtype=int),
            rest_pose([self.nodes[old] for old in self.order]),
        )
        skins = tuple(self.skin(entry) for entry in self.file.entries("skins"))
        meshes = tuple(self.mesh_of(node, skins) for node in self.shown_mesh_nodes() if with_meshes)
        textures = tuple(self.texture(entry) for entry in self.file.entries("textures"))
        animations = self.file.entries("animations")
        clips = tuple(
            Clip(name, tuple(self.tracks(entry)))
            for name, entry in zip(unique_names(animations, "animation"), animations, strict=True)
        )
        node_extras = {
            name: own for name, node in zip(self.names["nodes"], self.nodes, strict=True) if (own := _extras(node))
        }
        return Model(skeleton, meshes, skins, self.materials(), textures, clips, extras, node_extras)

    def once(self, key: Hashable, decode: Callable[[], Decoded]) -> Decoded:
        """Return what `decode` has returned for this key, and call it only the first time."""
        if key not in self._decoded:
            self._decoded[key] = decode()
        return cast(Decoded, self._decoded[key])

    def floats(self, accessor: int) -> Floats:
        return self.once(("floats", accessor), lambda: self.file.floats(accessor))

    def skin(self, entry: Json) -> Skin:
        joints = np.array(
            [self.sorted_number[index_into(self.nodes, joint, "nodes")] for joint in entry["joints"]], dtype=int
        )
        self.file.spend(64 * len(joints))
        if "inverseBindMatrices" not in entry:
            return Skin(joints, np.tile(np.eye(4, dtype=np.float32), (len(joints), 1, 1)))
        matrices = self.floats(entry["inverseBindMatrices"])[: len(joints)]
        if matrices.shape != (len(joints), 16):
            raise ValueError("a skin lacks a matrix for each joint")
        return Skin(joints, matrices.reshape(-1, 4, 4).transpose(0, 2, 1).copy())

    def shown_mesh_nodes(self) -> list[int]:
        """Return the default scene's nodes that have a mesh, in the order of the file's meshes, and then instances."""
        shown = set(self.order)
        if self.file.entries("scenes"):
            shown = set(self.file.entry("scenes", self.file.document.get("scene", 0)).get("nodes", ()))
            for node in self.order:
                if self.parents[node] in shown:
                    shown.add(node)
        nodes = [node for node in self.order if node in shown and "mesh" in self.nodes[node]]
        holders = [node for node in self.instances if node in shown]
        return sorted(nodes, key=lambda node: natural(self.nodes[node]["mesh"])) + holders

    def mesh_of(self, number: int, skins: tuple[Skin, ...]) -> Mesh:
        """Return the mesh of the node with this number, with the node's skin and morph weights."""
        if children := self.instances.get(number):
            nodes = [self.nodes[child] for child in children]
            names = tuple(self.names["nodes"][child] for child in children)
            instances = Instances(names, tuple(self.mesh_with(node, None, skins) for node in nodes), rest_pose(nodes))
            return Mesh(self.names["nodes"][number], self.sorted_number[number], instances)
        node = self.nodes[number]
        mesh = self.mesh_with(node, index_into(skins, node["skin"], "skins") if "skin" in node else None, skins)
        self.file.spend(64 * (len(mesh.primitives) + len(mesh.weights)))
        weights = _weights(node, len(mesh.weights)) if "weights" in node else mesh.weights
        return replace(
            mesh, name=mesh.name or self.names["nodes"][number], node=self.sorted_number[number], weights=weights
        )

    def mesh_with(self, node: Json, skin: int | None, skins: tuple[Skin, ...]) -> Mesh:
        key = (natural(node["mesh"]), skin)
        if key not in self._meshes:
            mesh = self._meshes[key] = replace(self.mesh(key[0]), skin=skin)
            highest = (primitive.joints.max() for primitive in mesh.primitives if primitive.joints is not None)
            if skin is not None and any(joint >= len(skins[skin].joints) for joint in highest):
                raise ValueError(f"mesh {key[0]} uses a joint that its skin lacks")
        return self._meshes[key]

    def mesh(self, number: int) -> Mesh:
        entry = self.file.entry("meshes", number)
        drawn = [primitive for primitive in entry["primitives"] if "POSITION" in primitive["attributes"]]
        count = self.target_count(number)
        if any(len(primitive.get("targets", ())) not in (0, count) for primitive in drawn):
            raise ValueError(f"the primitives of mesh {number} differ in their number of morph targets")
        extras = _extras(entry)
        names = extras.pop("targetNames", None)
        named = isinstance(names, list) and len(names) == count
        quantized = any(
            self.file.entry("accessors", accessor)["componentType"] != FLOAT
            for primitive in drawn
            for name, accessor in primitive["attributes"].items()
            if name in ("POSITION", "NORMAL")
        )
        offsets = [accessor for p in drawn for target in p.get("targets", ()) for accessor in target.values()]
        is_sparse = any("sparse" in self.file.entry("accessors", accessor) for accessor in offsets)
        return Mesh(
            str(entry.get("name", "")),
            -1,
            tuple(self.primitive(primitive) for primitive in drawn),
            target_names=tuple(map(str, names)) if named else (),
            weights=_weights(entry, count),
            quantized=quantized and not self.file.is_compressed,  # Its targets are finer than shorts.
            sparse=is_sparse or len(set(offsets)) < len(offsets),
            extras=extras,
        )

    def target_count(self, mesh: int) -> int:
        primitives = self.file.entry("meshes", mesh)["primitives"]
        self.file.spend(64 * len(primitives))
        return max((len(primitive.get("targets", ())) for primitive in primitives), default=0)

    def primitive(self, entry: Json) -> Primitive:
        attributes = entry["attributes"]
        count = len(self.floats(attributes["POSITION"]))

        def attribute(name: str, *widths: int) -> Floats:
            return _fitting(self.floats(attributes[name]), name, count, widths)

        def numbered(prefix: str, *widths: int) -> list[Floats]:
            sets: list[Floats] = []
            while f"{prefix}_{len(sets)}" in attributes:
                sets.append(attribute(f"{prefix}_{len(sets)}", *widths))
            return sets

        def converted(prefix: str, convert: Callable[[list[Floats]], Decoded], *widths: int) -> Decoded:
            sets = numbered(prefix, *widths)

            def decode() -> Decoded:
                self.file.spend(16 * count * len(sets))
                return convert(sets)

            return self.once((prefix, *map(id, sets)), decode)

        def offsets(name: str) -> Floats:
            key = (name, count, *(target.get(name) for target in targets))
            return self.once(key, lambda: self.offsets(targets, name, count))

        if len(numbered("JOINTS", 4)) != len(numbered("WEIGHTS", 4)):
            raise ValueError("a primitive's joints and weights do not match")
        material = index_into(self.names["materials"], entry["material"], "materials") if "material" in entry else None
        targets = entry.get("targets", ())
        custom = {name: self.floats(accessor) for name, accessor in attributes.items() if name.startswith("_")}
        morphed = {name for target in targets for name in target if name in attributes}
        return Primitive(
            positions=attribute("POSITION", 3),
            triangles=self.once((entry.get("indices"), entry.get("mode"), count), lambda: self.triangles(entry, count)),
            normals=attribute("NORMAL", 3) if "NORMAL" in attributes else None,
            uvs=tuple(numbered("TEXCOORD", 2)),
            colors=converted("COLOR", _with_alpha, 3, 4),
            joints=converted("JOINTS", _joints, 4),
            weights=converted("WEIGHTS", lambda sets: np.concatenate(sets, axis=1) if sets else None, 4),
            target_positions=offsets("POSITION") if targets else None,
            target_normals=offsets("NORMAL") if "NORMAL" in morphed else None,
            material=material,
            tangents=attribute("TANGENT", 4) if "TANGENT" in attributes else None,
            target_tangents=offsets("TANGENT") if "TANGENT" in morphed else None,
            attributes={
                name: values for name, values in custom.items() if values.shape[0] == count and values.shape[1] <= 4
            },
        )

    def offsets(self, targets: list[Json], name: str, count: int) -> Floats:
        """Return one attribute of all morph targets as (targets, vertices, 3).

        They are decoded one at a time and not kept, since these are most of a large file.
        """
        self.file.spend(12 * count * len(targets))
        offsets = np.zeros((len(targets), count, 3), dtype=np.float32)
        for row, target in zip(offsets, targets, strict=True):
            if name in target:
                row[:] = _fitting(self.file.floats(target[name]), f"a morph target's {name}", count, (3,))
                self.file.spend(-row.nbytes)
        return offsets

    def triangles(self, entry: Json, count: int) -> Ints:
        """Return (triangles, 3) vertex numbers, also for a strip or a fan. Points and lines have none."""
        self.file.spend(12 * count)
        indices = self.file.stored(entry["indices"]) if "indices" in entry else np.arange(count, dtype="u4")[:, None]
        if indices.dtype.kind != "u" or indices.shape[1] != 1 or indices.max() >= count:
            raise ValueError("a primitive has an index that is no vertex of it")
        corners = indices[:, 0].astype(np.int32)
        mode = entry.get("mode", _TRIANGLES)
        if mode == _TRIANGLES:
            return corners[: len(corners) // 3 * 3].reshape(-1, 3)
        first = np.arange(len(corners) - 2 if mode in (_STRIP, _FAN) else 0)
        # Every other triangle of a strip swaps two corners, so that all face one way. A fan's all end at corner 0.
        odd = first % 2
        columns = (first, first + 1 + odd, first + 2 - odd) if mode == _STRIP else (first + 1, first + 2, first * 0)
        return corners[np.stack(columns, axis=1)]

    def materials(self) -> tuple[Json, ...]:
        materials = self.file.entries("materials")
        check_nesting(materials)
        for material in materials:
            number_rows([material.get("pbrMetallicRoughness", {}).get("baseColorFactor", (1,) * 4)], 4, "a base colour")
            number_rows([material.get("emissiveFactor", (0,) * 3)], 3, "an emission colour")
            for owner, key in texture_places(material):
                owner[key]["index"] = index_into(
                    self.file.document.get("textures", ()), owner[key]["index"], "textures"
                )
        return tuple({**entry, "name": name} for entry, name in zip(materials, self.names["materials"], strict=True))

    def texture(self, entry: Json) -> Texture:
        sampler = self.file.entry("samplers", entry["sampler"]) if "sampler" in entry else {}
        settings: dict[str, int] = {
            key: natural(sampler[key]) for key in ("magFilter", "minFilter", "wrapS", "wrapT") if key in sampler
        }
        for holder in (entry, *(entry.get("extensions", {}).get(name, {}) for name in _IMAGE_EXTENSIONS)):
            if "source" in holder:
                return replace(self.image(holder["source"]), sampler=settings)
        return Texture(str(entry.get("name", "")), "image/png", sampler=settings)

    def image(self, number: int) -> Texture:
        if number not in self._images:
            entry = self.file.entry("images", number)
            data, uri = b"", ""
            if "uri" not in entry:
                self.file.spend(len(self.file.view(entry["bufferView"])))
                data = bytes(self.file.view(entry["bufferView"]))
            elif entry["uri"].startswith("data:"):
                data = self.file.fetch(entry["uri"])
            else:
                uri = self.file.name_beside(entry["uri"])
            self._images[number] = Texture(str(entry.get("name", f"image_{number}")), image_type(entry), data, uri)
        return self._images[number]

    def tracks(self, animation: Json) -> Iterator[Track]:
        samplers = animation["samplers"]
        accessors = self.file.document.get("accessors", ())
        for channel in animation["channels"]:
            target = channel_target(channel)
            if target is None:
                continue
            kind, number, path = target
            name = self.names[kind][index_into(self.names[kind], number, kind)]
            sampler = samplers[index_into(samplers, channel["sampler"], "animation samplers")]
            interpolation = sampler.get("interpolation", "LINEAR")
            if interpolation not in ("LINEAR", "STEP", "CUBICSPLINE"):
                raise ValueError(f"the interpolation of '{name}' is unknown")
            times, values = self.times(sampler["input"]), self.floats(sampler["output"])
            self.file.spend(times.nbytes + values.nbytes)  # Shared here, but not once they are played or merged.
            shape = (len(times), 3) if interpolation == "CUBICSPLINE" else (len(times),)
            rows = len(times) * (3 if interpolation == "CUBICSPLINE" else 1)
            if path == "weights":
                node = self.nodes[number]
                width = self.target_count(node["mesh"]) if "mesh" in node else values.size // rows
            else:
                width = _TRACK_WIDTHS.get(path) or int(values.shape[1])
            if values.size != rows * width:
                raise ValueError(f"the {path} track of '{name}' lacks a value for each key")
            quantized = path == "rotation" and accessors[int(sampler["output"])]["componentType"] != FLOAT
            yield Track(name, path, times, values.reshape(*shape, width), interpolation, quantized)

    def times(self, accessor: int) -> Floats:
        if accessor not in self._times:
            times = self.floats(accessor)
            if times.shape[1] != 1 or (len(times) > 1 and (times[1:] < times[:-1]).any()):
                raise ValueError(f"the key times in accessor {accessor} do not increase")
            self._times[accessor] = times[:, 0]
        return self._times[accessor]


def _with_alpha(colors: list[Floats]) -> tuple[Floats, ...]:
    return tuple(np.pad(color, ((0, 0), (0, 4 - color.shape[1])), constant_values=1) for color in colors)


def _joints(sets: list[Floats]) -> Ints | None:
    if any(joints.min() < 0 or joints.max() > 65535 for joints in sets):
        raise ValueError("a primitive's joints and weights do not match")
    return np.concatenate(sets, axis=1).astype(np.int32) if sets else None


def _weights(entry: Json, count: int) -> tuple[float, ...]:
    """Return the morph weights of a node or a mesh, which are 0 unless it states them."""
    if not count or "weights" not in entry:
        return (0.0,) * count
    return tuple(number_rows([entry["weights"]], count, "a list of morph weights")[0].tolist())


def _fitting(values: Floats, name: str, count: int, widths: tuple[Any, ...]) -> Floats:
    if len(values) != count or values.shape[1] not in widths:
        raise ValueError(f"{name} does not hold one fitting value for each vertex")
    return values
