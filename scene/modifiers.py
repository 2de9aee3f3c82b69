"""Which modifiers change a mesh as time passes, with no key to show for it."""

from collections.abc import Iterator
from typing import Any

from bpy.types import Modifier, NodeTree

_SIMULATIONS = {"CLOTH", "SOFT_BODY", "DYNAMIC_PAINT", "FLUID", "PARTICLE_SYSTEM"}
_CLOCKED = {"BUILD", "EXPLODE", "MESH_SEQUENCE_CACHE", "PARTICLE_INSTANCE"}
_SIMULATION_NODE = "GeometryNodeSimulationOutput"
_CLOCK_NODE = "GeometryNodeInputSceneTime"


def is_simulation(modifier: Modifier) -> bool:
    """Whether each frame's result builds on the frame before. Says nothing of whether the modifier is switched on."""
    settings: Any = modifier
    if modifier.type == "NODES":
        return any(node.bl_idname == _SIMULATION_NODE for node in _nodes(settings.node_group))
    if modifier.type == "PARTICLE_SYSTEM":
        particles = settings.particle_system
        return particles.settings.type != "HAIR" or bool(particles.use_hair_dynamics)
    return modifier.type in _SIMULATIONS


def depends_on_time(modifier: Modifier) -> bool:
    """Whether the result changes with the frame by itself, as a simulation's does.

    Keys and drivers on its settings do not count, and an ocean moves only through those unless it is baked.
    """
    settings: Any = modifier
    if modifier.type == "NODES":
        return any(_reads_the_clock(node) for node in _nodes(settings.node_group))
    if modifier.type == "WAVE":
        return bool(settings.speed or settings.lifetime)
    if modifier.type == "OCEAN":
        return bool(settings.is_cached)
    if modifier.type == "MESH_CACHE":
        return bool(settings.play_mode == "SCENE")
    return modifier.type in _CLOCKED or is_simulation(modifier)


def node_trees(tree: NodeTree | None) -> list[NodeTree]:
    """A tree and the groups inside it at any depth, each once."""
    found = [tree] if tree else []
    seen = set(found)
    for outer in found:
        for node in outer.nodes:
            inner = getattr(node, "node_tree", None)
            if inner is not None and inner not in seen and not node.mute:
                seen.add(inner)
                found.append(inner)
    return found


def _nodes(tree: NodeTree | None) -> Iterator[Any]:
    return (node for part in node_trees(tree) for node in part.nodes if not node.mute)


def _reads_the_clock(node: Any) -> bool:
    return node.bl_idname in (_SIMULATION_NODE, _CLOCK_NODE) and any(output.is_linked for output in node.outputs)
