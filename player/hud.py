"""Draws a layout's boxes over the picture. A box is built again only when it changes."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from panda3d import core as p3d
from PIL import ImageFont

from ..core.problem import printable
from .controls import Button, Heading, Slider
from .layout import Box, Text

Color = tuple[float, float, float, float]

_PANEL: Color = (0.11, 0.13, 0.17, 0.88)
_ACCENT: Color = (0.13, 0.45, 0.6, 1.0)
_ALARM: Color = (0.62, 0.13, 0.13, 0.95)
_BRIGHT: Color = (0.96, 0.97, 0.98, 1.0)
_DIM: Color = (0.62, 0.69, 0.76, 1.0)
_INK: Color = (0.1, 0.13, 0.17, 1.0)
_GOLD: Color = (1.0, 0.8, 0.3, 1.0)
_PADDING = 10
# Panda3D's own font has little beyond ASCII.
_FONTS = ("segoeui.ttf", "Arial Unicode.ttf", "DejaVuSans.ttf", "NotoSans-Regular.ttf", "LiberationSans-Regular.ttf")


@dataclass(frozen=True)
class _TextStyle:
    color: Color
    size: int  # In the layout's pixels.
    align: float = 0.0  # The share of the text's width that lies left of its position.
    rows: int = 1


_HEADING = _TextStyle(_DIM, 12)
_CONTROL = _TextStyle(_BRIGHT, 14)
_KEY = _TextStyle(_GOLD, 12, align=1.0)
_ERROR = _TextStyle(_BRIGHT, 12, rows=4)
_HINT = _TextStyle(_DIM, 12, align=0.5)
_LABEL = _TextStyle(_BRIGHT, 12)
_TITLE = _TextStyle(_INK, 22, align=0.5)
_NOTE = _TextStyle(_INK, 12, align=0.5)


class Hud:
    """Draws the player's controls and text over the picture."""

    def __init__(self, base: Any, scale: int = 1) -> None:
        """Draw into the `ShowBase` `base`, with `scale` pixels of the picture for each pixel of the layout."""
        self._root, self._scale = base.pixel2d.attach_new_node("hud"), scale
        self._root.set_scale(scale)
        self._root.set_transparency(p3d.TransparencyAttrib.M_alpha)
        self._drawn: dict[Box, Any] = {}
        self._fonts: dict[int, Any] = {}

    def show(self, boxes: Iterable[Box]) -> None:
        """Show these boxes, and remove all others."""
        before = self._drawn
        self._drawn = {box: before.pop(box) if box in before else self._build(box) for box in dict.fromkeys(boxes)}
        for gone in before.values():
            gone.remove_node()

    def _build(self, box: Box) -> Any:
        path, content = self._root.attach_new_node(""), box.content
        path.set_pos(box.x, 0, -box.y)
        inner = box.width - 2 * _PADDING
        if isinstance(content, Text):
            self._build_text(path, box, content)
            return path
        _fill(path, _ACCENT if isinstance(content, Button) and content.lit else _PANEL, 0, box.width, box.height)
        if isinstance(content, Heading):
            self._write(path, content.text, _HEADING, (_PADDING, 20), inner)
            return path
        if isinstance(content, Slider):
            edge = round(content.share * (box.width - 3))
            _fill(path, _ACCENT, 0, edge, box.height)
            _fill(path, _DIM, 0, box.width, 2, box.height - 4)
            _fill(path, _BRIGHT, min(edge, box.width - 8), 8, 6, box.height - 6)
            for mark in content.marks:
                _fill(path, _GOLD, round(mark * (box.width - 3)), 3, 7)
        elif content.key:
            inner -= 8 + self._write(path, content.key.capitalize(), _KEY, (box.width - _PADDING, 19), inner)
        self._write(path, content.text, _CONTROL, (_PADDING, 19), inner)
        return path

    def _build_text(self, path: Any, box: Box, text: Text) -> None:
        if text.style == "error":
            _fill(path, _ALARM, 0, box.width, box.height)
            self._write(path, text.text, _ERROR, (_PADDING, 17), box.width - 2 * _PADDING)
        elif text.style == "hint":
            _fill(path, _PANEL, 0, box.width, box.height)
            self._write(path, text.text, _HINT, (box.width // 2, 16), box.width)
        elif text.style == "label":
            width = self._write(path, text.text, _LABEL, (5, 15), box.width)
            _fill(path, _PANEL, 0, width + 10, 21)
            path.get_child(0).reparent_to(path)  # The text goes on top.
        else:
            style = _TITLE if text.style == "title" else _NOTE
            self._write(path, text.text, style, (box.width // 2, style.size + 5), box.width)

    def _write(self, path: Any, text: str, style: _TextStyle, position: tuple[int, int], room: int) -> int:
        """Draw the text with its baseline at `position`, cut short to `room` pixels, and return its width."""
        if not text:
            return 0  # Panda3D does not measure empty text: its width is whatever the memory held, even NaN.
        node, shown, size = p3d.TextNode(""), printable(text[:400]), style.size
        node.set_font(self._font(size))
        node.set_text_color(style.color)
        if style.rows > 1:
            node.set_wordwrap(room / size)
            node.set_max_rows(style.rows)
        while style.rows == 1 and len(shown) > 4 and node.calc_width(shown) * size > room:
            shown = shown[:-4] + "..."
        node.set_wtext(shown)
        width = round(node.get_width() * size)
        x, y = position
        placed = path.attach_new_node(node.generate())
        placed.set_pos_hpr_scale((x - round(style.align * width), 0, -y), (0, 0, 0), (size, size, size))
        return width

    def _font(self, size: int) -> Any:
        """Return a font that is made at the size it is drawn at, so that it is sharp."""
        if size not in self._fonts:
            self._fonts[size] = p3d.TextNode.get_default_font()
            for name in _FONTS:
                with contextlib.suppress(OSError):
                    font = p3d.DynamicTextFont(p3d.Filename.from_os_specific(str(ImageFont.truetype(name).path)))
                    font.set_scale_factor(1)
                    font.set_pixels_per_unit(size * self._scale)
                    self._fonts[size] = font
                    break
        return self._fonts[size]


def _fill(path: Any, color: Color, x: int, width: int, height: int, y: int = 0) -> None:
    card = p3d.CardMaker("")
    card.set_frame(x, x + width, -y - height, -y)
    path.attach_new_node(card.generate()).set_color(color)
