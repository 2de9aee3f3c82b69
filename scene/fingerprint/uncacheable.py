"""What a fingerprint cannot cover. An asset that has any of it is baked every time."""

from collections.abc import Callable
from typing import Any

# State that Blender does not show to Python: bind data, sculpted levels, baked caches, unsaved edits.
_HIDDEN_STATE: dict[str, Callable[[Any], Any]] = {
    "ID": lambda block: getattr(block, "is_editmode", False),
    "Object": lambda ob: ob.use_dynamic_topology_sculpting,
    "Image": lambda image: image.is_dirty or image.source in ("SEQUENCE", "VIEWER"),
    "Volume": lambda _: True,
    "CacheFile": lambda cache: cache.is_sequence,
    "PointCache": lambda cache: cache.is_baked or cache.use_external,
    "ParticleSystem": lambda particles: particles.is_edited,
    "MeshDeformModifier": lambda modifier: modifier.is_bound,
    "SurfaceDeformModifier": lambda modifier: modifier.is_bound,
    "LaplacianDeformModifier": lambda modifier: modifier.is_bind,
    "CorrectiveSmoothModifier": lambda modifier: modifier.rest_source == "BIND",
    "MultiresModifier": lambda modifier: modifier.total_levels,
    "OceanModifier": lambda modifier: modifier.is_cached,
    "CameraSolverConstraint": lambda _: True,
    "FollowTrackConstraint": lambda _: True,
    "FluidModifier": lambda _: True,
    "NodesModifier": lambda modifier: len(modifier.bakes),
    "Node": lambda node: node.bl_idname.startswith("GeometryNodeImport"),
}


class UnreadableError(Exception):
    """Something that could change the files cannot be read."""


def require_readable(structs: list[Any]) -> None:
    """Raise `UnreadableError` if one of these structs, which are all of one type, has hidden state."""
    rna = structs[0].bl_rna
    while rna is not None:
        if rna.identifier in _HIDDEN_STATE and any(map(_HIDDEN_STATE[rna.identifier], structs)):
            raise UnreadableError
        rna = rna.base
