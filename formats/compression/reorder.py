"""Puts triangles and vertices in the order that compresses best."""

from functools import cache

import numpy as np

from ..gltf import meshopt
from ..gltf.write import Json
from .unpacked import TRIANGLES, Accessor, attribute_sets, primitives


def reorder(document: Json) -> None:
    """Sort each primitive's triangles into strips, and its vertices by their first use. Unused ones are left out."""
    blended = {number for number, own in enumerate(document.get("materials", ())) if own.get("alphaMode") == "BLEND"}
    order_of = cache(_order)
    in_order = cache(lambda accessor, order: accessor.take(order.values))
    for primitive in primitives(document):
        positions, is_blended = primitive["attributes"].get("POSITION"), primitive.get("material") in blended
        if positions and "indices" in primitive and primitive.get("mode", TRIANGLES) == TRIANGLES:
            primitive["indices"], order = order_of(primitive["indices"], positions, is_blended)
            for attributes in attribute_sets(primitive):
                attributes.update({name: in_order(accessor, order) for name, accessor in attributes.items()})


def _order(indices: Accessor, vertices: Accessor, is_blended: bool) -> tuple[Accessor, Accessor]:
    """Return the new indices, and the old number of each new vertex."""
    positions, corners = vertices.values, indices.values.ravel().astype(np.uint32)
    if len(corners) % 3 or corners.max() >= len(positions):  # The library trusts them.
        raise ValueError("a primitive's indices are no triangles of its vertices")
    if not is_blended:  # There the order of the triangles shows.
        meshopt.call("optimizeVertexCacheStrip", corners, corners, len(corners), len(positions), returns=None)
    used, first_uses, numbers = np.unique(corners, return_index=True, return_inverse=True)
    # Vertices in one place stay together, since each is stored as its change from the last.
    places = np.unique(positions[used], axis=0, return_inverse=True)[1].ravel()
    first_of_place = np.full(len(used), len(corners))
    np.minimum.at(first_of_place, places, first_uses)
    order = np.lexsort((first_uses, first_of_place[places]))
    return Accessor(np.argsort(order)[numbers].astype(np.uint32)[:, None]), Accessor(used[order])
