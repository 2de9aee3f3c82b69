"""Reading an asset at rest."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from bpy.types import Depsgraph, Material, Object
from bpy.utils import escape_identifier
from mathutils import Vector

from ...core.affine import determinant, transformed
from ...core.arrays import Floats
from ...core.names import unique_name
from ...core.problem import Problem, some
from ..animation.keyed_channels import driven_paths
from ..animation.linked_data import shape_keys_of
from ..baking.mesh_surface import MeshSurface
from ..blender import mesh_arrays
from ..blender.constraints import followed, parent_bone_of
from ..blender.custom_properties import extras_of
from ..blender.data_paths import member_path
from ..blender.dependencies import animation_of
from ..blender.modifiers import is_falling
from ..blender.text import name_of
from ..blender.undo_log import UndoLog
from ..discovery.excluded_objects import slot_name_in
from ..discovery.proxies import is_proxy
from ..materials.export_materials import MaterialUse
from ..samples import (
    Cause,
    Deformer,
    MeshData,
    ObjectOrBone,
    RestMesh,
    RestObject,
    RestState,
    Rig,
    ShapeKey,
    SkinningLimit,
)
from . import mesh_data
from .envelopes import Envelopes
from .evaluator import Evaluator
from .instances import rest_instances
from .kept_attributes import kept_attributes
from .skin import bendy_bones, read_influences, read_rig


def read_rest_state(evaluator: Evaluator, attributes: Sequence[str] = ()) -> RestState:
    """Read the staged asset with no animation and its armatures in Rest Position, and convert its materials.

    The meshes keep the `attributes` of these names.
    """
    asset = evaluator.stage.asset
    rigs = {name: read_rig(ob) for name, ob in evaluator.objects.items() if ob in evaluator.armatures}
    evaluator.stage.play(None)
    with UndoLog() as undo_log:
        _put_at_rest(evaluator, undo_log)
        with _evaluated(evaluator, list(evaluator.objects), asset.rest_frame) as depsgraph:
            objects = {name: _rest_object(evaluator, name, depsgraph) for name in evaluator.objects}
            evaluator.kept_attributes, problems = kept_attributes(attributes, _surfaces(evaluator, depsgraph))
            meshes = {name: _rest_mesh(evaluator, name, depsgraph, rigs) for name in evaluator.stacks}
            for name, instances in rest_instances(evaluator, depsgraph, meshes).items():
                meshes[name] = replace(meshes[name], instances=instances)
        for name, rest_mesh in meshes.items():
            frame = asset.rest_frame
            if rest_mesh.extra_deformer and asset.takes and not len(rest_mesh.geometry.triangles):
                frame = asset.takes[0].end  # What is built over time starts with nothing.
                with _evaluated(evaluator, [name], frame) as depsgraph:
                    rest_mesh = _rest_mesh(evaluator, name, depsgraph, rigs)
            meshes[name] = _with_shape_keys(evaluator, rest_mesh, frame, problems)
    materials, textures = evaluator.materials.finish()
    names = evaluator.names
    top = names[asset.top]
    return RestState(
        top=top,
        objects=objects,
        rigs=rigs,
        meshes={name: mesh for name, mesh in meshes.items() if len(mesh.geometry.triangles) or mesh.extra_deformer},
        slots=_slots(evaluator, rigs),
        item_tops={item.name: names[item.top] for item in asset.items},
        kept_bones=tuple(ObjectOrBone(names[ob], bone) for ob, bone in asset.kept_bones if ob in names),
        standing=_standing(asset.top, objects[top]) if asset.origin is None else np.array(asset.origin),
        fps=asset.scene.render.fps / asset.scene.render.fps_base,
        materials=materials,
        textures=textures,
        baked=evaluator.materials.baked,
        extras=_extras(evaluator),
        has_rigid_bodies=any(map(is_falling, evaluator.stage.simulated)),
        problems=(*problems, *evaluator.problems(), *dict.fromkeys(evaluator.materials.problems)),
    )


def _put_at_rest(evaluator: Evaluator, undo_log: UndoLog) -> None:
    for armature in evaluator.armatures:
        undo_log.set(armature.data, "pose_position", "REST")
    for ob in evaluator.objects.values():
        # Scale 0 leaves nothing to measure. What grows in a clip rests at full size, all else nearly flat.
        least = 1.0 if "scale" in evaluator.stage.keyed.paths(ob) else 1e-4 * (max(map(abs, ob.scale)) or 1)
        undo_log.set(ob, "scale", Vector([size if abs(size) > 1e-6 else least for size in ob.scale]))


@contextmanager
def _evaluated(evaluator: Evaluator, names: list[str], frame: float) -> Iterator[Depsgraph]:
    with closing(evaluator.steps(names, [frame])) as steps:
        yield next(steps)


def _surfaces(evaluator: Evaluator, depsgraph: Depsgraph) -> Iterator[MeshSurface]:
    for name in evaluator.stacks:
        with evaluator.surface(name, depsgraph) as surface:
            yield surface


def _slots(evaluator: Evaluator, rigs: dict[str, Rig]) -> dict[str, ObjectOrBone]:
    """Return the asset's slots, and the slot bones of the items' own armatures."""
    slots = {slot.name: ObjectOrBone(evaluator.names[slot.object], slot.bone) for slot in evaluator.stage.asset.slots}
    for name in filter(evaluator.items.__contains__, rigs):
        for bone in filter(slot_name_in, rigs[name].bones):
            slots[unique_name(slot_name_in(bone), slots)] = ObjectOrBone(name, bone)
    return slots


def _standing(top: Object, at_rest: RestObject) -> Floats:
    """Return the top object's saved location, with 0 on the axes that some take keys."""
    location = at_rest.matrix[:3, 3] if top.parent else np.array(top.matrix_basis.translation)
    return np.where(at_rest.keyed_location, 0, location)


