"""Encodes a model as one FBX file."""

from collections.abc import Sequence

from ...core.arrays import Floats
from ...core.model import Model
from .binary import Element, fields
from .document import SCENE, Document, Id, prop, properties, user_properties
from .geometry import add_geometry, add_shapes, add_skin, matrix_values
from .materials import PLAIN, add_material
from .rig import bind_matrices
from .space import Space
from .stamp import Stamp, comment_of, sign
from .take import PROPERTIES, Timing, add_take

_AS_MATRICES = 1  # The InheritType by which a child's matrix is multiplied by its parent's, as in glTF.


def encode_fbx(model: Model, space: Space, stamp: Stamp, timing: Timing | None = None) -> bytearray:
    """Return the file of a model that has no skin, or that a `Rig` has made. With a `timing`, its clip is the take.

    Its textures need a `uri`, and its `unrendered` nodes are hidden.
    """
    document = Document()
    document.settings += space.settings()
    skeleton = model.skeleton
    nodes = _add_nodes(document, model, space)
    binds = space.matrices(bind_matrices(skeleton))
    joints = {nodes[node]: skeleton.names[node] for skin in model.skins for node in skin.joints}

    materials: dict[int | None, Id] = {}
    geometries: dict[object, Id] = {}
    channels = {}
    for mesh in model.meshes:
        own = {p.material: PLAIN if p.material is None else model.materials[p.material] for p in mesh.primitives}
        # A skin and shapes belong to a geometry, and not to its node.
        key = tuple(mesh.primitives) if mesh.skin is None and not mesh.weights else mesh
        if key not in geometries:
            geometries[key] = add_geometry(document, mesh, own, space)
        geometry = geometries[key]
        document.connect(geometry, nodes[mesh.node])
        for number, material in own.items():
            if number not in materials:
                materials[number] = add_material(document, material, model.textures)
            document.connect(materials[number], nodes[mesh.node])
        if mesh.skin is not None:
            document.connect(add_skin(document, mesh, joints, binds), geometry)
        if mesh.weights:
            channels[skeleton.names[mesh.node]] = add_shapes(document, mesh, geometry, space)
    if joints:
        _add_bind_pose(document, nodes, binds)
    if timing:
        add_take(document, model.clips[0], timing, dict(zip(skeleton.names, nodes, strict=True)), channels, space)
    data = document.encode(comment_of(stamp))
    sign(data)
    return data


def _add_nodes(document: Document, model: Model, space: Space) -> list[Id]:
    skeleton = model.skeleton
    meshes = {mesh.node: mesh for mesh in model.meshes}
    joints = {node for skin in model.skins for node in skin.joints.tolist()}
    nodes: list[Id] = []
    for node, (name, parent) in enumerate(zip(skeleton.names, skeleton.parents, strict=True)):
        kind = "Mesh" if node in meshes else "LimbNode" if node in joints else "Null"
        extras = (meshes[node].extras if node in meshes else {}) | model.node_extras.get(name, {})
        rows = [prop("InheritType", "enum", _AS_MATRICES), prop("DefaultAttributeIndex", "int", 0)]
        for path, label in PROPERTIES.items():
            (values,) = space.transform(path, getattr(skeleton.rest, path)[[node]])
            rows.append(prop(label, label, *values.tolist(), flags="A"))
        rows.append(prop("Visibility", "Visibility", float(name not in model.unrendered), flags="A"))
        children = [*fields(Version=232), properties(*rows, *user_properties(extras))]
        nodes.append(document.add("Model", name, kind, children))
        document.connect(nodes[-1], SCENE if parent < 0 else nodes[parent])
        if kind != "Mesh":
            flags = fields(TypeFlags="Skeleton" if kind == "LimbNode" else "Null")
            document.connect(document.add("NodeAttribute", name, kind, flags), nodes[-1])
    return nodes


def _add_bind_pose(document: Document, nodes: Sequence[Id], binds: Floats) -> None:
    pairs = zip(nodes, binds, strict=True)
    rows = [Element("PoseNode", (), fields(Node=node, Matrix=matrix_values(bind))) for node, bind in pairs]
    document.add("Pose", "bind", "BindPose", [*fields(Type="BindPose", Version=100, NbPoseNodes=len(rows)), *rows])
