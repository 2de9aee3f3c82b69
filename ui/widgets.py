"""What the panels share."""

import re
from functools import cache, lru_cache
from typing import Any

import blf
import bpy

from ..core.problem import printable
from ..operators import state
from ..operators.base import DEFAULT, why_not_editable

_MARGIN = 55  # Of a sidebar: its tabs and the panel's padding, at a scale of 1.
_INDENT = 24  # Of an icon.


class Panel(bpy.types.Panel):
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = state.TAB


class AssetPanel(Panel):
    @classmethod
    def poll(cls, context: Any) -> bool:
        return state.active_asset() is not None


class List(bpy.types.UIList):
    """Subclasses give `views`, which the rows stand for one by one, and `draw_row`."""

    def views(self) -> Any:
        raise NotImplementedError

    def draw_row(self, row: Any, view: Any, index: int) -> None:
        raise NotImplementedError

    def draw_item(self, _context, layout, _data, _item, _icon, _active_data, _active_property, index) -> None:  # type: ignore[no-untyped-def, override]
        views = self.views()
        if index < len(views):
            self.draw_row(layout.row(align=True), views[index], index)


def show_list(layout: Any, kind: str, most: int, rows_of: str = "") -> None:
    lists, source = state.lists(), rows_of or kind
    rows = max(min(len(getattr(lists, source)), most), 1)
    layout.template_list(f"KITBAKE_UL_{kind}", "", lists, source, lists, f"{source}_index", rows=rows, maxrows=most)


def name(layout: Any, text: str, icon: str = "NONE") -> None:
    """The artist's own words are never translated."""
    layout.label(text=printable(text), icon=icon, translate=False)


def button(
    layout: Any, operator: str, text: str = "", icon: str = "NONE", *, flat: bool = False, **values: Any
) -> None:
    properties = layout.operator(f"kitbake.{operator}", text=text, icon=icon, emboss=not flat, translate=False)
    for key, value in values.items():
        setattr(properties, key, value)


def note(row: Any, text: str) -> None:
    """At the right end of a list's row, as narrow as its text."""
    end = row.row()
    end.alignment = "RIGHT"
    end.label(text=text, translate=False)


def rule(layout: Any, context: Any, text: str) -> None:
    paragraph(layout, context, sentence(text if text.endswith("in the panel") else f"rule: {text}"))


def checkbox(is_on: bool) -> str:
    return "CHECKBOX_HLT" if is_on else "CHECKBOX_DEHLT"


def labelled(layout: Any, label: str) -> Any:
    """A row to the right of a label, as in Blender's own panels."""
    split = layout.split(factor=0.44, align=True)
    left = split.row()
    left.alignment = "RIGHT"
    left.label(text=label)
    return split.row(align=True)


def dropdown(layout: Any, operator: str, option: str, value: str | bool | None) -> None:
    """A choice that an operator makes, which shows the present one."""
    key = value if isinstance(value, str) else {None: DEFAULT, True: "on", False: "off"}[value]
    properties = layout.operator_menu_enum(f"kitbake.{operator}", option, text=_choice_name(operator, option, key))
    setattr(properties, option, key)


@cache
def _choice_name(operator: str, option: str, key: str) -> str:
    return getattr(bpy.ops.kitbake, operator).get_rna_type().properties[option].enum_items[key].name


def reset_button(row: Any, operator: str, is_changed: bool, *, removes: bool = False) -> None:
    """It is always there, so that nothing moves under the pointer after an edit."""
    part = row.row(align=True)
    part.enabled = is_changed
    button(part, operator, icon="X" if removes else "LOOP_BACK")


def fields(layout: Any, context: Any) -> Any:
    """A column that is greyed out whenever the operators are."""
    column = layout.column()
    column.enabled = not why_not_editable(context)
    return column


def refusal(layout: Any, context: Any, operator: str) -> None:
    if state.now.refusal[0] == operator:
        paragraph(layout, context, state.now.refusal[1], icon="ERROR")


def sidebar_width(context: Any) -> float:
    """At a scale of 1."""
    return getattr(context.region, "width", 0) / (context.preferences.system.ui_scale or 1.0)


def paragraph(layout: Any, context: Any, text: str, *, icon: str = "") -> None:
    """A label does not wrap, so this breaks the text to the sidebar's width."""
    scale = context.preferences.system.ui_scale or 1.0
    margin = _MARGIN + _INDENT * bool(icon)
    width = sidebar_width(context) - margin
    column = layout.column(align=True)
    column.scale_y = 0.8
    points = context.preferences.ui_styles[0].widget.points
    for number, line in enumerate(wrapped(printable(text), max(width, 100) * scale, points * scale)):
        column.label(text=line, icon=("BLANK1" if number else icon) if icon else "NONE", translate=False)


@lru_cache(maxsize=256)
def wrapped(text: str, pixels: float, font_size: float) -> tuple[str, ...]:
    blf.size(0, font_size)
    lines = [""]
    for word in re.findall(r"\(?[\d.]*\d \S+|\S+", text):  # A number stays with its unit.
        longer = f"{lines[-1]} {word}".lstrip()
        if _width(longer) <= pixels:
            lines[-1] = longer
            continue
        lines += [""] if lines[-1] else []
        for letter in word:  # A path can be wider than a line.
            lines += [""] if _width(lines[-1] + letter) > pixels else []
            lines[-1] += letter
    return tuple(lines)


def _width(text: str) -> float:
    size: Any = blf.dimensions(0, text)
    return size[0]


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:].rstrip(".") + "."
