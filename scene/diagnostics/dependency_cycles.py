"""Parents, constraints and drivers that depend on each other in a ring, by the rules of Blender's dependency graph."""

import graphlib
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from bpy.types import Object

from ..blender.constraints import SOLVED_TYPES, chain_of, parent_bone_of, targets_of
from ..blender.data_paths import bone_of
from ..blender.text import name_of, text_of

_PLACES = ("TRANSFORMS", "ROTATION_DIFF", "LOC_DIFF")  # Driver variables that read a finished pose.
_MOVING = re.compile(r'^(pose\.bones\[".*"\]\.)?(location$|rotation_\w+$|scale$|constraints\[)', re.DOTALL)


class _GraphNode(NamedTuple):
    """This is one step in evaluating an object or a bone."""

    object: Object
    bone: str = ""
    stage: str = "done"  # A bone is `ready` before IK and `done` after it. A chain's root has its `solver`.


def find_cycle(objects: Iterable[Object]) -> list[str]:
    """Return the objects and bones of one ring, worded for a message, or an empty list if there is none."""
    graph: dict[_GraphNode, list[_GraphNode]] = {}
    for ob in objects:
        parents = [_graph_node(ob.parent, parent_bone_of(ob))] if ob.parent else []
        graph[_GraphNode(ob)] = [*parents, *(step for constraint in _active(ob) for step in _targets(constraint))]
        for step, needed in (*(_pose_needs(ob) if ob.pose else ()), *_driver_needs(ob)):
            graph.setdefault(step, []).append(needed)
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        ring = (step for step in error.args[1] if step.stage != "solver")
        return list(dict.fromkeys(f"the bone '{s.bone}'" if s.bone else f"'{name_of(s.object)}'" for s in ring))
    return []


def _pose_needs(rig: Object) -> Iterator[tuple[_GraphNode, _GraphNode]]:
    """Yield pairs of a step of the pose and one that has to come before it."""
    constraints = {bone: _active(bone) for bone in rig.pose.bones}
    roots: dict[str, set[str]] = {}  # For each bone, the roots of the chains that it is in or is the goal of.
    for bone, constraint in ((b, c) for b, own in constraints.items() for c in own if c.type in SOLVED_TYPES):
        chain = chain_of(bone, constraint)
        if not chain:
            continue
        solver = _GraphNode(rig, chain[-1], "solver")
        yield from ((solver, target) for target in _targets(constraint))
        for name in chain:
            yield from ((solver, _GraphNode(rig, name, "ready")), (_GraphNode(rig, name), solver))
        goal = [text_of(constraint, "subtarget")] if constraint.type == "IK" and constraint.target == rig else []
        for name in (*chain, *goal):
            roots.setdefault(name, set()).add(solver.bone)
    for bone, own in constraints.items():
        name = name_of(bone)
        ready = _GraphNode(rig, name, "ready")
        yield _GraphNode(rig, name), ready
        targets = [step for constraint in own if constraint.type not in SOLVED_TYPES for step in _targets(constraint)]
        for needed in (_GraphNode(rig, name_of(bone.parent) if bone.parent else ""), *targets):
            # A chain and its goal see each other as they are before IK.
            is_early = needed.object == rig and name in roots and not roots[name].isdisjoint(roots.get(needed.bone, ()))
            if needed != _GraphNode(rig, name):
                yield ready, needed._replace(stage="ready") if is_early else needed


def _driver_needs(ob: Object) -> Iterator[tuple[_GraphNode, _GraphNode]]:
    """Yield pairs of a step that a driver moves and one whose finished transform that driver reads."""
    for curve in ob.animation_data.drivers if ob.animation_data else ():
        path = text_of(curve, "data_path")
        if curve.mute or not _MOVING.search(path):
            continue
        bone = bone_of(path) or ""
        targets = (t for variable in curve.driver.variables if variable.type in _PLACES for t in variable.targets)
        for needed in (_graph_node(t.id, text_of(t, "bone_target")) for t in targets if isinstance(t.id, Object)):
            if needed not in (_GraphNode(ob, bone), _GraphNode(ob)):
                yield _GraphNode(ob, bone, "ready" if bone else "done"), needed


def _active(owner: Any) -> list[Any]:
    return [constraint for constraint in owner.constraints if not constraint.mute and constraint.is_valid]


def _targets(constraint: Any) -> Iterator[_GraphNode]:
    return (_graph_node(*target) for target in targets_of(constraint))


def _graph_node(ob: Object, bone: str) -> _GraphNode:
    return _GraphNode(ob, bone if ob.type == "ARMATURE" else "")
