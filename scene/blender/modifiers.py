"""What changes an object with no key to show for it: simulations, clocked modifiers and other metaballs."""

import re
from collections.abc import Iterator
from typing import Any

import bpy
from bpy.types import Modifier, NodeTree, Object

from .text import name_of

_SIMULATIONS = {"CLOTH", "SOFT_BODY", "DYNAMIC_PAINT", "FLUID", "PARTICLE_SYSTEM"}
_CLOCKED = {"BUILD", "EXPLODE", "MESH_SEQUENCE_CACHE", "PARTICLE_INSTANCE"}
_SIMULATION_NODE = "GeometryNodeSimulationOutput"
_CLOCK_NODE = "GeometryNodeInputSceneTime"


def is_simulation(modifier: Modifier) -> bool:
    """Tell whether each frame's result builds on the frame before, be the modifier switched on or off."""
    settings: Any = modifier
    if modifier.type == "NODES":
        # A Bake node that holds an animation would replay one clip in all, as a baked zone would.
        replays = any(bake.bake_mode == "ANIMATION" and bake.node and not bake.node.mute for bake in settings.bakes)
        return replays or any(node.bl_idname == _SIMULATION_NODE for node in _nodes(settings.node_group))
    if modifier.type == "PARTICLE_SYSTEM":
        particles = settings.particle_system
        return particles.settings.type != "HAIR" or bool(particles.use_hair_dynamics)
    return modifier.type in _SIMULATIONS


def is_falling(ob: Object) -> bool:
    """Tell whether the object is an active rigid body, which is the one simulation that is no modifier."""
    return ob.rigid_body is not None and ob.rigid_body.type == "ACTIVE"


def depends_on_time(modifier: Modifier) -> bool:
    """Tell whether the result changes with the frame by itself, as a simulation's does.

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


def metaball_family(ob: Object) -> list[Object]:
    """Return the metaballs that melt into one surface with this one. The first has that surface.

    The list is empty for an object that is no metaball.
    """

    def stem_and_number(ball: Object) -> tuple[str, int]:
        match = re.fullmatch(r"(.*)\.(\d+)", name_of(ball), re.DOTALL)
        return (match[1], int(match[2])) if match else (name_of(ball), 0)

    if ob.type != "META":
        return []
    stem = stem_and_number(ob)[0]
    namesakes = (ball for ball in bpy.data.objects if ball.type == "META" and stem_and_number(ball)[0] == stem)
    return sorted((ball for ball in namesakes if set(ball.users_scene) & set(ob.users_scene)), key=stem_and_number)


def node_trees(tree: NodeTree | None) -> list[NodeTree]:
    """Return a tree and the unmuted groups inside it at any depth, each once."""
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
