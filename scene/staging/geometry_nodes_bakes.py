"""A geometry-nodes modifier owns its bakes, and cannot be told to ignore them. A new one with its settings has none."""

from collections.abc import Iterator
from typing import Any

from bpy.types import Object

from ..animation.keyed_channels import live_paths, resolve
from ..blender.data_paths import member_path
from ..blender.temporary_data import TEMPORARY
from ..blender.undo_log import UndoLog


def replace_with_unbaked_copy(undo_log: UndoLog, ob: Object, modifier: Any) -> None:
    """Switch a geometry-nodes modifier off, and put one with its settings in its place until the log is restored.

    One whose visibility is animated stays, and its object is only tagged for an update.
    """
    prefix = member_path("modifiers", modifier)
    animated = sorted(path.removeprefix(prefix) for path in live_paths(ob) if path.startswith(prefix))
    if ".show_viewport" in animated:  # Its keys would switch it back on beside the copy.
        undo_log.on_restore(ob.update_tag)
        ob.update_tag()
        return
    undo_log.remember(ob.modifiers, "active")
    undo_log.set(modifier, "use_pin_to_last", False)
    copy = ob.modifiers.new(TEMPORARY, "NODES")
    undo_log.on_restore(ob.modifiers.remove, copy)
    copy.node_group = modifier.node_group
    _copy_inputs(modifier, copy)
    order = list(ob.modifiers)
    source, target = order.index(copy), order.index(modifier)
    ob.modifiers.move(source, target + 1 if source > target else target)  # It comes right after the original.
    undo_log.set(modifier, "show_viewport", False)
    copy_prefix = member_path("modifiers", copy)
    for rest in animated:
        if resolve(ob, prefix + rest) and resolve(ob, copy_prefix + rest):
            _drive(undo_log, ob, copy_prefix + rest, prefix + rest)


def _copy_inputs(source: Any, copy: Any) -> None:
    if not hasattr(source, "properties"):  # Older versions keep them as custom properties.
        for key, value in source.items():
            default = copy.get(key)
            if isinstance(default, bool | int | float):  # A saved file may hold a flag as a number.
                copy[key] = type(default)(value)
            elif value is not None or default is not None:
                copy[key] = value[:] if hasattr(value, "to_list") else value
        return
    for side in ("inputs", "outputs"):
        sockets = _sockets(getattr(source.properties, side)), _sockets(getattr(copy.properties, side))
        for original, copied in zip(*sockets, strict=True):
            for described in original.bl_rna.properties:
                if not described.is_readonly:
                    setattr(copied, described.identifier, getattr(original, described.identifier))


def _sockets(side: Any) -> Iterator[Any]:
    names = (p.identifier for p in side.bl_rna.properties if p.type == "POINTER" and p.identifier != "rna_type")
    return (getattr(side, name) for name in names)


def _drive(undo_log: UndoLog, ob: Object, path: str, source: str) -> None:
    """Make the property at `path` follow that at `source`. Keys name the modifier, so only drivers reach its copy."""
    curves = ob.driver_add(path)
    undo_log.on_restore(ob.driver_remove, path)
    is_array = isinstance(curves, list)
    for curve in curves if is_array else [curves]:
        curve.driver.type = "SUM"
        target = curve.driver.variables.new().targets[0]
        target.id = ob
        target.data_path = f"{source}[{curve.array_index}]" if is_array else source
