extends Node3D
## An actor from Kitbake. Its AnimationPlayer has the clips, and this script sees to items, events and the graph.

## A clip has crossed one of its action's markers.
signal clip_event(name: String, clip: String)

## The items that are on. Set it in the inspector to start with some, and later use [method equip] and [method unequip].
@export var equipped: PackedStringArray = []

## The numbers that the graph's blends and conditions read, by name.
var parameters: Dictionary:
	get:
		return _graph().get(&"values") if _graph() else {}
	set(values):
		if _graph():
			_graph().get(&"values").merge(values, true)

## The graph's state.
var state: String:
	get:
		return _graph().get(&"state") if _graph() else ""

@export_storage var _body: Dictionary
@export_storage var _items: Dictionary
@export_storage var _slots: Dictionary

# Each animation's weight, and its weight times its time. Tracks set them, if any part depends on the clip.
var _clocks: Dictionary = {}:
	set(value):
		_clocks = value
		_follow_soon()
var _events: Array[PackedStringArray] = []
var _is_due := false
var _switched: Dictionary[String, bool] = {}  # The nodes that are shown or hidden other than as saved.


# Unlike _ready, this is still called when a script that extends this one has its own.
func _notification(what: int) -> void:
	if what != NOTIFICATION_READY:
		return
	for part: Dictionary in [_body] + _items.values():
		_lend_materials(part)
	for mixer: AnimationMixer in find_children("*", "AnimationMixer", false):
		if not mixer.mixer_applied.is_connected(_follow):
			mixer.mixer_applied.connect(_follow)
	equipped = Array(equipped).filter(func(item: String) -> bool: return _is_known("item", item, _items))
	_show()


## Puts an item on, and tells whether it could. A rigid item goes to [param slot] if that is given, or else to its own.
func equip(item: String, slot: String = "") -> bool:
	if not _is_known("item", item, _items) or (slot and not _is_known("slot", slot, _slots)):
		return false
	var part: Dictionary = _items[item]
	var node := _node(part.node)
	var holder := _node(_slots.get(slot if slot else part.slot))
	if slot and (part.slot == null or node.is_ancestor_of(holder)):
		push_error("The item '%s' cannot go to the slot '%s'. It must be rigid, and not carry the slot." % [item, slot])
		return false
	if holder and node.get_parent() != holder:
		var scene := node.owner
		node.owner = scene if is_inside_tree() else null  # Outside the tree, Godot warns of moving an owned node.
		node.reparent(holder, false)
		node.owner = scene
	if item not in equipped:
		equipped += PackedStringArray([item])
	_show()
	return true


## Takes an item off, and tells whether it was on.
func unequip(item: String) -> bool:
	if not _is_known("item", item, _items) or item not in equipped:
		return false
	equipped = equipped.duplicate()  # Instances of a scene may share the array.
	equipped.remove_at(equipped.find(item))
	_show()
	return true


## Takes the graph's transition for an action, and tells whether the present state has one.
func trigger(action: String) -> bool:
	if not _graph():
		push_error("This actor has no graph. Give it one with: kitbake graph compile GRAPH.xml --actor DIR")
		return false
	return _graph().call(&"trigger", action)


func _graph() -> AnimationTree:
	var tree := get_node_or_null(^"AnimationTree") as AnimationTree
	return tree if tree and tree.has_method(&"trigger") else null


func _is_graph_playing() -> bool:
	return _graph() and _graph().active


func _node(path: Variant) -> Node3D:
	var text: String = path if path else ""
	return get_node_or_null(text) if text else null


func _is_known(kind: String, wanted: String, known: Dictionary) -> bool:
	if wanted not in known:
		push_error("The actor '%s' has no %s '%s'. It has these: %s" % [name, kind, wanted, known.keys()])
	return wanted in known


# The clips' method tracks call this. The graph has its own rules for which clip of a blend fires.
func _on_events(names: Array, clip: String) -> void:
	if not _is_graph_playing():
		for event: String in names:
			_queue_event(event, clip)


func _queue_event(event: String, clip: String) -> void:
	_events.append(PackedStringArray([event, clip]))
	_follow_soon()


