extends AnimationTree
## Takes the transitions of a Kitbake graph, and tells each region of the tree what to play.
##
## Godot's state machine cannot keep one half of the body in the previous state, nor interrupt a fade. So each region
## has a stack of trees that fade into one another, and keeping the previous state is leaving a stack alone.

const TreePlayer := preload("tree_player.gd")
const MAX_PASSES := 100  # Default transitions in one step, and laps of root motion.
const MAX_FADES := 16


## An entry of a stack fades in over those before it.
class Entry:
	var player: TreePlayer
	var age := 0.0
	var seconds: float

	func fade() -> float:
		return 1.0 if age >= seconds - 1e-9 else age / seconds


## The parameters.
var values: Dictionary
var state: String
## Each playing animation's weight, and its weight times its time.
var clocks: Dictionary

@export_storage var _graph: Dictionary:
	set(graph):
		_graph = graph
		values = graph.parameters.duplicate()
		_stacks.assign(range(graph.regions).map(func(_region: int) -> Array: return []))
		_enter(graph.initial_state, 0.0)

var _stacks: Array[Array] = []  # Of entries, for each region.
var _own: Array[TreePlayer] = []  # The players of the present state.
var _leaving: Array = []
var _time := 0.0  # Seconds in the state.


## Takes the first transition for an action whose conditions hold, and tells whether there was one.
func trigger(action: String) -> bool:
	if action not in _graph.actions:
		push_warning("The graph has no action '%s'. It has these: %s" % [action, _graph.actions])
	return _take(func(transition: Dictionary) -> bool: return transition.action == action)


func _take(is_wanted: Callable) -> bool:
	for transition: Dictionary in _leaving:
		if is_wanted.call(transition) and _allows(transition):
			_enter(transition.to_state, transition.blend_time)
			return true
	return false


func _allows(transition: Dictionary) -> bool:
	for condition: Dictionary in transition.conditions:
		var value: float = values.get(condition.parameter, 0.0)
		var holds := {
			"above": value > condition.value,
			"atLeast": value >= condition.value,
			"below": value < condition.value,
			"atMost": value <= condition.value,
			"equals": value == condition.value,
		}
		if not holds[condition.comparison]:
			return false
	return true


# Fades each region to the state's tree for it. A tree that another state has kept running goes on.
func _enter(next: String, seconds: float) -> void:
	var running: Dictionary[int, TreePlayer] = {}
	for player: TreePlayer in _newest() if next != state else []:
		running[player.root.number] = player
	_own = []
	for region: int in _graph.placed_regions:
		var tree: Variant = _graph.states[next]
		while tree and tree.type == "splitBody":
			tree = tree.upper if region in tree.regions else tree.lower
		if tree:
			if tree.number not in running:
				running[tree.number] = TreePlayer.new(tree, values)
			_own.append(running[tree.number])
			_own[-1].start_lap()
			_fade_to(_own[-1], region, seconds)
	# A region with no place in the body goes with the last of those trees that moves it.
	var newest := _newest()
	for region: int in range(_graph.placed_regions, _stacks.size()) if newest else []:
		var moving := newest.filter(func(player: TreePlayer) -> bool: return region in player.root.get("moves", []))
		_fade_to(moving[-1] if moving else newest[0], region, seconds)
	state = next
	_time = 0.0
	# A held key or a condition that stays true must not start the state over and over.
	var from_any: Array = _graph.transitions.get("*", [])
	_leaving = _graph.transitions.get(state, []) + from_any.filter(_leads_elsewhere)


func _fade_to(player: TreePlayer, region: int, seconds: float) -> void:
	if not _stacks[region] or _stacks[region][-1].player != player:
		var entry := Entry.new()
		entry.player = player
		entry.seconds = seconds
		_stacks[region].append(entry)


# Returns the players that the parts of the body are fading to, or show alone.
func _newest() -> Array[TreePlayer]:
	var players: Array[TreePlayer] = []
	for stack: Array in _stacks.slice(0, _graph.placed_regions):
		if stack:
			players.append(stack[-1].player)
	return players


func _leads_elsewhere(transition: Dictionary) -> bool:
	return transition.to_state != state


