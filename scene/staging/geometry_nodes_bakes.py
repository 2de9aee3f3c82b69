"""A geometry-nodes modifier owns its bakes, and cannot be told to ignore them. A new one with its settings has none."""

from collections.abc import Iterator
from typing import Any

from bpy.types import Object
from bpy.utils import escape_identifier

from ..animation.keyed_channels import live_paths, resolve
from ..blender.temporary_data import TEMPORARY
from ..blender.text import name_of
from ..blender.undo_log import UndoLog


def replace_with_twin(journal: UndoLog, ob: Object, modifier: Any) -> None:
    prefix = _path_of(modifier)
    animated = sorted(path.removeprefix(prefix) for path in live_paths(ob) if path.startswith(prefix))
    if ".show_viewport" in animated:  # Its keys would switch it back on beside the twin.
        journal.on_restore(ob.update_tag)
        ob.update_tag()
        return
    journal.remember(ob.modifiers, "active")
    journal.set(modifier, "use_pin_to_last", False)
    twin = ob.modifiers.new(TEMPORARY, "NODES")
    journal.on_restore(ob.modifiers.remove, twin)
    twin.node_group = modifier.node_group
    _copy_inputs(modifier, twin)
    order = list(ob.modifiers)
    ob.modifiers.move(order.index(twin), order.index(modifier) + (order.index(twin) > order.index(modifier)))
    journal.set(modifier, "show_viewport", False)
    for rest in animated:
        if resolve(ob, prefix + rest) and resolve(ob, _path_of(twin) + rest):
            _follow(journal, ob, _path_of(twin) + rest, prefix + rest)


def _path_of(modifier: Any) -> str:
    return f'modifiers["{escape_identifier(name_of(modifier))}"]'


def _copy_inputs(source: Any, twin: Any) -> None:
    if not hasattr(source, "properties"):  # Older versions keep them as custom properties.
        for key, value in source.items():
            default = twin.get(key)
            if isinstance(default, bool | int | float):  # A saved file may hold a flag as a number.
                twin[key] = type(default)(value)
            elif value is not None or default is not None:
                twin[key] = value[:] if hasattr(value, "to_list") else value
        return
    for side in ("inputs", "outputs"):
        sockets = _sockets(getattr(source.properties, side)), _sockets(getattr(twin.properties, side))
        for original, copy in zip(*sockets, strict=True):
            for described in original.bl_rna.properties:
                if not described.is_readonly:
                    setattr(copy, described.identifier, getattr(original, described.identifier))


def _sockets(side: Any) -> Iterator[Any]:
    names = (p.identifier for p in side.bl_rna.properties if p.type == "POINTER" and p.identifier != "rna_type")
    return (getattr(side, name) for name in names)


def _follow(journal: UndoLog, ob: Object, path: str, source: str) -> None:
    """Keys name the modifier, so they reach the twin through drivers."""
    curves = ob.driver_add(path)
    journal.on_restore(ob.driver_remove, path)
    is_array = isinstance(curves, list)
    for curve in curves if is_array else [curves]:
        curve.driver.type, target = "SUM", curve.driver.variables.new().targets[0]
        target.id, target.data_path = ob, f"{source}[{curve.array_index}]" if is_array else source
