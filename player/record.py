"""This makes a PNG or a GIF of the preview, without a window."""

import io
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from ..core.problem import KitbakeError, Problem
from ..formats.file_io import write_files
from .display import open_display
from .hud import Hud
from .layout import caption, labels
from .preview import Preview
from .view import View

FPS = 25  # A GIF counts in hundredths of a second.
MAX_PIXELS = 300_000_000
_GRAPH_SECONDS = 3.0
_LONGEST_DEFAULT = 10.0
_STEP = 1 / 50
_SUPERSAMPLE = 2
_TEXT_FITS = 500  # Pixels. Text and lines grow with a picture that is several times as large.
_PALETTE_FRAMES = 12


def record(
    preview: Preview,
    path: Path,
    size: tuple[int, int],
    angle: float,
    at: float,
    seconds: float | None,
    triggers: Sequence[tuple[float, str]],
) -> int:
    """Write a PNG of the moment `at`, or a GIF of `seconds` from then on, and return the number of frames.

    `size` is in pixels, and `angle` is the camera's degrees from the front. For `seconds`, None takes the clip's length
    up to 10, or 3 for a graph. Each trigger is a time from the start of playing, and an action. Raise KitbakeError if
    there are too many pixels, OpenGL cannot start, or the file cannot be written.
    """
    if seconds is None:
        seconds = min(preview.actor.clips[preview.clip].duration, _LONGEST_DEFAULT) if preview.clip else _GRAPH_SECONDS
    is_gif = path.suffix.lower() == ".gif"
    count = max(round(seconds * FPS), 1) if is_gif else 1
    if count * size[0] * size[1] > MAX_PIXELS:
        cause = f"{count} frames of this size are more than {MAX_PIXELS // 10**6} million pixels."
        raise KitbakeError("bad-option", "--record", cause, "Lower --seconds or --size.")
    moments = [at + seconds * number / count for number in range(count)]  # Evenly, so that a cycle has no seam.
    zoom = max(min(size) // _TEXT_FITS, 1)
    scale = zoom * _SUPERSAMPLE
    width, height = size[0] // zoom, size[1] // zoom
    base = open_display((size[0] * _SUPERSAMPLE, size[1] * _SUPERSAMPLE), window=False)
    try:
        view = View(base, preview, angle, 2.0 * scale)
        hud = Hud(base, scale)
        frames: list[Image.Image] = []
        for dt in _play(preview, moments, triggers):
            view.show(dt)
            hud.show([*labels(view.slot_labels(), width, height), caption(preview, width)])
            frames.append(_picture(base, first=not frames).resize(size, Image.Resampling.BOX))
    finally:
        base.destroy()
    stream = io.BytesIO()
    if is_gif:
        _save_gif(frames, stream)
    else:
        frames[0].save(stream, "PNG")
    write_files({path: [stream.getvalue()]}, ())
    return count


def _play(preview: Preview, moments: list[float], triggers: Sequence[tuple[float, str]]) -> Iterator[float]:
    """Play the preview, stop at each moment, and yield the seconds since the last."""
    now, shown = 0.0, moments[0]
    due = [(time, action) for time, action in triggers if time <= moments[-1]]
    for time, action in sorted([*due, *((moment, None) for moment in moments)], key=lambda stop: stop[0]):
        steps = math.ceil((time - now) / _STEP - 1e-9)
        for _ in range(steps):
            preview.advance((time - now) / steps)
        now = time
        if action is None:
            yield time - shown
            shown = time
        elif not preview.trigger(action):
            cause = f"At {time:g} s it leads nowhere from '{preview.caption}'."
            preview.report([Problem("no-transition", action, cause, "Choose another time, or add a transition.")])


def _picture(base: Any, first: bool) -> Image.Image:
    for _ in range(2 if first else 1):  # The shadows' buffer is made during the first.
        base.graphicsEngine.render_frame()
    shot = base.win.get_screenshot()
    return Image.frombytes("RGB", (shot.x_size, shot.y_size), bytes(shot.get_ram_image_as("RGB")), "raw", "RGB", 0, -1)


def _save_gif(frames: list[Image.Image], stream: io.BytesIO) -> None:
    """Save with one palette and no dithering, so that colours do not flicker and what stays still costs nothing."""
    samples = frames[:: math.ceil(len(frames) / _PALETTE_FRAMES)]
    sheet = Image.new("RGB", (frames[0].width, frames[0].height * len(samples)))
    for number, frame in enumerate(samples):
        sheet.paste(frame, (0, number * frame.height))
    palette = sheet.quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=1)
    first, *others = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(
        stream, "GIF", save_all=True, append_images=others, duration=1000 // FPS, loop=0, palette=palette.palette
    )
