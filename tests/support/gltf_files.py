"""glTF files for tests: a model with one of everything, and documents put together by hand. Needs no Blender."""

import base64
import json
import struct

import numpy as np

from kitbake.core.clip import Clip, Track
from kitbake.core.model import Mesh, Model, Primitive, Skin, Texture
from kitbake.core.pose import Pose
from kitbake.core.skeleton import Skeleton
from kitbake.formats.gltf.materials import BLANK_TEXTURE
from kitbake.formats.gltf.write import encode_glb

from . import puppet
from .distance import unit

_COMPONENTS = {"int8": 5120, "uint8": 5121, "int16": 5122, "uint16": 5123, "uint32": 5125, "float32": 5126}
_TYPES = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"}


def write_model(path, model):
    path.write_bytes(b"".join(encode_glb(model)))
    return path


def parts_of(path):
    """A .glb file's document and its binary chunk."""
    data = path.read_bytes()
    (length,) = struct.unpack_from("<I", data, 12)
    return json.loads(data[20 : 20 + length]), data[28 + length :]


def document_of(path):
    return parts_of(path)[0]


def glb(document, binary=b""):
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    binary += bytes(-len(binary) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text
    chunks += struct.pack("<I4s", len(binary), b"BIN\0") + binary if binary else b""
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


def edit(path, change):
    """Call `change` on the document of a .glb file, and save it."""
    document, binary = parts_of(path)
    change(document)
    path.write_bytes(glb(document, binary))
    return path


def exported_puppet(folder):
    """The puppet, with the names and notes that an export gives its files."""
    index = json.loads((puppet.build(folder) / "puppet.kit.json").read_bytes())

    def mark(file, name=None, **notes):
        def change(document):
            document["asset"]["extras"] = {"kitbake": {"format": 1, "tree": index["tree"], **notes}}
            for animation in document.get("animations", ()):
                animation["name"] = name

        edit(folder / file, change)

    mark(index["model"], role="model")
    for name, clip in index["clips"].items():
        mark(clip["file"], name, role="clip", mode=clip["mode"])
    for item in index["items"].values():
        mark(item["file"], role="item", **({"tree": None} if item["kind"] == "rigid" else {}))
        for name, file in item.get("clips", {}).items():
            mark(file, name, role="item-clip", mode="frames")
    return folder


class Sketch:
    """A document with one node, to which a test adds data exactly as it wants it stored."""

    def __init__(self, **document):
        self.binary = b""
        self.json = {"asset": {"version": "2.0"}, "scene": 0, "scenes": [{"nodes": [0]}], "nodes": [{"name": "a"}]}
        self.json |= document

    def add(self, kind, entry):
        self.json.setdefault(kind, []).append(entry)
        return len(self.json[kind]) - 1

    def view(self, data, **more):
        data = bytes(data)
        number = self.add("bufferViews", {"buffer": 0, "byteOffset": len(self.binary), "byteLength": len(data), **more})
        self.binary += data + bytes(-len(data) % 4)
        return number

    def accessor(self, values, dtype="float32", **more):
        """With `bufferView` given, the values only describe it. `bufferView=None` leaves that out."""
        rows = np.array(values, dtype).reshape(len(values), -1)
        entry = {"componentType": _COMPONENTS[dtype], "type": _TYPES[rows.shape[1]], "count": len(rows)}
        entry |= {"min": rows.min(axis=0).tolist(), "max": rows.max(axis=0).tolist(), **more}
        if "bufferView" not in more:
            entry["bufferView"] = self.view(rows.tobytes())
        return self.add("accessors", {key: value for key, value in entry.items() if value is not None})

    def mesh(self, attributes, node=0, **primitive):
        self.json["nodes"][node]["mesh"] = self.add("meshes", {"primitives": [{"attributes": attributes, **primitive}]})

    def animate(self, path, times, output, interpolation="LINEAR", node=0, name="clip"):
        animation = self.json.setdefault("animations", [{"name": name, "channels": [], "samplers": []}])[0]
        animation["channels"].append({"sampler": len(animation["samplers"]), "target": {"node": node, "path": path}})
        animation["samplers"].append({"input": self.accessor(times), "output": output, "interpolation": interpolation})

    def write(self, path):
        """A .gltf file has its buffer embedded."""
        buffer = {"byteLength": len(self.binary)}
        if path.suffix == ".gltf":
            buffer["uri"] = "data:application/octet-stream;base64," + base64.b64encode(self.binary).decode()
        document = self.json | ({"buffers": [buffer]} if self.binary else {})
        path.write_bytes(json.dumps(document).encode() if path.suffix == ".gltf" else glb(document, self.binary))
        return path


def rich_model(seed=0, *, quantized=False, influences=4):
    """Nine joints, a skinned mesh with shape keys, a rigid one, and random tracks of every kind."""
    chance = np.random.default_rng(seed)
    joints = [f"joint{number}" for number in range(9)]
    parents = np.array([-1, *(chance.integers(max(n - 2, 0), n + 1) for n in range(9)), 0, 5])
    rest = Pose(chance.normal(0, 0.3, (12, 3)), unit(chance.normal(size=(12, 4))), chance.uniform(0.8, 1.2, (12, 3)))
    for node in (0, 10):
        rest.translation[node], rest.rotation[node], rest.scale[node] = 0, (0, 0, 0, 1), 1
    tree = Skeleton(("root", *joints, "body", "prop"), parents, rest)
    skin = Skin(np.arange(1, 10), np.linalg.inv(tree.model_matrices(rest)[1:10]))

    def primitive(material, **more):
        surface = (unit(chance.normal(size=(5, 3))), (chance.random((5, 2)),) * 2, (chance.random((5, 4)),))
        corners = np.array([[0, 1, 2], [2, 3, 4], [4, 0, 1]])
        return Primitive(chance.normal(size=(5, 3)), corners, *surface, material=material, **more)

    def skinned(material):
        return primitive(
            material,
            joints=np.array([chance.permutation(9)[:influences] for _ in range(5)]),
            weights=chance.dirichlet(np.ones(influences), 5),
            target_positions=chance.uniform(-1, 1, (2, 5, 3)),
            target_normals=chance.uniform(-1, 1, (2, 5, 3)),
        )

    def track(target, path, width, interpolation):
        times = np.cumsum(chance.uniform(0.1, 0.5, chance.integers(2, 6))).astype(np.float32)
        shape = (len(times), 3, width) if interpolation == "CUBICSPLINE" else (len(times), width)
        values = unit(chance.normal(size=shape)) if path == "rotation" else chance.uniform(0.5, 1, shape)
        return Track(target, path, times, values, interpolation, quantized and path == "rotation")

    kinds = ["LINEAR", "STEP", "CUBICSPLINE"]
    paths = {"translation": 3, "rotation": 4, "scale": 3}
    tracks = [track(name, *pair, kinds[n % 3]) for pair in paths.items() for n, name in enumerate(joints[:7])]
    tracks += [track("body", "weights", 2, kinds[seed % 3]), track("plain", "/emissiveFactor", 3, "LINEAR")]
    further = {"tangents": np.tile([0.6, 0, 0.8, -1], (5, 1)), "attributes": {"_WIND": np.arange(10.0).reshape(5, 2)}}
    meshes = (
        Mesh("body_mesh", 10, (skinned(0), skinned(1)), 0, ("smile", "blink"), (0.0, 0.25), quantized),
        Mesh("prop_mesh", 11, (primitive(1, **further),), quantized=quantized, extras={"lod": [1, 2]}),
    )
    moved = {"index": 0, "texCoord": 1, "extensions": {"KHR_texture_transform": {"offset": [0.5, 0]}}}
    materials = (
        {"name": "painted", "pbrMetallicRoughness": {"baseColorTexture": moved}},
        {"name": "plain", "emissiveFactor": [0, 0, 1], "extensions": {"KHR_materials_ior": {"ior": 1.25}}},
    )
    texture = Texture("white", "image/png", BLANK_TEXTURE.data, sampler={"wrapS": 33071})
    return Model(tree, meshes, (skin,), materials, (texture,), (Clip("move", tuple(tracks)),), {"role": "model"})
