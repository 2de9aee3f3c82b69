"""This guesses whether a file's assets are only the parts of one thing, or of a level."""

from collections.abc import Sequence

import numpy as np

from ...core.affine import transformed
from ...core.arrays import Floats
from ..assets import Asset

_LEAST_IN_A_LEVEL = 20
_LEAST_IN_A_THING = 3
_GAP = 0.1  # Of a part's longest side. Parts that are this near count as touching.


def split_hints(assets: Sequence[Asset]) -> tuple[str, ...]:
    """Return a hint at the option that joins assets, if there are very many, or most of them touch others."""
    enabled = [asset for asset in assets if asset.enabled]
    if len(enabled) >= _LEAST_IN_A_LEVEL:
        guess = f"If these {len(enabled)} assets are one level"
    elif 2 * _count_parts(enabled) > len(enabled):
        guess = "If the assets that touch are parts of one thing"
    else:
        return ()
    return (f"{guess}, join them with --assets collections or --assets file (Assets, in the panel's options).",)


def _count_parts(assets: list[Asset]) -> int:
    """Count the assets that lie in chains of boxes that touch. Characters often share a spot, so rigs count as one."""
    assets = [asset for asset in assets if asset.meshes]
    if len(assets) < _LEAST_IN_A_THING:
        return 0
    lows, highs = np.array([_box(asset) for asset in assets]).transpose(1, 0, 2)
    scenes = np.array([asset.scene.session_uid for asset in assets])
    has_rig = np.array([any(ob.type == "ARMATURE" for ob in asset.objects) for asset in assets])
    reaches = (lows[:, None] <= highs).all(axis=2)
    touches = reaches & reaches.T & (scenes[:, None] == scenes)
    # The nth power of a table of neighbours tells which are linked by up to n steps.
    chains = np.linalg.matrix_power(touches, len(assets))
    lengths = (chains & ~has_rig).sum(axis=1) + (chains & has_rig).any(axis=1)
    return int((lengths >= _LEAST_IN_A_THING).sum())


def _box(asset: Asset) -> tuple[Floats, Floats]:
    """Return the lowest and the highest corner of a box in the world around the asset's meshes, with the gap added."""
    corners = np.concatenate([transformed(np.array(ob.matrix_world), np.array(ob.bound_box)) for ob in asset.meshes])
    gap = _GAP * np.ptp(corners, axis=0).max()
    return corners.min(axis=0) - gap, corners.max(axis=0) + gap
