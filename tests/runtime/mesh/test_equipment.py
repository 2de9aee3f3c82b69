"""Items, mesh frames, and what a renderer is given."""

import numpy as np
import pytest

from kitbake.runtime import Actor, KitbakeError
from support.puppet import TRIANGLE, build, mesh, moved, near, skeleton, track, write, x

pytestmark = pytest.mark.once


def test_all_kinds_join_in_the_middle_of_a_blend(actor):
    actor.play_action("walk")
    actor.update(0.5)
    actor.play_action("run", blendin=4)
    actor.update(0.1)
    for item in ("sword", "tunic", "cape"):
        actor.equip(item)
    leg, arm = 0.75 * 0.5 + 0.25 * 0.6, 0.75 * 1 + 0.25 * 1.2
    assert actor.vertices("sword") == moved(arm, 2)
    assert actor.vertices("tunic") == near(TRIANGLE + np.outer([leg, 0, arm], [1, 0, 0]))
    assert actor.vertices("cape") == moved(dz=0.75 * 0.5 + 0.25 * 0.8)
    actor.unequip("cape")
    assert actor.equipped == ("sword", "tunic")
    with pytest.raises(KitbakeError, match="not equipped"):
        actor.vertices("cape")


def test_a_rigid_item_goes_on_any_slot_joint_or_actor(actor, tmp_path):
    actor.equip("sword", "leg")
    assert actor.vertices("sword") == moved(dy=0.5)
    other = Actor.load(build(tmp_path) / "puppet.glb")
    other.equip("sword", "spine", source=actor)
    assert other.vertices("sword") == moved(dy=1.5)
    with pytest.raises(KitbakeError, match="no such slot"):
        other.equip("sword", source=actor)
    with pytest.raises(KitbakeError, match="fits only its own actor"):
        other.equip("cape", source=actor)
    with pytest.raises(KitbakeError, match="items are: sword, tunic"):
        actor.equip("axe")


def test_a_baked_item_follows_the_whole_body_and_rests_in_other_clips(actor):
    actor.equip("cape")
    actor.play_action("walk")
    actor.play_action("run", layer=1, mask=["leg"])
    actor.update(0.25)
    assert actor.vertices("cape") == moved(dz=0.25)
    actor.play_action("idle")
    assert actor.vertices("cape") == moved()


def test_a_bound_item_shows_only_with_its_clips_on_any_layer(actor):
    actor.equip("trail")
    actor.play_action("walk")
    assert (actor.is_visible("trail"), actor.vertices("trail").shape) == (False, (0, 3))
    actor.play_action("strike", layer=1)
    actor.update(0.5)
    assert (actor.is_visible("trail"), actor.vertices("trail")) == (True, moved(dz=4))


def test_mesh_frames_interpolate_and_take_items_and_slots_along(actor):
    actor.equip("tunic")
    actor.play_action("melt")
    actor.update(0.25)
    assert (actor.vertices(), actor.vertices("tunic")) == (moved(dz=1), moved(dz=1.5))
    assert actor.slot_matrix("hand")[:3, 3] == near([2, 2, 0])
    assert actor.surfaces()[0].primitive is actor.model().meshes[0].primitives[0]


@pytest.mark.parametrize(("clip", "dy", "dz"), [("swell", 0, (4 - 0.4) / 2), ("smile", 0.125, (4 + 0.2) / 2)])
def test_mesh_frames_cross_fade_to_frames_and_to_bones(actor, clip, dy, dz):
    actor.play_action("melt")
    actor.update(1)
    actor.play_action(clip, blendin=4)
    actor.update(0.2)
    assert actor.vertices() == moved(0, dy, dz)
    assert actor.normals() == near(np.tile([0, 0, 1], (3, 1)))


def test_another_topology_switches_halfway_through_a_fade(actor):
    actor.play_action("burst")
    actor.update(0.49)
    assert len(actor.vertices()) == 3
    actor.update(0.01)
    assert actor.surfaces()[0].primitive.triangles.shape == (2, 3)
    actor.play_action("melt", blendin=10)
    actor.update(0.4)
    assert actor.vertices()[3:] == moved(5, 5, 5)
    actor.update(0.2)
    assert actor.vertices() == moved(dz=2.4)


def test_mesh_frames_on_an_upper_layer_take_the_whole_body(actor):
    actor.play_action("walk")
    actor.play_action("melt", layer=1)
    actor.update(0.5)
    assert (actor.vertices(), x(actor, "leg")) == (moved(dz=2), 0)


@pytest.mark.parametrize("options", [{"blend_mode": "add"}, {"mask": ["leg"]}])
def test_mesh_frames_say_what_they_cannot_do(actor, options):
    with pytest.raises(KitbakeError, match="cannot be added or masked"):
        actor.play_action("melt", layer=1, **options)


def test_a_renderer_gets_float32_and_the_same_result_on_its_own(actor):
    actor.equip("tunic")
    actor.play_action("twist")
    actor.update(2 / 3)
    (surface,) = actor.surfaces("tunic")
    matrices = actor.skinning_matrices("tunic")
    assert {array.dtype for array in (matrices, surface.positions, surface.normals)} == {np.dtype("float32")}
    own = [matrices[joint] @ [*point, 1] for joint, point in enumerate(TRIANGLE)]
    assert surface.positions == near(np.array(own)[:, :3])
    assert surface.normals == near(np.array([[0, 0, 1], [0, 0, 1], [1, 0, 0]]))
    assert surface.material["name"] == "skin"


@pytest.mark.parametrize(("scale", "normal"), [((1, 1, 3), (0.9487, 0, 0.3162)), ((-1, 1, 1), (-0.7071, 0, 0.7071))])
def test_normals_stay_square_to_a_stretched_or_mirrored_object(tmp_path, scale, normal):
    slanted = mesh("prop", 0)
    slanted.primitives[0].normals[:] = (0.5**0.5, 0, 0.5**0.5)
    write(tmp_path / "prop.glb", [slanted], [track("prop", "scale", [0], [scale])], skeleton(["prop"], [-1], [0]))
    prop = Actor.load(tmp_path / "prop.glb")
    prop.play_action("clip")
    assert prop.normals()[0] == pytest.approx(normal, abs=1e-4)
    assert prop.surfaces()[0].mirrored == (scale[0] < 0)
