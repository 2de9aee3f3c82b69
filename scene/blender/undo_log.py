"""A record of changes to Blender's data, so that all of them can be taken back."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, TypeVar

import bpy

from .removal import discard

Datablock = TypeVar("Datablock")

_SHAPE_KEY_NUMBERS = ("value", "slider_min", "slider_max")


def value_of(owner: Any, attribute: str) -> Any:
    """Return a property's value as a copy that stays as it is when the property changes."""
    value = getattr(owner, attribute)
    if hasattr(value, "freeze"):
        return value.copy()
    return tuple(value) if isinstance(value, bpy.types.bpy_prop_array) else value


def put(owner: Any, attribute: str, value: Any) -> None:
    """Set a property unless it has that value, since even then Blender would evaluate again and drop caches."""
    if value_of(owner, attribute) != value:
        setattr(owner, attribute, value)


def _put_shape_keys(keys: Any, saved: dict[str, list[float]]) -> None:
    blocks = keys.key_blocks
    if any([getattr(block, name) for block in blocks] != values for name, values in saved.items()):
        for block, value in zip(blocks, saved["value"], strict=True):
            block.slider_min, block.slider_max = -10, 10  # The widest range, so that the value is not clamped.
            block.value = value
        for name in ("slider_min", "slider_max"):
            blocks.foreach_set(name, saved[name])  # This leaves the values alone, but does nothing to linked data.
            for block, limit in zip(blocks, saved[name], strict=True):
                put(block, name, limit)


class UndoLog:
    """An undo log takes its steps back in reverse order, and goes on if one fails. A `with` block restores it."""

    def __init__(self) -> None:
        self._undo = ExitStack()

    def __enter__(self) -> "UndoLog":
        return self

    def __exit__(self, *_: object) -> None:
        self.restore()

    def on_restore(self, undo: Callable[..., object], *arguments: Any) -> None:
        """Have `undo(*arguments)` called when the log is restored."""
        self._undo.callback(undo, *arguments)

    def remember(self, owner: Any, attribute: str) -> None:
        """Have the property's present value put back when the log is restored."""
        self.on_restore(put, owner, attribute, value_of(owner, attribute))

    def remember_shape_keys(self, keys: Any) -> None:
        """Have the present values and ranges of all these shape keys put back when the log is restored.

        In old files a value can lie outside its range, where assigning cannot put it.
        """
        saved = {name: [getattr(block, name) for block in keys.key_blocks] for name in _SHAPE_KEY_NUMBERS}
        self.on_restore(_put_shape_keys, keys, saved)

    def set(self, owner: Any, attribute: str, value: Any) -> None:
        """Set a property until the log is restored. An equal value is neither assigned nor remembered."""
        if value_of(owner, attribute) != value:
            self.remember(owner, attribute)
            setattr(owner, attribute, value)

    def temporary(self, datablock: Datablock) -> Datablock:
        """Have a new datablock removed when the log is restored, and return it."""
        self.on_restore(discard, datablock)
        return datablock

    def forget(self) -> None:
        """Keep all that was logged as it is, and leave the log empty."""
        self._undo.pop_all()

    def restore(self) -> None:
        """Take back all that was logged, and leave the log empty."""
        self._undo.close()
