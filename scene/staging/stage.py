"""Setting the scene up for a take, and putting it back."""

import math
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import bpy
from bpy.types import ID, Depsgraph, Object, Scene

from ..animation.keyed_channels import KeyedChannels, Property, live_paths, resolve
from ..assets import Asset, Binding, Take
from ..blender import versions
from ..blender.dependencies import Dependencies, animation_of
from ..blender.temporary_data import TEMPORARY, evaluate, temporary_scene
from ..blender.undo_log import UndoLog, put
from . import simulation_caches as simulation


@contextmanager
def object_mode() -> Iterator[None]:
    """Edit and Sculpt mode keep their data to themselves, and stop armatures from posing."""
    active = bpy.context.view_layer.objects.active
    mode = active.mode if active else "OBJECT"
    with UndoLog() as journal:
        if mode in ("EDIT", "SCULPT") and bpy.ops.object.mode_set.poll():  # type: ignore[call-arg]
            bpy.ops.object.mode_set(mode="OBJECT")
            journal.on_restore(lambda: bpy.ops.object.mode_set(mode=mode))
        yield


def apply_take(asset: Asset, take: Take, journal: UndoLog) -> None:
    """Make the user's own scene play `take`, as an export would."""
    keyed = KeyedChannels(asset)
    _take_control(asset, keyed, list(keyed.by_datablock), journal)
    _assign(keyed, take.bindings)


def _take_control(
    asset: Asset, keyed: KeyedChannels, written: list[ID], journal: UndoLog
) -> list[tuple[Property, Any]]:
    """Returns the values that a take starts from. `written` are the datablocks whose values evaluation may change."""
    starting = keyed.starting_values()
    for datablock in written:
        if isinstance(datablock, bpy.types.Key):
            journal.remember_shape_keys(datablock)
    for found, _ in starting:
        journal.on_restore(found.put, found.get())
    for datablock in written:
        known = {path for path, _ in keyed.by_datablock.get(datablock, ())}
        for path in sorted(live_paths(datablock) - known):
            if live := resolve(datablock, path):
                journal.on_restore(live.put, live.get())
    for constraint in _pending_constraints(asset):
        journal.remember(constraint, "set_inverse_pending")
        journal.remember(constraint, "inverse_matrix")
    # Giving an action back plays it once. That has to happen before hand-posed values are put back.
    journal.on_restore(bpy.context.view_layer.update)
    for datablock in keyed.by_datablock:
        _silence(datablock, journal)
    for ob in asset.all_objects:
        if ob.type == "ARMATURE":
            journal.set(ob.data, "pose_position", "POSE")
        elif ob.show_only_shape_key:
            journal.set(ob, "show_only_shape_key", False)
    for found, value in starting:
        found.put(value)
    return starting


def _pending_constraints(asset: Asset) -> list[Any]:
    owners = [owner for ob in asset.all_objects for owner in (ob, *(ob.pose.bones if ob.pose else ()))]
    return [c for owner in owners for c in owner.constraints if getattr(c, "set_inverse_pending", False)]


def _silence(datablock: ID, journal: UndoLog) -> None:
    animation = animation_of(datablock)
    if animation is None:
        datablock.animation_data_create()
        journal.on_restore(datablock.animation_data_clear)
        return
    journal.set(animation, "use_tweak_mode", False)
    if versions.HAS_ACTION_SLOTS:
        journal.remember(animation, "last_slot_identifier")
    journal.on_restore(versions.assign_action, animation, animation.action, versions.assigned_slot(animation))
    journal.remember(animation, "use_nla")
    for track in animation.nla_tracks:
        journal.set(track, "is_solo", False)
        journal.remember(track, "mute")
    journal.set(animation, "action_influence", 1.0)
    journal.set(animation, "action_blend_type", "REPLACE")
    journal.set(animation, "action_extrapolation", "HOLD")


def _assign(keyed: KeyedChannels, bindings: Sequence[Binding]) -> None:
    bound = {binding.datablock: binding for binding in bindings}
    for datablock in keyed.by_datablock:
        binding, animation = bound.get(datablock, Binding(datablock)), datablock.animation_data
        versions.assign_action(animation, binding.action, binding.action_slot)
        put(animation, "use_nla", bool(binding.nla_tracks))
        for number, track in enumerate(animation.nla_tracks if binding.nla_tracks else ()):
            put(track, "mute", number not in binding.nla_tracks)
        datablock.update_tag()  # Evaluated copies would keep what the last take left in them.


