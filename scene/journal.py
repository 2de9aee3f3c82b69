"""A record of changes to Blender's data, so that all of them can be taken back."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, TypeVar

import bpy

Datablock = TypeVar("Datablock")


def value_of(owner: Any, attribute: str) -> Any:
    """A copy that stays as it is when the property changes."""
    value = getattr(owner, attribute)
    if hasattr(value, "freeze"):
        return value.copy()
    return tuple(value) if isinstance(value, bpy.types.bpy_prop_array) else value


def put(owner: Any, attribute: str, value: Any) -> None:
    """Assigning an equal value would still make Blender evaluate again, and drop caches."""
    if value_of(owner, attribute) != value:
        setattr(owner, attribute, value)


class Journal:
    """Undoes in reverse order, and goes on if one step fails."""

    def __init__(self) -> None:
        self._undo = ExitStack()

    def __enter__(self) -> "Journal":
        return self

    def __exit__(self, *_: object) -> None:
        self.restore()

    def on_restore(self, undo: Callable[..., object], *arguments: Any) -> None:
        self._undo.callback(undo, *arguments)

    def remember(self, owner: Any, attribute: str) -> None:
        self.on_restore(put, owner, attribute, value_of(owner, attribute))

    def set(self, owner: Any, attribute: str, value: Any) -> None:
        if value_of(owner, attribute) != value:
            self.remember(owner, attribute)
            setattr(owner, attribute, value)

    def temporary(self, datablock: Datablock) -> Datablock:
        self.on_restore(bpy.data.batch_remove, [datablock])
        return datablock

    def restore(self) -> None:
        self._undo.close()
