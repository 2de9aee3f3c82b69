"""Running simulations afresh for a take, without touching what the user has baked."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import bpy
from bpy.types import ID, Object, ParticleSystem, Scene

from ..blender.effectors import enabled_objects, is_effector
from ..blender.modifiers import is_falling, is_simulation
from ..blender.temporary_data import evaluate
from ..blender.undo_log import UndoLog
from .geometry_nodes_bakes import replace_with_unbaked_copy


def simulated(datablocks: Iterable[ID]) -> list[Object]:
    """Return the objects among these that are active rigid bodies, or have a simulation that is switched on."""
    objects = (ob for ob in datablocks if isinstance(ob, Object))
    return [ob for ob in objects if is_falling(ob) or any(m.show_viewport and is_simulation(m) for m in ob.modifiers)]


def effectors(scene: Scene, own: Sequence[Object]) -> list[Object]:
    """Return the effectors that act in `scene`. Where `own` cloth is put away, so may its colliders be."""
    acting = enabled_objects(scene)
    if any(ob not in acting for ob in simulated(own)):
        acting |= dict.fromkeys(own)
    return [ob for ob in acting if is_effector(ob)]


def fixed_bakes(scene: Scene, objects: list[Object]) -> list[Object]:
    """Return the objects whose baked cache cannot be set aside, so that every take would replay it."""
    world = scene.rigidbody_world
    return [
        ob
        for ob in objects
        if (world and is_falling(ob) and world.point_cache.is_baked)
        or (not _can_add_caches(ob) and any(owner.point_cache.is_baked for owner in _cache_owners(ob)))
    ]


def start_afresh(undo_log: UndoLog, scene: Scene, objects: list[Object], first: int, last: int) -> None:
    """Give each simulation an empty cache over the frames `first` to `last`, until the log is restored."""
    if first == last:  # These start as the mesh that they are given, and take long to set up.
        for modifier in (m for ob in objects for m in ob.modifiers if m.type in ("CLOTH", "SOFT_BODY")):
            undo_log.set(modifier, "show_viewport", False)
    last = max(last, first + 1)
    undo_log.set(scene, "use_custom_simulation_range", True)
    undo_log.on_restore(_set_zone_range, scene, scene.simulation_frame_start, scene.simulation_frame_end)
    _set_zone_range(scene, first, last)
    for ob in objects:
        for owner in _cache_owners(ob):
            cache = owner.point_cache
            is_stored = cache.is_baked or cache.use_disk_cache or cache.use_external
            if (is_stored or isinstance(owner, ParticleSystem)) and _can_add_caches(ob):
                _swap_cache(undo_log, scene, owner, first, last)
            else:
                _reuse_cache(undo_log, scene, cache, first, last)
        for modifier in [m for m in ob.modifiers if m.type == "NODES" and m.show_viewport and is_simulation(m)]:
            replace_with_unbaked_copy(undo_log, ob, modifier)
    if scene.rigidbody_world and any(map(is_falling, objects)):
        # A second cache here crashes Blender.
        _reuse_cache(undo_log, scene, scene.rigidbody_world.point_cache, first, last)


def forget_takes(objects: list[Object]) -> None:
    """Mark unbaked caches as outdated. While the scene is put back, they may start from a take's last pose."""
    for owner in (owner for ob in objects for owner in _cache_owners(ob)):
        _outdate(owner.point_cache)


def _can_add_caches(ob: Object) -> bool:
    return not ob.library and not ob.override_library


def _cache_owners(ob: Object) -> Iterator[Any]:
    for modifier in ob.modifiers:
        if modifier.type in ("CLOTH", "SOFT_BODY"):
            yield modifier
        elif modifier.type == "DYNAMIC_PAINT" and modifier.canvas_settings:
            yield from modifier.canvas_settings.canvas_surfaces
    yield from ob.particle_systems


def _set_zone_range(scene: Scene, first: int, last: int) -> None:
    """Set the range of simulation zones. Each end may be held back by the other, so one is set twice."""
    scene.simulation_frame_end = last
    scene.simulation_frame_start = first
    scene.simulation_frame_end = last


def _reuse_cache(undo_log: UndoLog, scene: Scene, cache: Any, first: int, last: int) -> None:
    if not cache.is_baked:
        undo_log.on_restore(_outdate, cache)
        undo_log.remember(cache, "frame_start")
        undo_log.remember(cache, "frame_end")
        _cover(scene, cache, first, last)
        _outdate(cache)


def _cover(scene: Scene, cache: Any, first: int, last: int) -> None:
    """Make the cache's range start at `first` and reach `last`.

    Blender can corrupt its memory if a range grows at its front. So it only grows at its end, and slides.
    """
    if last - first > cache.frame_end - cache.frame_start:
        cache.frame_end = cache.frame_start + last - first
        evaluate(scene, cache.frame_start)
    cache.frame_start, cache.frame_end = first, first + cache.frame_end - cache.frame_start


def _outdate(cache: Any) -> None:
    """Make Blender drop an unbaked cache, which it does whenever a setting is assigned."""
    if not cache.is_baked:
        cache.frame_step = cache.frame_step


def _swap_cache(undo_log: UndoLog, scene: Scene, owner: Any, first: int, last: int) -> None:
    """Add a second, empty cache until the log is restored. It is slow, since each operator evaluates the scene."""

    def run(operator: Any) -> None:
        with bpy.context.temp_override(scene=scene, point_cache=owner.point_cache):
            operator()

    def take_back(active: int) -> None:
        run(bpy.ops.ptcache.remove)
        if owner.point_cache.point_caches.active_index != active:
            owner.point_cache.point_caches.active_index = active

    active = owner.point_cache.point_caches.active_index
    run(bpy.ops.ptcache.add)
    undo_log.on_restore(take_back, active)
    _cover(scene, owner.point_cache, first, last)
    _outdate(owner.point_cache)
