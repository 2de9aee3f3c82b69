"""Finds the bones of a control rig that Blender has to evaluate for an asset's takes, and those that only go along.

Every rule errs on one side: a bone of which it is not sure is evaluated.
"""

import graphlib
import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from bpy.types import Object

from ..blender.constraints import SOLVED_TYPES, chain_of, targets_of
from ..blender.data_paths import after_bone, bone_of
from ..blender.drivers import is_arithmetic
from .keyed_channels import KeyedChannels, actions_of, live_paths, resolve

ARMATURE = ""  # It stands where a bone's name would, for the armature itself, which does not move.

# A joint that stretches is no anchor, and the whole rig is then stepped. A few bones are not worth that risk.
_LEAST_PART = 8
_STORED = re.compile(r'(\["[^"]*"\]|\.(location|scale|rotation_(euler|quaternion|axis_angle)))(\[\d+\]|\.[wxyz])?')
_NOT_OF_THE_POSE = re.compile(r".*\.(bbone_\w+|hide\w*|is_visible)", re.DOTALL)
_TIMED_TYPES = ("TRANSFORM_CACHE", "CAMERA_SOLVER", "FOLLOW_TRACK", "OBJECT_SOLVER")
# These do the same wherever owner and target are turned or moved to together.
_RELATIVE_TYPES = ("COPY_SCALE", "DAMPED_TRACK", "LOCKED_TRACK", "STRETCH_TO", "LIMIT_DISTANCE")
_COPYING_TYPES = ("COPY_LOCATION", "COPY_ROTATION", "COPY_TRANSFORMS")


@dataclass(frozen=True)
class RigParts:
    """Rig parts say what a lighter copy of a rig needs, so that some of its bones move as they do in the whole rig."""

    kept: frozenset[str]  # The bones to evaluate, with all that they depend on.
    anchors: dict[str, str]  # For each other wanted bone, the kept one that carries it as long as that does not scale.
    idle_constraints: dict[str, list[int]]  # The places, in each bone's stack, of those that are always off.
    constant_drivers: list[int]  # Their places among the object's drivers.


def find_parts(rig: Any, evaluated: Object, wanted: Collection[str], keyed: KeyedChannels) -> RigParts | None:
    """Return the parts of a staged rig, or None if the wanted bones depend on more than the rig and its keys.

    `evaluated` is the rig with no take playing. Names that are not UTF-8 raise UnicodeError.
    """
    if not all(map(_NOT_OF_THE_POSE.fullmatch, live_paths(rig.data))) or rig.pose.ik_solver != "LEGACY":
        return None
    graph = _RigGraph(rig, evaluated, keyed, _keyed_bones(rig, keyed))
    try:
        anchors = graph.anchors()
    except graphlib.CycleError:
        return None
    sizes = Counter(anchors.values())
    carriers = {bone: anchors[bone] for bone in wanted}
    carriers |= {bone: bone for bone, anchor in carriers.items() if anchor and sizes[anchor] < _LEAST_PART}
    kept = graph.needed_by(carriers.values())
    if kept & graph.foreign:
        return None
    carried = {bone: anchor for bone, anchor in carriers.items() if bone not in kept}
    return RigParts(frozenset(kept - {ARMATURE}), carried, graph.idle_constraints, graph.constant_drivers)


def _keyed_bones(rig: Object, keyed: KeyedChannels) -> set[str]:
    """Return the bones of which a take changes any property. Keys that only repeat the starting value change none."""
    held: dict[tuple[str, int], set[float]] = {}
    changed: set[str] = set()
    bindings = (binding for take in keyed.asset.takes if take.enabled for binding in take.bindings)
    for binding in (binding for binding in bindings if binding.datablock == rig):
        for curves in (keyed.curves(*pair) for pair in actions_of(binding)):
            for (path, index), value in zip(curves.channels, curves.flat_values(), strict=True):
                if value is not None and not binding.nla_tracks:  # A strip may add its values.
                    held.setdefault((path, index), set()).add(value)
                else:
                    changed.add(path)
    for (path, index), values in held.items():
        starting = found.get() if (found := resolve(rig, path)) else None
        if values != set(starting[index : index + 1] if isinstance(starting, tuple) else [starting]):
            changed.add(path)
    return {bone_of(path) or ARMATURE for path in changed}