# A transition on conditions is taken at the start of a step, and default ones at their moments within it.
func _advance(step: float) -> void:
	for player in _players():
		for clock in player.clocks:
			clock.shown = clock.phase
	_take(func(each: Dictionary) -> bool: return each.action == null and not each.default and _leads_elsewhere(each))
	var passed_through: Array[String] = []  # States left in no time, which could go round for ever.
	for _pass in MAX_PASSES:
		var wait := INF
		var next := {}
		for transition: Dictionary in _leaving:
			var seconds := _seconds_until(transition) if transition.default and _allows(transition) else INF
			if seconds < wait:
				wait = seconds
				next = transition
		if wait > step + TreePlayer.SLACK or state in passed_through:
			break
		passed_through.assign([] if wait > TreePlayer.SLACK else passed_through + [state])
		_run(minf(wait, step))
		step -= minf(wait, step)
		_enter(next.to_state, next.blend_time)
	_run(step)


func _seconds_until(transition: Dictionary) -> float:
	if transition.after != null:
		return maxf(transition.after - _time, 0.0)
	for of_loops: bool in [false, true]:
		var ends := _own.map(func(player: TreePlayer) -> Variant: return player.seconds_to_end(of_loops))
		ends = ends.filter(func(seconds: Variant) -> bool: return seconds != null)
		if ends:
			return maxf(ends.max(), 0.0)
	return 0.0


# Advances all trees within the present state. What is fading out fires no events.
func _run(step: float) -> void:
	_time += step
	var newest := _newest()
	for player in _players():
		var events := player.advance(step)
		if player in newest:
			for event in events:
				get_parent().call(&"_queue_event", event[0], event[1])
	for stack in _stacks:
		for entry: Entry in stack:
			entry.age += step
		while stack.slice(1).any(func(entry: Entry) -> bool: return entry.fade() == 1.0) or stack.size() > MAX_FADES:
			stack.pop_front()
			stack[0].seconds = 0.0


func _players() -> Array[TreePlayer]:
	var players: Array[TreePlayer] = []
	for stack in _stacks:
		for entry: Entry in stack:
			if entry.player not in players:
				players.append(entry.player)
	return players


# The tree calls this for each region, from the first on. What no entry covers stays at rest.
func _blend(node: AnimationNode, region: int, delta: float) -> void:
	if region == 0:
		_advance(delta)
		clocks = {}
	var left := 1.0
	for number in range(_stacks[region].size() - 1, -1, -1):
		var entry: Entry = _stacks[region][number]
		entry.player.visit(region, left * entry.fade(), _show.bind(node, entry.player if region == 0 else null))
		left *= 1.0 - entry.fade()


func _show(
	clip: Dictionary, time: float, weight: float, leaf: TreePlayer.Leaf, node: AnimationNode, travelling: TreePlayer
) -> void:
	node.blend_animation(clip.animation, time, 0.0, false, false, weight)
	if not leaf:
		return
	clocks[clip.animation] = clocks.get(clip.animation, Vector2.ZERO) + Vector2(weight, weight * time)
	if travelling and leaf.seconds and not root_motion_track.is_empty():
		_travel(node, leaf, travelling.clocks[leaf.clock], weight)


# Gives the mixer each stretch of the clip that the last step has played, for its root motion.
func _travel(node: AnimationNode, leaf: TreePlayer.Leaf, clock: TreePlayer.Clock, weight: float) -> void:
	var last := floori(clock.phase)
	for lap: int in range(maxi(floori(clock.shown), last - MAX_PASSES), last + 1) if leaf.clip.loop else [0]:
		var from := leaf.time_along(clampf(clock.shown - lap, 0.0, 1.0))
		var to := leaf.time_along(clampf(clock.phase - lap, 0.0, 1.0))
		# From a script, the mixer takes only stretches that run forwards. The second call takes the pose out again.
		var signed := weight * signf(to - from)
		node.blend_animation(leaf.clip.animation, maxf(from, to), absf(to - from), false, false, signed)
		node.blend_animation(leaf.clip.animation, maxf(from, to), 0.0, false, false, -signed)
