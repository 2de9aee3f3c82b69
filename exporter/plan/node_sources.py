"""Lists everything that gets a node: where it hangs, and where Blender has it."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...core.affine import FROM_GLTF, blank, compose, inverse, is_similarity, select, unscaling
from ...core.arrays import Floats
from ...scene.samples import ObjectOrBone, RestMesh, RestState, TakeSamples
from ..skeleton.logical_nodes import ROOT, LogicalNode, NodeKey, bone_key
from ..skeleton.world_transforms import TransformSource, sole_source, sources_of
from ..traits import Trait, TraitKind
from .item_kinds import ItemPlan
from .sampled_asset import SampledAsset


@dataclass(frozen=True, eq=False)
class NodeSource:
    """A node source says where a logical node is: in model space it has the matrix `to_model @ transform @ offset`."""

    node: LogicalNode
    transform: TransformSource | None  # With None, the node stays with the root.
    offset: Floats
    hides_with: str = ""  # The mesh whose visibility keys shrink it.


@dataclass(frozen=True, eq=False)
class NodeSources:
    """Node sources are those of all logical nodes, in the tree's order."""

    all: tuple[NodeSource, ...]
    to_model: Floats  # From Blender's world.
    rest_worlds: Floats  # (nodes, 4, 4), in model space
    skinning: dict[str, dict[int, NodeKey]]  # For each skinned mesh, the node of each of its bones.

    @cached_property
    def nodes(self) -> tuple[LogicalNode, ...]:
        """Return the logical nodes alone."""
        return tuple(source.node for source in self.all)

    @cached_property
    def _offsets(self) -> Floats:
        return np.array([source.offset for source in self.all])

    def worlds(self, rest: RestState, motion: TakeSamples) -> Floats:
        """Return the nodes' matrices in a take, as (samples, nodes, 4, 4) in model space."""
        worlds = blank((len(motion.frames), len(self.all)))
        joints: dict[str, list[int]] = {}  # By armature, so that one product places all of its joints.
        for number, source in enumerate(self.all):
            transform = source.transform
            if transform is None:
                worlds[:, number] = np.eye(4)
            elif transform.target.bone and not transform.mesh:
                worlds[:, number] = motion.bones[transform.target]
                joints.setdefault(transform.target.object, []).append(number)
            else:
                worlds[:, number] = self.to_model @ transform.matrices(rest, motion)
        for armature, numbers in joints.items():
            placed = np.asfortranarray(self.to_model @ motion.objects[armature])
            worlds[:, numbers] = compose(placed[:, None], select(worlds, np.array(numbers)))
        with_offset = np.flatnonzero(np.abs(self._offsets - np.eye(4)).max(axis=(1, 2)) > 0)
        worlds[:, with_offset] = compose(select(worlds, with_offset), self._offsets[with_offset])
        return worlds


def find_node_sources(
    asset: SampledAsset, traits: Container[Trait], items: Mapping[str, ItemPlan], to_model: Floats
) -> NodeSources:
    """Give a node to the root, to objects that need one, and to every joint, mesh and slot.

    Rigid items get none, since they hang on slots. `to_model` leads from Blender's world to model space.
    """
    rest = asset.rest
    collector = _Collector(rest)
    collector.add_objects(asset.joints)
    collector.add_joints(asset.joints)
    for mesh in rest.meshes.values():
        kind = items[mesh.item].kind if mesh.item else "skinned"
        if kind != "rigid":
            collector.add_mesh(mesh, is_baked=kind == "baked", slides=Trait(TraitKind.SLIDES, mesh.name) in traits)
    collector.add_slots(items)
    sources = collector.in_order(asset.name)
    rest_worlds = [
        to_model @ source.transform.at_rest(rest) @ source.offset if source.transform else np.eye(4)
        for source in sources
    ]
    return NodeSources(sources, to_model, np.array(rest_worlds), collector.skinning)


def object_space(matrix: Floats) -> Floats:
    """Return the offset of a node that follows an object with this rest matrix.

    An even scale goes into the vertices. An uneven one stays on the node, where turning it shears nothing.
    """
    return unscaling(matrix) @ FROM_GLTF if is_similarity(matrix) else FROM_GLTF


