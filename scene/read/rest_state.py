"""Reading an asset at rest."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

import numpy as np
from bpy.types import Depsgraph, Material, Object
from mathutils import Vector

from ...core.affine import determinant
from ...core.arrays import Floats
from ...core.problem import Problem, some
from ..blender.dependencies import animation_of
from ..blender.text import name_of, text_of
from ..blender.undo_log import Journal
from ..materials.export_materials import MaterialUse, color_attribute, export_materials
from ..samples import Anchor, Body, Part, Rig, ShapeKey, Surface, Survey
from . import mesh_data as geometry
from .evaluator import Cast
from .skin import bendy_bones, read_influences, read_rig

_ATTACHING = ("CHILD_OF", "COPY_TRANSFORMS", "ARMATURE")


def read_survey(cast: Cast) -> Survey:
    asset = cast.stage.asset
    rigs = {name: read_rig(ob) for name, ob in cast.objects.items() if ob in cast.armatures}
    uses: list[MaterialUse] = []
    problems: list[Problem] = []
    frames = [take.start for take in asset.takes[:1]] or [asset.scene.frame_current]
    cast.stage.play(None)
    with Journal() as journal:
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
            if part.suspect and asset.takes and not len(part.surface.triangles):
                frame = asset.takes[0].end  # What is built over time starts with nothing.
                with _evaluated(cast, [name], frame) as depsgraph:
                    part = _part(cast, name, depsgraph, rigs, uses)
            parts[name] = _with_shape_keys(cast, part, frame, problems)
    for name in parts:
        for material in cast.later_materials(name):
            _enlist(cast, material, tuple(map(name_of, getattr(cast.objects[name].data, "uv_layers", ()))), uses)
    materials = export_materials(uses)
    top = cast.names[asset.top]
    return Survey(
        top=top,
        bodies=bodies,
        rigs=rigs,
        parts={name: part for name, part in parts.items() if len(part.surface.triangles) or part.suspect},
        slots={slot.name: Anchor(cast.names[slot.object], slot.bone) for slot in asset.slots},
        item_tops={item.name: cast.names[item.top] for item in asset.items},
        kept_bones=tuple(Anchor(cast.names[ob], bone) for ob, bone in asset.kept_bones if ob in cast.names),
        standing=_standing(cast, bodies[top].rest),
        fps=asset.scene.render.fps / asset.scene.render.fps_base,
        materials=materials.materials,
        textures=materials.textures,
        problems=(*problems, *cast.problems(), *materials.problems),
    )


@contextmanager
def _evaluated(cast: Cast, names: list[str], frame: float) -> Iterator[Depsgraph]:
    with closing(cast.steps(names, [frame])) as steps:
        yield next(steps)


def _standing(cast: Cast, rest: Floats) -> Floats:
    top = cast.stage.asset.top
    keyed = cast.stage.keyed.by_datablock.get(top, set())
    location = rest[:3, 3] if top.parent else np.array(top.matrix_basis.translation)
    return np.where(
        [("location", axis) in keyed or ("delta_location", axis) in keyed for axis in range(3)], 0, location
    )


def _body(cast: Cast, name: str, depsgraph: Depsgraph) -> Body:
    ob = cast.objects[name]
    rest = np.nan_to_num(np.array(ob.evaluated_get(depsgraph).matrix_world))
    if abs(determinant(rest)) <= 1e-6 * np.abs(rest[:3, :3]).max() ** 3 or np.abs(rest[:3, :3]).max() < 1e-6:
        rest[:3, :3] = np.eye(3)  # Saved with scale 0: the model shows it at full size.
    is_exported = name in cast.items or ob in cast.stage.asset.objects
    return Body(rest, _follows(cast, ob), cast.items.get(name), is_exported)


def _follows(cast: Cast, ob: Object) -> Anchor | None:
    attaching = [c for c in ob.constraints if c.type in _ATTACHING and not c.mute]
    for constraint in sorted(attaching, key=lambda c: -c.influence):
        for link in constraint.targets if constraint.type == "ARMATURE" else [constraint]:
            if link.target in cast.names and link.target != ob:
                return Anchor(cast.names[link.target], text_of(link, "subtarget"))
    if ob.parent in cast.names:
        return Anchor(cast.names[ob.parent], text_of(ob, "parent_bone") if ob.parent_type == "BONE" else "")
    return None


def _part(cast: Cast, name: str, depsgraph: Depsgraph, rigs: dict[str, Rig], uses: list[MaterialUse]) -> Part:
    stack = cast.stacks[name]
    with cast.mesh(name, depsgraph) as (evaluated, mesh):
        uv_names = tuple(map(name_of, geometry.uv_layers_of(mesh)))
        for material in geometry.materials_of(evaluated, mesh):
            _enlist(cast, material, uv_names, uses)
        surface = geometry.read_surface(evaluated, mesh, cast.materials)
    paths = cast.stage.keyed.paths(cast.objects[name])
    part = Part(
        name,
        cast.items.get(name),
        surface,
        suspect=stack.suspect,
        surely_deforms=stack.is_simulated,
        is_simulated=cast.simulates([name]),
        hazards=stack.hazards,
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
    hazards = (*part.hazards, f"bendy bones ({some(bendy, 3)})") if bendy else part.hazards
    return replace(part, armature=armature, influences=influences, hazards=hazards)


def _enlist(cast: Cast, material: Material | None, uv_names: tuple[str, ...], uses: list[MaterialUse]) -> None:
    if material is not None and material not in cast.materials:
        cast.materials[material] = (len(uses), color_attribute(material))
        uses.append(MaterialUse(material, uv_names))


def _with_shape_keys(cast: Cast, part: Part, frame: float, problems: list[Problem]) -> Part:
    """Each key is evaluated through the stack, so that masks, Mirror and Subdivision apply to it."""
    ob = cast.objects[part.name]
    keys = ob.data.shape_keys if ob.type == "MESH" else None
    if keys is None or not keys.use_relative or len(keys.key_blocks) < 2:
        return part
    blocks = list(keys.key_blocks)[1:]
    with _evaluated(cast, [part.name], frame) as depsgraph:
        values = [0.0 if block.mute else block.value for block in list(keys.evaluated_get(depsgraph).key_blocks)[1:]]
    with Journal() as journal:
        _free_keys(ob, journal)
        with _evaluated(cast, [part.name], frame) as depsgraph, cast.mesh(part.name, depsgraph) as (evaluated, mesh):
            basis = geometry.read_surface(evaluated, mesh, cast.materials)
        offsets = []
        for block in blocks:
            block.value = 1
            offsets.append(_offsets(cast, part.name, frame, basis))
            block.value = 0
    unfit = [name_of(block) for block, found in zip(blocks, offsets, strict=True) if found is None]
    if unfit or basis.topology != part.surface.topology:
        name = (unfit or [name_of(blocks[0])])[0]
        cause = f"Shape key '{name}' changes what the modifiers build, so the mesh has no morph targets."
        remedy = "Animated keys then take mesh frames. To avoid that, turn off merging in the modifier or apply it."
        problems.append(Problem("shape-key-topology", part.name, cause, remedy, object=name_of(ob)))
        return replace(part, suspect=part.suspect or f"shape key '{name}', which changes its vertex count")
    shape_keys = (ShapeKey(name_of(b), v, *found) for b, v, found in zip(blocks, values, offsets, strict=True) if found)
    return replace(part, surface=basis, shape_keys=tuple(shape_keys))


def _free_keys(ob: Object, journal: Journal) -> None:
    """Set every key to 0, and let it be set to 1."""
    keys = ob.data.shape_keys
    animation = animation_of(keys)
    for curve in animation.drivers if animation else ():
        journal.set(curve, "mute", True)
    journal.remember_shape_keys(keys)
    for block in keys.key_blocks:
        journal.set(block, "mute", False)
        block.slider_min, block.slider_max, block.value = min(block.slider_min, 0), max(block.slider_max, 1), 0


def _offsets(cast: Cast, name: str, frame: float, basis: Surface) -> tuple[Floats, Floats] | None:
    with _evaluated(cast, [name], frame) as depsgraph, cast.mesh(name, depsgraph) as (_, mesh):
        corners = geometry.corner_vertices_of(mesh)
        if geometry.topology_of(mesh, corners) != basis.topology:
            return None
        return geometry.positions_of(mesh) - basis.positions, geometry.normals_of(mesh, corners) - basis.normals
