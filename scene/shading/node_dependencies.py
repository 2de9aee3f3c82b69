"""What a node's output depends on besides its inputs, and which outputs no texture can hold."""

from typing import Literal, NamedTuple

from ..blender.text import text_of
from .shader_graph import ScopedSocket


class Dependency(NamedTuple):
    """A dependency is something that makes a value differ from point to point, or from object to object."""

    kind: Literal["uv", "attribute", "object", "generated", "surface", "normal", "place"]
    name: str = ""  # Of a UV map or an attribute, with "" for the one that renders.


GENERATED = Dependency("generated")
SURFACE = Dependency("surface")  # The mesh's shape.
NORMAL = Dependency("normal")  # The normal in the world, so also how the object is turned.
PLACE = Dependency("place")  # Where the object is in the world.
OBJECT = Dependency("object")  # What else the object, or each of its instances, has of its own.

# By a node's type, or by that and the output's name.
_DEPENDENCIES: dict[str | tuple[str, str], tuple[Dependency, ...]] = {
    ("TEX_COORD", "UV"): (Dependency("uv"),),
    ("TEX_COORD", "Generated"): (GENERATED,),
    ("TEX_COORD", "Object"): (SURFACE, OBJECT),
    ("TEX_COORD", "Normal"): (SURFACE,),
    ("OBJECT_INFO", "Material Index"): (),
    ("NEW_GEOMETRY", "Pointiness"): (SURFACE,),
    ("NEW_GEOMETRY", "Random Per Island"): (SURFACE,),
    "NEW_GEOMETRY": (SURFACE, PLACE),
    "OBJECT_INFO": (OBJECT,),
    "AMBIENT_OCCLUSION": (SURFACE,),
    "WIREFRAME": (SURFACE,),
    "TANGENT": (GENERATED, NORMAL),
    "TEX_ENVIRONMENT": (SURFACE, PLACE),
    "VECT_TRANSFORM": (PLACE,),
    **dict.fromkeys(("BUMP", "NORMAL_MAP", "BEVEL", "DISPLACEMENT", "VECTOR_DISPLACEMENT"), (NORMAL,)),
}
# What stands in for an output that depends on the view or the light: about its value in full light, seen head-on.
_STAND_INS: dict[str | tuple[str, str], float] = {
    ("LIGHT_PATH", "Is Camera Ray"): 1,
    ("LAYER_WEIGHT", "Facing"): 0,
    ("NEW_GEOMETRY", "Backfacing"): 0,
    ("NEW_GEOMETRY", "Incoming"): 0.5,
    **{("TEX_COORD", name): 0.5 for name in ("Camera", "Window", "Reflection")},
    **dict.fromkeys(("FRESNEL", "LAYER_WEIGHT"), 0.04),
    **dict.fromkeys(("CAMERA", "LIGHT_FALLOFF", "SHADERTORGB"), 1),
    **dict.fromkeys(("LIGHT_PATH", "MATERIAL_RAYCAST"), 0),
    "SCRIPT": 0.5,
}


def dependencies_of(source: ScopedSocket) -> tuple[Dependency, ...]:
    """Return what an output depends on, apart from the values that are linked to its node."""
    node, kind, output = source.node, source.kind, source.socket.name
    if kind == "UVMAP":
        return (Dependency("uv", text_of(node, "uv_map")),)
    if kind == "VERTEX_COLOR":
        return (Dependency("attribute", text_of(node, "layer_name")),)
    if kind == "ATTRIBUTE":
        name = text_of(node, "attribute_name")
        if node.attribute_type == "GEOMETRY":
            return (Dependency("attribute", name),) if name else ()
        return (OBJECT,)
    if (kind, output) == ("TEX_COORD", "Object") and node.object:
        return SURFACE, PLACE
    if kind == "TEX_IMAGE":
        return () if node.projection == "FLAT" else (SURFACE,)
    found = _DEPENDENCIES.get((kind, output), _DEPENDENCIES.get(kind))
    return found or ((GENERATED,) if _takes_generated(source) else ())


def _takes_generated(source: ScopedSocket) -> bool:
    """Tell whether the node is a procedural texture that has no coordinates linked to it."""
    vector = source.optional_input("Vector") if source.kind.startswith("TEX_") else None
    return vector is not None and source.kind != "TEX_WHITE_NOISE" and not vector.source().kind


def stand_in_for(source: ScopedSocket) -> float | None:
    """Return the number to use for an output that depends on the view or the light, and None for any other."""
    node, kind = source.node, source.kind
    if kind == "VECT_TRANSFORM" and "CAMERA" in (node.convert_from, node.convert_to):
        return 0.5
    if (kind == "ATTRIBUTE" and node.attribute_type == "VIEW_LAYER") or (kind == "WIREFRAME" and node.use_pixel_size):
        return 0
    return _STAND_INS.get((kind, source.socket.name), _STAND_INS.get(kind))
