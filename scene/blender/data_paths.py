"""Reading and spelling the data paths by which F-curves and drivers name properties."""

import re
from typing import Any, NamedTuple

from bpy.utils import escape_identifier, unescape_identifier

from .text import name_of

_QUOTED = r'\["((?:[^"\\]|\\.)*)"\]'
_BONE = re.compile(rf"pose\.bones{_QUOTED}(.*)", re.DOTALL)
_SHAPE_KEY = re.compile(rf"key_blocks{_QUOTED}(.*)", re.DOTALL)
_LAST_STEP = re.compile(rf"(.*?)(?:\.?(\w+)|{_QUOTED})((?:\[\d+\])*)", re.DOTALL)


class LastStep(NamedTuple):
    """The last step of a data path names a property of whatever the steps before it lead to."""

    owner_path: str  # Empty where the datablock itself has the property.
    name: str
    is_custom: bool
    is_indexed: bool  # The path goes on into the property, as `location[1]` does.


def last_step(path: str) -> LastStep | None:
    """Split a data path before its last property. Return None if it does not end in one."""
    match = _LAST_STEP.fullmatch(path)
    if match is None:
        return None
    owner_path, name, custom_name, indices = match.groups()
    return LastStep(owner_path, name or unescape_identifier(custom_name), name is None, bool(indices))


def bone_of(path: str) -> str | None:
    """Return the name of the pose bone that the path leads through, or None if there is none."""
    match = _BONE.fullmatch(path)
    return unescape_identifier(match[1]) if match else None


def shape_key_of(path: str) -> str | None:
    """Return the name of the shape key that the path leads through, or None if there is none."""
    match = _SHAPE_KEY.fullmatch(path)
    return unescape_identifier(match[1]) if match else None


def after_bone(path: str) -> str:
    """Return what follows the pose bone in a path, such as `.location`. It is empty for a path to no bone."""
    match = _BONE.fullmatch(path)
    return match[2] if match else ""


def after_shape_key(path: str) -> str:
    """Return what follows the shape key in a path, such as `.value`. It is empty for a path to no shape key."""
    match = _SHAPE_KEY.fullmatch(path)
    return match[2] if match else ""


def member_path(collection: str, member: Any) -> str:
    """Return the path to a modifier or a constraint. Unlike `path_from_id`, it copes with names that are not UTF-8."""
    return f'{collection}["{escape_identifier(name_of(member))}"]'


def resolves(datablock: Any, path: str) -> bool:
    """Tell whether the path leads to anything on the datablock."""
    try:
        datablock.path_resolve(path, False)
    except ValueError:
        return False
    return True
