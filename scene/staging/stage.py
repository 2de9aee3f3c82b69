"""Setting the scene up for a take, and putting it back."""

import math
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

import bpy
from bpy.types import ID, Depsgraph, Object, Scene

from ..animation.keyed_channels import KeyedChannels, Property, live_paths, resolve
from ..assets import Asset, Binding, Take
from ..blender import versions
from ..blender.dependencies import Dependencies, animation_of
from ..blender.modifiers import is_falling
from ..blender.removal import batched_removal
from ..blender.temporary_data import TEMPORARY, evaluate, temporary_scene
from ..blender.undo_log import UndoLog, put
from . import simulation_caches

# What the stages of a `shared_cleanup` leave to be put back after its one update of the user's view layer.
_after_update: ContextVar[list[UndoLog] | None] = ContextVar("after_update", default=None)


@contextmanager
def object_mode() -> Iterator[None]:
    """Leave Edit or Sculpt mode for the block. They keep their data to themselves, and stop armatures from posing."""
    active = bpy.context.view_layer.objects.active
    mode = active.mode if active else "OBJECT"
    with UndoLog() as undo_log:
        if mode in ("EDIT", "SCULPT") and bpy.ops.object.mode_set.poll():  # type: ignore[call-arg]
            bpy.ops.object.mode_set(mode="OBJECT")
            undo_log.on_restore(lambda: bpy.ops.object.mode_set(mode=mode))
        yield


@contextmanager
def shared_cleanup() -> Iterator[None]:
    """Let the stages in the block share those parts of putting the file back that go through all of it."""
    logs: list[UndoLog] = []
    token = _after_update.set(logs)
    try:
        with batched_removal():
            yield
    finally:
        _after_update.reset(token)
        with ExitStack() as restoring:
            for undo_log in logs:
                restoring.enter_context(undo_log)
            if logs:
                bpy.context.view_layer.update()


def apply_take(asset: Asset, take: Take, undo_log: UndoLog) -> None:
    """Make the user's own scene play `take` as an export would, until the log is restored."""
    keyed = KeyedChannels(asset)
    _take_control(asset, keyed, list(keyed.by_datablock), undo_log, None)
    _assign(keyed, take.bindings)


def _take_control(
    asset: Asset, keyed: KeyedChannels, written: list[ID], undo_log: UndoLog, after_update: list[UndoLog] | None
) -> list[tuple[Property, Any]]:
    """Log all that playing may change, and set and return the values that a take starts from.

    `written` are the datablocks whose values evaluation may change. With `after_update`, restoring the log leaves it
    to the `shared_cleanup` to update the user's view layer.
    """
    starting = keyed.starting_values()
    changing = [found for found, _ in starting]
    for datablock in written:
        known = {path for path, _ in keyed.by_datablock.get(datablock, ())}
        changing += filter(None, (resolve(datablock, path) for path in sorted(live_paths(datablock) - known)))
    _remember(asset, written, changing, undo_log)
    # Giving an action back plays it once, on the next update. Hand-posed values have to be put back after that.
    if after_update is None:
        undo_log.on_restore(bpy.context.view_layer.update)
    else:
        after_update.append(UndoLog())
        _remember(asset, written, changing, after_update[-1])
    for datablock in keyed.by_datablock:
        _silence(datablock, undo_log)
    for ob in asset.all_objects:
        if ob.type == "ARMATURE":
            undo_log.set(ob.data, "pose_position", "POSE")
        elif ob.show_only_shape_key:
            undo_log.set(ob, "show_only_shape_key", False)
    for found, value in starting:
        found.put(value)
    return starting


def _remember(asset: Asset, written: list[ID], changing: list[Property], undo_log: UndoLog) -> None:
    for datablock in written:
        if isinstance(datablock, bpy.types.Key):
            undo_log.remember_shape_keys(datablock)
    for found in changing:
        undo_log.on_restore(found.put, found.get())
    for constraint in _pending_constraints(asset):
        undo_log.remember(constraint, "set_inverse_pending")
        undo_log.remember(constraint, "inverse_matrix")


def _pending_constraints(asset: Asset) -> list[Any]:
    """Return the constraints that will work out their inverse matrix when they are next evaluated."""
    owners = [owner for ob in asset.all_objects for owner in (ob, *(ob.pose.bones if ob.pose else ()))]
    return [c for owner in owners for c in owner.constraints if getattr(c, "set_inverse_pending", False)]


