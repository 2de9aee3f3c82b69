"""Lists everything that gets a node, where it hangs, and whose files hold it."""

from collections.abc import Container, Mapping
from dataclasses import replace

import numpy as np

from ...core.affine import FROM_GLTF, inverse, is_similarity, unscaling
from ...core.arrays import Floats
from ...scene.samples import ObjectOrBone, RestMesh
from ..skeleton.logical_nodes import ROOT, LogicalNode, NodeKey, bone_key
from ..skeleton.world_transforms import TransformSource, sole_source, sources_of
from ..traits import Trait, TraitKind
from .item_kinds import ItemPlan
from .item_slots import item_carrier, own_slot_name, slot_offset, topmost
from .node_sources import NodeSource, NodeSources, object_space
from .order_nodes import in_order, on_actors_tree
from .sampled_asset import SampledAsset

_FIXED_ROOT = "actor_root"  # Root motion binds by this name on every character of a rig.


def find_node_sources(
    asset: SampledAsset,
    traits: Container[Trait],
    items: Mapping[str, ItemPlan],
    to_model: Floats,
    copy_offsets: Mapping[str, Floats],
    *,
    is_fixed: bool,
    with_anchors: bool,
) -> NodeSources:
    """Give a node to the root, to objects that need one, and to every joint, mesh and slot.

    A rigid item of one piece gets none, since it hangs on a slot. `to_model` leads from Blender's world to model space.
    With `is_fixed` the shared tree gets no joints but the asset's, and nothing above them. `with_anchors`
    puts a joint above each mesh that has no skin, for an engine that plays only joints.
    """
    collector = _Collector(asset, traits, items, is_fixed)
    collector.add_objects()
    collector.add_joints()
    collector.add_meshes(copy_offsets)
    if with_anchors:
        collector.add_anchors()
    collector.add_slots()
    sources, parents = collector.sources(), collector.parents()
    if asset.actor_nodes:
        used = [NodeKey("slot", item.slot) for item in items.values() if item.slot]
        used += (key for keys in collector.skinning.values() for key in keys.values())
        sources, parents = on_actors_tree(asset.actor_nodes, sources, parents, used)
    ordered = in_order(sources, parents)
    rest_worlds = np.array([source.at_rest(asset.rest, to_model) for source in ordered])
    lacking_joints = frozenset(collector.lacking_joints)
    return NodeSources(ordered, to_model, rest_worlds, collector.skinning, lacking_joints, copy_offsets)


