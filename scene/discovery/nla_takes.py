"""These rules say which NLA tracks belong together, and which are clips of their own."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from bpy.types import ID, Action

from ..animation.action_index import action_strips
from ..assets import Binding, Take
from ..blender.dependencies import animation_of
from ..blender.text import name_of

_DEFAULT_NAME = re.compile(r"(NlaTrack|\[.*\])(\.\d+)?")  # "[Action Stash]" is translated, brackets aside.
_MOST_CYCLES = 1000  # Blender's own limit on a strip's repeats.


@dataclass(frozen=True, eq=False)
class TrackStrips:
    """This holds what one NLA track of one datablock plays. At least one of its strips has an action."""

    datablock: ID
    number: int  # Its position in the datablock's NLA stack.
    is_muted: bool
    strips: list[Any]  # Those that are not muted.
    is_excerpt: bool  # One of several tracks that each play another stretch of one action.

    @cached_property
    def actions(self) -> list[Action]:
        """Return the actions of its strips, each once, in the order in which they start."""
        return list(dict.fromkeys(strip.action for strip in action_strips(self.strips)))

    @property
    def plays_once(self) -> bool:
        """Tell whether the track only plays one action as it is, so that the action's own clip shows the same."""
        strip = self.strips[0]
        is_retimed = abs(strip.repeat - 1) > 1e-4 or abs(strip.scale - 1) > 1e-4 or strip.use_reverse
        is_keyed = any(len(curve.keyframe_points) > 1 for curve in strip.fcurves)
        is_faded = strip.blend_in or strip.blend_out
        is_single = len(list(action_strips(self.strips))) == 1
        return is_single and not (is_retimed or is_keyed or is_faded or self.is_excerpt)


def tracks_by_name(datablocks: Iterable[ID], misplaced: Mapping[ID, set[Action]]) -> dict[str, list[TrackStrips]]:
    """Return the datablocks' NLA tracks, muted ones too, that have an unmuted strip whose action is not `misplaced`."""
    found: dict[str, list[TrackStrips]] = {}
    for datablock in datablocks:
        animation = animation_of(datablock)
        if not animation:
            continue
        stack = [(track, [strip for strip in track.strips if not strip.mute]) for track in animation.nla_tracks]
        excerpted = _excerpted(strip for track, strips in stack if not track.mute for strip in strips)
        for number, (track, strips) in enumerate(stack):
            if any(strip.action not in misplaced.get(datablock, ()) for strip in action_strips(strips)):
                is_excerpt = strips[0].action in excerpted
                entry = TrackStrips(datablock, number, track.mute, strips, is_excerpt)
                found.setdefault(name_of(track), []).append(entry)
    return found


def _excerpted(strips: Iterable[Any]) -> set[Action]:
    """Return the actions of which the strips play different stretches, at least two of which do not overlap.

    A strip pushed down before its action grew is shorter too, but it overlaps the later ones.
    """
    spans: dict[Action, list[tuple[float, float]]] = {}
    for strip in action_strips(strips):
        spans.setdefault(strip.action, []).append((strip.action_frame_start, strip.action_frame_end))
    return {
        action
        for action, found in spans.items()
        if len(set(found)) > 1 and min(end for _, end in found) <= max(start for start, _ in found)
    }


def has_default_name(name: str) -> bool:
    """Tell whether Blender gave a track this name, which then says nothing about what belongs together."""
    return bool(_DEFAULT_NAME.fullmatch(name))


def tracks_of_own_clip(name: str, tracks: list[TrackStrips]) -> list[TrackStrips]:
    """Return those tracks of one name that make a clip unasked: none if the actions' own clips show the same."""
    live = [track for track in tracks if not track.is_muted]
    if has_default_name(name):
        return [track for track in live if not track.plays_once]
    # Tracks that play at different offsets in time show something that their actions together do not.
    shifts = {round(track.strips[0].frame_start - track.strips[0].action_frame_start, 3) for track in live}
    return live if len(shifts) > 1 or not all(track.plays_once for track in live) else []


def track_take(track_name: str, name: str, tracks: list[TrackStrips], rule: str) -> Take:
    """Return a take called `name` that plays these tracks, from their first strip's start to their last one's end."""
    numbers: dict[ID, list[int]] = {}
    for track in tracks:
        numbers.setdefault(track.datablock, []).append(track.number)
    strips = [strip for track in tracks for strip in track.strips]
    events = {event for strip in action_strips(strips) for event in _events(strip)}
    return Take(
        name,
        min(strip.frame_start for strip in strips),
        max(strip.frame_end for strip in strips),
        tuple(Binding(datablock, nla_tracks=tuple(found)) for datablock, found in numbers.items()),
        rule,
        events=tuple(sorted(events, key=lambda event: event[::-1])),
        nla_track=track_name,
    )


def stack_take(name: str, tracks: dict[str, list[TrackStrips]], rule: str) -> Take | None:
    """Return a take of all unmuted tracks together, as the scene's timeline plays them, or None if there are none."""
    live = sorted((track for named in tracks.values() for track in named if not track.is_muted), key=lambda t: t.number)
    return track_take("", name, live, rule) if live else None


def _events(strip: Any) -> Iterator[tuple[str, float]]:
    """Yield the name and the scene's frame of each of the action's markers, once for every time it is played."""
    first, last = strip.action_frame_start, strip.action_frame_end
    for marker in strip.action.pose_markers:
        if first <= marker.frame <= last:
            inside = last - marker.frame if strip.use_reverse else marker.frame - first
            for cycle in range(min(math.ceil(strip.repeat), _MOST_CYCLES)):
                frame = round(strip.frame_start + (cycle * (last - first) + inside) * strip.scale, 4)
                if frame <= strip.frame_end + 1e-3:
                    yield name_of(marker), frame
