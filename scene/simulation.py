"""Running simulations afresh for a take, without touching the caches that the user has."""

from collections.abc import Iterable, Iterator
from typing import Any

import bpy
from bpy.types import ID, Object, Scene

from .journal import Journal
from .modifiers import is_simulation


def simulated(datablocks: Iterable[ID]) -> list[Object]:
    objects = (ob for ob in datablocks if isinstance(ob, Object))
    return [ob for ob in objects if is_falling(ob) or any(m.show_viewport and is_simulation(m) for m in ob.modifiers)]


def is_falling(ob: Object) -> bool:
    return ob.rigid_body is not None and ob.rigid_body.type == "ACTIVE"


def effectors(scene: Scene, own: Iterable[Object]) -> list[Object]:
    """The colliders and force fields that act on a simulation in `scene`."""
    shown = [ob for ob in scene.view_layers[0].objects if not ob.hide_viewport]
    return [ob for ob in dict.fromkeys((*shown, *own)) if _is_effector(ob)]


def _is_effector(ob: Object) -> bool:
    if ob.field is not None and ob.field.type != "NONE":
        return True
    return any(modifier.type in ("COLLISION", "DYNAMIC_PAINT") for modifier in ob.modifiers)


def start_afresh(journal: Journal, scene: Scene, objects: list[Object], first: int, last: int) -> None:
    """Give each simulation an empty cache over `first` to `last`."""
    journal.set(scene, "use_custom_simulation_range", True)
    for name in ("simulation_frame_start", "simulation_frame_end"):
        journal.remember(scene, name)
    scene.simulation_frame_end, scene.simulation_frame_start = last, first
    scene.simulation_frame_end = last
    for ob in objects:
        for owner in _cache_owners(ob):
            _swap_cache(journal, scene, owner, first, last)
        for modifier in ob.modifiers:
            for bake in modifier.bakes if modifier.type == "NODES" else ():
                journal.set(bake, "use_custom_simulation_frame_range", False)
        if any(modifier.type == "NODES" and is_simulation(modifier) for modifier in ob.modifiers):
            journal.on_restore(ob.update_tag)
            ob.update_tag()
    if scene.rigidbody_world and any(map(is_falling, objects)):
        _swap_cache(journal, scene, scene.rigidbody_world, first, last)


def _cache_owners(ob: Object) -> Iterator[Any]:
    yield from (modifier for modifier in ob.modifiers if modifier.type in ("CLOTH", "SOFT_BODY"))
    yield from ob.particle_systems


def _swap_cache(journal: Journal, scene: Scene, owner: Any, first: int, last: int) -> None:
    def run(operator: Any) -> None:
        with bpy.context.temp_override(scene=scene, point_cache=owner.point_cache):
            operator()

    def take_back(active: int) -> None:
        run(bpy.ops.ptcache.remove)
        if owner.point_cache.point_caches.active_index != active:
            owner.point_cache.point_caches.active_index = active

    active = owner.point_cache.point_caches.active_index
    run(bpy.ops.ptcache.add)
    journal.on_restore(take_back, active)
    cache = owner.point_cache
    cache.frame_start, cache.frame_end = first, max(last, first + 1)
