"""Old files hold shape-key values outside their sliders' ranges."""

import bpy
import pytest

from support.exports import export_scene
from support.scenes import add_box


@pytest.mark.parametrize("is_keyed", [False, True])
def test_a_value_outside_its_range_survives_an_export(empty_scene, tmp_path, is_keyed):
    box = add_box("box")
    box.shape_key_add()
    key, blocks = box.shape_key_add(name="wide"), box.data.shape_keys.key_blocks
    key.data[0].co.x += 1
    if is_keyed:
        key.keyframe_insert("value", frame=1)
        key.keyframe_insert("value", frame=3)
        animation = box.data.shape_keys.animation_data
        animation.action.name, animation.action.use_fake_user = "box.swell", True
        animation.action = None
    key.slider_min, key.value = -1, -0.75
    blocks.foreach_set("slider_min", [0, 0])
    bpy.context.view_layer.update()
    (asset,) = export_scene(tmp_path).assets
    assert len(asset.clips) == is_keyed
    assert (key.value, key.slider_min, key.slider_max) == (-0.75, 0, 1)
