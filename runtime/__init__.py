"""Plays exported actors with numpy alone. See docs/runtime.md and docs/graphs.md."""

from ..core.blend_nodes import Additive, Below, Blend1D, Blend2D, ClipNode, Lerp, Masked
from ..core.pose import Pose
from ..core.problem import KitbakeError
from .actor import Actor, Modifier
from .clips import Event
from .crowd import Crowd
from .feet import FootPlacement
from .ik import ChainIK, LookAt, TwoBoneIK
from .surfaces import Surface
from .tree import BlendTree

__all__ = [
    "Actor",
    "Additive",
    "Below",
    "Blend1D",
    "Blend2D",
    "BlendTree",
    "ChainIK",
    "ClipNode",
    "Crowd",
    "Event",
    "FootPlacement",
    "KitbakeError",
    "Lerp",
    "LookAt",
    "Masked",
    "Modifier",
    "Pose",
    "Surface",
    "TwoBoneIK",
]