def _silence(datablock: ID, undo_log: UndoLog) -> None:
    """Give the datablock animation data in which an assigned action plays plainly, and log how it was."""
    animation = animation_of(datablock)
    if animation is None:
        datablock.animation_data_create()
        undo_log.on_restore(datablock.animation_data_clear)
        return
    undo_log.set(animation, "use_tweak_mode", False)
    if versions.HAS_ACTION_SLOTS:
        undo_log.remember(animation, "last_slot_identifier")
    undo_log.on_restore(versions.assign_action, animation, animation.action, versions.assigned_slot(animation))
    undo_log.remember(animation, "use_nla")
    for track in animation.nla_tracks:
        undo_log.set(track, "is_solo", False)
        undo_log.remember(track, "mute")
    undo_log.set(animation, "action_influence", 1.0)
    undo_log.set(animation, "action_blend_type", "REPLACE")
    undo_log.set(animation, "action_extrapolation", "HOLD")


def _playable(binding: Binding, undo_log: UndoLog) -> Binding:
    """Return the binding, with a temporary copy of its action if that was made for another type of datablock."""
    datablock, action = binding.datablock, binding.action
    if action is None or versions.can_play(datablock, action, binding.action_slot):
        return binding
    copy, action_slot = versions.copy_for_type(action, binding.action_slot, datablock.id_type)
    copy.name = TEMPORARY
    return Binding(datablock, undo_log.temporary(copy), action_slot)


def _assign(keyed: KeyedChannels, bindings: Sequence[Binding]) -> None:
    """Make each keyed datablock play its binding, or nothing if it has none."""
    bound = {binding.datablock: binding for binding in bindings}
    for datablock in keyed.by_datablock:
        _bind(datablock, bound.get(datablock, Binding(datablock)))


def _bind(datablock: ID, binding: Binding) -> None:
    animation = datablock.animation_data
    versions.assign_action(animation, binding.action, binding.action_slot)
    put(animation, "use_nla", bool(binding.nla_tracks))
    for number, track in enumerate(animation.nla_tracks if binding.nla_tracks else ()):
        put(track, "mute", number not in binding.nla_tracks)
    datablock.update_tag()  # Evaluated copies would keep what the last take left in them.


