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
from ..animation.sample_frames import sample_frames
from ..assets import Take
from ..blender import mesh_arrays
from ..blender.data_paths import bone_of
from ..blender.modifiers import is_falling
from ..blender.temporary_data import TEMPORARY, temporary_object, transform_watcher
from ..blender.text import name_of
from ..samples import ObjectOrBone, OnFrame, RestState, TakeSamples
from .bone_motion import BoneMotion, by_bone
from .evaluator import Evaluator
from .light_rig import is_same_pose
from .skin import pose_of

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
        self._sample_frames: dict[Take, tuple[Floats, Bools]] = {}
        self._still = self._step(None, np.array([evaluator.stage.asset.rest_frame], float))
        self._of_all = self._bone_motion(list(self._objects))
        # The actor is computed whatever its items need, so that a new item changes no bit of its samples.
        self._of_actor = self._of_all or self._bone_motion([n for n in self._objects if n not in evaluator.items])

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

    def allow_light_rigs(self, takes: Iterable[Take]) -> None:
        """Let control rigs be played as lighter copies, for a caller that checks the result and wants `takes`."""
        if self._of_all:
            self._of_all.allow_light_rigs({take: self._frames(take)[0] for take in takes})

    def drops_light_rigs(self, take: Take) -> bool:
        """Tell whether light rigs play a take otherwise than the whole rigs do, and if so use them no more."""
        if not (self._of_all and self._of_all.has_light_rigs):
            return False
        frames, _ = self._frames(take)
        light, whole = self._of_all.sample(take, frames, may_step=True), self._step(take, frames)
        if light is None or all(is_same_pose(light.bones[bone], whole.bones[bone]) for bone in whole.bones):
            return False
        self._of_all.drop_light_rigs()
        return True

    def sample(self, take: Take, meshes: Sequence[str] = (), on_frame: OnFrame | None = None) -> TakeSamples:
        """Return a take on the frames that `sample_frames` picks. The other arguments are those of `play`."""
        frames, before_jump = self._frames(take)
        samples = self.play(take, frames, meshes, on_frame)
        return _with_sudden_hiding(replace(samples, before_jump=before_jump, keyed=self._keyed_by(take)))

    def play(self, take: Take, frames: Floats, meshes: Sequence[str], on_frame: OnFrame | None) -> TakeSamples:
        """Return a take on these frames, from its curves alone where that is enough.

        The `meshes` are evaluated along the way, for `on_frame` to read. A control rig then has to be played only once.
        """
        stepped = self._step(take, frames, meshes, on_frame) if meshes else None
        computed = self._of_actor and self._of_actor.sample(take, frames, may_step=not meshes)
        if computed and self._of_all:
            return computed
        stepped = stepped or self._step(take, frames)
        return replace(stepped, bones=stepped.bones | computed.bones) if computed else stepped

    def _frames(self, take: Take) -> tuple[Floats, Bools]:
        if take not in self._sample_frames:
            self._sample_frames[take] = sample_frames(take, self._stage.keyed, not self._simulate)
        return self._sample_frames[take]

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
        poses = {name: np.empty((len(frames), len(bones), 4, 4), np.float32) for name, bones in self._bones.items()}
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
                        rig = ob.evaluated_get(depsgraph)
                        if name not in rows:
                            order = {name_of(bone): row for row, bone in enumerate(rig.pose.bones)}
                            rows[name] = [order[bone] for bone in self._bones[name]]
                        poses[name][number] = pose_of(rig)[rows[name]]
                weights.append(self._read_weights(depsgraph))
                visible.append(self._read_visibility(depsgraph))
                materials.append({key: value.read(depsgraph) for key, value in self._material_values.items()})
        bones: dict[ObjectOrBone, Floats] = {}
        for name, matrices in poses.items():
            bones |= by_bone(name, self._bones[name], matrices)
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

    def _bone_motion(self, names: list[str]) -> BoneMotion | None:
        """Return what samples these of the recorded objects faster, if only bone keys can change them."""
        stage = self._stage
        if self._hiding.keys() & names or self._material_values or self._simulate or stage.in_own_scene:
            return None
        if any(stage.keyed.paths(keys) for name, keys in self._shape_keys.items() if name in names):
            return None
        motion = BoneMotion(self._evaluator, names, self._bones, self._still)
        return motion if motion.is_possible else None


def _stacked(by_frame: list[dict[Any, Any]]) -> dict[Any, Any]:
    """Turn a table for each frame into one table of arrays over the frames."""
    return {key: np.array([values[key] for values in by_frame]) for key in by_frame[0]}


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
