"""Foot placement on rigs that were not made for it, with nothing named."""

import numpy as np
import pytest

from kitbake.player.preview import Preview
from kitbake.runtime import Actor, FootPlacement
from support.exports import export_file
from support.limbs import in_world, raycast_of

pytestmark = pytest.mark.once

CONTROLLED = ("UpperLeg", "LowerLeg", "Foot")  # The foot is an IK control under the root.


def misses(actor, clip):
    """How far the lower sole is from its animated height above a slope, as a share of the actor's height."""
    heights = actor.vertices()[:, 1]
    size = np.ptp(heights)
    soles = heights < heights.min() + 0.01 * size
    feet, worst = FootPlacement(actor, raycast_of(lambda x, z: 0.3 * z)), 0
    actor.play_action(clip, play_mode="loop")
    for _ in range(20):
        actor.update(0.05)
        actor.modifiers = []
        animated = actor.vertices()[soles, 1].min()
        actor.modifiers = [feet]
        _, y, z = in_world(actor.vertices()[soles], feet).T
        worst = max(worst, abs((y - 0.3 * z).min() - animated))
    return worst / size


@pytest.mark.parametrize(("name", "clip", "ahead"), [("robot", "Robot_Walking", 1), ("Clara", "Walk", -1)])
def test_real_rigs_walk_up_a_slope(real_files, tmp_path, name, clip, ahead):
    (index,) = export_file(real_files / f"{name}.blend", tmp_path, only=(f"*.{clip}",)).glob("*/*.kit.json")
    preview = Preview(index)
    assert preview.walker.feet.legs == tuple(tuple(f"{bone}.{side}" for bone in CONTROLLED) for side in "LR")
    assert misses(Actor.load(index), clip) < 0.01
    preview.toggle_slope()
    preview.advance(1)
    assert 0.3 < ahead * preview.walker.z / preview.walker.size < 1.5


@pytest.mark.parametrize("export", ["elf_export", "elf_frames_export"])
def test_the_elf_walks_up_a_slope_in_either_mode(export, request):
    assert misses(Actor.load(request.getfixturevalue(export)), "walk") < 0.003
