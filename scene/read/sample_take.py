"""Playing a take and recording everything but meshes."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ...core.arrays import Bools, Floats
from ..animation.pose_from_curves import PoseFromCurves
from ..animation.sample_frames import sample_frames
from ..assets import Take
from ..blender import mesh_arrays
from ..blender.data_paths import bone_of
from ..blender.dependencies import animation_of
from ..blender.modifiers import is_falling
from ..blender.temporary_data import TEMPORARY, temporary_object, transform_watcher
from ..blender.text import name_of
from ..samples import ObjectOrBone, OnFrame, RestState, TakeSamples
from .evaluator import Evaluator

_INSTANT = 2.0**-12  # Of a frame.


class TakeSampler:
    """A sampler records the objects and bones given as `recorded`, and all shape keys, visibility and materials."""

    def __init__(self, evaluator: Evaluator, rest_state: RestState, recorded: Iterable[ObjectOrBone]) -> None:
        self._evaluator = evaluator
        self._stage = evaluator.stage
        recorded = list(dict.fromkeys(recorded))
        self._objects = {name: evaluator.objects[name] for name, _ in recorded}
        self._bones: dict[str, list[str]] = {}
        for name, bone in recorded:
            if bone:
                self._bones.setdefault(name, []).append(bone)
        meshes = rest_state.meshes.values()
        self._shape_keys = {
            mesh.name: evaluator.objects[mesh.name].data.shape_keys for mesh in meshes if mesh.shape_keys
        }
        self._hiding = {mesh.name: mesh.visibility for mesh in meshes if mesh.visibility}
        self._material_values = evaluator.materials.animated_values()
        self._simulate = any(_rides_simulation(ob, evaluator.stage.simulated) for ob in evaluator.objects.values())
        self._shown = self._stand_ins()
        # The actor is computed whatever its items need, so that a new item changes no bit of its samples.
        actors = [name for name in self._objects if name not in evaluator.items]
        self._computed = next((names for names in (list(self._objects), actors) if self._only_bones_move(names)), [])
        self._posers: dict[str, PoseFromCurves] | None = None
        self._still = self._step(None, np.array([evaluator.stage.asset.rest_frame], float))

    def _stand_ins(self) -> list[Object]:
        """Return what a scene needs in it so that everything recorded is evaluated, but no modifier."""
        undo_log = self._stage.undo_log
        shown = [transform_watcher(undo_log, list(self._objects.values())), *(self._objects[n] for n in self._bones)]
        shown += [temporary_object(undo_log, self._evaluator.objects[name].data) for name in self._shape_keys]
        if self._material_values:
            palette = undo_log.temporary(bpy.data.meshes.new(TEMPORARY))
            for material in self._evaluator.materials.materials():
                palette.materials.append(material)
            shown.append(temporary_object(undo_log, palette))
        return shown + self._evaluator.shown(list(self._hiding))

    def still(self) -> TakeSamples:
        """Return the asset with no take, on one frame."""
        return self._still

    def sample(self, take: Take, meshes: Sequence[str] = (), on_frame: OnFrame | None = None) -> TakeSamples:
        """Return a take on the frames that `sample_frames` picks. The other arguments are those of `play`."""
        frames, before_jump = sample_frames(take, self._stage.keyed, not self._simulate)
        samples = self.play(take, frames, meshes, on_frame)
        return _with_sudden_hiding(replace(samples, before_jump=before_jump, keyed=self._keyed_by(take)))

    def play(self, take: Take, frames: Floats, meshes: Sequence[str], on_frame: OnFrame | None) -> TakeSamples:
        """Return a take on these frames, from its curves alone where that is enough.

        The `meshes` are evaluated along the way, for `on_frame` to read. A control rig then has to be played only once.
        """
        stepped = self._step(take, frames, meshes, on_frame) if meshes else None
        computed = self._compute(take, frames)
        if computed and len(self._computed) == len(self._objects):
            return computed
        stepped = stepped or self._step(take, frames)
        return replace(stepped, bones=stepped.bones | computed.bones) if computed else stepped

    def _keyed_by(self, take: Take) -> frozenset[ObjectOrBone]:
        keyed = self._stage.keyed
        found = set()
        for name, ob in self._objects.items():
            paths = (path for path in keyed.paths_in(take, ob) if not path.startswith("["))  # No custom properties.
            found |= {ObjectOrBone(name, bone_of(path) or "") for path in paths}
        found |= {ObjectOrBone(name) for name, keys in self._shape_keys.items() if keys and keyed.paths_in(take, keys)}
        return frozenset(found)

    def _step(
        self, take: Take | None, frames: Floats, meshes: Sequence[str] = (), on_frame: OnFrame | None = None
    ) -> TakeSamples:
        """Record a take by letting Blender evaluate each frame."""
        self._stage.play(take)
        objects = {name: np.empty((len(frames), 4, 4), np.float32) for name in self._objects}
        poses = {name: np.empty((len(frames), len(bones), 16), np.float32) for name, bones in self._bones.items()}
        rows: dict[str, list[int]] = {}
        weights, visible, materials = [], [], []
        shown = [*self._shown, *self._evaluator.shown(meshes)]
        simulate = self._simulate or self._evaluator.simulates(meshes)
        with closing(self._stage.steps(shown, frames.tolist(), simulate)) as steps:
            for number, depsgraph in enumerate(steps):
                if on_frame:
                    on_frame(float(frames[number]), partial(self._evaluator.mesh_frame, depsgraph, {}))
                for name, ob in self._objects.items():
                    objects[name][number] = self._evaluator.matrix_of(ob, depsgraph)
                    if name in poses:
                        bones = ob.evaluated_get(depsgraph).pose.bones
                        if name not in rows:
                            order = {name_of(bone): row for row, bone in enumerate(bones)}
                            rows[name] = [order[bone] for bone in self._bones[name]]
                        poses[name][number] = mesh_arrays.read(bones, "matrix", 16).take(rows[name], axis=0)
                weights.append(self._read_weights(depsgraph))
                visible.append(self._read_visibility(depsgraph))
                materials.append({key: value.read(depsgraph) for key, value in self._material_values.items()})
        # Blender gives each matrix column by column.
        bones = self._by_bone({name: m.reshape(len(frames), -1, 4, 4).swapaxes(2, 3) for name, m in poses.items()})
        finite = {name: np.nan_to_num(matrices, posinf=0, neginf=0) for name, matrices in objects.items()}
        return TakeSamples(
            frames=frames,
            before_jump=np.zeros(len(frames), bool),
            objects=finite,
            bones=bones,
            shape_keys=_stacked(weights),
            visible=_stacked(visible),
            materials=_stacked(materials),
        )

    def _by_bone(self, poses: dict[str, Floats]) -> dict[ObjectOrBone, Floats]:
        """Split each armature's (frames, bones, 4, 4) by bone, with 0 for what is not finite."""
        by_bone: dict[ObjectOrBone, Floats] = {}
        for name, matrices in poses.items():
            finite = np.nan_to_num(matrices.astype(np.float32, order="F"), copy=False, posinf=0, neginf=0)
            by_bone |= {ObjectOrBone(name, bone): finite[:, number] for number, bone in enumerate(self._bones[name])}
        return by_bone

    def _read_weights(self, depsgraph: Depsgraph) -> dict[str, Floats]:
        """Return each mesh's shape key values, without the basis and with 0 for a muted key."""
        weights = {}
        for name, keys in self._shape_keys.items():
            blocks = keys.evaluated_get(depsgraph).key_blocks
            weights[name] = (mesh_arrays.read(blocks, "value") * ~mesh_arrays.read(blocks, "mute", dtype=bool))[1:]
        return weights

    def _read_visibility(self, depsgraph: Depsgraph) -> dict[str, bool]:
        objects = self._evaluator.objects
        return {name: not getattr(objects[name].evaluated_get(depsgraph), path) for name, path in self._hiding.items()}

    def _only_bones_move(self, names: list[str]) -> bool:
        """Tell whether only bone keys can move these of the recorded objects, and none of them rides on a bone."""
        stage = self._stage
        if self._hiding.keys() & names or self._material_values or self._simulate or stage.in_own_scene:
            return False
        if any(stage.keyed.paths(keys) for name, keys in self._shape_keys.items() if name in names):
            return False
        posed = {self._objects[name] for name in self._bones}
        for name in names:
            ob = self._objects[name]
            chain = [ob]
            while above := chain[-1].parent or self._evaluator.instancers.get(chain[-1]):
                chain.append(above)
            if any(link.constraints or (link.parent and link.parent_type != "OBJECT") for link in chain):
                return False
            if any(stage.keyed.paths(link) for link in chain if link not in posed):
                return False
            if name in self._bones and ob not in stage.keyed.by_datablock and animation_of(ob):
                return False
        return True

    def _compute(self, take: Take, frames: Floats) -> TakeSamples | None:
        """Record a take from the curves alone, or return None unless that is sure to equal stepping."""
        if not self._computed or any(binding.nla_tracks for binding in take.bindings):
            return None
        if self._posers is None:
            self._stage.play(None)
            rigs = (name for name in self._bones if name in self._computed)
            self._posers = {name: PoseFromCurves(self._objects[name], self._bones[name]) for name in rigs}
        keyed = self._stage.keyed
        poses = {}
        curves = {b.datablock: keyed.curves(b.action, b.action_slot) for b in take.bindings if b.action}
        for name, poser in self._posers.items():
            ob = self._objects[name]
            moves_itself = any(bone_of(path) is None for path in keyed.paths(ob))
            matrices = None if moves_itself else poser.pose_matrices(curves.get(ob), frames)
            if matrices is None:
                return None
            poses[name] = matrices
        objects = _held(self._still.objects, len(frames))
        weights = _held(self._still.shape_keys, len(frames))
        return TakeSamples(frames, np.zeros(len(frames), bool), objects, self._by_bone(poses), weights)


