"""The boxes over the player's picture, built with no display."""

from types import SimpleNamespace

import pytest

pytestmark = pytest.mark.once
p3d = pytest.importorskip("panda3d.core")

from kitbake.player.hud import Hud  # noqa: E402
from kitbake.player.layout import Box, Text  # noqa: E402


def fill_free_memory_with_nan():
    """Make the next text nodes lie in memory that reads as NaN, for as long as the result is kept."""
    # Panda3D hands out the memory of earlier text nodes first, so use that up.
    held = [p3d.TextNode("") for _ in range(1000)]
    blocks = [p3d.Datagram(b"\xff" * size) for size in range(256, 4096, 8) for _ in range(8)]
    blocks.clear()
    return held


@pytest.mark.parametrize(("style", "width"), [("note", 0), ("title", 0), ("hint", 200), ("error", 200), ("label", 10)])
def test_empty_text_shows_only_its_background_whatever_memory_held(style, width):
    root = p3d.NodePath("root")
    hud = Hud(SimpleNamespace(pixel2d=root))
    held = fill_free_memory_with_nan()
    hud.show([Box(Text("", style), 0, 0, 200)])
    held.clear()
    low, high = root.get_tight_bounds() or (p3d.Point3(), p3d.Point3())
    assert high.x - low.x == width
