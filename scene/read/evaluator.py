"""An asset's objects by name, and how each of its meshes is read."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager

import numpy as np
from bpy.types import Depsgraph, Material, Mesh, Object

from ...core.problem import Problem
from ..assets import Take
from ..blender.modifiers import metaball_family, node_trees
from ..blender.temporary_data import realized_copy
from ..blender.text import name_of
from ..blender.undo_log import UndoLog
from ..samples import MeshFrame, RestMesh
from ..staging.shared_items import lend_items
from ..staging.stage import Stage
from . import mesh_data as geometry
from .modifier_stack import ModifierStack, read_stack
from .unsupported import omissions


class Evaluator:
    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        asset = stage.asset
        lend_items(stage)
        self.objects: dict[str, Object] = {}
        for ob in asset.all_objects:
            name = name_of(ob)
            while name in self.objects:  # Objects from different libraries can share a name.
                name += "'"
            self.objects[name] = ob
        self.names = {ob: name for name, ob in self.objects.items()}
        self.items = {self.names[ob]: item.name for item in asset.items for ob in item.objects}
        self.armatures = {ob for ob in asset.objects if ob.type == "ARMATURE"}
        meshes = dict.fromkeys((*asset.meshes, *(ob for item in asset.items for ob in item.meshes)))
        self.stacks: dict[str, ModifierStack] = {
            self.names[ob]: read_stack(ob, self.armatures, stage.keyed) for ob in meshes
        }
        self.materials: dict[Material, tuple[int, str | None]] = {}
        # Asked now, since a run may switch simulations off.
        self._simulated = {name for name, ob in self.objects.items() if stage.simulates([ob])}
        self._copies = {
            name: realized_copy(stage.journal, self.objects[name])
            for name, stack in self.stacks.items()
            if stack.may_instance or "hide_viewport" in stage.keyed.paths(self.objects[name])
        }

    def shown(self, names: Sequence[str]) -> list[Object]:
        """What a scene needs in it for these meshes to be evaluated."""
        objects = [ob for name in names for ob in metaball_family(self.objects[name]) or [self.objects[name]]]
        return [*objects, *(self._copies[name] for name in names if name in self._copies)]

    def later_materials(self, name: str) -> list[Material]:
        """Those that modifiers may bring in, though the mesh does not show them at rest."""
        ob, dependencies = self.objects[name], self.stage.dependencies
        brings = any(m.type == "BOOLEAN" or node_trees(getattr(m, "node_group", None)) for m in ob.modifiers)
        needed = dependencies.of([ob]) if brings and self.stacks[name].extra_deformer else ()
        return sorted((found for found in needed if isinstance(found, Material)), key=name_of)

    def problems(self) -> list[Problem]:
        return [problem for name in self.stacks for problem in omissions(self.objects[name], self.stage.keyed)]

    def simulates(self, names: Sequence[str]) -> bool:
        return not self._simulated.isdisjoint(names)

    def steps(self, names: Sequence[str], frames: Sequence[float]) -> Generator[Depsgraph, None, None]:
        return self.stage.steps(self.shown(names), frames, self.simulates(names))

    @contextmanager
    def mesh(self, name: str, depsgraph: Depsgraph) -> Iterator[tuple[Object, Mesh]]:
        source = self._copies[name] if self.stacks[name].may_instance else self.objects[name]
        evaluated = source.evaluated_get(depsgraph)
        with geometry.mesh_of(evaluated) as mesh:
            yield evaluated, mesh

    def shapes(
        self, take: Take | None, parts: Sequence[RestMesh], frames: Sequence[float], *, normals: bool = False
    ) -> Generator[dict[str, MeshFrame], None, None]:
        """Blender's own meshes, frame by frame. Close the generator if you leave it early."""
        self.stage.play(take)
        topologies = {part.name: part.geometry.topology for part in parts}
        with closing(self.steps(list(topologies), frames)) as steps:
            for depsgraph in steps:
                yield {part.name: self._shape(part, depsgraph, topologies, normals) for part in parts}

    def _shape(self, part: RestMesh, depsgraph: Depsgraph, topologies: dict[str, bytes], normals: bool) -> MeshFrame:
        matrix = np.array(self.objects[part.name].evaluated_get(depsgraph).matrix_world)
        with self.mesh(part.name, depsgraph) as (evaluated, mesh):
            corners = geometry.corner_vertices_of(mesh)
            topology, surface = geometry.topology_of(mesh, corners), None
            if topology != topologies[part.name]:
                topologies[part.name] = topology
                as_model = topology == part.geometry.topology
                surface = part.geometry if as_model else geometry.read_surface(evaluated, mesh, self.materials)
            read_normals = geometry.normals_of(mesh, corners) if normals else None
            return MeshFrame(matrix, geometry.positions_of(mesh), read_normals, surface)

    @contextmanager
    def unskinned(self, name: str) -> Iterator[bool]:
        """Switch the Armature modifier off, if no suspect needs its result. Yields whether bones are out of it."""
        stack = self.stacks[name]
        can = stack.armature_modifier is not None and not stack.deformer_needs_pose
        with UndoLog() as journal:
            if can:
                journal.set(stack.armature_modifier, "show_viewport", False)
            yield can or stack.armature is None
