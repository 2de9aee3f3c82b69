"""The scene's own timeline: ranges between markers, and motion that no action makes."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from bpy.types import ID, Object, Scene

from ...core.problem import Problem
from ..assets import Take
from ..blender.dependencies import animation_of
from ..blender.modifiers import depends_on_time, is_simulation
from ..blender.text import name_of, text_of
from .object_graph import ancestors_of, armatures_of

_MARKER = re.compile(r"(.+)_(START|END)", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Cut:
    name: str
    start: float
    end: float


def marker_cuts(scene: Scene) -> tuple[list[Cut], list[Problem]]:
    sides: dict[str, tuple[str, list[int], list[int]]] = {}
    for marker in sorted(scene.timeline_markers, key=lambda marker: (marker.frame, name_of(marker))):
        if match := _MARKER.fullmatch(name_of(marker).strip()):
            _, starts, ends = sides.setdefault(match[1].casefold(), (match[1], [], []))
            (starts if match[2].upper() == "START" else ends).append(marker.frame)
    cuts, problems = [], []
    for name, starts, ends in sides.values():
        if len(starts) == len(ends) and all(start <= end for start, end in zip(starts, ends, strict=True)):
            cuts += [Cut(name, start, end) for start, end in zip(starts, ends, strict=True)]
        else:
            cause = f"Its markers make no clip: '{name}_START' needs one '{name}_END', on its frame or later."
            frame = min(starts + ends)
            problems.append(Problem("unpaired-marker", name, cause, "Add, move or rename a marker.", frame=frame))
    return cuts, problems


def covers(take: Take, cuts: list[Cut]) -> bool:
    """Whether its range reaches into every cut."""
    return all(cut.start <= take.end and take.start <= cut.end for cut in cuts)


def cuts_for(take: Take, cuts: list[Cut]) -> list[Cut]:
    """Other assets share the scene, so the markers may not be meant for this take."""
    touched = [cut for cut in cuts if cut.start <= take.end and take.start <= cut.end]
    if len(touched) == 1 < len(cuts) and touched[0].start <= take.start and take.end <= touched[0].end:
        return []
    return cuts if 2 * len(touched) >= len(cuts) else touched


def with_range(take: Take, start: float, end: float) -> Take:
    events = tuple(event for event in take.events if start <= event[1] <= end)
    return replace(take, start=float(start), end=float(end), events=events)


def scene_take(scene: Scene, rule: str) -> Take:
    return Take(name_of(scene), float(scene.frame_start), float(scene.frame_end), (), rule, found_as="scene")


def moves_by_itself(datablocks: Iterable[ID], neighbours: Iterable[Object]) -> str:
    """What moves an asset that has no action, if anything does."""
    for datablock in datablocks:
        for cause in _causes(datablock):
            return cause
    holders = (holder for ob in neighbours for holder in (ob, *ancestors_of(ob), *armatures_of(ob)))
    moving = (ob for ob in holders if _has_keys(ob) or any(_causes(ob)))
    return next((f"'{name_of(ob)}' moves it" for ob in moving), "")


def _causes(datablock: ID) -> Iterator[str]:
    if isinstance(datablock, Object):
        if datablock.rigid_body and datablock.rigid_body.type == "ACTIVE" and not datablock.rigid_body.kinematic:
            yield "a rigid body simulation moves it"
        for modifier in datablock.modifiers:
            if modifier.show_viewport and modifier.type != "PARTICLE_SYSTEM" and depends_on_time(modifier):
                yield f"the {'simulation' if is_simulation(modifier) else 'modifier'} '{name_of(modifier)}' moves it"
        if any(constraint.type == "TRANSFORM_CACHE" and not constraint.mute for constraint in datablock.constraints):
            yield "a cache file moves it"
    animation = animation_of(datablock)
    for driver in (curve.driver for curve in animation.drivers if not curve.mute) if animation else ():
        targets = [target for variable in driver.variables for target in variable.targets]
        texts = [
            text_of(driver, "expression") * (driver.type == "SCRIPTED"),
            *(text_of(t, "data_path") for t in targets),
        ]
        reads_scene = any(isinstance(target.id, Scene) and animation_of(target.id) for target in targets)
        if reads_scene or any(re.search(r"\bframe(_current|_current_final|_float)?\b", text) for text in texts):
            yield "a driver moves it"


def _has_keys(datablock: ID) -> bool:
    animation = animation_of(datablock)
    return bool(animation and (animation.action or any(not track.mute for track in animation.nla_tracks)))