class Stage:
    """Plays one asset's takes in scenes of its own, so that nothing else is evaluated and the user's frame stays."""

    def __init__(
        self, asset: Asset, keyed: KeyedChannels, dependencies: Dependencies, pre_roll: int, journal: UndoLog
    ) -> None:
        self.asset, self.keyed, self.dependencies, self.journal = asset, keyed, dependencies, journal
        self._pre_roll = pre_roll
        self.needed = dependencies.of(asset.all_objects)
        self.simulated = simulation.simulated(self.needed)
        journal.on_restore(simulation.forget_takes, self.simulated)
        self._effectors = simulation.effectors(asset.scene, asset.all_objects) if self.simulated else []
        self.needed = dependencies.of([*self.needed, *self._effectors])
        self.in_own_scene = any(map(simulation.is_falling, self.simulated)) or any(map(_reads_scene, self.needed))
        self._scenes: dict[tuple[Object, ...], Scene] = {}
        self._take: Take | None = None
        self._is_assigned = False
        self._pending = _pending_constraints(asset)
        self._is_written_to = self.in_own_scene or bool(self.simulated)
        written = self.needed if self._is_written_to else list(keyed.by_datablock)
        if self.in_own_scene:
            written = [datablock for datablock in dependencies.of(asset.scene.objects) if animation_of(datablock)]
            written.append(asset.scene)
        self._starting = _take_control(asset, keyed, list(dict.fromkeys([*written, *keyed.by_datablock])), journal)
        for ob in asset.all_objects:
            if "hide_viewport" not in keyed.paths(ob):
                journal.set(ob, "hide_viewport", False)
        if self._is_written_to:
            journal.on_restore(_tag, [ob for ob in self.needed if isinstance(ob, Object)])
        if self.in_own_scene:
            self._borrow(asset.scene)

    def _borrow(self, scene: Scene) -> None:
        self.journal.on_restore(evaluate, scene, scene.frame_current + scene.frame_subframe)
        self.journal.set(scene.render, "use_simplify", False)
        self.journal.set(scene.render, "frame_map_old", 100)
        self.journal.set(scene.render, "frame_map_new", 100)

    def play(self, take: Take | None) -> None:
        """None is the asset with no animation."""
        if take is not self._take or not self._is_assigned or self._is_written_to:
            self._take, self._is_assigned = take, True
            _assign(self.keyed, take.bindings if take else ())
        if self._is_written_to:
            for found, value in self._starting:
                found.put(value)
            for constraint in self._pending:
                constraint.set_inverse_pending = True

    def steps(
        self, shown: Sequence[Object], frames: Sequence[float], simulate: bool
    ) -> Generator[Depsgraph, None, None]:
        """Evaluate `shown` on each of `frames`, in rising order. Close the generator to end a simulation early."""
        take = self._take
        with UndoLog() as journal:
            scene = self._scene_with((*shown, *self._effectors) if simulate else tuple(shown), journal)
            if not simulate:
                if self._pending and take:
                    for constraint in self._pending:
                        constraint.id_data.update_tag()  # Its evaluated copy has the inverse of an earlier run.
                    evaluate(scene, take.start)
                yield from (evaluate(scene, frame) for frame in frames)
                return
            first = math.floor(take.start) - self._pre_roll if take else math.floor(frames[0])
            simulation.start_afresh(journal, scene, self.simulated, first, math.ceil(take.end if take else frames[-1]))
            evaluate(scene, first)
            scene.view_layers[0].update()  # Only an active graph simulates.
            reached = first
            for frame in frames:
                for between in range(reached + 1, math.ceil(frame)):
                    evaluate(scene, between)
                reached = max(reached, math.floor(frame))
                yield evaluate(scene, frame)

    def _scene_with(self, shown: tuple[Object, ...], journal: UndoLog) -> Scene:
        shown = tuple(dict.fromkeys(shown))
        if self.in_own_scene:
            collection = journal.temporary(bpy.data.collections.new(TEMPORARY))
            for ob in shown:
                collection.objects.link(ob)
            self.asset.scene.collection.children.link(collection)
            return self.asset.scene
        if shown in self._scenes:
            return self._scenes[shown]
        # A graph that has simulated keeps state, so then each run gets its own.
        scene = temporary_scene(journal if self.simulated else self.journal, self.asset.scene)
        for ob in shown:
            scene.collection.objects.link(ob)
        if not self.simulated:
            self._scenes[shown] = scene
        return scene

    def simulates(self, objects: Sequence[Object]) -> bool:
        return bool(self.simulated) and bool(simulation.simulated(self.dependencies.of(objects)))


@contextmanager
def staged(asset: Asset, keyed: KeyedChannels, dependencies: Dependencies, pre_roll: int) -> Iterator[Stage]:
    with UndoLog() as journal:
        yield Stage(asset, keyed, dependencies, pre_roll, journal)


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