def _rest_object(evaluator: Evaluator, name: str, depsgraph: Depsgraph) -> RestObject:
    ob = evaluator.objects[name]
    rest = np.nan_to_num(np.array(evaluator.matrix_of(ob, depsgraph)))
    size = np.abs(rest[:3, :3]).max()
    if abs(determinant(rest)) <= 1e-6 * size**3 or size < 1e-6:
        rest[:3, :3] = np.eye(3)  # Saved with scale 0: the model shows it at full size.
    is_exported = name in evaluator.items or ob in evaluator.stage.asset.objects
    is_exported &= ob not in evaluator.instancers.values()  # What it shows takes up its transform.
    keyed = evaluator.stage.keyed.by_datablock.get(ob, set())
    keyed_location = tuple(("location", axis) in keyed or ("delta_location", axis) in keyed for axis in range(3))
    return RestObject(rest, _follows(evaluator, ob), evaluator.items.get(name), is_exported, keyed_location)


def _follows(evaluator: Evaluator, ob: Object) -> ObjectOrBone | None:
    """Return what a constraint attaches the object to, else its parent or its instancer, if the asset has that."""

    def is_animated(constraint: Any, name: str) -> bool:
        return f"{member_path('constraints', constraint)}.{name}" in evaluator.stage.keyed.paths(ob)

    for _, target, subtarget in followed(ob, is_animated):
        if target in evaluator.names and target != ob:
            return ObjectOrBone(evaluator.names[target], subtarget)
    if ob.parent in evaluator.names:
        return ObjectOrBone(evaluator.names[ob.parent], parent_bone_of(ob))
    return ObjectOrBone(evaluator.names[evaluator.instancers[ob]]) if ob in evaluator.instancers else None


def _rest_mesh(evaluator: Evaluator, name: str, depsgraph: Depsgraph, rigs: dict[str, Rig]) -> RestMesh:
    """Read a mesh and its weights but not its shape keys, and convert its materials."""
    stack = evaluator.stacks[name]
    with evaluator.surface(name, depsgraph) as surface:
        evaluator.material_uses[name] = _material_uses(evaluator, name, surface)
        geometry = evaluator.geometry(name, surface)
    ob = evaluator.objects[name]
    paths = evaluator.stage.keyed.paths(ob)
    keys = shape_keys_of(ob)
    rest_mesh = RestMesh(
        name,
        evaluator.items.get(name),
        geometry,
        extra_deformer=stack.extra_deformer,
        surely_deforms=stack.is_simulated,
        is_simulated=evaluator.simulates([name]),
        skinning_limits=stack.skinning_limits,
        has_other_modifiers=any(modifier.type != "ARMATURE" for modifier in ob.modifiers),
        mixes_weights=stack.mixes_weights,
        has_driven_shape_keys=bool(keys and driven_paths(keys)),
        creases_by_angle=stack.creases_by_angle,
        visibility=next((path for path in ("hide_render", "hide_viewport") if path in paths), ""),
        extras=_still_extras(evaluator, ob.data),
        is_proxy=is_proxy(ob),
    )
    if stack.armature is None or not len(geometry.triangles):
        return rest_mesh
    armature = evaluator.names[stack.armature]
    envelopes = None
    if evaluator.reads_envelopes:
        into_rig = evaluator.matrix_of(stack.armature, depsgraph).inverted_safe() @ evaluator.matrix_of(ob, depsgraph)
        envelopes = Envelopes(stack.armature, rigs[armature], transformed(np.array(into_rig), geometry.positions))
    influences = read_influences(surface.evaluated, depsgraph, stack, rigs[armature], envelopes)
    if (influences.bones < 0).all():
        return rest_mesh
    limits = rest_mesh.skinning_limits
    if bendy := bendy_bones(stack.armature, rigs[armature], influences):
        limits = (*limits, Cause(SkinningLimit.BENDY_BONES, some(bendy, 3)))
    return replace(rest_mesh, armature=armature, influences=influences, skinning_limits=limits)


