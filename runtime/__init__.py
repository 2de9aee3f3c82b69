"""This plays exported actors with numpy alone. See docs/runtime.md, docs/graphs.md and docs/ik.md."""

from ..core.blend_nodes import Additive, Below, Blend1D, Blend2D, ClipNode, Lerp, Masked
from ..core.pose import Pose
from ..core.problem import KitbakeError
from .actor import Actor, Modifier
from .crowd import Crowd
from .ik.foot_placement import FootPlacement
from .ik.solvers import ChainIK, LookAt, TwoBoneIK
from .mesh.surfaces import Surface
from .playback.blend_tree import BlendTree
from .pose.bound_clip import Event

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
