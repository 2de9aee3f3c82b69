"""Which datablocks the evaluation of others needs."""

from collections.abc import Iterable
from typing import Any

import bpy
from bpy.types import ID, AnimData, Scene


class Dependencies:
    """This takes one look at the whole file, which all of its assets then share."""

    def __init__(self) -> None:
        self._uses = uses_by_datablock()

    def of(self, datablocks: Iterable[ID]) -> list[ID]:
        """Return `datablocks` and all that they need, embedded node trees included, oldest first.

        A scene is listed but not entered.
        """
        found = list(dict.fromkeys(datablocks))
        seen = set(found)
        for datablock in found:
            if isinstance(datablock, Scene):
                continue
            embedded = getattr(datablock, "node_tree", None)
            for used in (*self._uses.get(datablock, ()), embedded):
                if used is not None and used not in seen:
                    seen.add(used)
                    found.append(used)
        return sorted(found, key=lambda datablock: datablock.session_uid)


def users_by_datablock() -> dict[ID, set[ID]]:
    """Return every datablock of the file, with those that point to it."""
    data: Any = bpy.data  # The stubs take its optional arguments for required.
    return data.user_map()


def uses_by_datablock() -> dict[ID, list[ID]]:
    """Return the datablocks that each one points to. One that points to none is left out."""
    uses: dict[ID, list[ID]] = {}
    for used, users in users_by_datablock().items():
        for user in users:
            uses.setdefault(user, []).append(used)
    return uses


def animation_of(datablock: ID | None) -> AnimData | None:
    """Return the datablock's animation data, or None if it has none or is of a type that has none."""
    return getattr(datablock, "animation_data", None)
