"""Takes the fit of the last export back out of its files, so that clips which stay need not be played for it."""

import hashlib
import zlib
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ...core.affine import inverse, transformed, turned_normals
from ...core.arrays import Floats, Ints
from ...core.model import Mesh, Model
from ...formats.compression.filters import step_of
from ...formats.gltf.container import GltfFile
from ...formats.gltf.read import decode_model
from ...formats.index import Index, ItemEntry
from ...scene.samples import RestMesh
from ..bake.model_builder import ModelBuilder
from ..mesh.mesh_fit import MeshFit
from ..mesh.skin_weights import SkinBinding, unskinned_binding
from ..skeleton.logical_nodes import NodeKey
from ..skeleton.node_tree import StoredTree
from .build_record import FitRecord
from .match_rows import matching_rows
from .previous_export import PreviousExport

_SAME_PLACE = 0.02  # Of the tolerance.
_WEIGHT_STEPS = 100 * np.pi  # No round weight lies where noise could tip it to the next step.


def fit_records(builder: ModelBuilder, kept: Mapping[str, FitRecord]) -> dict[str, FitRecord] | None:
    """Return the build record's `fits`, given the earlier records of those that were taken out of the folder."""
    records = {}
    for name, fit in builder.fits.items():
        written, plain = np.unique(builder.layouts[name].vertices), builder.bindings.get(name, fit.binding)
        weights, plain_weights = (_digest(*_in_use(binding.of(written))) for binding in (fit.binding, plain))
        matrix = tuple((np.round(builder.into_node(name), 9) + 0.0).ravel().tolist())
        painted = _painted(builder, builder.plan.rest.meshes[name])
        records[name] = FitRecord(painted, weights if weights != plain_weights else "", matrix)
        if name in kept and builder.settings.compress:  # The same weights have come back rounded.
            records[name] = replace(records[name], weights=kept[name].weights)
    return dict(sorted(records.items())) or None


def stored_fits(previous: PreviousExport, builder: ModelBuilder) -> dict[str, MeshFit]:
    """Return the fits of the meshes that are still as the folder has them, if the settings allow for their memory."""
    index, records = previous.index, previous.record.fits or {}
    allowed = builder.settings.correctives * 1e6
    holders: dict[str | None, Index | ItemEntry] = {None: index}
    holders.update(index.items.items())
    if not allowed or sum(holder.corrective_bytes or 0 for holder in holders.values()) > allowed:
        return {}
    tree = StoredTree(previous.record.links, index.tree)
    files = {None: index.model} | {name: item.file for name, item in index.items.items()}
    fits = {}
    for item, file in files.items():
        meshes = [mesh for mesh in builder.plan.rest.meshes_of(item) if mesh.name in records]
        if meshes and previous.is_intact([file]):
            opened = GltfFile(previous.folder.path_of(file))
            model = decode_model(opened)
            for mesh in (mesh for mesh in meshes if records[mesh.name].painted == _painted(builder, mesh)):
                correctives = holders[item].correctives or index.correctives or {}
                if fit := _read_fit(
                    model, tree, correctives, records[mesh.name], builder, mesh, is_compressed=opened.is_compressed
                ):
                    fits[mesh.name] = fit
    return fits