def _material_uses(evaluator: Evaluator, name: str, surface: MeshSurface) -> dict[Material, MaterialUse]:
    """Convert the materials in a mesh's slots, and those that its modifiers may bring in later."""
    materials, face_materials = mesh_data.materials_of(surface.evaluated, surface.mesh)
    later = evaluator.later_materials(name)
    corner_materials = face_materials[mesh_arrays.corner_faces_of(surface.mesh)]
    return {
        material: evaluator.materials.use(material, surface, corner_materials == number, may_show=material in later)
        for number, material in enumerate(dict.fromkeys([*materials, *later]))
        if material is not None
    }


def _extras(evaluator: Evaluator) -> dict[ObjectOrBone, dict[str, Any]]:
    """Return the custom properties of the meshes' objects, and those of the bones in Edit Mode and in Pose Mode."""
    found = {}
    for name, ob in evaluator.objects.items():
        if name in evaluator.stacks:
            found[ObjectOrBone(name)] = _still_extras(evaluator, ob)
        for bone in ob.pose.bones if ob in evaluator.armatures and ob.pose else ():
            extras = _still_extras(evaluator, bone.bone) | _still_extras(evaluator, bone)
            found[ObjectOrBone(name, name_of(bone))] = extras
    return {owner: extras for owner, extras in found.items() if extras}


def _still_extras(evaluator: Evaluator, owner: Any) -> dict[str, Any]:
    """Return the custom properties that nothing animates. The others have the value of the artist's current frame."""
    extras = extras_of(owner) if owner else {}
    if not extras:
        return extras
    prefix = "" if owner == owner.id_data else member_path("pose.bones" if hasattr(owner, "bone") else "bones", owner)
    animated = evaluator.stage.keyed.paths(owner.id_data)
    return {key: value for key, value in extras.items() if f'{prefix}["{escape_identifier(key)}"]' not in animated}


def _with_shape_keys(evaluator: Evaluator, rest_mesh: RestMesh, frame: float, problems: list[Problem]) -> RestMesh:
    """Return the mesh with its shape keys, or add a problem if one of them changes its topology.

    Each key is evaluated through the stack, so that masks, Mirror and Subdivision apply to it.
    """
    ob = evaluator.objects[rest_mesh.name]
    keys = ob.data.shape_keys if ob.type == "MESH" else None
    if keys is None or not keys.use_relative or len(keys.key_blocks) < 2:
        return rest_mesh
    blocks = list(keys.key_blocks)[1:]
    with _evaluated(evaluator, [rest_mesh.name], frame) as depsgraph:
        values = [0.0 if block.mute else block.value for block in list(keys.evaluated_get(depsgraph).key_blocks)[1:]]
    with UndoLog() as undo_log:
        _free_keys(ob, undo_log)
        with (
            _evaluated(evaluator, [rest_mesh.name], frame) as depsgraph,
            evaluator.surface(rest_mesh.name, depsgraph) as surface,
        ):
            basis = evaluator.geometry(rest_mesh.name, surface)
        offsets = []
        for block in blocks:
            block.value = 1
            offsets.append(_offsets(evaluator, rest_mesh.name, frame, basis))
            block.value = 0
    unfit = [name_of(block) for block, found in zip(blocks, offsets, strict=True) if found is None]
    if unfit or basis.topology != rest_mesh.geometry.topology:
        name = (unfit or [name_of(blocks[0])])[0]
        cause = f"Shape key '{name}' changes what the modifiers build, so the mesh has no morph targets."
        remedy = "Animated keys then take mesh frames. To avoid that, turn off merging in the modifier or apply it."
        problems.append(Problem("shape-key-topology", rest_mesh.name, cause, remedy, object=name_of(ob)))
        return replace(rest_mesh, extra_deformer=rest_mesh.extra_deformer or Cause(Deformer.TOPOLOGY_SHAPE_KEY, name))
    shape_keys = (
        ShapeKey(name_of(block), value, *found)
        for block, value, found in zip(blocks, values, offsets, strict=True)
        if found
    )
    return replace(rest_mesh, geometry=basis, shape_keys=tuple(shape_keys))


def _free_keys(ob: Object, undo_log: UndoLog) -> None:
    """Set every key to 0, and let it be set to 1."""
    keys = ob.data.shape_keys
    animation = animation_of(keys)
    for curve in animation.drivers if animation else ():
        undo_log.set(curve, "mute", True)
    undo_log.remember_shape_keys(keys)
    for block in keys.key_blocks:
        undo_log.set(block, "mute", False)
        block.slider_min, block.slider_max = min(block.slider_min, 0), max(block.slider_max, 1)
        block.value = 0


def _offsets(evaluator: Evaluator, name: str, frame: float, basis: MeshData) -> tuple[Floats, Floats] | None:
    """Return how far positions and normals are from `basis` as the keys stand, or None if the topology differs."""
    with _evaluated(evaluator, [name], frame) as depsgraph, evaluator.mesh(name, depsgraph) as (_, mesh):
        corners = mesh_arrays.corner_vertices_of(mesh)
        if mesh_data.topology_of(mesh, corners) != basis.topology:
            return None
        return mesh_arrays.positions_of(mesh) - basis.positions, mesh_arrays.normals_of(mesh, corners) - basis.normals