class _Collector:
    """This gathers sources in any order, each with the object or bone that it is to hang under."""

    def __init__(
        self, asset: SampledAsset, traits: Container[Trait], items: Mapping[str, ItemPlan], is_fixed: bool
    ) -> None:
        self.skinning: dict[str, dict[int, NodeKey]] = {}
        self.lacking_joints: set[str] = set()
        self._asset = asset
        self._rest = asset.rest
        self._traits = traits
        self._items = items
        self._is_fixed = is_fixed
        self._sources: dict[NodeKey, NodeSource] = {}
        self._under: dict[NodeKey, ObjectOrBone | None] = {}
        self._keys: dict[ObjectOrBone, NodeKey] = {}  # The objects and bones that others can hang under.
        self._anchors: dict[NodeKey, NodeKey] = {}  # By the mesh that hangs under each.

    def add_objects(self) -> None:
        rest = self._rest
        targets = (ob.follows for name, ob in rest.objects.items() if ob.follows and not self._is_worn(name))
        followed = {target.object for target in targets if not target.bone or target.object not in rest.rigs}
        for name, ob in rest.objects.items():
            item = self._owner(name)
            if not ob.is_exported or ob.item != item or (ObjectOrBone(name) in rest.slots.values() and item):
                continue
            if name in rest.rigs:
                # Joints can take up their armature's transform, unless that would shear them.
                shears = not is_similarity(ob.matrix) and (bool(item) or not self._is_fixed)
                has_node = shears or not any(joint.object == name for joint in self._asset.joints)
            else:
                has_node = name not in rest.meshes or name in followed  # A mesh's own node has no children.
            if has_node:
                key = self._keys[ObjectOrBone(name)] = NodeKey("object", name)
                node = _unplaced(key, f"{name}_pivot" if name in rest.meshes else name, item)
                self._add(NodeSource(node, TransformSource(ObjectOrBone(name)), object_space(ob.matrix)), ob.follows)

    def add_joints(self) -> None:
        for joint, parent in self._asset.joints.items():
            armature, item = self._rest.objects[joint.object], self._owner(joint.object)
            if armature.item != item:  # Its item has mesh frames after all.
                continue
            offset = np.eye(4)
            if is_similarity(armature.matrix):  # Its scale and mirror are taken out again, so that joints rest at 1.
                volume = np.linalg.det(armature.matrix)
                offset[:3, :3] = np.diag([np.sign(volume), 1, 1]) / round(abs(volume) ** (1 / 3), 12)
            key = self._keys[joint] = bone_key(self._rest, joint)
            self._add(NodeSource(_unplaced(key, joint.bone, item), TransformSource(joint), offset), parent)

    def add_meshes(self, copy_offsets: Mapping[str, Floats]) -> None:
        for name, mesh in self._rest.meshes.items():
            item = self._items[mesh.item] if mesh.item else None
            if item and item.is_one_piece:
                continue
            is_baked = item is not None and item.kind == "baked"
            is_own = item and name not in self._asset.shared_meshes and (is_baked or not self._needs_clip(mesh))
            node = _unplaced(NodeKey("mesh", name), name, mesh.item if is_own else None)
            if is_baked or mesh.armature:
                self._add(NodeSource(node, None, np.eye(4)), None)
            else:
                itself, matrix = ObjectOrBone(name), self._rest.objects[name].matrix
                offset = copy_offsets[name] if name in copy_offsets else object_space(matrix)
                self._add(NodeSource(node, TransformSource(itself), offset, _hides_with(mesh)), itself)
            if mesh.armature and not is_baked:
                sources = sources_of(self._rest, mesh)
                self.skinning[name] = {bone: self._joint_for(mesh, source) for bone, source in sources.items()}

    def add_anchors(self) -> None:
        """Add a joint that lies on the node of each mesh that tracks move without a skin, for that to hang under."""
        for key, source in list(self._sources.items()):
            name, item = key.subject, source.node.item
            is_loose = key.kind == "mesh" and name not in self.skinning and source.transform is not None
            if is_loose and (item is None or self._items[item].kind == "rigid"):
                anchor = self._anchors[key] = NodeKey("own", f"{name}:")
                node, offset = _unplaced(anchor, f"{name}_anchor", item), object_space(self._rest.objects[name].matrix)
                self._add(replace(source, node=node, offset=offset), self._under[key])

    def add_slots(self) -> None:
        rest = self._rest
        for name, target in rest.slots.items():
            owner = self._owner(target.object)
            node = _unplaced(NodeKey("slot", name), f"slot_{own_slot_name(name, owner) if owner else name}", owner)
            self._add(NodeSource(node, TransformSource(target), slot_offset(self._asset, name)), target)
        for name, item in self._items.items():
            if item.slot and item.owns_slot:
                self._add_slot_for(item, item.slot)
            if item.slot and item.has_tracks:
                self._add_item_root(name, self._sources[NodeKey("slot", item.slot)])

    def sources(self) -> dict[NodeKey, NodeSource]:
        """Return the root, and then all that has been added."""
        top, name = self._rest.top, self._asset.name
        if self._is_fixed:
            name = _FIXED_ROOT
        elif ObjectOrBone(top) in self._keys or NodeKey("mesh", top) in self._sources:
            name += "_root"
        return {ROOT: NodeSource(_unplaced(ROOT, name, None), None, np.eye(4)), **self._sources}

    def parents(self) -> dict[NodeKey, NodeKey]:
        """Return the node that each hangs under. All of a rigid item's hang under its root."""
        parents = {}
        for key, under in self._under.items():
            node = self._sources[key].node
            parents[key] = self._nearest_key(under, node)
            if key.kind == "item":
                parents[key] = NodeKey("slot", self._items[key.subject].slot or "")
            elif (root := NodeKey("item", node.item or "")) in self._sources:
                is_inside = parents[key] in self._sources and self._sources[parents[key]].node.item
                parents[key] = parents[key] if is_inside else root
        return parents | self._anchors

    def _add(self, source: NodeSource, under: ObjectOrBone | None) -> None:
        self._sources[source.node.key] = source
        self._under[source.node.key] = under

    def _owner(self, ob: str) -> str | None:
        """Return the object's item, if that keeps all its nodes to itself."""
        item = self._items.get(self._rest.objects[ob].item or "")
        return item.info.name if item and item.has_tracks else None

    def _is_worn(self, ob: str) -> bool:
        """Tell whether the object is an item's skinned mesh, which asks nothing of its parent."""
        mesh = self._rest.meshes.get(ob)
        return bool(mesh and mesh.item and mesh.armature)

    def _needs_clip(self, mesh: RestMesh) -> bool:
        """Tell whether the actor's clips have to move the node of an item's mesh."""
        if mesh.armature or self._owner(mesh.name):
            return False
        is_on_a_joint = self._rest.objects[mesh.name].follows in self._asset.joints
        return not is_on_a_joint or bool(mesh.visibility) or Trait(TraitKind.STRAYS, mesh.name) in self._traits

    def _joint_for(self, mesh: RestMesh, transform: TransformSource) -> NodeKey:
        """Return the node that stands for a bone of the mesh. One that hides or slides gets joints of its own."""
        name, target, item = mesh.name, transform.target, self._owner(mesh.name)
        if target.bone and not mesh.visibility and Trait(TraitKind.SLIDES, name) not in self._traits:
            return self._keys[target]
        if self._is_fixed and not self._rest.objects[mesh.armature or name].item:
            self.lacking_joints.add(name)
            first = next(joint for joint in self._asset.joints if joint.object == mesh.armature)
            return self._keys[target if target.bone else first]
        key, matrix = NodeKey("own", f"{name}:{target.bone}"), self._rest.objects[name].matrix
        if target.bone:  # At rest it lies on the shared joint.
            shared = self._sources[self._keys[target]]
            offset = inverse(matrix) @ TransformSource(target).at_rest(self._rest) @ shared.offset
            node = _unplaced(key, f"{target.bone}_{name}", item)
        else:
            node, offset = _unplaced(key, f"{name}_anchor", item), object_space(matrix)
        self._add(NodeSource(node, transform, offset, _hides_with(mesh)), target)
        return key

    def _add_slot_for(self, item: ItemPlan, slot: str) -> None:
        """Add a slot where the item is. It moves with the item, or for another file's item with the bone above."""
        rest, name = self._rest, item.info.name
        first, top = rest.meshes[item.meshes[0]], ObjectOrBone(topmost(rest, name))
        transform = TransformSource(top) if item.has_tracks else sole_source(rest, first)
        offset = unscaling(transform.at_rest(rest)) @ FROM_GLTF
        if self._asset.actor_nodes:
            bone = TransformSource(item_carrier(rest, name))
            transform, offset = bone, inverse(bone.at_rest(rest)) @ transform.at_rest(rest) @ offset
        under = transform.target if transform.target.bone or self._asset.actor_nodes else top
        node = _unplaced(NodeKey("slot", slot), f"slot_{slot}", None)
        self._add(NodeSource(node, transform, offset, "" if item.has_tracks else _hides_with(first)), under)

    def _add_item_root(self, item: str, slot: NodeSource) -> None:
        """Add the root of a rigid item's own nodes. It lies on the slot, as do the nodes of its skinned meshes."""
        self._add(replace(slot, node=_unplaced(NodeKey("item", item), item, item)), None)
        for mesh in (mesh for mesh in self._rest.meshes_of(item) if mesh.armature):
            self._add(replace(slot, node=self._sources[NodeKey("mesh", mesh.name)].node), None)

    def _nearest_key(self, target: ObjectOrBone | None, child: LogicalNode) -> NodeKey:
        """Return the nearest node at or above an object or a bone that the child may hang under."""
        only_bones = self._is_fixed and child.kind == "bone" and not child.item
        seen = set()
        while target is not None and target not in seen:
            if target in self._keys:
                node = self._sources[self._keys[target]].node
                if node.item in (None, child.item) and (node.kind == "bone" or not only_bones):
                    return node.key
            seen.add(target)
            target = self._rest.parent_of(target)
        return ROOT


def _unplaced(key: NodeKey, name: str, item: str | None) -> LogicalNode:
    return LogicalNode(key, name, parent=-1, item=item)


def _hides_with(mesh: RestMesh) -> str:
    return mesh.name if mesh.visibility else ""
