"""A proxy is a collider or a level of detail that is named by an engine's convention. It goes along with its model."""

import re
from collections.abc import Container, Iterator

from bpy.types import Object

from ..blender.text import name_of
from .groups import AssetGroup
from .object_graph import ObjectGraph

_NUMBER = r"(?P<number>\.\d+)?"  # What Blender adds to the name of a copy.
_SUFFIXED = re.compile(r"(?P<model>.+)(?P<suffix>-(conv)?col(only)?|_LOD\d+)" + _NUMBER, re.IGNORECASE | re.DOTALL)
_PREFIXED = re.compile(r"(UCX|UBX|USP|UCP)_(?P<model>.+?)(?P<part>_\d+)?" + _NUMBER, re.DOTALL)
_OF_THE_MODEL = ("_lod0", "-col", "-convcol")  # With these suffixes a mesh can be the model itself.


def is_proxy(ob: Object) -> bool:
    """Tell whether the object is named as a collider or a level of detail."""
    return bool(_SUFFIXED.fullmatch(name_of(ob)) or _PREFIXED.fullmatch(name_of(ob)))


def named_models(graph: ObjectGraph, excluded: Container[Object]) -> dict[Object, Object]:
    """Return for each proxy the object of its scene that it is named after, if there is one that is not `excluded`."""
    candidates: dict[tuple[object, str], Object] = {}
    for ob in (ob for ob in graph.objects if ob in graph.scene and ob not in excluded):
        candidates[graph.scene[ob], name_of(ob)] = ob
        if plain := _without_suffix(ob):
            candidates.setdefault((graph.scene[ob], plain), ob)
    models = {}
    for ob, scene in graph.scene.items():
        found = (candidates.get((scene, name)) for name in _model_names(name_of(ob)))
        if model := next((model for model in found if model and model != ob), None):
            models[ob] = model
    return models


def unrendered_proxies(group: AssetGroup, graph: ObjectGraph, keyed_visible: Container[Object]) -> tuple[str, ...]:
    """Return the names of the proxies among the meshes of a group and of its items that Blender never renders.

    A top object, and the model in an item that is hidden as a whole, are exported to be seen.
    """
    shown = {group.top, *(item.top for item in group.items)}
    for item in (item for item in group.items if item.top not in graph.rendered):
        shown.update(filter(_without_suffix, item.meshes))
    meshes = (*group.meshes, *(ob for item in group.items for ob in item.meshes))
    hidden = (ob for ob in meshes if ob not in graph.rendered and ob not in keyed_visible and ob not in shown)
    return tuple(map(name_of, filter(is_proxy, hidden)))


def _without_suffix(ob: Object) -> str:
    """Return `crate` for `crate_LOD0` and `crate-col`, and an empty string for what cannot be the model itself."""
    match = _SUFFIXED.fullmatch(name_of(ob))
    return match["model"] + (match["number"] or "") if match and match["suffix"].lower() in _OF_THE_MODEL else ""


def _model_names(name: str) -> Iterator[str]:
    """Yield what the model of a proxy may be called, the closest first. `UCX_crate_01` may serve `crate_01`."""
    if match := _PREFIXED.fullmatch(name) or _SUFFIXED.fullmatch(name):
        for part in (match.groupdict().get("part") or "", ""):
            for number in (match["number"] or "", ""):
                yield match["model"] + part + number
