"""A record of changes to Blender's data, so that all of them can be taken back."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, TypeVar

import bpy

Datablock = TypeVar("Datablock")

_SHAPE_KEY_NUMBERS = ("value", "slider_min", "slider_max")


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


def _put_shape_keys(keys: Any, saved: dict[str, list[float]]) -> None:
    blocks = keys.key_blocks
    if any([getattr(block, name) for block in blocks] != values for name, values in saved.items()):
        for block, value in zip(blocks, saved["value"], strict=True):
            block.slider_min, block.slider_max, block.value = -10, 10, value
        for name in ("slider_min", "slider_max"):
            blocks.foreach_set(name, saved[name])  # This leaves the values alone, but does nothing to linked data.
            for block, limit in zip(blocks, saved[name], strict=True):
                put(block, name, limit)


class UndoLog:
    """Undoes in reverse order, and goes on if one step fails."""

    def __init__(self) -> None:
        self._undo = ExitStack()

    def __enter__(self) -> "UndoLog":
        return self

    def __exit__(self, *_: object) -> None:
        self.restore()

    def on_restore(self, undo: Callable[..., object], *arguments: Any) -> None:
        self._undo.callback(undo, *arguments)

    def remember(self, owner: Any, attribute: str) -> None:
        self.on_restore(put, owner, attribute, value_of(owner, attribute))

    def remember_shape_keys(self, keys: Any) -> None:
        """Their values and ranges. In old files a value can lie outside its range, where assigning cannot put it."""
        saved = {name: [getattr(block, name) for block in keys.key_blocks] for name in _SHAPE_KEY_NUMBERS}
        self.on_restore(_put_shape_keys, keys, saved)

    def set(self, owner: Any, attribute: str, value: Any) -> None:
        if value_of(owner, attribute) != value:
            self.remember(owner, attribute)
            setattr(owner, attribute, value)

    def temporary(self, datablock: Datablock) -> Datablock:
        self.on_restore(bpy.data.batch_remove, [datablock])
        return datablock

    def restore(self) -> None:
        self._undo.close()
