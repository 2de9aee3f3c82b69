"""An asset's objects by name, and how each of its meshes is read."""

from collections.abc import Container, Generator, Iterator, Sequence
from contextlib import closing, contextmanager

import numpy as np
from bpy.types import Depsgraph, Material, Mesh, Object
from mathutils import Matrix

from ...core.problem import Problem
from ..assets import Take
from ..baking.mesh_surface import MeshSurface
from ..blender import mesh_arrays
from ..blender.modifiers import metaball_family, node_trees
from ..blender.temporary_data import realized_copy, transform_watcher
from ..blender.text import name_of
from ..blender.undo_log import UndoLog
from ..discovery.object_graph import armatures_of
from ..materials.export_materials import MaterialExporter, MaterialUse
from ..samples import MeshData, MeshFrame, RestMesh
from ..staging.shared_items import lend_items
from ..staging.stage import Stage
from . import mesh_data
from .kept_attributes import KeptAttributes
from .modifier_stack import ModifierStack, read_stack
from .unsupported import omissions


class Evaluator:
    """An evaluator reads the meshes of a staged asset as Blender evaluates them.

    `objects` gives each of the asset's objects a unique name, by which the methods and the other tables go, and `names`
    is its inverse. `items` has the item that an object belongs to, and `stacks` each mesh's modifier stack.
    `instancers` has the empty that shows an object, where one does. With `reads_envelopes` those count as weights.

    `armatures` are those that can skin a mesh: the actor's, and those of the `rigged_items` that it does not deform.
    """

    def __init__(
        self,
        stage: Stage,
        materials: MaterialExporter,
        *,
        reads_envelopes: bool = False,
        rigged_items: Container[str] = (),
    ) -> None:
        self.stage = stage
        self.reads_envelopes = reads_envelopes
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
        self.instancers = dict(asset.instancers)
        actors = {ob for ob in asset.objects if ob.type == "ARMATURE"}
        self.armatures = set(actors)
        for item in (item for item in asset.items if item.name in rigged_items):
            if actors.isdisjoint(rig for mesh in item.meshes for rig in armatures_of(mesh)):
                self.armatures |= {ob for ob in item.objects if ob.type == "ARMATURE"}
        meshes = dict.fromkeys((*asset.meshes, *(ob for item in asset.items for ob in item.meshes)))
        self.stacks: dict[str, ModifierStack] = {
            self.names[ob]: read_stack(ob, actors | self._rigs_beside(ob), stage.keyed) for ob in meshes
        }
        self.materials = materials
        self.material_uses: dict[str, dict[Material, MaterialUse]] = {}  # By mesh. Like the next, it is filled at rest.
        self.kept_attributes = KeptAttributes()
        # Asked now, since a run may switch simulations off.
        self._simulated = {name for name, ob in self.objects.items() if stage.simulates([ob])}
        self._copies = {
            name: realized_copy(stage.undo_log, self.objects[name])
            for name, stack in self.stacks.items()
            if stack.may_instance or "hide_viewport" in stage.keyed.paths(self.objects[name])
        }
        instancers = list(dict.fromkeys(self.instancers.values()))
        self._instancer_watchers = [transform_watcher(stage.undo_log, instancers)] if instancers else []

    def _rigs_beside(self, ob: Object) -> set[Object]:
        """Return the armatures that belong to the same item as the object, or like it to none."""
        return {rig for rig in self.armatures if self.items.get(self.names[rig]) == self.items.get(self.names[ob])}

    def shown(self, names: Sequence[str]) -> list[Object]:
        """Return what a scene needs in it for these objects to be evaluated."""
        objects: list[Object] = []
        for name in names:
            objects += metaball_family(self.objects[name]) or [self.objects[name]]
        return [*objects, *(self._copies[name] for name in names if name in self._copies), *self._instancer_watchers]

    def matrix_of(self, ob: Object, depsgraph: Depsgraph) -> Matrix:
        """Return where an object shows in the world, which for one in an instanced collection is at its instancer."""
        matrix = ob.evaluated_get(depsgraph).matrix_world
        if (instancer := self.instancers.get(ob)) is None:
            return matrix
        offset = Matrix.Translation(-instancer.instance_collection.instance_offset)
        return self.matrix_of(instancer, depsgraph) @ offset @ matrix

    def later_materials(self, name: str) -> list[Material]:
        """Return the materials that modifiers may bring in, though the mesh does not show them at rest."""
        ob = self.objects[name]
        brings = any(m.type == "BOOLEAN" or node_trees(getattr(m, "node_group", None)) for m in ob.modifiers)
        if not (brings and self.stacks[name].extra_deformer):
            return []
        needed = self.stage.dependencies.of([ob])
        return sorted((found for found in needed if isinstance(found, Material)), key=name_of)

    def problems(self) -> list[Problem]:
        """Return warnings of what Blender shows of the meshes and no file will."""
        return [problem for name in self.stacks for problem in omissions(self.objects[name], self.stage.keyed)]

    def simulates(self, names: Sequence[str]) -> bool:
        """Tell whether any of these objects has a simulation, or depends on one."""
        return not self._simulated.isdisjoint(names)

    def steps(self, names: Sequence[str], frames: Sequence[float]) -> Generator[Depsgraph, None, None]:
        """Yield the graph with these objects evaluated on each of `frames`, as `Stage.steps` does."""
        return self.stage.steps(self.shown(names), frames, self.simulates(names))

    @contextmanager
    def mesh(self, name: str, depsgraph: Depsgraph) -> Iterator[tuple[Object, Mesh]]:
        """Yield the evaluated object and its mesh, with instances made real. The mesh is valid only in the block."""
        source = self._copies[name] if self.stacks[name].may_instance else self.objects[name]
        evaluated = source.evaluated_get(depsgraph)
        with mesh_data.mesh_of(evaluated) as mesh:
            yield evaluated, mesh

    @contextmanager
    def surface(self, name: str, depsgraph: Depsgraph) -> Iterator[MeshSurface]:
        """Yield the same mesh as its materials see it."""
        ob = self.objects[name]
        matrix = np.array(self.matrix_of(ob, depsgraph))
        with self.mesh(name, depsgraph) as (evaluated, mesh):
            yield MeshSurface(ob, evaluated, mesh, matrix, depsgraph, self.stacks[name].may_instance)

    def geometry(self, name: str, surface: MeshSurface) -> MeshData:
        """Read a mesh whole, with what its materials and the kept attributes need."""
        return mesh_data.read_mesh_data(surface, self.material_uses[name], self.kept_attributes)

    def shapes(
        self, take: Take | None, meshes: Sequence[RestMesh], frames: Sequence[float], *, normals: bool = False
    ) -> Generator[dict[str, MeshFrame], None, None]:
        """Play a take, and yield Blender's own meshes by name for each of `frames`, which must rise.

        Normals are read only when asked for. Close the generator if you leave it early.
        """
        self.stage.play(take)
        topologies: dict[str, bytes] = {}
        with closing(self.steps([mesh.name for mesh in meshes], frames)) as steps:
            for depsgraph in steps:
                yield {mesh.name: self.mesh_frame(depsgraph, topologies, mesh, normals) for mesh in meshes}

    def mesh_frame(
        self, depsgraph: Depsgraph, topologies: dict[str, bytes], rest_mesh: RestMesh, normals: bool
    ) -> MeshFrame:
        """Read one mesh. `topologies` has those of the frame before, if not the model's, and is brought up to date."""
        with self.surface(rest_mesh.name, depsgraph) as surface:
            evaluated, mesh = surface.evaluated, surface.mesh
            # Skinning and shape keys alone change no face.
            may_change = rest_mesh.has_other_modifiers or rest_mesh.extra_deformer or evaluated.type != "MESH"
            corners = mesh_arrays.corner_vertices_of(mesh) if may_change else rest_mesh.geometry.corner_vertices
            topology = mesh_data.topology_of(mesh, corners) if may_change else rest_mesh.geometry.topology
            new_geometry = None
            if topology != topologies.get(rest_mesh.name, rest_mesh.geometry.topology):
                topologies[rest_mesh.name] = topology
                if topology == rest_mesh.geometry.topology:
                    new_geometry = rest_mesh.geometry
                else:
                    new_geometry = self.geometry(rest_mesh.name, surface)
            read_normals = mesh_arrays.normals_of(mesh, corners) if normals else None
            return MeshFrame(surface.matrix, mesh_arrays.positions_of(mesh), read_normals, new_geometry)

    @contextmanager
    def unskinned(self, name: str) -> Iterator[bool]:
        """Switch the mesh's Armature modifier off for the block, unless another deformer needs its result.

        It yields whether bones no longer move the mesh.
        """
        stack = self.stacks[name]
        can_switch_off = stack.armature_modifier is not None and not stack.deformer_needs_pose
        with UndoLog() as undo_log:
            if can_switch_off:
                undo_log.set(stack.armature_modifier, "show_viewport", False)
            yield can_switch_off or stack.armature is None
