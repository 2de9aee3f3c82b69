extends Node3D
## The elf runs, strikes and changes weapons. Its graph, examples/elven.graph.xml, picks and blends the clips.

const Elven := preload("res://elven/elven.gd")
const WALK_SPEED := 1.0  # Metres a second, as in the graph.
const RUN_SPEED := 4.0
const ACCELERATION := 12.0
const TURN_SPEED := 12.0  # Radians a second.
# Each has the slot for every weapon that it uses.
const LOADOUTS: Array[Dictionary] = [
	{"name": "sword and shield", "slots": {"sword": "hand_r", "shield": "hand_l"}},
	{"name": "sword", "slots": {"sword": "hand_r"}},
	{"name": "shield", "slots": {"sword": "back", "shield": "hand_l"}},
]

var loadout := -1
var hits := 0

@onready var elven: Elven = $Elven


func _ready() -> void:
	elven.clip_event.connect(_on_clip_event)
	_change_weapons()


func _unhandled_key_input(event: InputEvent) -> void:
	var key := event as InputEventKey
	if key.pressed and key.physical_keycode == KEY_SPACE:
		elven.trigger("strike")
	if key.pressed and key.physical_keycode == KEY_E and not key.echo:
		_change_weapons()


func _process(delta: float) -> void:
	_steer(delta)
	$Following.position = elven.position
	$Status.text = "%s · %s · hits: %d" % [elven.state, LOADOUTS[loadout].name, hits]


func _steer(delta: float) -> void:
	var x := _pressed(KEY_D, KEY_RIGHT) - _pressed(KEY_A, KEY_LEFT)
	var z := _pressed(KEY_S, KEY_DOWN) - _pressed(KEY_W, KEY_UP)
	elven.trigger("forward" if x or z else "stop")
	if x or z:
		var wanted := WALK_SPEED if Input.is_physical_key_pressed(KEY_SHIFT) else RUN_SPEED
		elven.parameters.speed = move_toward(elven.parameters.speed, wanted, ACCELERATION * delta)
		elven.rotation.y = rotate_toward(elven.rotation.y, atan2(x, z), TURN_SPEED * delta)
		elven.translate_object_local(Vector3.MODEL_FRONT * elven.parameters.speed * delta)


func _pressed(letter: Key, arrow: Key) -> int:
	return int(Input.is_physical_key_pressed(letter) or Input.is_physical_key_pressed(arrow))


func _change_weapons() -> void:
	loadout = (loadout + 1) % LOADOUTS.size()
	elven.unequip("sword")
	elven.unequip("shield")
	var slots: Dictionary = LOADOUTS[loadout].slots
	for item: String in slots:
		elven.equip(item, slots[item])


func _on_clip_event(event: String, _clip: String) -> void:
	if event == "hit":
		hits += 1