class _RigGraph:
    """A rig graph knows what each bone depends on, by way of the drivers and constraints that can have an effect.

    `foreign` has the bones that depend on something outside of the rig, or on what was evaluated before.
    """

    def __init__(self, rig: Object, evaluated: Object, keyed: KeyedChannels, changing: set[str]) -> None:
        self._rig = rig
        self._bones: dict[str, Any] = dict(rig.pose.bones.items())
        self._changing = set(changing)  # Bones with a property that keys, drivers or time change.
        self._solved: set[str] = set()  # Those in a chain of IK.
        self._targets: dict[str, list[tuple[Any, list[str]]]] = {}  # Each bone's constraints, with their bones.
        self._needs: dict[str, set[str]] = {name: set() for name in (ARMATURE, *self._bones)}
        self.foreign: set[str] = set()
        self.idle_constraints: dict[str, list[int]] = {}
        self.constant_drivers = self._read_drivers({path for path, _ in keyed.by_datablock.get(rig, ())})
        for name, bone in evaluated.pose.bones.items():
            self._read_constraints(name, bone.constraints)

    def needed_by(self, bones: Iterable[str]) -> set[str]:
        """Return the bones, the armature, and all that they depend on."""
        found, waiting = set(), [ARMATURE, *bones]
        while waiting:
            if (bone := waiting.pop()) not in found:
                found.add(bone)
                waiting += self._needs[bone]
        return found

    def anchors(self) -> dict[str, str]:
        """Return the bone that each one is fixed to in all takes, which is itself if it moves on its own.

        Raise CycleError where constraints depend on each other in a ring.
        """
        free = self._changing | self._solved | self.foreign
        order = graphlib.TopologicalSorter({bone: () if bone in free else self._needs[bone] for bone in self._needs})
        anchors: dict[str, str] = {}
        for bone in order.static_order():
            anchors[bone] = bone if bone in free or bone == ARMATURE else self._anchor(bone, anchors)
        return anchors

    def _anchor(self, name: str, anchors: dict[str, str]) -> str:
        above = self._carrier(name, anchors)
        anchor = above
        for constraint, targets in self._targets[name]:
            others = {anchors[target] for target in targets}
            if {above, anchor, *others} == {ARMATURE}:
                continue
            if _replaces(constraint) and len(others) == 1:
                (anchor,) = others
            elif _is_local(constraint):
                # A bone that is carried with its parent has the same local transform on every frame.
                if anchor != above or any(anchors[t] == t or anchors[t] != self._carrier(t, anchors) for t in targets):
                    anchor = name
            elif not (_is_relative(constraint) and others == {anchor}):
                anchor = name
        is_pinned = self._bones[name].bone.use_connect and anchor != above  # Its head stays on its parent.
        return name if is_pinned else anchor

    def _carrier(self, name: str, anchors: dict[str, str]) -> str:
        """Return what a bone that is not free would be fixed to without its constraints."""
        bone = self._bones[name].bone
        anchor = anchors[bone.parent.name] if bone.parent else ARMATURE
        return anchor if anchor == ARMATURE or bone.use_inherit_rotation else name

    def _read_drivers(self, keyed_paths: set[str]) -> list[int]:
        """Note what the drivers change and need, and return the places of those that always give one value."""
        curves = list(self._rig.animation_data.drivers) if self._rig.animation_data else []
        owners = {n: bone_of(curve.data_path) or ARMATURE for n, curve in enumerate(curves) if not curve.mute}
        owners = {number: owner for number, owner in owners.items() if owner in self._needs}
        inputs = {number: self._inputs(curves[number].driver) for number in owners}
        live = {
            n for n in owners if inputs[n] is None or _varies(curves[n].driver) or curves[n].data_path in keyed_paths
        }
        while True:
            self._changing |= {owners[number] for number in live}
            following = {n for n in owners.keys() - live if not self._changing.isdisjoint(inputs[n] or ())}
            if not following:
                break
            live |= following
        for number in live:
            self._needs[owners[number]] |= inputs[number] or set()
        self.foreign |= {owners[number] for number in live if inputs[number] is None}
        return [number for number in range(len(curves)) if number not in live]

    def _inputs(self, driver: Any) -> set[str] | None:
        """Return the bones that a driver reads, or None if it may read anything else."""
        if driver.type == "SCRIPTED" and not (driver.is_simple_expression or is_arithmetic(driver)):
            return None
        found = set()
        for variable in driver.variables:
            for target in variable.targets:
                bone, path = target.bone_target, target.data_path
                if variable.type == "SINGLE_PROP":
                    bone = bone_of(path) or ARMATURE
                    if not _STORED.fullmatch(after_bone(path) or path):
                        return None
                if target.id not in (self._rig, self._rig.data) or bone not in self._needs:
                    return None
                found.add(bone)
        return found

    def _read_constraints(self, name: str, evaluated: Any) -> None:
        bone = self._bones[name]
        self._targets[name] = []
        self._needs[name].add(bone.parent.name if bone.parent else ARMATURE)
        for number, constraint in enumerate(bone.constraints):
            if name not in self._changing and _is_off(evaluated[number]):
                self.idle_constraints.setdefault(name, []).append(number)
                continue
            targets = list(targets_of(constraint))
            if _keeps_state(constraint) or any(self._is_foreign(constraint, *target) for target in targets):
                self.foreign.add(name)
            bones = [target for _, target in targets if target in self._bones]
            self._targets[name].append((evaluated[number], bones))
            self._needs[name].update(bones)
            for solved in chain_of(bone, constraint) if constraint.type in SOLVED_TYPES else ():
                self._solved.add(solved)
                self._needs[solved].add(name)

    def _is_foreign(self, constraint: Any, target: Object, bone: str) -> bool:
        """Tell whether a target is no plain bone of the rig. The curve of a bendy one depends on its neighbours."""
        if target != self._rig or bone not in self._bones:
            return True
        reads_curve = constraint.type == "ARMATURE" or getattr(constraint, "use_bbone_shape", False)
        return reads_curve and self._bones[bone].bone.bbone_segments > 1