class Stage:
    """A stage plays one asset's takes in scenes of its own, so nothing else is evaluated and the user's frame stays.

    Rigid bodies, keyed gravity and drivers that read the scene need the asset's own scene, and set `in_own_scene`.
    `needed` lists every datablock that the asset depends on, and `simulated` the objects among them that simulate.
    Restoring `undo_log` takes the stage down.
    """

    def __init__(
        self, asset: Asset, keyed: KeyedChannels, dependencies: Dependencies, pre_roll: int, undo_log: UndoLog
    ) -> None:
        self.asset = asset
        self.keyed = keyed
        self.dependencies = dependencies
        self.undo_log = undo_log
        self._pre_roll = pre_roll
        self.needed = dependencies.of(asset.all_objects)
        self.simulated = simulation_caches.simulated(self.needed)
        undo_log.on_restore(simulation_caches.forget_takes, self.simulated)
        self._effectors = simulation_caches.effectors(asset.scene, asset.all_objects) if self.simulated else []
        self.needed = dependencies.of([*self.needed, *self._effectors])
        self.in_own_scene = any(map(is_falling, self.simulated)) or any(map(_reads_scene, self.needed))
        self.in_own_scene |= bool(self.simulated and keyed.paths(asset.scene) & {"gravity", "use_gravity"})
        self._scenes: dict[tuple[Object, ...], Scene] = {}
        self._take: Take | None = None
        self._is_assigned = False
        self._pending = _pending_constraints(asset)
        # An active graph, such as the user's own or one that simulates, writes its results to the originals.
        self._is_written_to = self.in_own_scene or bool(self.simulated)
        self._bindings = {binding: _playable(binding, undo_log) for take in asset.takes for binding in take.bindings}
        after_update = None if self._is_written_to else _after_update.get()
        self._starting = _take_control(asset, keyed, self._written_datablocks(), undo_log, after_update)
        for ob in asset.all_objects:
            if "hide_viewport" not in keyed.paths(ob):
                undo_log.set(ob, "hide_viewport", False)
            for bone in ob.pose.bones if ob.pose else ():
                undo_log.set(bone, "custom_shape", None)  # Each is an object in the graph, which every take rebuilds.
        if self._is_written_to:
            undo_log.on_restore(_tag, [ob for ob in self.needed if isinstance(ob, Object)])
        if self.in_own_scene:
            self._borrow(asset.scene)

    def _written_datablocks(self) -> list[ID]:
        """Return the datablocks whose values playing may change."""
        scene = self.asset.scene
        written: list[ID] = []
        if self.in_own_scene:
            written = [*filter(animation_of, self.dependencies.of(scene.objects)), scene]
        elif self.simulated:
            written = self.needed
        return list(dict.fromkeys([*written, *self.keyed.by_datablock]))

    def _borrow(self, scene: Scene) -> None:
        """Make the user's scene evaluate in full detail and without time remapping, and log its frame."""
        self.undo_log.on_restore(evaluate, scene, scene.frame_current + scene.frame_subframe)
        self.undo_log.set(scene.render, "use_simplify", False)
        self.undo_log.set(scene.render, "frame_map_old", 100)
        self.undo_log.set(scene.render, "frame_map_new", 100)

    def play(self, take: Take | None) -> None:
        """Set a take up for `steps`. None is the asset with no animation."""
        if take is not self._take or not self._is_assigned or self._is_written_to:
            self._take = take
            self._is_assigned = True
            _assign(self.keyed, [self._bindings[binding] for binding in take.bindings] if take else ())
        if self._is_written_to:
            for found, value in self._starting:
                found.put(value)
            for constraint in self._pending:
                constraint.set_inverse_pending = True

    def play_on(self, copy: ID, original: ID, take: Take | None) -> None:
        """Make a copy of one of the asset's datablocks play what the original would in a take."""
        own = (self._bindings[binding] for binding in (take.bindings if take else ()) if binding.datablock == original)
        _bind(copy, next(own, Binding(original)))

    def steps(
        self, shown: Sequence[Object], frames: Sequence[float], simulate: bool
    ) -> Generator[Depsgraph, None, None]:
        """Yield the graph with `shown` evaluated on each of `frames`, which must rise.

        With `simulate`, simulations start afresh before the take and run through every whole frame. Close the generator
        to end one early.
        """
        take = self._take
        with UndoLog() as undo_log:
            scene = self._scene_with((*shown, *self._effectors) if simulate else tuple(shown), undo_log)
            if not simulate:
                if self._pending and take:
                    for constraint in self._pending:
                        constraint.id_data.update_tag()  # Its evaluated copy has the inverse of an earlier run.
                    evaluate(scene, take.start)
                yield from (evaluate(scene, frame) for frame in frames)
                return
            if take:
                first, last = math.floor(take.start) - self._pre_roll, math.ceil(take.end)
            else:
                first, last = math.floor(frames[0]), math.ceil(frames[-1])
            simulation_caches.start_afresh(undo_log, scene, self.simulated, first, last)
            evaluate(scene, first)
            scene.view_layers[0].update()  # Only an active graph simulates.
            reached = first
            for frame in frames:
                for between in range(reached + 1, math.ceil(frame)):
                    evaluate(scene, between)
                reached = max(reached, math.floor(frame))
                yield evaluate(scene, frame)

    def _scene_with(self, shown: tuple[Object, ...], undo_log: UndoLog) -> Scene:
        shown = tuple(dict.fromkeys(shown))
        if self.in_own_scene:
            collection = undo_log.temporary(bpy.data.collections.new(TEMPORARY))
            for ob in shown:
                collection.objects.link(ob)
            self.asset.scene.collection.children.link(collection)
            undo_log.on_restore(self.asset.scene.collection.children.unlink, collection)
            return self.asset.scene
        if shown in self._scenes:
            return self._scenes[shown]
        # A graph that has simulated keeps state, so then each run gets its own.
        scene = temporary_scene(undo_log if self.simulated else self.undo_log, self.asset.scene)
        for ob in shown:
            scene.collection.objects.link(ob)
        if not self.simulated:
            self._scenes[shown] = scene
        return scene

    def simulates(self, objects: Sequence[Object]) -> bool:
        """Tell whether any of the objects has a simulation, or depends on one."""
        return bool(self.simulated) and bool(simulation_caches.simulated(self.dependencies.of(objects)))


@contextmanager
def staged(asset: Asset, keyed: KeyedChannels, dependencies: Dependencies, pre_roll: int) -> Iterator[Stage]:
    """Yield a stage for the asset, and put the file back afterwards. Simulations start `pre_roll` frames early."""
    with UndoLog() as undo_log:
        yield Stage(asset, keyed, dependencies, pre_roll, undo_log)


def _reads_scene(datablock: ID) -> bool:
    animation = animation_of(datablock)
    for curve in animation.drivers if animation else ():
        variables = curve.driver.variables
        if "bpy." in curve.driver.expression or any(variable.type == "CONTEXT_PROP" for variable in variables):
            return True
    return isinstance(datablock, Scene)


def _tag(objects: list[Object]) -> None:
    for ob in objects:
        ob.update_tag(refresh={"OBJECT"})
