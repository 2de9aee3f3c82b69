@tool
extends AnimationNodeExtension
## One region of the body in the AnimationTree. It plays the clips that the graph's states have for that region.

@export var region := 0


func _process_animation_node(playback_info: PackedFloat64Array, test_only: bool) -> PackedFloat32Array:
	var delta := playback_info[1]
	if not test_only and not Engine.is_editor_hint():
		instance_from_id(get_processing_animation_tree_instance_id()).call(&"_blend", self, region, delta)
	return PackedFloat32Array([0, 0, delta, 0, 0, 1])  # It has no length and no end.