class _Collector:
    """This gathers sources in any order, each with the object or bone that it is to hang under."""

    def __init__(self, rest: RestState) -> None:
        self.skinning: dict[str, dict[int, NodeKey]] = {}
        self._rest = rest
        self._sources: dict[NodeKey, NodeSource] = {}
        self._under: dict[NodeKey, ObjectOrBone | None] = {}
        self._keys: dict[ObjectOrBone, NodeKey] = {}  # The objects and bones that others can hang under.

    def add_objects(self, joints: Mapping[ObjectOrBone, ObjectOrBone]) -> None:
        rest = self._rest
        targets = (ob.follows for ob in rest.objects.values() if ob.follows)
        followed = {target.object for target in targets if not target.bone or target.object not in rest.rigs}
        for name, ob in rest.objects.items():
            if not ob.is_exported or ob.item:
                continue
            if name in rest.rigs:
                # Joints can take up their armature's transform, unless that would shear them.
                has_node = not is_similarity(ob.matrix) or not any(joint.object == name for joint in joints)
            else:
                has_node = name not in rest.meshes or name in followed  # A mesh's own node has no children.
            if has_node:
                key = self._keys[ObjectOrBone(name)] = NodeKey("object", name)
                node = _unplaced(key, f"{name}_pivot" if name in rest.meshes else name)
                self._add(NodeSource(node, TransformSource(ObjectOrBone(name)), object_space(ob.matrix)), ob.follows)

    def add_joints(self, joints: Mapping[ObjectOrBone, ObjectOrBone]) -> None:
        for joint, parent in joints.items():
            armature = self._rest.objects[joint.object].matrix
            offset = np.eye(4)
            if is_similarity(armature):  # Its scale and mirror are taken out again, so that joints rest at scale 1.
                volume = np.linalg.det(armature)
                offset[:3, :3] = np.diag([np.sign(volume), 1, 1]) / round(abs(volume) ** (1 / 3), 12)
            key = self._keys[joint] = bone_key(self._rest, joint)
            self._add(NodeSource(_unplaced(key, joint.bone), TransformSource(joint), offset), parent)

    def add_mesh(self, mesh: RestMesh, *, is_baked: bool, slides: bool) -> None:
        name, itself = mesh.name, ObjectOrBone(mesh.name)
        matrix = self._rest.objects[name].matrix
        hides_with = name if mesh.visibility else ""
        node = _unplaced(NodeKey("mesh", name), name)
        if not is_baked and mesh.armature is None:
            self._add(NodeSource(node, TransformSource(itself), object_space(matrix), hides_with), itself)
            return
        self._add(NodeSource(node, None, np.eye(4)), None)
        if is_baked:
            return
        for bone, transform in sources_of(self._rest, mesh).items():
            target = transform.target
            key = NodeKey("own", f"{name}:{target.bone}")
            if bone < 0:
                self._add(
                    NodeSource(_unplaced(key, f"{name}_anchor"), transform, object_space(matrix), hides_with), itself
                )
            elif slides or hides_with:
                # At rest the mesh's own joint lies on the shared one.
                shared = self._sources[self._keys[target]]
                offset = inverse(matrix) @ TransformSource(target).at_rest(self._rest) @ shared.offset
                self._add(NodeSource(_unplaced(key, f"{target.bone}_{name}"), transform, offset, hides_with), target)
            else:
                key = self._keys[target]
            self.skinning.setdefault(name, {})[bone] = key

    def add_slots(self, items: Mapping[str, ItemPlan]) -> None:
        rest = self._rest
        for name, target in rest.slots.items():
            self._add_slot(name, TransformSource(target), target)
        for name, item in items.items():
            if item.slot and item.owns_slot:
                first = rest.meshes[item.meshes[0]]
                transform = sole_source(rest, first)
                under = transform.target if transform.target.bone else ObjectOrBone(rest.item_tops[name])
                self._add_slot(item.slot, transform, under, first.name if first.visibility else "")

    def in_order(self, asset: str) -> tuple[NodeSource, ...]:
        """Return the root and then the sources, depth first. Constraints can tie objects in a ring, which is cut."""
        top = self._rest.top
        is_top_a_node = ObjectOrBone(top) in self._keys or NodeKey("mesh", top) in self._sources
        ordered = [NodeSource(_unplaced(ROOT, f"{asset}_root" if is_top_a_node else asset), None, np.eye(4))]
        children: dict[NodeKey, list[NodeKey]] = {}
        for key, under in self._under.items():
            children.setdefault(self._nearest_key(under), []).append(key)
        unplaced = dict(self._sources)
        for start in (*children.get(ROOT, ()), *self._sources):
            waiting = [(start, 0)]
            while waiting:
                key, parent = waiting.pop()
                if source := unplaced.pop(key, None):
                    waiting += [(child, len(ordered)) for child in reversed(children.get(key, ()))]
                    ordered.append(replace(source, node=replace(source.node, parent=parent)))
        return tuple(ordered)

    def _add(self, source: NodeSource, under: ObjectOrBone | None) -> None:
        self._sources[source.node.key] = source
        self._under[source.node.key] = under

    def _add_slot(self, name: str, transform: TransformSource, under: ObjectOrBone, hides_with: str = "") -> None:
        offset = unscaling(transform.at_rest(self._rest)) @ FROM_GLTF
        self._add(NodeSource(_unplaced(NodeKey("slot", name), f"slot_{name}"), transform, offset, hides_with), under)

    def _nearest_key(self, target: ObjectOrBone | None) -> NodeKey:
        """Return the nearest node at or above an object or a bone."""
        seen = set()
        while target is not None and target not in self._keys and target not in seen:
            seen.add(target)
            target = self._rest.parent_of(target)
        return self._keys.get(target, ROOT) if target else ROOT


def _unplaced(key: NodeKey, name: str) -> LogicalNode:
    return LogicalNode(key, name, parent=-1)
