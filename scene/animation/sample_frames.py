"""The frames on which a take is sampled."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.arrays import Bools, Floats
from ...core.problem import KitbakeError
from ..assets import Take
from ..blender import versions
from .fcurves import SNAP, Curves
from .keyed_channels import KeyedChannels, strips_of

MAX_FRAMES = 100_000
_GAP = 1 / 256  # In frames. It is far enough before a key for Blender to tell the two apart.
_NEARLY_WHOLE = 1e-3  # In frames. Importers leave keys this far from the frame that they mean.

_Moments = Callable[[Curves, float, float], Floats]  # Some frames of an action, from a first to a last.


def sample_frames(take: Take, keyed: KeyedChannels, between_frames: bool) -> tuple[Floats, Bools]:
    """Return the frames to sample, sorted, and for each whether it is the one just before a jump.

    They are every whole frame and both ends, and with `between_frames` every key and each side of a jump. A take of
    more than `MAX_FRAMES` raises `KitbakeError`.
    """
    if take.end - take.start > MAX_FRAMES:
        cause = f"It runs for {take.end - take.start:,.0f} frames, and the limit is {MAX_FRAMES:,}."
        remedy = "Delete stray keys, or give the action a manual frame range."
        raise KitbakeError("too-long", f"{keyed.asset.name}.{take.name}", cause, remedy)
    start, end = take.start, take.end
    # Far from frame 0, single precision needs more room between two samples.
    spacing = 2 * float(np.spacing(np.float32(max(abs(start), abs(end), end - start))))
    gap = max(_GAP, spacing)
    jumps = _jumps(take, keyed) if between_frames else np.empty(0)
    jumps = jumps[(jumps > start + SNAP) & (jumps <= end + SNAP)]
    # Each jump gets a sample on either side, on a grid of gaps that single precision holds exactly.
    before = np.floor(np.minimum(jumps - 2 * SNAP, end - gap / 2) / gap) * gap
    after = np.ceil(np.maximum(jumps - SNAP / 2, start + gap / 2) / gap) * gap
    inner = np.concatenate([np.arange(math.ceil(start), end), before, after])
    frames = np.unique([start, *inner[(inner >= start + gap / 2) & (inner <= end - gap / 2)], end]).astype(float)
    if end - start < gap:
        frames = frames[:1]
    elif between_frames:
        frames = _with_keys(frames, _moments(take, keyed, Curves.key_frames), 2 * spacing)
    # Where a sample was too near the start to be kept, the start stands for it.
    is_before = np.isin(frames, np.where(before < start + gap / 2, start, before))
    is_before[-1] = False
    return frames, is_before


def _with_keys(frames: Floats, keys: Floats, spacing: float) -> Floats:
    """Return the frames, and the keys that lie between them. Single precision tells `spacing` frames apart."""
    # A little early a key still has its value, so a player that rounds the key's time does not miss a jump.
    keys = np.unique(keys[np.abs(keys - np.rint(keys)) > _NEARLY_WHOLE]) - SNAP / 2
    keys = keys[(keys > frames[0]) & (keys < frames[-1])]
    keys = keys[np.diff(np.floor(keys / _GAP), append=np.inf) > 0]  # Of a crowd of keys, the last stands for all.
    following = np.searchsorted(frames, keys)
    room = np.minimum(keys - frames[following - 1], frames[following] - keys)
    room = np.minimum(room, np.diff(keys, append=np.inf))
    return np.union1d(frames, keys[room >= max(spacing, SNAP / 2)])


def _moments(take: Take, keyed: KeyedChannels, of_curves: _Moments) -> Floats:
    """Return the scene's frames on which the take plays some moments of its actions, or a strip begins anew."""
    found = [np.empty(0)]
    for binding in take.bindings:
        if binding.action:
            found.append(of_curves(keyed.curves(binding.action, binding.action_slot), take.start, take.end))
        found += [_in_strip(strip, keyed, of_curves) for strip in strips_of(binding)]
    return np.concatenate(found)


def _in_strip(strip: Any, keyed: KeyedChannels, of_curves: _Moments) -> Floats:
    first, last = strip.action_frame_start, strip.action_frame_end
    inside = of_curves(keyed.curves(strip.action, versions.assigned_slot(strip)), first, last) - first
    if strip.use_reverse:
        inside = last - first - inside
    inside = np.append(inside, 0)  # Each repeat may begin with a jump.
    cycles = np.arange(math.ceil(strip.repeat))[:, None] * (last - first)
    played = (strip.frame_start + (cycles + inside) * strip.scale).ravel()
    return played[played <= strip.frame_end + SNAP]


def _jumps(take: Take, keyed: KeyedChannels) -> Floats:
    # A strip still plays on its last frame, even where the next one starts there.
    strip_ends = [strip.frame_end + _GAP / 2 for binding in take.bindings for strip in strips_of(binding)]
    return np.concatenate([_moments(take, keyed, Curves.jumps), strip_ends])
