extends RefCounted
## One playing of a state's blend tree: the phases of its clips, their weights and their events.

const SLACK := 1e-6  # Steps that add up to a marker's time reach it, whatever their rounding.


## A clock keeps some clips in phase.
class Clock:
	var leaves: Array[Leaf] = []
	var phase := 0.0  # Cycles played.
	var shown := 0.0  # The phase on the last frame.
	var goal := 1.0  # The phase at which the state has come to its end.
	var seconds := 0.0  # Of one cycle, at the present weights.
	var has_started := false


## A leaf is a clip as it plays.
class Leaf:
	var clip: Dictionary
	var clock: int
	var group: int  # Of the clips in one group, the heaviest fires events. -1 for one that only follows.
	var seconds: float  # Of one cycle at its speed; 0 if it stands still.
	var weight := 0.0

	## Returns the time in the clip at a phase of its clock.
	func time_at(phase: float) -> float:
		var along := fposmod(phase + 1e-9, 1.0) if clip.loop else minf(phase, 1.0)
		return time_along(along if seconds else 0.0)

	## Returns the time in the clip at a share of one cycle.
	func time_along(share: float) -> float:
		return clip.duration * (1.0 - share if clip.speed < 0 else share)


var root: Dictionary
var clocks: Array[Clock] = [Clock.new()]

var _parameters: Dictionary
var _leaves: Dictionary[int, Leaf] = {}  # By the number of their node.
var _weights: Dictionary[int, PackedFloat64Array] = {}  # Of each other node's inputs.
var _weighed_for: Variant = null


func _init(tree: Dictionary, parameters: Dictionary) -> void:
	root = tree
	_parameters = parameters
	_add_leaves(root, 0, 0)


func _add_leaves(node: Dictionary, clock: int, group: int) -> void:
	if node.type == "clip":
		var leaf := Leaf.new()
		leaf.clip = node
		leaf.clock = clock
		leaf.group = group
		leaf.seconds = node.duration / abs(node.speed) if node.speed else 0.0
		_leaves[node.number] = leaf
		clocks[clock].leaves.append(leaf)
		return
	var is_layered: bool = node.type in ["additive", "masked"]
	for input: Dictionary in node.inputs:
		var is_overlay := is_layered and not is_same(input, node.inputs[0])
		var has_own_clock: bool = not node.sync and (is_overlay or not is_layered)
		if has_own_clock:
			clocks.append(Clock.new())
		var overlay_group: int = -1 if node.sync else input.number
		_add_leaves(input, clocks.size() - 1 if has_own_clock else clock, overlay_group if is_overlay else group)


## Lets [method seconds_to_end] count to the end of the cycles that are playing now.
func start_lap() -> void:
	for clock in clocks:
		clock.goal = floorf(clock.phase + SLACK) + 1.0


## Returns the seconds until the clips that play once have ended, or null if none shows. With [param of_loops] it is
## the seconds until the cycles end.
func seconds_to_end(of_loops: bool) -> Variant:
	_weigh()
	var ends: Array[float] = []
	for clock in clocks:
		var showing := clock.leaves.filter(func(leaf: Leaf) -> bool: return leaf.weight > 0)
		if showing.any(func(leaf: Leaf) -> bool: return of_loops or (leaf.seconds and not leaf.clip.loop)):
			ends.append(((clock.goal if of_loops else 1.0) - clock.phase) * clock.seconds)
	return ends.max()


## Advances the clocks, and returns the events crossed, each as its name and its clip's.
func advance(step: float) -> Array[PackedStringArray]:
	_weigh()
	var events: Array[PackedStringArray] = []
	var firing := _firing_leaves()
	for clock in clocks:
		var after := clock.phase + SLACK if clock.has_started else -SLACK
		clock.phase += step / clock.seconds if clock.seconds else 0.0
		for leaf in clock.leaves:
			if leaf in firing:
				events += _events_within(leaf, after, clock.phase + SLACK)
		clock.has_started = true
	return events


