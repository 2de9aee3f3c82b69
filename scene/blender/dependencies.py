"""Which datablocks the evaluation of others needs."""

from collections.abc import Iterable
from typing import Any

import bpy
from bpy.types import ID, AnimData, Scene


class Dependencies:
    """One look at the whole file, shared by all of its assets."""

    def __init__(self) -> None:
        self._uses: dict[ID, list[ID]] = {}
        for used, users in users_by_datablock().items():
            for user in users:
                self._uses.setdefault(user, []).append(used)

    def of(self, datablocks: Iterable[ID]) -> list[ID]:
        """`datablocks` and all that they need, embedded node trees included. A scene is listed but not entered."""
        found = list(dict.fromkeys(datablocks))
        seen = set(found)
        for datablock in found:
            if isinstance(datablock, Scene):
                continue
            embedded = getattr(datablock, "node_tree", None)
            for used in (*self._uses.get(datablock, ()), *([embedded] if embedded else [])):
                if used not in seen:
                    seen.add(used)
                    found.append(used)
        return sorted(found, key=lambda datablock: datablock.session_uid)


def users_by_datablock() -> dict[ID, set[ID]]:
    data: Any = bpy.data  # The stubs take its optional arguments for required.
    return data.user_map()


def animation_of(datablock: ID | None) -> AnimData | None:
    return getattr(datablock, "animation_data", None)