def _varies(driver: Any) -> bool:
    """Tell whether a driver reads the frame or a finished pose, which may change though no property does."""
    reads_frame = driver.type == "SCRIPTED" and "frame" in driver.expression
    return reads_frame or any(variable.type != "SINGLE_PROP" for variable in driver.variables)


def _is_off(constraint: Any) -> bool:
    return constraint.mute or (constraint.influence == 0 and constraint.type not in SOLVED_TYPES)


def _keeps_state(constraint: Any) -> bool:
    """Tell whether a constraint follows the time, or has yet to measure something when it is first evaluated."""
    lengths = {"STRETCH_TO": "rest_length", "LIMIT_DISTANCE": "distance"}
    is_unmeasured = constraint.type in lengths and getattr(constraint, lengths[constraint.type]) == 0
    return is_unmeasured or getattr(constraint, "set_inverse_pending", False) or constraint.type in _TIMED_TYPES


def _is_local(constraint: Any) -> bool:
    spaces = {constraint.owner_space, constraint.target_space if getattr(constraint, "target", None) else "LOCAL"}
    return spaces == {"LOCAL"} and constraint.type not in ("ARMATURE", "CHILD_OF")


def _is_relative(constraint: Any) -> bool:
    """Tell whether a constraint's result is turned and moved along with its owner and its target."""
    if constraint.owner_space != "WORLD" or constraint.target_space != "WORLD":
        return False
    if constraint.type not in _COPYING_TYPES:
        return constraint.type in _RELATIVE_TYPES
    is_whole = all(
        getattr(constraint, f"use_{x}", True) and not getattr(constraint, f"invert_{x}", False) for x in "xyz"
    )
    if constraint.type == "COPY_LOCATION":
        return is_whole and not constraint.use_offset
    return is_whole and constraint.mix_mode == "REPLACE"


def _replaces(constraint: Any) -> bool:
    return constraint.type == "COPY_TRANSFORMS" and constraint.influence == 1 and _is_relative(constraint)
