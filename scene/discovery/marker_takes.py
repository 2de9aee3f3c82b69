"""These takes come from the scene's own timeline: ranges between markers, and motion that no action makes."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from bpy.types import ID, Object, Scene

from ...core.problem import Problem
from ..assets import FOUND_AS_MARKERS, FOUND_AS_SCENE, Take
from ..blender.dependencies import animation_of
from ..blender.modifiers import depends_on_time, is_simulation
from ..blender.text import name_of, text_of
from .object_graph import ancestors_of, armatures_of

_MARKER = re.compile(r"(.+)_(START|END)", re.IGNORECASE | re.DOTALL)
_FRAME_NUMBER = re.compile(r"\bframe(_current|_current_final|_float)?\b")


@dataclass(frozen=True)
class MarkerRange:
    """This is the range of frames between the scene's markers `NAME_START` and `NAME_END`."""

    name: str
    start: float
    end: float

    def overlaps(self, take: Take) -> bool:
        """Tell whether the take has a frame in common with this range."""
        return self.start <= take.end and take.start <= self.end


def marker_ranges(scene: Scene) -> tuple[list[MarkerRange], list[Problem]]:
    """Return the ranges between the scene's markers, and a problem for each name whose markers do not pair up."""
    sides: dict[str, tuple[str, list[int], list[int]]] = {}  # The name as first spelt, its starts and its ends.
    for marker in sorted(scene.timeline_markers, key=lambda marker: (marker.frame, name_of(marker))):
        if match := _MARKER.fullmatch(name_of(marker).strip()):
            _, starts, ends = sides.setdefault(match[1].casefold(), (match[1], [], []))
            side = starts if match[2].upper() == "START" else ends
            side.append(marker.frame)
    ranges, problems = [], []
    for name, starts, ends in sides.values():
        if len(starts) == len(ends) and all(start <= end for start, end in zip(starts, ends, strict=True)):
            ranges += [MarkerRange(name, start, end) for start, end in zip(starts, ends, strict=True)]
        else:
            cause = f"Its markers make no clip: '{name}_START' needs one '{name}_END', on its frame or later."
            frame = min(starts + ends)
            problems.append(Problem("unpaired-marker", name, cause, "Add, move or rename a marker.", frame=frame))
    return ranges, problems


def overlaps_all(take: Take, ranges: list[MarkerRange]) -> bool:
    """Tell whether the take reaches into every one of the ranges."""
    return all(each.overlaps(take) for each in ranges)


def ranges_for(take: Take, ranges: list[MarkerRange]) -> list[MarkerRange]:
    """Return the ranges that cut the take: all if it reaches into at least half, else those that it reaches into.

    Other assets share the scene, so the markers may not be meant for this take. One that lies wholly inside one of
    several ranges is not cut.
    """
    touched = [each for each in ranges if each.overlaps(take)]
    if len(touched) == 1 < len(ranges) and touched[0].start <= take.start and take.end <= touched[0].end:
        return []
    return ranges if 2 * len(touched) >= len(ranges) else touched


def cut_by_markers(take: Take, marked: MarkerRange) -> Take:
    """Return that range of the take. It keeps all events, because a choice may still change its range."""
    return replace(
        take,
        name=marked.name,
        start=float(marked.start),
        end=float(marked.end),
        rule=f"between the markers {marked.name}_START and {marked.name}_END",
        loop=None,
        source=None,
        nla_track="",
        found_as=FOUND_AS_MARKERS + marked.name,
    )


def scene_take(scene: Scene, rule: str) -> Take:
    """Return a take of the scene's whole frame range, which binds nothing."""
    return Take(name_of(scene), float(scene.frame_start), float(scene.frame_end), (), rule, found_as=FOUND_AS_SCENE)


def why_it_moves(datablocks: Iterable[ID], movers: Iterable[Object]) -> str:
    """Say what moves an asset that has no action, or return an empty string if nothing does.

    `datablocks` are the asset's own, and `movers` the objects of other assets that may move it.
    """
    for datablock in datablocks:
        for cause in _causes(datablock):
            return cause
    holders = (holder for ob in movers for holder in (ob, *ancestors_of(ob), *armatures_of(ob)))
    moving = (ob for ob in holders if _has_keys(ob) or any(_causes(ob)))
    return next((f"'{name_of(ob)}' moves it" for ob in moving), "")


def _causes(datablock: ID) -> Iterator[str]:
    """Yield, worded as a take's rule, what moves the datablock with time and without keys."""
    if isinstance(datablock, Object):
        if datablock.rigid_body and datablock.rigid_body.type == "ACTIVE" and not datablock.rigid_body.kinematic:
            yield "a rigid body simulation moves it"
        for modifier in datablock.modifiers:
            if modifier.show_viewport and modifier.type != "PARTICLE_SYSTEM" and depends_on_time(modifier):
                yield f"the {'simulation' if is_simulation(modifier) else 'modifier'} '{name_of(modifier)}' moves it"
        if any(constraint.type == "TRANSFORM_CACHE" and not constraint.mute for constraint in datablock.constraints):
            yield "a cache file moves it"
    animation = animation_of(datablock)
    if animation and any(_follows_time(curve.driver) for curve in animation.drivers if not curve.mute):
        yield "a driver moves it"


def _follows_time(driver: Any) -> bool:
    """Tell whether the driver reads the frame number, or a scene that is animated."""
    targets = [target for variable in driver.variables for target in variable.targets]
    texts = [text_of(target, "data_path") for target in targets]
    if driver.type == "SCRIPTED":
        texts.append(text_of(driver, "expression"))
    reads_scene = any(isinstance(target.id, Scene) and animation_of(target.id) for target in targets)
    return reads_scene or any(map(_FRAME_NUMBER.search, texts))


def _has_keys(datablock: ID) -> bool:
    animation = animation_of(datablock)
    return bool(animation and (animation.action or any(not track.mute for track in animation.nla_tracks)))
