"""The frames on which a take is sampled."""

import math
from typing import Any

import numpy as np

from ...core.arrays import Bools, Floats
from ...core.problem import KitbakeError
from ..assets import Take
from ..blender import versions
from .fcurves import SNAP
from .keyed_channels import KeyedChannels, strips_of

MAX_FRAMES = 100_000
_GAP = 1 / 256  # In frames. It is far enough before a key for Blender to tell the two apart.


def sample_frames(take: Take, keyed: KeyedChannels, with_jumps: bool) -> tuple[Floats, Bools]:
    """Return the frames to sample, sorted, and for each whether it is the one just before a jump.

    They are every whole frame and both ends, and `with_jumps` each side of a jump. A take of more than `MAX_FRAMES`
    raises `KitbakeError`.
    """
    if take.end - take.start > MAX_FRAMES:
        cause = f"It runs for {take.end - take.start:,.0f} frames, and the limit is {MAX_FRAMES:,}."
        remedy = "Delete stray keys, or give the action a manual frame range."
        raise KitbakeError("too-long", f"{keyed.asset_name}.{take.name}", cause, remedy)
    start, end = take.start, take.end
    # Far from frame 0, single precision needs more room between two samples.
    gap = max(_GAP, 2 * float(np.spacing(np.float32(max(abs(start), abs(end), end - start)))))
    jumps = _jumps(take, keyed) if with_jumps else np.empty(0)
    jumps = jumps[(jumps > start + SNAP) & (jumps <= end + SNAP)]
    # Each jump gets a sample on either side, on a grid of gaps that single precision holds exactly.
    before = np.floor(np.minimum(jumps - 2 * SNAP, end - gap / 2) / gap) * gap
    after = np.ceil(np.maximum(jumps - SNAP / 2, start + gap / 2) / gap) * gap
    inner = np.concatenate([np.arange(math.ceil(start), end), before, after])
    frames = np.unique([start, *inner[(inner >= start + gap / 2) & (inner <= end - gap / 2)], end]).astype(float)
    if end - start < gap:
        frames = frames[:1]
    # Where a sample was too near the start to be kept, the start stands for it.
    is_before = np.isin(frames, np.where(before < start + gap / 2, start, before))
    is_before[-1] = False
    return frames, is_before


def _jumps(take: Take, keyed: KeyedChannels) -> Floats:
    found = [np.empty(0)]
    for binding in take.bindings:
        if binding.action:
            found.append(keyed.curves(binding.action, binding.action_slot).jumps(take.start, take.end))
        found += [_strip_jumps(strip, keyed) for strip in strips_of(binding)]
    return np.concatenate(found)


def _strip_jumps(strip: Any, keyed: KeyedChannels) -> Floats:
    """Return the scene's frames on which an NLA strip may jump: where its action does, at each repeat and its end."""
    first, last = strip.action_frame_start, strip.action_frame_end
    inside = keyed.curves(strip.action, versions.assigned_slot(strip)).jumps(first, last) - first
    if strip.use_reverse:
        inside = last - first - inside
    inside = np.append(inside, 0)  # Each repeat may begin with a jump.
    cycles = np.arange(math.ceil(strip.repeat))[:, None] * (last - first)
    played = (strip.frame_start + (cycles + inside) * strip.scale).ravel()
    # A strip still plays on its last frame, even where the next one starts there.
    return np.append(played[played <= strip.frame_end + SNAP], strip.frame_end + _GAP / 2)