# Our own mixers call _follow when they are done. The deferred call is for any other.
func _follow_soon() -> void:
	if not _is_due:
		_is_due = true
		_follow.call_deferred()


func _follow() -> void:
	if not _is_due:
		return
	_is_due = false
	_show()
	var events := _events
	_events = []
	for event in events:
		clip_event.emit(event[0], event[1])


# Shows each part that is on, or its mesh frames in its place, and hides what those parts cover.
func _show() -> void:
	var clocks: Dictionary = _graph().get(&"clocks") if _is_graph_playing() else _clocks
	var playing := clocks.keys().filter(func(animation: String) -> bool: return clocks[animation].x > 0.0001)
	playing.sort_custom(func(a: String, b: String) -> bool: return clocks[a].x > clocks[b].x)
	var switched: Dictionary[String, bool] = {}
	_show_part(_body, playing, clocks, switched)
	for item in equipped:
		_show_part(_items[item], playing, clocks, switched)
	for path in _switched:
		if path not in switched:
			_switch(path, not _switched[path])
	for path in switched:
		if path not in _switched:
			_switch(path, switched[path])
	_switched = switched


# `playing` has the heaviest animation first. The body is saved as shown, and all else as hidden.
func _show_part(part: Dictionary, playing: Array, clocks: Dictionary, switched: Dictionary[String, bool]) -> void:
	var followed := playing.filter(func(animation: String) -> bool: return part.bound == null or animation in part.bound)
	if playing and not followed:
		return
	var frames: Dictionary = part.frames.get(followed[0], {}) if followed else {}
	if frames:
		var clock: Vector2 = clocks[followed[0]]
		_play_frames(frames, clock.y / clock.x)
		switched[frames.node] = true
	var is_body := is_same(part, _body)
	for path: String in part.hides + (part.nodes if is_body and frames else []):
		switched[path] = false
	for path: String in [] if is_body or frames else part.nodes:
		switched[path] = true


func _switch(path: String, is_on: bool) -> void:
	var node: Node3D = get_node(path)
	node.visible = is_on
	node.process_mode = PROCESS_MODE_INHERIT if is_on else PROCESS_MODE_DISABLED


# Mesh frames move in one piece with their anchor, which a blend or root motion may have put elsewhere.
func _play_frames(frames: Dictionary, time: float) -> void:
	var node := _node(frames.node)
	var player: AnimationPlayer = node.get_node(^"Frames")
	player.assigned_animation = &"frames"
	player.seek(time, true)
	var recorded := _bone_pose(node.get_node(^"Skeleton3D"), frames.anchor)
	if recorded.basis.determinant():
		node.transform = _bone_pose(node.get_parent(), frames.follows) * recorded.affine_inverse()


func _bone_pose(node: Node, bone: Variant) -> Transform3D:
	var skeleton: Skeleton3D = node
	var text: String = bone
	return skeleton.get_bone_global_pose(skeleton.find_bone(text))


# Mesh frames come without textures, and take the materials of their part by name.
func _lend_materials(part: Dictionary) -> void:
	var frames: Dictionary = part.frames
	var materials: Dictionary[String, Material] = {}
	for path: String in part.nodes if frames else []:
		for mesh in _meshes_at(path):
			for surface in mesh.mesh.get_surface_count():
				if mesh.mesh.surface_get_material(surface):
					materials[mesh.mesh.surface_get_material(surface).resource_name] = mesh.get_active_material(surface)
	for each: Dictionary in frames.values():
		for mesh in _meshes_at(each.node):
			for surface in mesh.mesh.get_surface_count():
				var own := mesh.mesh.surface_get_material(surface)
				if own and own.resource_name in materials:
					mesh.set_surface_override_material(surface, materials[own.resource_name])


func _meshes_at(path: Variant) -> Array[MeshInstance3D]:
	var meshes: Array[MeshInstance3D] = []
	meshes.assign([_node(path)] if _node(path) is MeshInstance3D else _node(path).find_children("*", "MeshInstance3D"))
	return meshes