def _stacked(by_frame: list[dict[Any, Any]]) -> dict[Any, Any]:
    """Turn a table for each frame into one table of arrays over the frames."""
    return {key: np.array([values[key] for values in by_frame]) for key in by_frame[0]}


def _held(values: dict[str, Floats], count: int) -> dict[str, Floats | Bools]:
    """Repeat the values of one frame `count` times, without copying them."""
    return {name: np.broadcast_to(value, (count, *value.shape[1:])) for name, value in values.items()}


def _rides_simulation(ob: Object, simulated: list[Object]) -> bool:
    """Tell whether a simulation may move the object or its bones, and not only its vertices."""
    if not simulated:
        return False
    owners = (ob, *(ob.pose.bones if ob.pose else ()))
    targets = [getattr(constraint, "target", None) for owner in owners for constraint in owner.constraints]
    if ob.parent_type in ("VERTEX", "VERTEX_3"):
        targets.append(ob.parent)
    return any(map(is_falling, simulated)) or any(target in simulated for target in targets)


def _with_sudden_hiding(samples: TakeSamples) -> TakeSamples:
    """Add a sample just before each change of visibility that has none.

    Where a driver shows or hides a mesh no key marks the jump, and the mesh would grow over a whole frame.
    """
    flips = np.zeros(len(samples.frames) - 1, bool)
    for shown in samples.visible.values():
        flips |= shown[1:] != shown[:-1]
    after = np.flatnonzero(flips & ~samples.before_jump[:-1]) + 1
    if not len(after):
        return samples
    # Each new sample has the visibility of the one before it, and all else of the one after.
    numbers = np.arange(len(samples.frames))
    later = np.insert(numbers, after, after)
    earlier = np.insert(numbers, after, after - 1)
    return replace(
        samples.at(later),
        frames=np.insert(samples.frames, after, samples.frames[after] - _INSTANT),
        before_jump=np.insert(samples.before_jump, after, True),
        visible={name: values[earlier] for name, values in samples.visible.items()},
    )
