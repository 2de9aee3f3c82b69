"""The panels share these base classes and widgets."""

import re
from functools import cache, lru_cache
from typing import Any

import blf
import bpy

from ..core.problem import printable
from ..operators import state
from ..operators.base import DEFAULT, why_not_editable
from ..scene.choices import CHOSEN, TYPED_RANGE

_MARGIN = 55  # Of a sidebar: its tabs and the panel's padding, at a scale of 1.
_INDENT = 24  # Of an icon.
_PADDING = 10  # Of a box, on both sides together.


class Panel(bpy.types.Panel):
    """This is a panel in the Kitbake tab of the 3D View's sidebar."""

    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = state.TAB
    bl_description = ""  # Blender would otherwise take a panel's docstring as its tooltip.


class AssetPanel(Panel):
    """This is a panel that appears only while an asset is active."""

    @classmethod
    def poll(cls, context: Any) -> bool:
        return state.active_asset() is not None


class ViewList(bpy.types.UIList):
    """This list has a row for each of its `views`, which `draw_row` draws. Subclasses give both."""

    def views(self) -> Any:
        """Return what the rows stand for, in their order."""
        raise NotImplementedError

    def draw_row(self, row: Any, view: Any, index: int) -> None:
        """Draw the view at this position into the row."""
        raise NotImplementedError

    def draw_item(self, _context, layout, _data, _item, _icon, _active_data, _active_property, index) -> None:  # type: ignore[no-untyped-def, override]
        views = self.views()
        if index < len(views):
            self.draw_row(layout.row(align=True), views[index], index)


def show_list(layout: Any, kind: str, most: int, rows_of: str = "") -> None:
    """Draw `KITBAKE_UL_<kind>`, at most `most` rows high. `rows_of` names another list whose rows it shares."""
    lists = state.lists()
    source = rows_of or kind
    rows = max(min(len(getattr(lists, source)), most), 1)
    layout.template_list(f"KITBAKE_UL_{kind}", "", lists, source, lists, f"{source}_index", rows=rows, maxrows=most)


def name(layout: Any, text: str, icon: str = "NONE") -> None:
    """Draw a label of the artist's own words, which are never translated."""
    layout.label(text=printable(text), icon=icon, translate=False)


def button(
    layout: Any, operator: str, text: str = "", icon: str = "NONE", *, flat: bool = False, **values: Any
) -> None:
    """Draw a button for `kitbake.<operator>`, with `values` as its properties. A flat one has no frame."""
    properties = layout.operator(f"kitbake.{operator}", text=text, icon=icon, emboss=not flat, translate=False)
    for key, value in values.items():
        setattr(properties, key, value)


def note(row: Any, text: str) -> None:
    """Draw a label at the right end of a list's row, as narrow as its text."""
    end = row.row()
    end.alignment = "RIGHT"
    end.label(text=text, translate=False)


def rule(layout: Any, context: Any, text: str) -> None:
    """Draw the rule by which something was found. What was chosen in the panel is not called a rule."""
    paragraph(layout, context, sentence(text if text in (CHOSEN, TYPED_RANGE) else f"rule: {text}"))


def checkbox(is_on: bool) -> str:
    """Return the icon that makes a button look like a checkbox."""
    return "CHECKBOX_HLT" if is_on else "CHECKBOX_DEHLT"


def labelled(layout: Any, label: str) -> Any:
    """Draw a label and return a row to the right of it, as in Blender's own panels."""
    split = layout.split(factor=0.44, align=True)
    left = split.row()
    left.alignment = "RIGHT"
    left.label(text=label)
    return split.row(align=True)


def dropdown(layout: Any, operator: str, option: str, value: str | bool | None) -> None:
    """Draw a menu of an operator's enum property that shows the present `value`. None is its default."""
    key = value if isinstance(value, str) else {None: DEFAULT, True: "on", False: "off"}[value]
    properties = layout.operator_menu_enum(f"kitbake.{operator}", option, text=_choice_name(operator, option, key))
    setattr(properties, option, key)


@cache
def _choice_name(operator: str, option: str, key: str) -> str:
    return getattr(bpy.ops.kitbake, operator).get_rna_type().properties[option].enum_items[key].name


def reset_button(row: Any, operator: str, is_changed: bool, *, removes: bool = False) -> None:
    """Draw a button that resets or removes something, and is greyed out while that is unchanged.

    It is always there, so that nothing moves under the pointer after an edit.
    """
    part = row.row(align=True)
    part.enabled = is_changed
    button(part, operator, icon="X" if removes else "LOOP_BACK")


def put_back_row(layout: Any, previewed: tuple[str, str]) -> None:
    """Draw which clip is being previewed, given with its asset, and the button that ends that."""
    _, clip = previewed
    split = layout.split(factor=0.64)
    name(split, f"Previewing {clip}")
    split.operator("kitbake.end_preview", depress=True)


def fields(layout: Any, context: Any) -> Any:
    """Return a column that is greyed out whenever the operators are."""
    column = layout.column()
    column.enabled = not why_not_editable(context)
    return column


def refusal(layout: Any, context: Any, operator: str) -> None:
    """Draw why this operator refused what was last typed in a field, if it did."""
    if state.now.refusal[0] == operator:
        paragraph(layout, context, state.now.refusal[1], icon="ERROR")


def sidebar_width(context: Any) -> float:
    """Return the sidebar's width in pixels, at an interface scale of 1."""
    return getattr(context.region, "width", 0) / (context.preferences.system.ui_scale or 1.0)


def paragraph(layout: Any, context: Any, text: str, *, icon: str = "", in_box: bool = False) -> None:
    """Draw text as lines that fit the sidebar's width, since a label does not wrap."""
    column = layout.column(align=True)
    column.scale_y = 0.8
    for number, line in enumerate(_lines(context, text, _INDENT * bool(icon) + _PADDING * in_box)):
        line_icon = "BLANK1" if icon and number else icon
        column.label(text=line, icon=line_icon or "NONE", translate=False)


def first_line(context: Any, text: str) -> str:
    """Return as much of the text's start as fits one line of a box. Blender itself would cut out its middle."""
    if len(_lines(context, text, _PADDING)) == 1:
        return text
    return _lines(context, text, 2 * _PADDING)[0].rstrip(".,") + "\u2026"


def _lines(context: Any, text: str, indent: int) -> tuple[str, ...]:
    scale = context.preferences.system.ui_scale or 1.0
    width = max(sidebar_width(context) - _MARGIN - indent, 100)
    return wrapped(printable(text), width * scale, context.preferences.ui_styles[0].widget.points * scale)


@lru_cache(maxsize=256)
def wrapped(text: str, pixels: float, font_size: float) -> tuple[str, ...]:
    """Break the text into lines that are at most `pixels` wide in the interface's font."""
    blf.size(0, font_size)
    lines = [""]
    for word in re.findall(r"\(?[\d.]*\d \S+|\S+", text):  # A number stays with its unit.
        longer = f"{lines[-1]} {word}".lstrip()
        if _width(longer) <= pixels:
            lines[-1] = longer
            continue
        if lines[-1]:
            lines.append("")
        for letter in word:  # A path can be wider than a line.
            if _width(lines[-1] + letter) > pixels:
                lines.append("")
            lines[-1] += letter
    return tuple(lines)


def _width(text: str) -> float:
    size: Any = blf.dimensions(0, text)
    return size[0]


def sentence(text: str) -> str:
    """Return the text with a capital first letter and one full stop."""
    return text[:1].upper() + text[1:].rstrip(".") + "."
