"""The objects that act on a simulation by being in its scene, though nothing points to them."""

from collections.abc import Iterator
from typing import Any

import bpy
from bpy.types import LayerCollection, Object, Scene


def is_effector(ob: Object) -> bool:
    """Tell whether the object may act on some simulation. `acts_on` says on which."""
    return exerts_force(ob) or any(m.type in ("COLLISION", "DYNAMIC_PAINT", "FLUID") for m in ob.modifiers)


def acts_on(effector: Object, simulated: Object) -> bool:
    """Tell whether an effector may act on another object's simulation.

    Force fields and colliders count for every kind. A Dynamic Paint brush counts only for a canvas, and a fluid's
    source or obstacle only for a domain.
    """
    if effector == simulated:
        return False
    if exerts_force(effector) or is_collider(effector):
        return True
    paints = _has(effector, "DYNAMIC_PAINT", "brush_settings") and _has(simulated, "DYNAMIC_PAINT", "canvas_settings")
    is_in_fluid = _has(effector, "FLUID", "flow_settings", "effector_settings")
    return paints or (is_in_fluid and _has(simulated, "FLUID", "domain_settings"))


def exerts_force(ob: Object) -> bool:
    """Tell whether the object is a force field, or has particles that are."""
    particles = (system.settings for system in ob.particle_systems)
    return is_force_field(ob) or any(_is_set(p.force_field_1) or _is_set(p.force_field_2) for p in particles)


def is_force_field(ob: Object) -> bool:
    """Tell whether the object itself is a force field."""
    return _is_set(ob.field)


def is_collider(ob: Object) -> bool:
    """Tell whether the object has a Collision modifier."""
    return any(modifier.type == "COLLISION" for modifier in ob.modifiers)


def enabled_objects(scene: Scene) -> dict[Object, None]:
    """Return the objects that the scene's viewport evaluates, as an ordered set. Only these act on simulations.

    Closing an eye in the Outliner disables nothing.
    """
    view_layer = bpy.context.view_layer if scene == bpy.context.scene else scene.view_layers[0]
    return dict.fromkeys(_enabled(view_layer.layer_collection))


def _enabled(layer: LayerCollection) -> Iterator[Object]:
    if not layer.collection.hide_viewport:
        yield from (ob for ob in layer.collection.objects if not ob.hide_viewport and not layer.exclude)
        for child in layer.children:
            yield from _enabled(child)


def _is_set(field: Any) -> bool:
    return field is not None and field.type != "NONE"


def _has(ob: Object, modifier_type: str, *roles: str) -> bool:
    return any(getattr(modifier, role) for modifier in ob.modifiers if modifier.type == modifier_type for role in roles)
