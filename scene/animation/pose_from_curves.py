"""A rig's pose computed from F-curves alone, for bones that nothing else moves. Many times faster than stepping."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from bpy.types import Object

from ...core import quaternion
from ...core.affine import blank, select
from ...core.arrays import Floats
from ...core.euler import from_euler
from ..blender.constraints import SOLVED_TYPES
from ..blender.data_paths import resolves
from ..blender.text import name_of, text_of
from .bone_inheritance import Inheritance, posed_child
from .fcurves import Curves

# The columns of a bone's row of channel values.
_COLUMNS = {
    "location": range(3),
    "scale": range(3, 6),
    "rotation_quaternion": range(6, 10),
    "rotation_euler": range(10, 13),
    "rotation_axis_angle": range(13, 17),
}
_WIDTH = 17
_FRAMES_AT_ONCE = 256


class PoseFromCurves:
    """This computes the pose of some of an armature's bones from a take's curves.

    Make it while the rig is staged: channels that a take does not key keep the values that they have then.
    """

    def __init__(self, armature: Object, bones: Sequence[str]) -> None:
        self._armature: Any = armature
        named = {name_of(bone): bone for bone in self._armature.pose.bones}
        needed = _with_ancestors([named[name] for name in bones])
        rows = {bone: row for row, bone in enumerate(needed)}
        self._wanted = [rows[named[name]] for name in bones]
        self._paths: dict[str, tuple[int | None, range]] = {}
        try:
            for bone in named.values():
                prefix = bone.path_from_id()
                self._paths |= {f"{prefix}.{name}": (rows.get(bone), place) for name, place in _COLUMNS.items()}
            self._is_computable = not _is_constrained(self._armature, set(needed)) and not _is_driven(
                self._armature, needed
            )
        except UnicodeError:
            self._is_computable = False
        if self._is_computable:
            self._read(needed, rows)

    def _read(self, bones: list[Any], rows: dict[Any, int]) -> None:
        values = [[value for name in _COLUMNS for value in getattr(bone, name)] for bone in bones]
        self._saved = np.array(values).reshape(-1, _WIDTH)
        self._modes = np.array([bone.rotation_mode for bone in bones])
        self._connected = np.array([bone.bone.use_connect for bone in bones], dtype=bool)
        self._parents = np.array([rows.get(bone.parent, -1) for bone in bones], dtype=int)
        # One more row, the identity, is the parent of the roots.
        self._rest = np.array([*(np.array(bone.bone.matrix_local) for bone in bones), np.eye(4)])
        self._offsets = np.array([_offset(bone.bone) for bone in bones]).reshape(-1, 4, 4)
        # Bones of one depth that inherit alike are posed together, parents first.
        groups: dict[tuple[int, Inheritance], list[int]] = {}
        for row, bone in enumerate(bones):
            groups.setdefault((len(bone.parent_recursive), Inheritance.of(bone.bone)), []).append(row)
        self._groups = [(inheritance, np.array(groups[depth, inheritance])) for depth, inheritance in sorted(groups)]

    def pose_matrices(self, curves: Curves | None, frames: Floats | Sequence[float]) -> Floats | None:
        """Return each `PoseBone.matrix` as (frames, bones, 4, 4), or None where only stepping can tell."""
        if not self._is_computable or _data_is_live(self._armature.data):
            return None
        places = self._places(curves) if curves else {}
        if places is None:
            return None
        keyed = curves.evaluate(frames)[:, list(places.values())] if curves else np.empty((len(frames), 0))
        result = np.empty((len(frames), len(self._wanted), 4, 4), np.float32, order="F")
        rows, columns = np.divmod(np.array(list(places), dtype=int), _WIDTH)
        for first in range(0, len(frames), _FRAMES_AT_ONCE):
            part = keyed[first : first + _FRAMES_AT_ONCE]
            # This is (frames, bones, channels) with the frames innermost in memory, as `core.affine` wants them.
            values = np.repeat(self._saved.T[..., None], len(part), axis=2).T
            values[:, rows, columns] = part
            matrices = self._matrices(values)
            if matrices is None:
                return None
            result[first : first + len(part)] = select(matrices, np.array(self._wanted, dtype=int))
        return result

    def _places(self, curves: Curves) -> dict[int, int] | None:
        """Return the number of the curve for each keyed place in the flattened (bones, channels) values.

        None means that a curve is broken, or keys something else that may move a bone.
        """
        places = {}
        for number, (path, index) in enumerate(curves.channels):
            if path in self._paths:
                row, columns = self._paths[path]
                if row is not None and index < len(columns):
                    places[row * _WIDTH + columns[index]] = number
            elif not path.endswith('"]') and resolves(self._armature, path):
                return None
        return places if curves.all_valid else None

    def _matrices(self, values: Floats) -> Floats | None:
        """Turn (frames, bones, channels) into matrices in the armature's space, or None where those are in doubt."""
        local = blank(values.shape[:2])
        for mode in set(self._modes.tolist()):
            rows = np.flatnonzero(self._modes == mode)
            rotation = _rotations(mode, select(values, rows))
            if rotation is None:
                return None
            local[:, rows, :3, :3] = quaternion.to_matrix(rotation)
        local[..., :3, :3] *= values[..., None, 3:6]
        local[..., :3, 3] = values[..., :3] * ~self._connected[:, None]  # A connected bone ignores its location.
        posed = blank((len(values), len(self._rest)))
        posed[:, -1] = np.eye(4)
        for inheritance, rows in self._groups:
            parents = self._parents[rows]
            child = posed_child(
                inheritance, select(posed, parents), self._rest[parents], self._offsets[rows], select(local, rows)
            )
            if child is None:
                return None
            posed[:, rows] = child
        return posed if np.isfinite(posed).all() else None


