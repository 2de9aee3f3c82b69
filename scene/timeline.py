"""The frames on which a take is sampled."""

import math
from typing import Any

import numpy as np

from ..core.arrays import Bools, Floats
from ..core.problem import KitbakeError
from . import versions
from .channels import Keyed, strips_of
from .library import Take

MAX_FRAMES = 100_000
_HAIR = 1 / 256  # Far enough before a key for Blender to tell the two apart.


def sample_frames(take: Take, keyed: Keyed, with_jumps: bool) -> tuple[Floats, Bools]:
    """Every whole frame, both ends, and each side of a jump; and which samples are the ones just before a jump."""
    if take.end - take.start > MAX_FRAMES:
        cause = f"It runs for {take.end - take.start:,.0f} frames, and the limit is {MAX_FRAMES:,}."
        raise KitbakeError("too-long", take.name, cause, "Delete stray keys, or give the action a manual frame range.")
    jumps = np.unique(np.round(_jumps(take, keyed), 4)) if with_jumps else np.empty(0)
    jumps = jumps[(jumps > take.start + 2 * _HAIR) & (jumps <= take.end)]
    inner = np.union1d(np.arange(math.ceil(take.start), take.end), jumps)
    inner = inner[(inner > take.start + 2 * _HAIR) & (inner < take.end - 2 * _HAIR)]
    frames = np.unique([take.start, *inner, take.end]).astype(float)
    frames = frames[np.diff(frames, append=np.inf) > 2 * _HAIR]
    after = np.unique(frames[np.minimum(np.searchsorted(frames, jumps), len(frames) - 1)])
    before = after[after > frames[0]] - _HAIR
    frames = np.union1d(frames, before)
    return frames, np.isin(frames, before)


def _jumps(take: Take, keyed: Keyed) -> Floats:
    found = [np.empty(0)]
    for binding in take.bindings:
        if binding.action:
            found.append(keyed.curves(binding.action, binding.action_slot).jumps(take.start, take.end))
        found += [_strip_jumps(strip, keyed) for strip in strips_of(binding)]
    return np.concatenate(found)


def _strip_jumps(strip: Any, keyed: Keyed) -> Floats:
    first, last = strip.action_frame_start, strip.action_frame_end
    inside = keyed.curves(strip.action, versions.assigned_slot(strip)).jumps(first, last) - first
    inside = np.append(last - first - inside if strip.use_reverse else inside, 0)
    cycles = np.arange(math.ceil(strip.repeat))[:, None] * (last - first)
    return (strip.frame_start + (cycles + inside) * strip.scale).ravel()