def _read_fit(
    model: Model,
    tree: StoredTree,
    correctives: Mapping[str, tuple[str, ...]],
    record: FitRecord,
    builder: ModelBuilder,
    mesh: RestMesh,
    *,
    is_compressed: bool,
) -> MeshFit | None:
    """Return a mesh's fit as the file has it, or None if its vertices or its joints are no longer those of the file."""
    key = NodeKey("mesh", mesh.name)
    written = next((own for own in model.meshes if own.node == _node_in(model, tree, builder, key)), None)
    if written is None or key not in builder.plan.tree.number or len(record.into_node) != 16:
        return None
    names = correctives.get(model.skeleton.names[written.node], ())
    layout, into_file = builder.layout(mesh.name, has_correctives=True), np.reshape(record.into_node, (4, 4))
    places = transformed(into_file, mesh.geometry.positions[layout.vertices])
    now = places, turned_normals(into_file, mesh.geometry.normals[layout.corners])
    stored, slack = _joined(written, "positions"), _SAME_PLACE * builder.plan.tolerance
    rows = matching_rows((stored, _joined(written, "normals")), now, slack, step_of(stored) if is_compressed else 0)
    if rows is None or names != written.target_names[len(written.target_names) - len(names) :]:
        return None
    if (binding := _read_binding(model, written, tree, builder, mesh, layout.vertices, rows)) is None:
        return None

    positions = np.zeros((len(names), *mesh.geometry.positions.shape), np.float32)
    normals = np.zeros((len(names), len(rows), 3), np.float32)
    if names:
        positions[:, layout.vertices] = _joined(written, "target_positions")[-len(names) :, rows]
        normals[:] = _joined(written, "target_normals")[-len(names) :, rows]
    # In a file that adds clips, the rig may be turned another way.
    turn = (builder.into_node(mesh.name) @ inverse(into_file))[:3, :3].T.astype(np.float32)
    if np.abs(turn - np.eye(3)).max() > 1e-6:
        positions, normals = positions @ turn, normals @ turn
    return MeshFit(binding, names, positions, normals)


def _read_binding(
    model: Model, written: Mesh, tree: StoredTree, builder: ModelBuilder, mesh: RestMesh, vertices: Ints, rows: Ints
) -> SkinBinding | None:
    """Return the file's binding, whose `rows` are those of Blender's `vertices`, or None if it has other joints."""
    if mesh.name not in builder.bindings:
        return unskinned_binding(len(mesh.geometry.positions)) if written.skin is None else None
    plain = builder.bindings[mesh.name]
    if written.skin is None:
        return None
    keys = builder.plan.sources.skinning[mesh.name]
    # Vertices with no weights may share a joint with a bone.
    bone_of = {_node_in(model, tree, builder, key): bone for bone, key in keys.items()}
    bones = np.array([bone_of.get(node, -2) for node in model.skins[0].joints.tolist()])[_joined(written, "joints")]
    weights = _joined(written, "weights")
    if weights.shape[1] != plain.weights.shape[1] or (bones[weights > 0] == -2).any():
        return None
    binding = SkinBinding(plain.bones.copy(), plain.weights.copy())
    binding.bones[vertices], binding.weights[vertices] = _in_use(SkinBinding(bones, weights).of(rows))
    return binding


def _node_in(model: Model, tree: StoredTree, builder: ModelBuilder, key: NodeKey) -> int | None:
    """Return the file's number for a logical node, if it has that. An item's own nodes go by their names."""
    if key in tree.number:
        return tree.node(key)
    return model.skeleton.index.get(builder.plan.tree.name(key)) if key in builder.plan.tree.number else None


def _joined(mesh: Mesh, field: str) -> Floats:
    return np.concatenate([getattr(primitive, field) for primitive in mesh.primitives], axis=-2)


def _in_use(binding: SkinBinding) -> tuple[Ints, Floats]:
    """Return the bones and the weights, with bone -1 wherever the weight is 0."""
    return np.where(binding.weights > 0, binding.bones, -1).astype(np.int32), binding.weights + np.float32(0)


def _painted(builder: ModelBuilder, mesh: RestMesh) -> str:
    """Hash Blender's weights by their bones' names, which another file numbers otherwise, and without their noise."""
    if mesh.armature is None or mesh.influences is None:
        return ""
    influences, names = mesh.influences, (*builder.plan.rest.rigs[mesh.armature].bones, "")
    bones = np.array([zlib.crc32(ascii(name).encode()) for name in names])[influences.bones]
    rows = np.array([influences.vertices, bones, np.rint(influences.weights * _WEIGHT_STEPS)], np.int64)
    return _digest(np.array(builder.settings.weights, np.int64), rows[:, np.lexsort(rows[1::-1])])


def _digest(*arrays: Floats) -> str:
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:16]