def _with_ancestors(bones: list[Any]) -> list[Any]:
    found: dict[Any, None] = {}
    for bone in bones:
        ancestor = bone
        while ancestor is not None and ancestor not in found:
            found[ancestor] = None
            ancestor = ancestor.parent
    return list(found)


def _offset(bone: Any) -> Floats:
    """Return the bone's rest matrix in its parent's space."""
    offset = np.eye(4)
    offset[:3, :3], offset[:3, 3] = bone.matrix, bone.head
    if bone.parent:
        offset[1, 3] += bone.parent.length
    return offset


def _is_constrained(armature: Any, needed: set[Any]) -> bool:
    for bone in armature.pose.bones:
        for constraint in bone.constraints:
            if constraint.type in SOLVED_TYPES:
                # Without its tail, an IK chain starts one bone further up.
                length = constraint.chain_count + 1 if constraint.chain_count else None
                if needed.intersection([bone, *bone.parent_recursive][:length]):
                    return True
            elif bone in needed and not constraint.mute:
                return True
    return False


def _is_driven(armature: Any, needed: list[Any]) -> bool:
    others = tuple(bone.path_from_id() for bone in set(armature.pose.bones).difference(needed))
    drivers = armature.animation_data.drivers if armature.animation_data else ()
    paths = (text_of(driver, "data_path") for driver in drivers if not driver.mute)
    return any(path.startswith(("pose", "data")) and not path.startswith(others) for path in paths)


def _data_is_live(data: Any) -> bool:
    """Tell whether the armature itself may change over time, as its inherit flags can, or shows no pose."""
    animation = data.animation_data
    animated = animation and (animation.action or animation.drivers or (animation.use_nla and animation.nla_tracks))
    return bool(animated or data.is_editmode or data.pose_position != "POSE")


def _rotations(mode: str, values: Floats) -> Floats | None:
    """Return unit quaternions, or None where one or an axis is so short that Blender's rounding decides it."""
    if mode == "QUATERNION":
        turn = values.T[[7, 8, 9, 6]].T  # Blender has w first.
        length = np.sqrt(quaternion.dot(turn, turn))
        return None if (length < 0.05).any() else turn / length
    if mode == "AXIS_ANGLE":
        length = np.linalg.norm(values[..., 14:], axis=-1, keepdims=True)
        return None if (length < 0.05).any() else quaternion.from_axis_angle(values[..., 14:] / length, values[..., 13])
    return from_euler(values[..., 10:13], mode)
