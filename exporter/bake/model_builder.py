"""Builds the model file and the items' files, and holds the parts of them that clip files repeat."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from ...core.affine import box_of, inverse, max_distance, max_stretch, transformed
from ...core.arrays import Floats, Ints
from ...core.clip import TRANSFORM_PATHS, Clip, Track
from ...core.instances import Instances, changed
from ...core.model import Mesh, Model, Primitive
from ...core.pose import Pose
from ...core.skeleton import Skeleton
from ...formats.gltf import materials as gltf_materials
from ...formats.gltf.write import Json
from ...formats.index import FORMAT, REST_CLIP
from ...scene.samples import RestMesh, TakeSamples
from ..engines import engine_named
from ..mesh.instances import SLACK, Instancer, shared_instances
from ..mesh.mesh_fit import MeshFit
from ..mesh.primitives import VertexLayout, lay_out, rest_primitives
from ..mesh.skin_weights import SkinBinding, bind_skins
from ..plan.item_kinds import ItemPlan
from ..plan.plan import Plan
from ..settings import Settings
from ..skeleton.file_trees import FileTree, extended_tree, own_tree, shared_tree
from ..skeleton.logical_nodes import NodeKey, bone_key
from ..skeleton.node_names import NodeNames
from ..traits import Trait, TraitKind

SHORT_ERROR = 3**0.5 / 2 / 32767  # The most that normalized shorts move a point.


class ModelBuilder:
    """A model builder holds a planned actor's meshes, skin and materials at rest, and puts files together from them.

    Its tables go by the meshes' names in Blender. Until `finish` renumbers them, primitives refer to the materials of
    the rest state. The `fits` take the place of their meshes' `bindings` in the files. `trees` has the nodes of the
    model's file under None, and of each item's. The `meshes` count nodes and joints as their own file does.
    """

    def __init__(
        self,
        plan: Plan,
        bindings: Mapping[str, SkinBinding],
        settings: Settings,
        fits: Mapping[str, MeshFit] | None = None,
    ) -> None:
        self.plan = plan
        self.bindings = bindings
        self.fits = fits or {}
        self.settings = settings
        self.materials = [self._animatable_material(number) for number in range(len(plan.rest.materials))]
        shared = shared_tree(plan.tree)
        taken = NodeNames(shared.skeleton.names)
        self.names: dict[str | None, NodeNames] = {item: taken.copy() for item in (None, *plan.items)}
        self.node_names = {key.subject: plan.tree.name(key) for key in plan.tree.number if key.kind == "mesh"}
        self.trees: dict[str | None, FileTree] = {None: shared}
        self.trees |= {name: self._item_tree(item) for name, item in plan.items.items()}
        self.layouts = {name: self.layout(name, bool(self._correctives(name))) for name in plan.rest.meshes}
        self._copy_offsets = {
            name: offset for name, offset in plan.sources.copy_offsets.items() if self._can_copy(name)
        }
        self._instances = {name: found for item in self.trees for name, found in self._instances_of(item).items()}
        self.meshes = {name: self._mesh(mesh) for name, mesh in plan.rest.meshes.items()}

    def model(self, *, is_actor: bool) -> Model:
        """Return the model file. That of an actor, unlike a static asset's, has a clip of its rest pose.

        That has no material tracks, with which some loaders would not open the model at all.
        """
        _, skeleton, skins = self.trees[None]
        meshes = self.meshes_of(None)
        clips = (Clip(REST_CLIP, tuple(rest_tracks(skeleton, meshes))),) if is_actor else ()
        extras = self.extras("model") | self.unrendered(None)
        return self.finish(
            Model(skeleton, meshes, skins, clips=clips, extras=extras, node_extras=self._node_extras(None))
        )

    def item(self, name: str) -> Model:
        """Return an item's file. A rigid item has a small tree of its own, and the others begin with the actor's."""
        _, skeleton, skins = self.trees[name]
        extras = {"format": FORMAT, "role": "item"} if self.plan.items[name].kind == "rigid" else self.extras("item")
        extras |= self.unrendered(name)
        skeleton = self._with_copies_in_place(name, skeleton)
        return self.finish(
            Model(skeleton, self.meshes_of(name), skins, extras=extras, node_extras=self._node_extras(name))
        )

    def meshes_of(self, item: str | None) -> tuple[Mesh, ...]:
        """Return the meshes of an item's file, or with None those of the model."""
        meshes = (self.meshes[mesh.name] for mesh in self.plan.rest.meshes_of(item))
        return tuple(mesh for mesh in meshes if mesh.primitives)

    def morphing(self, item: str | None) -> dict[str, Mesh]:
        """Return the meshes whose weights an item's own tracks play, or with None the actor's clips.

        The clips leave out an item's mesh that is not in the shared tree, for as long as its weights stay as they are.
        """
        plan, found = self.plan, {}
        for name, mesh in self.meshes.items():
            key, owner = NodeKey("mesh", name), plan.rest.meshes[name].item
            if not (mesh.weights and mesh.primitives and key in plan.tree.number):
                continue
            if owner and plan.items[owner].has_tracks:
                is_played = owner == item
            else:
                moves = bool(self._correctives(name)) or Trait(TraitKind.MORPHS, name) in plan.traits.all
                is_skinned = owner is not None and plan.items[owner].kind == "skinned"
                is_played = item is None and (key in plan.tree.shared.number or (is_skinned and moves))
            if is_played:
                found[name] = mesh
        return found

    def stand_ins(self, item: str | None) -> dict[str, Mesh]:
        """Return the `morphing` meshes by the names of their nodes."""
        return {self.node_names[name]: mesh for name, mesh in self.morphing(item).items()}

    def layout(self, name: str, has_correctives: bool) -> VertexLayout:
        """Lay a mesh out so that its morph targets, and its mesh frames if it gets any, can keep the same vertices."""
        mesh = self.plan.rest.meshes[name]
        is_baked = mesh.item is not None and self.plan.items[mesh.item].kind == "baked"
        has_frames = bool(mesh.armature or mesh.extra_deformer) and (self.plan.has_frames_clip or is_baked)
        deforms = has_frames or has_correctives or bool(mesh.shape_keys)
        splits_all, most = has_frames and mesh.creases_by_angle, engine_named(self.settings.engine).most_vertices
        return lay_out(mesh.geometry, deforms=deforms, splits_all=splits_all, most_vertices=most)

    def into_node(self, name: str) -> Floats:
        """Return the matrix from a mesh's object to the space of its node, which its vertices are written in."""
        if name in self._copy_offsets:  # Rounding must not tell the copies apart.
            return inverse(self._copy_offsets[name])
        return self._onto_tree(name)

    def extras(self, role: str, **more: Any) -> dict[str, Any]:
        """Return the `asset.extras.kitbake` of a file that has the actor's tree."""
        return {"format": FORMAT, "role": role, "tree": self.plan.tree.shared.digest, **more}

    def unrendered(self, item: str | None) -> dict[str, list[str]]:
        """Return what the extras say of the meshes not to draw, in a file with an item's or with None the model's."""
        meshes = (mesh.name for mesh in self.plan.rest.meshes_of(item))
        nodes = [self.node_names[mesh] for mesh in meshes if mesh in self.plan.asset.unrendered]
        return {"unrendered": nodes} if nodes else {}

    def animated_materials(self, motion: TakeSamples) -> dict[tuple[int, str], Floats]:
        """Return a take's material values by material and pointer, without those of textures that were left out."""
        return {
            (number, pointer): values
            for (number, pointer), values in motion.materials.items()
            if gltf_materials.holder_of(self.materials[number], pointer) is not None
        }

    def finish(self, model: Model, *, textured: bool = True) -> Model:
        """Return the file with the materials that its meshes show and its tracks name, and with their textures."""
        pointers: dict[str, list[str]] = {}
        for track in (track for clip in model.clips for track in clip.tracks if track.is_material):
            pointers.setdefault(track.target, []).append(track.path)
        shown = shown_materials(model.meshes)
        numbers = [n for n, material in enumerate(self.materials) if n in shown or material["name"] in pointers]
        if textured:
            materials, textures = gltf_materials.subset(self.materials, self.plan.rest.textures, numbers)
        else:
            chosen = [self.materials[number] for number in numbers]
            materials = tuple(gltf_materials.for_clip(m, pointers.get(m["name"], ())) for m in chosen)
            textures = (gltf_materials.BLANK_TEXTURE,) if any(map(gltf_materials.texture_numbers, materials)) else ()
        meshes = tuple(changed(mesh, lambda primitive: _with_material(primitive, numbers)) for mesh in model.meshes)
        return replace(model, meshes=meshes, materials=materials, textures=textures)

    def _node_extras(self, item: str | None) -> dict[str, Json]:
        """Return the custom properties of an item's bones and meshes, or with None the model's, by their nodes."""
        rest, tree, found = self.plan.rest, self.plan.tree, {}
        for owner, extras in rest.extras.items():
            if rest.objects[owner.object].item != item:
                continue
            if not owner.bone and owner.object in self.node_names:
                found[self.node_names[owner.object]] = extras
            elif owner.bone and (key := bone_key(rest, owner)) in tree.number:
                found[tree.name(key)] = extras
        return found

    def _animatable_material(self, number: int) -> Json:
        """Return a material that has each animated value, as it is at rest and not on the artist's current frame."""
        material = deepcopy(self.plan.rest.materials[number])
        at_rest = self.plan.asset.still.materials
        tracks = {pointer: values for (owner, pointer), values in at_rest.items() if owner == number}
        for pointer, values in tracks.items():
            gltf_materials.set_value(material, pointer, values[0])
        if self.settings.material_tracks == "on" and Trait(TraitKind.FADES, material["name"]) in self.plan.traits.all:
            tracks[gltf_materials.BASE_COLOR] = np.zeros((1, 4))
        return gltf_materials.prepare_for_tracks(material, tracks)

    def _item_tree(self, item: ItemPlan) -> FileTree:
        name, taken = item.info.name, self.names[item.info.name]
        if not item.is_one_piece:
            tree = (own_tree if item.kind == "rigid" else extended_tree)(self.plan.tree, name)
            taken.claim_all([node for node in tree.skeleton.names if node not in self.trees[None].skeleton.index])
            return tree
        self.node_names |= {mesh: taken.claim(mesh) for mesh in item.meshes}
        names = (taken.claim(name), *(self.node_names[mesh] for mesh in item.meshes))
        skeleton = Skeleton(names, np.array([-1] + [0] * len(item.meshes)), Pose.identity(len(names)))
        return FileTree(np.empty(0, int), skeleton, ())

    def _correctives(self, mesh: str) -> tuple[str, ...]:
        return self.fits[mesh].names if mesh in self.fits else ()

    def _node_matrix(self, mesh: str) -> Floats:
        """Return where a mesh's node rests in model space. That of an item of one piece rests on its slot."""
        tree, item = self.plan.tree, self.plan.rest.meshes[mesh].item
        if item and self.plan.items[item].is_one_piece:
            return tree.rest_worlds[tree.number[NodeKey("slot", self.plan.items[item].slot or "")]]
        return tree.rest_matrices[tree.node(NodeKey("mesh", mesh))]

    def _onto_tree(self, mesh: str) -> Floats:
        """Return the matrix from a mesh's object to the space of `_node_matrix`."""
        return inverse(self._node_matrix(mesh)) @ self.plan.sources.to_model @ self.plan.rest.objects[mesh].matrix

    def _can_copy(self, mesh: str) -> bool:
        """Tell whether a mesh's node lies on its object, or else can be put there in its item's file."""
        plan, key = self.plan, NodeKey("mesh", mesh)
        if key in plan.tree.number and plan.sources.all[plan.tree.number[key]].transform:
            return True
        offset = plan.sources.copy_offsets[mesh]
        matrix, box = self._onto_tree(mesh) @ offset, box_of(plan.rest.meshes[mesh].geometry.positions)
        shear = max_distance(Pose.from_matrices(matrix[None]).matrices(), matrix, transformed(inverse(offset), box))
        is_mirrored = np.linalg.det(matrix) < 0 and not engine_named(self.settings.engine).mirrors_nodes
        return key not in plan.tree.shared.number and shear[0] < SLACK * plan.tolerance and not is_mirrored

    def _with_copies_in_place(self, item: str, skeleton: Skeleton) -> Skeleton:
        """Put the nodes of an item's copies on their objects. In an item of one piece or a baked one they are not."""
        copies = [mesh for mesh in self.plan.items[item].meshes if mesh in self._copy_offsets]
        if not copies or not (self.plan.items[item].is_one_piece or self.plan.items[item].kind == "baked"):
            return skeleton
        nodes, rest = [skeleton.index[self.node_names[mesh]] for mesh in copies], skeleton.rest.copy()
        places = Pose.from_matrices(np.array([self._onto_tree(mesh) @ self._copy_offsets[mesh] for mesh in copies]))
        for path in TRANSFORM_PATHS:
            getattr(rest, path)[nodes] = getattr(places, path)
        return replace(skeleton, rest=rest.without_noise())

    def _has_frames(self, item: str | None) -> bool:
        """Tell whether some clip has mesh frames of an item, or with None of the model."""
        kind = self.plan.items[item].kind if item else "skinned"
        return kind == "baked" or (kind == "skinned" and self.plan.has_frames_clip)

    def _instances_of(self, item: str | None) -> dict[str, Instances]:
        """Return the instances that a file keeps as such. Mesh frames and morph targets need the vertices of each."""
        meshes = [
            Instancer(
                mesh, self.node_names[mesh.name], self.into_node(mesh.name), len(self.layouts[mesh.name].vertices)
            )
            for mesh in self.plan.rest.meshes_of(item)
            if mesh.instances and not (mesh.armature or mesh.shape_keys or mesh.is_proxy or mesh.name in self.fits)
        ]
        if not meshes or self._has_frames(item):
            return {}
        stretch = max(max_stretch(self.plan.rest.objects[each.mesh.name].matrix) for each in meshes)
        return shared_instances(meshes, self.names[item], self.plan.tolerance / stretch, self.settings)

    def _mesh(self, mesh: RestMesh) -> Mesh:
        plan, name = self.plan, mesh.name
        skin = self._joints_and_weights(name) if name in self.bindings else None
        matrix, tolerance = self.into_node(name), plan.tolerance / max_stretch(plan.rest.objects[name].matrix)
        primitives = self._instances.get(name) or rest_primitives(
            mesh, self.layouts[name], matrix, skin, self.fits.get(name), tolerance
        )
        correctives = self._correctives(name)
        target_names = (*(key.name for key in mesh.shape_keys), *correctives)
        shorts_are_coarse = SHORT_ERROR * max_stretch(self._node_matrix(name)) * len(target_names) > plan.tolerance / 10
        return Mesh(
            self.names[mesh.item].claim(f"{self.node_names[name]}_mesh", len(primitives)),
            self.trees[mesh.item].skeleton.index[self.node_names[name]],
            primitives,
            skin=0 if skin else None,
            target_names=target_names,
            weights=(*(key.value for key in mesh.shape_keys), *[0.0] * len(correctives)),
            quantized=self.settings.compact and not shorts_are_coarse,
            sparse=True,
            extras={key: value for key, value in mesh.extras.items() if key != "targetNames"},
        )

    def _joints_and_weights(self, mesh: str) -> tuple[Ints, Floats]:
        """Return the mesh's binding with places in the skin in place of the rig's bones."""
        keys = self.plan.sources.skinning[mesh]
        binding = self.fits[mesh].binding if mesh in self.fits else self.bindings[mesh]
        joints = np.zeros(max(keys) + 2, int)  # The last is bone -1's.
        tree = self.trees[self.plan.rest.meshes[mesh].item]
        nodes = [tree.number(self.plan.tree.node(key)) for key in keys.values()]
        joints[list(keys)] = np.searchsorted(tree.skins[0].joints, nodes)
        return np.where(binding.weights > 0, joints[binding.bones], 0), binding.weights


def plain_builder(plan: Plan, settings: Settings) -> ModelBuilder:
    """Return the builder of a model that has Blender's heaviest weights, and no correctives."""
    return ModelBuilder(plan, bind_skins(plan.skinned_meshes(), settings.weights), settings)


def rest_tracks(skeleton: Skeleton, meshes: Iterable[Mesh]) -> list[Track]:
    """Return a track of one key for every transform of every node, and for each mesh's shape keys."""
    zero = np.zeros(1, np.float32)
    tracks = [
        Track(name, path, zero, getattr(skeleton.rest, path)[node][None])
        for node, name in enumerate(skeleton.names)
        for path in TRANSFORM_PATHS
    ]
    return tracks + [Track(skeleton.names[m.node], "weights", zero, np.array([m.weights])) for m in meshes if m.weights]


def shown_materials(meshes: Iterable[Mesh]) -> set[int]:
    """Return the numbers of the materials on these meshes."""
    return {primitive.material for mesh in meshes for primitive in mesh.primitives if primitive.material is not None}


def _with_material(primitive: Primitive, numbers: list[int]) -> Primitive:
    return primitive if primitive.material is None else replace(primitive, material=numbers.index(primitive.material))
