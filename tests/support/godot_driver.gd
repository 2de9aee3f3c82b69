extends SceneTree
## What the tests' scripts extend. It reads a scene through Godot's own classes, and knows nothing of Kitbake.

var results := []
var given: Variant = JSON.parse_string(FileAccess.get_file_as_string("res://given.txt"))


func _initialize() -> void:
	await process_frame
	await call(&"run")
	FileAccess.open("res://results.txt", FileAccess.WRITE).store_string(JSON.stringify(results, "", false, true))
	quit()


## Adds a scene whose mixers advance only by hand.
func spawn(path: String) -> Node3D:
	var scene: Node3D = load("res://" + path).instantiate()
	for mixer in scene.find_children("*", "AnimationMixer", false):
		mixer.callback_mode_process = AnimationMixer.ANIMATION_CALLBACK_MODE_PROCESS_MANUAL
	root.add_child(scene)
	return scene


func play(actor: Node, clip: String, seconds: float) -> void:
	var player: AnimationPlayer = actor.get_node("AnimationPlayer")
	player.stop(true)
	player.play(clip)
	player.advance(0)
	player.advance(seconds)


## Returns the vertices of all meshes that show, in the scene's space, as float32 in base 64.
func vertices(scene: Node3D) -> String:
	await process_frame
	var points := PackedVector3Array()
	for node: MeshInstance3D in scene.find_children("*", "MeshInstance3D", true, false):
		if node.is_visible_in_tree() and not is_collapsed(node.global_transform):
			for surface in node.mesh.get_surface_count():
				points += scene.global_transform.affine_inverse() * node.global_transform * skinned(node, surface)
	return Marshalls.raw_to_base64(points.to_byte_array()) if points else ""


func is_collapsed(transform: Transform3D) -> bool:
	return transform.basis.x.length() + transform.basis.y.length() + transform.basis.z.length() < 1e-5


func morphed(node: MeshInstance3D, surface: int) -> PackedVector3Array:
	var base: PackedVector3Array = node.mesh.surface_get_arrays(surface)[Mesh.ARRAY_VERTEX]
	var points := base.duplicate()
	var shapes := node.mesh.surface_get_blend_shape_arrays(surface)
	for shape in shapes.size():
		var weight := node.get_blend_shape_value(shape)
		var target: PackedVector3Array = shapes[shape][Mesh.ARRAY_VERTEX]
		for vertex in base.size() if weight else 0:
			points[vertex] += (target[vertex] - base[vertex]) * weight
	return points


func skinned(node: MeshInstance3D, surface: int) -> PackedVector3Array:
	var points := morphed(node, surface)
	if not node.skin:
		return points
	var skeleton: Skeleton3D = node.get_node(node.skeleton)
	var matrices: Array[Transform3D] = []
	for bind in node.skin.get_bind_count():
		var bone := skeleton.find_bone(node.skin.get_bind_name(bind))
		matrices.append(skeleton.get_bone_global_pose(bone) * node.skin.get_bind_pose(bind))
	var arrays := node.mesh.surface_get_arrays(surface)
	var bones: PackedInt32Array = arrays[Mesh.ARRAY_BONES]
	var weights: PackedFloat32Array = arrays[Mesh.ARRAY_WEIGHTS]
	var count := bones.size() / points.size()
	var shown := PackedVector3Array()
	for vertex in points.size():
		var sum := Vector3.ZERO
		for slot in range(vertex * count, (vertex + 1) * count):
			sum += matrices[bones[slot]] * points[vertex] * weights[slot]
		if not is_collapsed(matrices[bones[vertex * count]]):
			shown.append(sum)
	return shown
