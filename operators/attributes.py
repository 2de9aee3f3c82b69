"""These operators change the list of attributes that are kept for the game's own shaders."""

from collections.abc import Iterable
from typing import Any

from bpy.props import StringProperty

from ..exporter.settings import lines_of
from ..scene.read.kept_attributes import attribute_names
from . import state
from .base import Operator


def kept_names(context: Any) -> tuple[str, ...]:
    """Return the names in the scene's list."""
    return lines_of(context.scene.kitbake.attribute)


def _keep(context: Any, names: Iterable[str]) -> None:
    context.scene.kitbake.attribute = "\n".join(dict.fromkeys(filter(None, names)))
    state.redraw()


def _offered(_operator: Any, context: Any, _typed: str) -> list[str]:
    return [name for name in attribute_names() if name not in kept_names(context)]


class KITBAKE_OT_keep_attribute(Operator):
    """Export a colour layer, another attribute or a vertex group for the game's own shaders"""

    bl_idname = "kitbake.keep_attribute"
    bl_label = "Keep Attribute"
    bl_options = {"UNDO"}

    name: StringProperty(name="Name", search=_offered, options={"SKIP_SAVE"})

    def invoke(self, context: Any, _event: Any) -> Any:
        return context.window_manager.invoke_props_dialog(self, confirm_text="Keep")

    def run(self, context: Any) -> None:
        _keep(context, [*kept_names(context), self.name])


class KITBAKE_OT_drop_attribute(Operator):
    """Take this attribute off the list"""

    bl_idname = "kitbake.drop_attribute"
    bl_label = "Drop Attribute"
    bl_options = {"UNDO"}

    name: StringProperty(name="Name", options={"SKIP_SAVE"})

    def run(self, context: Any) -> None:
        _keep(context, (name for name in kept_names(context) if name != self.name))


CLASSES = (KITBAKE_OT_keep_attribute, KITBAKE_OT_drop_attribute)
