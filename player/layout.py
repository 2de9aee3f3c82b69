"""This says where each control and line of text goes, in pixels from the window's top left."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from .controls import Row, left_rows, right_rows, timeline
from .preview import Preview

MARGIN, PANEL, ROW = 12, 200, 28
_HINT = "Drag: orbit    Right drag: pan    Wheel: zoom    Left, right: step    F1: hide panels    Esc: quit"
_HINT_HEIGHT = 24
_ERRORS_SHOWN = 3


@dataclass(frozen=True)
class Text:
    """A text is drawn in one of the player's styles, and does nothing when clicked."""

    text: str
    style: Literal["title", "note", "hint", "error", "label"]


@dataclass(frozen=True)
class Box:
    """A box gives a control or a text its rectangle in the window."""

    content: Row | Text
    x: int
    y: int
    width: int
    height: int = ROW

    def holds(self, x: float, y: float) -> bool:
        """Tell whether a pixel lies inside the box."""
        return self.x <= x < self.x + self.width and self.y <= y < self.y + self.height


class WindowLayout:
    """A layout places the two panels and the messages, and remembers how far each panel is scrolled."""

    def __init__(self) -> None:
        self.shows_panels = True
        self._scrolled = {"left": 0, "right": 0}
        self._clip: str | None = None

    def scroll(self, box: Box, rows: int) -> None:
        """Scroll the panel that holds `box` down by so many rows."""
        self._scrolled["left" if box.x == MARGIN else "right"] += rows

    def boxes(self, preview: Preview, width: int, height: int) -> list[Box]:
        """Return the boxes for a window of this size. A newly chosen clip is scrolled into view."""
        x = MARGIN * 2 + PANEL
        across = max(width - 2 * x, PANEL)
        boxes = [caption(preview, width), Box(Text(preview.notice or preview.event, "note"), x, MARGIN + 36, across)]
        if preview.errors:
            more = len(preview.errors) - _ERRORS_SHOWN
            lines = preview.errors[:_ERRORS_SHOWN]
            if more > 0:
                lines.append(f"The terminal lists {more} more.")
            boxes += [
                Box(Text(line, "error"), x, MARGIN + 68 * number, across, 64) for number, line in enumerate(lines, 1)
            ]
        if not self.shows_panels:
            return boxes
        room = max((height - 2 * MARGIN - ROW) // ROW, 2)
        left = left_rows(preview)
        if preview.clip != self._clip:
            self._clip = preview.clip
            chosen = next((n for n, row in enumerate(left) if getattr(row, "lit", False)), 0)
            self._scrolled["left"] = min(max(self._scrolled["left"], chosen - room + 2), chosen - 1)
        boxes += self._column("left", left, MARGIN, room)
        boxes += self._column("right", right_rows(preview), width - MARGIN - PANEL, room)
        if slider := timeline(preview):
            boxes.append(Box(slider, x, height - 2 * ROW - MARGIN // 2, across))
        return [*boxes, Box(Text(_HINT, "hint"), 0, height - _HINT_HEIGHT, width, _HINT_HEIGHT)]

    def _column(self, side: str, rows: list[Row], x: int, room: int) -> list[Box]:
        first = self._scrolled[side] = max(min(self._scrolled[side], len(rows) - room), 0)
        shown: list[Row | Text] = [*rows[first : first + room]]
        if first + room < len(rows):
            shown[-1] = Text(f"Scroll for {len(rows) - first - room + 1} more", "hint")
        return [Box(row, x, MARGIN + ROW * number, PANEL) for number, row in enumerate(shown)]


def caption(preview: Preview, width: int) -> Box:
    """Return the box that names the playing clip or state, across the top of the picture."""
    return Box(Text(preview.caption, "title"), 0, MARGIN, width, 36)


def labels(slots: Iterable[tuple[str, float, float]], width: int, height: int) -> list[Box]:
    """Return a box beside each slot, given its name and its place from 0 to 1 across and down the picture."""
    return [Box(Text(name, "label"), round(x * width) + 8, round(y * height) - ROW, PANEL) for name, x, y in slots]