func _events_within(leaf: Leaf, after: float, until: float) -> Array[PackedStringArray]:
	var events: Array[PackedStringArray] = []
	var laps := range(maxi(floori(after) - 1, 0), floori(until) + 1) if leaf.clip.loop else [0]
	for lap: int in laps:
		for event: Dictionary in leaf.clip.events:
			if after < lap + event.share and lap + event.share <= (until if leaf.seconds else SLACK):
				events.append(PackedStringArray([event.name, leaf.clip.clip]))
	return events


func _firing_leaves() -> Array[Leaf]:
	var heaviest: Dictionary[int, Leaf] = {}
	var totals: Dictionary[int, float] = {}
	for leaf: Leaf in _leaves.values():
		totals[leaf.group] = totals.get(leaf.group, 0.0) + leaf.weight
		if leaf.group not in heaviest or leaf.weight > heaviest[leaf.group].weight:
			heaviest[leaf.group] = leaf
	var firing: Array[Leaf] = []
	for group in heaviest:
		if group >= 0 and totals[group] >= 0.5:
			firing.append(heaviest[group])
	return firing


## Calls [param show] with each clip that a region shows, its time, its weight and its leaf.
## What an additive is measured against comes with a negative weight and no leaf.
func visit(region: int, weight: float, show: Callable, node: Dictionary = root, at_start := false) -> void:
	if is_zero_approx(weight):
		return
	if node.type == "clip":
		var leaf := _leaves[node.number]
		if not at_start:
			show.call(node, leaf.time_at(clocks[leaf.clock].phase), weight, leaf)
		elif node.duration:  # A clip of one frame is measured against the rest pose.
			show.call(node, leaf.time_along(0.0), weight, null)
		return
	var weights := _weights[node.number]
	if node.type == "masked":
		var covered := weights[1] if region in node.regions else 0.0
		weights = [1.0 - covered, covered]
	for number in weights.size():
		var input: Dictionary = node.inputs[number]
		if number and node.type == "additive" and node.reference:
			show.call(node.reference, 0.0, -weight * weights[number], null)
		elif number and node.type == "additive":
			visit(region, -weight * weights[number], show, input, true)
		visit(region, weight * weights[number], show, input, at_start)


# Works out the weights and the clocks' cycles, if the parameters have changed.
func _weigh() -> void:
	if _weighed_for != null and _weighed_for == _parameters:
		return
	_weighed_for = _parameters.duplicate()
	_spread(root, 1.0)
	for clock in clocks:
		var seconds := 0.0
		var total := 0.0
		for leaf in clock.leaves:
			if leaf.seconds:
				# The small share keeps a clock going while none of its clips shows.
				var share := (leaf.weight if leaf.group >= 0 else 0.0) + 1e-15
				seconds += share * leaf.seconds
				total += share
		clock.seconds = seconds / total if total else 0.0


func _spread(node: Dictionary, weight: float) -> void:
	if node.type == "clip":
		_leaves[node.number].weight = weight
		return
	var weights := _in_plane(node) if "points" in node else _of_pair(node)
	_weights[node.number] = weights
	for number in weights.size():
		_spread(node.inputs[number], weight * weights[number])


func _of_pair(node: Dictionary) -> PackedFloat64Array:
	var weight: float = clampf(_parameters.get(node.weight, 0.0), 0.0, 1.0) if node.weight is String else node.weight
	return [1.0 - weight if node.type == "lerp" else 1.0, weight]


# An input fades out towards each other one, and its lowest fade is its weight. A line is a plane with no y.
func _in_plane(node: Dictionary) -> PackedFloat64Array:
	var place := Vector2(_parameters.get(node.x, 0.0), _parameters.get(node.y, 0.0))
	var weights := PackedFloat64Array()
	var total := 0.0
	for own: Vector2 in node.points:
		var lowest := 1.0
		for other: Vector2 in node.points:
			if other != own:
				lowest = minf(lowest, 1.0 - (place - own).dot(other - own) / own.distance_squared_to(other))
		weights.append(maxf(lowest, 0.0))
		total += weights[-1]
	for number in weights.size():
		weights[number] /= total
	return weights
