"""Adds the AnimationTree of a compiled graph to an actor's scene."""

import itertools
from collections.abc import Mapping, Set
from typing import Any

from ..graph.model import Graph
from ..graph.write_json import graph_document
from ..index import Index
from .parts import Parts
from .regions import Node, Regions, find_regions
from .scene_file import SceneFile
from .text import Properties, made, string_name

GRAPH_SCRIPT, REGION_SCRIPT = "graph_player.gd", "region_node.gd"
SCRIPTS = (GRAPH_SCRIPT, REGION_SCRIPT, "tree_player.gd")


def add_tree(
    scene: SceneFile,
    graph: Graph,
    index: Index,
    parts: Parts,
    animations: Mapping[str, str],
    moved: Mapping[str, Set[str]],
    mixing: Properties,
) -> None:
    """Add a graph's tree. `animations` and `moved` have each clip's name in Godot and the paths of its tracks."""
    document = graph_document(graph)
    regions = find_regions(document["states"], index, parts, moved)
    states = _States(index, animations, regions)
    played = {
        **document,
        "states": {name: states.node(content) for name, content in document["states"].items()},
        "actions": graph.actions,
        "regions": len(regions.tracks),
        "placed_regions": regions.placed,
    }
    properties = {
        **mixing,
        "tree_root": scene.resource("AnimationNodeBlendTree", _blend_tree(scene, regions)),
        "anim_player": made("NodePath", "../AnimationPlayer"),
        **{f"parameters/over_{region}/blend_amount": 1.0 for region in range(1, len(regions.tracks))},
        "script": scene.file("Script", GRAPH_SCRIPT),
        "_graph": played,
    }
    scene.add("AnimationTree", properties, type="AnimationTree")


def _blend_tree(scene: SceneFile, regions: Regions) -> Properties:
    """Return a tree in which each region is laid over those before it, through a filter of its tracks."""
    properties: dict[str, Any] = {}
    connections: list[Any] = []

    def add(name: str, kind: str, own: Properties, column: int, row: int) -> None:
        properties[f"nodes/{name}/node"] = scene.resource(kind, own)
        properties[f"nodes/{name}/position"] = made("Vector2", 240 * column, 200 * row)

    last = "region_0"
    for region, paths in enumerate(regions.tracks):
        player = {"script": scene.file("Script", REGION_SCRIPT), "region": region}
        add(f"region_{region}", "AnimationNodeExtension", player, max(region - 1, 0), min(region, 1))
        if region:
            name = f"over_{region}"
            add(name, "AnimationNodeBlend2", {"filter_enabled": True, "filters": paths, "sync": True}, region, 0)
            for number, source in enumerate((last, f"region_{region}")):
                connections += [string_name(name), number, string_name(source)]
            last = name
    properties["nodes/output/position"] = made("Vector2", 240 * len(regions.tracks), 0)
    return properties | {"node_connections": [*connections, string_name("output"), 0, string_name(last)]}


class _States:
    """This numbers a graph's nodes, and gives them all that the scripts need to know of the actor."""

    def __init__(self, index: Index, animations: Mapping[str, str], regions: Regions) -> None:
        self._index = index
        self._animations = animations
        self._regions = regions
        self._numbers = itertools.count(1)

    def node(self, node: Node | None) -> Node | None:
        if not node:
            return None
        result: Node = node | {"number": next(self._numbers)}
        if id(node) in self._regions.moved:
            result["moves"] = self._regions.moved[id(node)]
        if node["type"] == "clip":
            return result | self._clip(node)
        if "root_bone" in node:
            result["regions"] = self._regions.covered[id(node)]
        if node["type"] == "splitBody":
            return result | {half: self.node(node[half]) for half in ("lower", "upper")}
        if node.get("reference"):
            result["reference"] = {"animation": self._animations[node["reference"]]}
        if node["type"] == "blend1D":
            result |= {"x": node["parameter"], "y": None, "points": [[place, 0] for place in node["points"]]}
        if "points" in result:
            result["points"] = [made("Vector2", *point) for point in result["points"]]
        return result | {"inputs": [self.node(each) for each in node["inputs"]]}

    def _clip(self, node: Node) -> Node:
        entry = self._index.clips[node["clip"]]
        shares = ((event.time / entry.duration if entry.duration else 0.0, event.name) for event in entry.events)
        events = [{"share": 1 - share if node["speed"] < 0 else share, "name": name} for share, name in shares]
        return {
            "animation": self._animations[node["clip"]],
            "duration": float(entry.duration),
            "loop": entry.loop if node["loop"] is None else node["loop"],
            "events": sorted(events, key=lambda event: event["share"]),
        }
