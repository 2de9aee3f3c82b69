"""This fits an item or the body of one asset to another actor, which is to wear it."""

import numpy as np

from ..core.arrays import Ints
from ..core.model import Model
from ..core.problem import KitbakeError, some
from ..formats.index import ItemEntry
from .actor_files import ActorFiles, is_in_clips
from .mesh.own_nodes import OwnNodes
from .mesh.parts import Part
from .pose.bound_clip import BoundClip

_REST_TOLERANCE = 2e-3  # Of an axis, and of a joint's distance from the origin, or else of a metre.
_REMEDY = "Export both from one armature, with --skeleton rig."


def lent(owner: ActorFiles, item: str | None, wearer: ActorFiles) -> Part:
    """Return an item of `owner`, or for None its body, as `wearer` has it on. Raise KitbakeError if the rigs differ.

    In a clip of the wearer, it has the tracks that it has in the owner's clip of the same file, or else name.
    """
    parts = owner.lent.setdefault(wearer, {})
    if item not in parts:
        parts[item] = _fitted(owner, item, wearer)
    return parts[item]


def _fitted(owner: ActorFiles, item: str | None, wearer: ActorFiles) -> Part:
    index = owner.index
    entry = ItemEntry(index.model, "skinned", slots=index.slots) if item is None else index.items[item]
    part = owner.body if item is None else owner.item(item)
    files, correctives = entry.tracks or {}, entry.correctives or {}
    if is_in_clips(entry):
        files = {name: clip.file for name, clip in index.clips.items() if clip.mode == "bones"} | files
        correctives = (index.correctives or {}) | correctives

    def tracks(clip: BoundClip) -> Model | None:
        file = files.get(owner.clip_names.get(clip.entry.file, clip.name))
        return None if file is None else owner.read(file, animated=True)

    follows = owner.shared_nodes(entry, part.model)
    if entry.kind != "rigid":
        follows = _followed_nodes(item or index.name, part.model, follows, owner, wearer)
    own = OwnNodes(part.model, follows, tracks if files else None, correctives)
    return Part(part.model, lambda _: None, entry.slots or {}, part.places, own, in_clips=False)


def _followed_nodes(name: str, model: Model, shared: Ints, owner: ActorFiles, wearer: ActorFiles) -> Ints:
    """Return the wearer's node for each of the model's, or -1 for one that only hangs on its parent.

    `shared` has the owner's nodes in that form. Only bones are matched: other nodes may rest anywhere.
    """
    tree, added = model.skeleton, owner.index.added_nodes or {}
    joints = {joint for skin in model.skins for joint in skin.joints.tolist() if shared[joint] >= 0}
    leaves = {joint for joint in joints if shared[joint] in owner.joints.leaves}
    in_blender = {node: bone for bone, node in owner.joints.nodes.items()}
    bones = {joint: in_blender[shared[joint]] for joint in joints - leaves if tree.names[joint] not in added}
    follows = np.full(len(shared), -1)
    follows[0] = 0  # The roots may have any names.
    for joint, bone in bones.items():
        known = (wearer.joints.nodes.get(each) for each in (bone, tree.names[joint]))
        follows[joint] = next((node for node in known if node is not None), follows[joint])
    needed = _carrying_bones(model, bones)
    if missing := [bones[joint] for joint in needed if follows[joint] < 0]:
        raise KitbakeError("other-rig", name, f"The wearer lacks these bones: {some(missing)}.", _REMEDY)
    if moved := [bones[joint] for joint in _resting_elsewhere(model, needed, follows, wearer)]:
        raise KitbakeError("other-rig", name, f"The wearer has these bones elsewhere: {some(moved)}.", _REMEDY)
    _follow_leaves(follows, tree.parents, sorted(leaves), wearer)
    return follows


def _carrying_bones(model: Model, bones: dict[int, str]) -> list[int]:
    """Return the nearest bone at or above each node that moves a vertex, parents first. The root is none."""
    used: set[int] = set()
    for mesh in model.meshes:
        for primitive in mesh.primitives:
            if mesh.skin is None or primitive.joints is None or primitive.weights is None:
                used.add(mesh.node)
            else:
                used.update(model.skins[mesh.skin].joints[np.unique(primitive.joints[primitive.weights > 0])].tolist())
    carrying = set()
    for start in used:
        node = start
        while node > 0 and node not in bones:
            node = int(model.skeleton.parents[node])
        carrying.add(node)
    return sorted(node for node in carrying if node > 0)


def _resting_elsewhere(model: Model, nodes: list[int], follows: Ints, wearer: ActorFiles) -> list[int]:
    """Return those of `nodes` that the wearer has elsewhere. A rig may be moved and turned as a whole."""
    if not nodes:
        return []
    theirs = model.skeleton.model_matrices(model.skeleton.rest)[nodes]
    ours = wearer.skeleton.model_matrices(wearer.skeleton.rest)[follows[nodes]]
    placed = ours[0] @ np.linalg.pinv(theirs[0]) @ theirs
    room = _REST_TOLERANCE * np.linalg.norm(ours, axis=1, keepdims=True)
    differing = (np.abs(placed - ours) > room).any(axis=(1, 2))
    return [node for node, differs in zip(nodes, differing, strict=True) if differs]


def _follow_leaves(follows: Ints, parents: Ints, leaves: list[int], wearer: ActorFiles) -> None:
    """Make each bone's last node follow the wearer's last, which has its stretch. Either may lack leaves."""
    leaf_of = {int(wearer.skeleton.parents[leaf]): leaf for leaf in wearer.joints.leaves}
    for leaf in leaves:
        follows[leaf] = leaf_of.get(follows[parents[leaf]], -1)
    for node in set(range(len(follows))) - set(parents[leaves].tolist()):
        while follows[node] in leaf_of:
            follows[node] = leaf_of[follows[node]]
