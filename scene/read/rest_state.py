"""Reading an asset at rest."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from bpy.types import Depsgraph, Material, Object
from mathutils import Vector

from ...core.affine import determinant
from ...core.arrays import Floats
from ...core.problem import Problem, some
from ..animation.keyed_channels import driven_paths
from ..animation.linked_data import shape_keys_of
from ..blender.constraints import followed
from ..blender.data_paths import member_path
from ..blender.dependencies import animation_of
from ..blender.text import name_of, text_of
from ..blender.undo_log import UndoLog
from ..materials.export_materials import MaterialUse, color_attribute, export_materials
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
from ..staging.simulation_caches import is_falling
from . import mesh_data as geometry
from .evaluator import Evaluator
from .skin import bendy_bones, read_influences, read_rig


def read_rest_state(cast: Evaluator) -> RestState:
    asset = cast.stage.asset
    rigs = {name: read_rig(ob) for name, ob in cast.objects.items() if ob in cast.armatures}
    uses: list[MaterialUse] = []
    problems: list[Problem] = []
    frames = [take.start for take in asset.takes[:1]] or [asset.scene.frame_current]
    cast.stage.play(None)
    with UndoLog() as journal:
        for armature in cast.armatures:
            journal.set(armature.data, "pose_position", "REST")
        for ob in cast.objects.values():
            # Scale 0 leaves nothing to measure. What grows in a clip rests at full size, all else nearly flat.
            least = 1.0 if "scale" in cast.stage.keyed.paths(ob) else 1e-4 * (max(map(abs, ob.scale)) or 1)
            journal.set(ob, "scale", Vector([size if abs(size) > 1e-6 else least for size in ob.scale]))
        with _evaluated(cast, list(cast.objects), frames[0]) as depsgraph:
            bodies = {name: _body(cast, name, depsgraph) for name in cast.objects}
            parts = {name: _part(cast, name, depsgraph, rigs, uses) for name in cast.stacks}
        for name, part in parts.items():
            frame = frames[0]
            if part.extra_deformer and asset.takes and not len(part.geometry.triangles):
                frame = asset.takes[0].end  # What is built over time starts with nothing.
                with _evaluated(cast, [name], frame) as depsgraph:
                    part = _part(cast, name, depsgraph, rigs, uses)
            parts[name] = _with_shape_keys(cast, part, frame, problems)
    for name in parts:
        for material in cast.later_materials(name):
            _enlist(cast, material, tuple(map(name_of, getattr(cast.objects[name].data, "uv_layers", ()))), uses)
    materials = export_materials(uses)
    top = cast.names[asset.top]
    return RestState(
        top=top,
        objects=bodies,
        rigs=rigs,
        meshes={name: part for name, part in parts.items() if len(part.geometry.triangles) or part.extra_deformer},
        slots={slot.name: ObjectOrBone(cast.names[slot.object], slot.bone) for slot in asset.slots},
        item_tops={item.name: cast.names[item.top] for item in asset.items},
        kept_bones=tuple(ObjectOrBone(cast.names[ob], bone) for ob, bone in asset.kept_bones if ob in cast.names),
        standing=_standing(asset.top, bodies[top]),
        fps=asset.scene.render.fps / asset.scene.render.fps_base,
        materials=materials.materials,
        textures=materials.textures,
        has_rigid_bodies=any(map(is_falling, cast.stage.simulated)),
        problems=(*problems, *cast.problems(), *materials.problems),
    )


@contextmanager
def _evaluated(cast: Evaluator, names: list[str], frame: float) -> Iterator[Depsgraph]:
    with closing(cast.steps(names, [frame])) as steps:
        yield next(steps)


def _standing(top: Object, at_rest: RestObject) -> Floats:
    location = at_rest.matrix[:3, 3] if top.parent else np.array(top.matrix_basis.translation)
    return np.where(at_rest.keyed_location, 0, location)


def _body(cast: Evaluator, name: str, depsgraph: Depsgraph) -> RestObject:
    ob = cast.objects[name]
    rest = np.nan_to_num(np.array(ob.evaluated_get(depsgraph).matrix_world))
    if abs(determinant(rest)) <= 1e-6 * np.abs(rest[:3, :3]).max() ** 3 or np.abs(rest[:3, :3]).max() < 1e-6:
        rest[:3, :3] = np.eye(3)  # Saved with scale 0: the model shows it at full size.
    is_exported = name in cast.items or ob in cast.stage.asset.objects
    keyed = cast.stage.keyed.by_datablock.get(ob, set())
    keyed_location = tuple(("location", axis) in keyed or ("delta_location", axis) in keyed for axis in range(3))
    return RestObject(rest, _follows(cast, ob), cast.items.get(name), is_exported, keyed_location)


def _follows(cast: Evaluator, ob: Object) -> ObjectOrBone | None:
    def is_animated(constraint: Any, name: str) -> bool:
        return f"{member_path('constraints', constraint)}.{name}" in cast.stage.keyed.paths(ob)

    for _, target, subtarget in followed(ob, is_animated):
        if target in cast.names and target != ob:
            return ObjectOrBone(cast.names[target], subtarget)
    if ob.parent in cast.names:
        return ObjectOrBone(cast.names[ob.parent], text_of(ob, "parent_bone") if ob.parent_type == "BONE" else "")
    return None


def _part(cast: Evaluator, name: str, depsgraph: Depsgraph, rigs: dict[str, Rig], uses: list[MaterialUse]) -> RestMesh:
    stack = cast.stacks[name]
    with cast.mesh(name, depsgraph) as (evaluated, mesh):
        uv_names = tuple(map(name_of, geometry.uv_layers_of(mesh)))
        for material in geometry.materials_of(evaluated, mesh):
            _enlist(cast, material, uv_names, uses)
        surface = geometry.read_surface(evaluated, mesh, cast.materials)
    ob = cast.objects[name]
    paths, keys = cast.stage.keyed.paths(ob), shape_keys_of(ob)
    part = RestMesh(
        name,
        cast.items.get(name),
        surface,
        extra_deformer=stack.extra_deformer,
        surely_deforms=stack.is_simulated,
        is_simulated=cast.simulates([name]),
        skinning_limits=stack.skinning_limits,
        has_other_modifiers=any(modifier.type != "ARMATURE" for modifier in ob.modifiers),
        has_driven_shape_keys=bool(keys and driven_paths(keys)),
        creases_by_angle=stack.creases_by_angle,
        visibility=next((path for path in ("hide_render", "hide_viewport") if path in paths), ""),
    )
    if stack.armature is None or not len(surface.triangles):
        return part
    armature = cast.names[stack.armature]
    influences = read_influences(evaluated, depsgraph, stack, rigs[armature])
    if (influences.bones < 0).all():
        return part
    bendy = bendy_bones(stack.armature, rigs[armature], influences)
    hazards = (
        (*part.skinning_limits, Cause(SkinningLimit.BENDY_BONES, some(bendy, 3))) if bendy else part.skinning_limits
    )
    return replace(part, armature=armature, influences=influences, skinning_limits=hazards)


def _enlist(cast: Evaluator, material: Material | None, uv_names: tuple[str, ...], uses: list[MaterialUse]) -> None:
    if material is not None and material not in cast.materials:
        cast.materials[material] = (len(uses), color_attribute(material))
        uses.append(MaterialUse(material, uv_names))


def _with_shape_keys(cast: Evaluator, part: RestMesh, frame: float, problems: list[Problem]) -> RestMesh:
    """Each key is evaluated through the stack, so that masks, Mirror and Subdivision apply to it."""
    ob = cast.objects[part.name]
    keys = ob.data.shape_keys if ob.type == "MESH" else None
    if keys is None or not keys.use_relative or len(keys.key_blocks) < 2:
        return part
    blocks = list(keys.key_blocks)[1:]
    with _evaluated(cast, [part.name], frame) as depsgraph:
        values = [0.0 if block.mute else block.value for block in list(keys.evaluated_get(depsgraph).key_blocks)[1:]]
    with UndoLog() as journal:
        _free_keys(ob, journal)
        with _evaluated(cast, [part.name], frame) as depsgraph, cast.mesh(part.name, depsgraph) as (evaluated, mesh):
            basis = geometry.read_surface(evaluated, mesh, cast.materials)
        offsets = []
        for block in blocks:
            block.value = 1
            offsets.append(_offsets(cast, part.name, frame, basis))
            block.value = 0
    unfit = [name_of(block) for block, found in zip(blocks, offsets, strict=True) if found is None]
    if unfit or basis.topology != part.geometry.topology:
        name = (unfit or [name_of(blocks[0])])[0]
        cause = f"Shape key '{name}' changes what the modifiers build, so the mesh has no morph targets."
        remedy = "Animated keys then take mesh frames. To avoid that, turn off merging in the modifier or apply it."
        problems.append(Problem("shape-key-topology", part.name, cause, remedy, object=name_of(ob)))
        return replace(part, extra_deformer=part.extra_deformer or Cause(Deformer.TOPOLOGY_SHAPE_KEY, name))
    shape_keys = (ShapeKey(name_of(b), v, *found) for b, v, found in zip(blocks, values, offsets, strict=True) if found)
    return replace(part, geometry=basis, shape_keys=tuple(shape_keys))


def _free_keys(ob: Object, journal: UndoLog) -> None:
    """Set every key to 0, and let it be set to 1."""
    keys = ob.data.shape_keys
    animation = animation_of(keys)
    for curve in animation.drivers if animation else ():
        journal.set(curve, "mute", True)
    journal.remember_shape_keys(keys)
    for block in keys.key_blocks:
        journal.set(block, "mute", False)
        block.slider_min, block.slider_max, block.value = min(block.slider_min, 0), max(block.slider_max, 1), 0


def _offsets(cast: Evaluator, name: str, frame: float, basis: MeshData) -> tuple[Floats, Floats] | None:
    with _evaluated(cast, [name], frame) as depsgraph, cast.mesh(name, depsgraph) as (_, mesh):
        corners = geometry.corner_vertices_of(mesh)
        if geometry.topology_of(mesh, corners) != basis.topology:
            return None
        return geometry.positions_of(mesh) - basis.positions, geometry.normals_of(mesh, corners) - basis.normals
