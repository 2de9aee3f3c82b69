"""Puts node sources in the tree's order, and on the tree of an actor that is already exported."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from ...core.affine import inverse
from ..skeleton.logical_nodes import ROOT, NodeKey
from .node_sources import NodeSource
from .sampled_asset import ActorNodes


def in_order(sources: Mapping[NodeKey, NodeSource], parents: Mapping[NodeKey, NodeKey]) -> tuple[NodeSource, ...]:
    """Return the shared nodes and then each item's, depth first. A ring, which constraints can make, is cut."""
    children: dict[NodeKey, list[NodeKey]] = {}
    by_item: dict[str | None, list[NodeKey]] = {}
    for key, source in sources.items():
        by_item.setdefault(source.node.item, []).append(key)
        if key in parents and sources[parents[key]].node.item == source.node.item:
            children.setdefault(parents[key], []).append(key)

    numbers: dict[NodeKey, int] = {}
    ordered: list[NodeSource] = []
    for item, keys in sorted(by_item.items(), key=lambda pair: pair[0] or ""):
        tops = [key for key in keys if key == ROOT or sources[parents[key]].node.item != item]
        waiting = [*reversed(keys), *reversed(tops)]
        while waiting:
            if (key := waiting.pop()) not in numbers:
                otherwise = numbers.get(NodeKey("item", item or ""), 0)
                parent = -1 if key == ROOT else numbers.get(parents[key], otherwise)
                numbers[key] = len(ordered)
                ordered.append(replace(sources[key], node=replace(sources[key].node, parent=parent)))
                waiting += reversed(children.get(key, ()))
    return tuple(ordered)


def on_actors_tree(
    actor: ActorNodes,
    sources: Mapping[NodeKey, NodeSource],
    parents: Mapping[NodeKey, NodeKey],
    used: Iterable[NodeKey],
) -> tuple[dict[NodeKey, NodeSource], dict[NodeKey, NodeKey]]:
    """Return the actor's nodes, with the items' own, the `used` joints and slots, and the joints above those.

    A node of the actor that the file lacks stays at rest on its parent.
    """
    kept = {ROOT: replace(sources[ROOT], node=actor.logical[0])}
    kept_parents = {}
    for node, rest_world in zip(actor.logical[1:], actor.rest_worlds[1:], strict=True):
        above = kept[actor.logical[node.parent].key]
        at_rest = above.offset @ inverse(actor.rest_worlds[node.parent]) @ rest_world
        is_here = node.key in sources and node.kind in ("object", "bone", "slot") and not sources[node.key].node.item
        kept[node.key] = (
            replace(sources[node.key], node=node) if is_here else NodeSource(node, above.transform, at_rest)
        )
        kept_parents[node.key] = above.node.key

    waiting, needed = [*used, *(key for key, source in sources.items() if source.node.item)], set()
    while waiting:
        if (key := waiting.pop()) not in needed and key not in kept:
            needed.add(key)
            waiting.append(parents[key])
    new = {key: own for key, own in sources.items() if key in needed and (own.node.item or key.kind != "object")}
    kept |= new
    for key in new:
        parent = parents[key]
        for _ in needed:  # It ends in a ring too.
            parent = parent if parent in kept else parents[parent]
        kept_parents[key] = parent if parent in kept else ROOT
    return kept, kept_parents
