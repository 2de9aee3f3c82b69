"""Playing a take and recording everything but meshes."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from typing import Any

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ...core.arrays import Bools, Floats
from ..animation.keyed_channels import bone_of
from ..animation.pose_from_curves import DirectRig
from ..animation.sample_frames import sample_frames
from ..assets import Take
from ..blender.dependencies import animation_of
from ..blender.temporary_data import TEMPORARY, temporary_object, transform_watcher
from ..blender.text import name_of
from ..materials.animated_values import animatable_values
from ..samples import ObjectOrBone, RestState, TakeSamples
from ..staging import simulation_caches as simulation
from . import mesh_data as geometry
from .evaluator import Evaluator

_INSTANT = 2.0**-12  # Of a frame.


class TakeSampler:
    def __init__(self, cast: Evaluator, survey: RestState, anchors: Iterable[ObjectOrBone]) -> None:
        """`anchors` are the objects and bones to record."""
        self._cast, self._stage = cast, cast.stage
        keyed = cast.stage.keyed
        anchors = list(dict.fromkeys(anchors))
        self._objects = {anchor.object: cast.objects[anchor.object] for anchor in anchors}
        self._bones: dict[str, list[str]] = {}
        for anchor in anchors:
            if anchor.bone:
                self._bones.setdefault(anchor.object, []).append(anchor.bone)
        morphing = [part.name for part in survey.meshes.values() if part.shape_keys]
        self._keys = {name: cast.objects[name].data.shape_keys for name in morphing}
        self._hiding = {part.name: part.visibility for part in survey.meshes.values() if part.visibility}
        self._values = {
            (number, value.pointer): value
            for material, (number, _) in cast.materials.items()
            if keyed.paths(material) or keyed.paths(material.node_tree)
            for value in animatable_values(material)
            if any(path in keyed.paths(datablock) for datablock, path in value.channels)
        }
        self._simulate = any(_rides_simulation(ob, cast.stage.simulated) for ob in cast.objects.values())
        self._shown = self._stand_ins()
        self._may_compute = self._only_bones_move()
        self._direct: dict[str, DirectRig] | None = None
        self._still = self._step(None, np.array([take.start for take in cast.stage.asset.takes[:1]] or [1.0]))

    def _stand_ins(self) -> list[Object]:
        """What a scene needs in it so that everything recorded is evaluated, but no modifier."""
        journal = self._stage.journal
        shown = [transform_watcher(journal, list(self._objects.values())), *(self._objects[n] for n in self._bones)]
        shown += [temporary_object(journal, self._cast.objects[name].data) for name in self._keys]
        if self._values:
            palette = journal.temporary(bpy.data.meshes.new(TEMPORARY))
            for material in self._cast.materials:
                palette.materials.append(material)
            shown.append(temporary_object(journal, palette))
        return shown + self._cast.shown(list(self._hiding))

    def still(self) -> TakeSamples:
        """The asset with no take, on one frame."""
        return self._still

    def sample(self, take: Take) -> TakeSamples:
        frames, before_jump = sample_frames(take, self._stage.keyed, not self._simulate)
        motion = self._compute(take, frames) or self._step(take, frames)
        arrays = (motion.objects, motion.bones, motion.shape_keys, motion.visible, motion.materials)
        return _with_sudden_hiding(TakeSamples(frames, before_jump, *arrays, self._keyed_by(take)))

    def _keyed_by(self, take: Take) -> frozenset[ObjectOrBone]:
        keyed, found = self._stage.keyed, set()
        for name, ob in self._objects.items():
            found |= {
                ObjectOrBone(name, bone_of(path) or "") for path in keyed.paths_in(take, ob) if not path.startswith("[")
            }
        found |= {ObjectOrBone(name) for name, keys in self._keys.items() if keys and keyed.paths_in(take, keys)}
        return frozenset(found)

    def _step(self, take: Take | None, frames: Floats) -> TakeSamples:
        self._stage.play(take)
        objects = {name: np.empty((len(frames), 4, 4), np.float32) for name in self._objects}
        poses = {name: np.empty((len(frames), len(bones), 16), np.float32) for name, bones in self._bones.items()}
        rows: dict[str, list[int]] = {}
        extras = []
        with closing(self._stage.steps(self._shown, frames.tolist(), self._simulate)) as steps:
            for number, depsgraph in enumerate(steps):
                for name, ob in self._objects.items():
                    evaluated = ob.evaluated_get(depsgraph)
                    objects[name][number] = evaluated.matrix_world
                    if name in poses:
                        bones = evaluated.pose.bones
                        if name not in rows:
                            order = {name_of(bone): row for row, bone in enumerate(bones)}
                            rows[name] = [order[bone] for bone in self._bones[name]]
                        poses[name][number] = geometry.read(bones, "matrix", 16).take(rows[name], axis=0)
                extras.append(self._read_values(depsgraph))
        shape_keys, visible, materials = (
            {k: np.array([e[i][k] for e in extras]) for k in extras[0][i]} for i in range(3)
        )
        bones = self._by_anchor({name: m.reshape(len(frames), -1, 4, 4).swapaxes(2, 3) for name, m in poses.items()})
        finite = {name: np.nan_to_num(matrices, posinf=0, neginf=0) for name, matrices in objects.items()}
        return TakeSamples(frames, np.zeros(len(frames), bool), finite, bones, shape_keys, visible, materials)

    def _by_anchor(self, poses: dict[str, Floats]) -> dict[ObjectOrBone, Floats]:
        clean = {
            name: np.nan_to_num(m.astype(np.float32, order="F"), copy=False, posinf=0, neginf=0)
            for name, m in poses.items()
        }
        return {
            ObjectOrBone(n, bone): clean[n][:, i] for n, bones in self._bones.items() for i, bone in enumerate(bones)
        }

    def _read_values(self, depsgraph: Depsgraph) -> tuple[dict[Any, Any], ...]:
        weights = {}
        for name, keys in self._keys.items():
            blocks = keys.evaluated_get(depsgraph).key_blocks
            weights[name] = (geometry.read(blocks, "value") * ~geometry.read(blocks, "mute", dtype=bool))[1:]
        objects = self._cast.objects
        visible = {n: not getattr(objects[n].evaluated_get(depsgraph), path) for n, path in self._hiding.items()}
        return weights, visible, {key: value.read(depsgraph) for key, value in self._values.items()}

    def _only_bones_move(self) -> bool:
        """Whether only bone keys can move anything that is recorded, and no object rides on a bone."""
        stage = self._stage
        if self._hiding or self._values or self._simulate or stage.in_own_scene:
            return False
        if any(stage.keyed.paths(keys) for keys in self._keys.values()):
            return False
        for name, ob in self._objects.items():
            chain = [ob]
            while chain[-1].parent:
                chain.append(chain[-1].parent)
            if any(link.constraints or (link.parent and link.parent_type != "OBJECT") for link in chain):
                return False
            posed = {self._objects[name] for name in self._bones}
            if any(stage.keyed.paths(link) for link in chain if link not in posed):
                return False
            if name in self._bones and ob not in stage.keyed.by_datablock and animation_of(ob):
                return False
        return True

    def _compute(self, take: Take, frames: Floats) -> TakeSamples | None:
        """From the curves alone, where that is sure to equal stepping."""
        if not self._may_compute or any(binding.nla_tracks for binding in take.bindings):
            return None
        if self._direct is None:
            self._stage.play(None)
            self._direct = {name: DirectRig(self._objects[name], bones) for name, bones in self._bones.items()}
        keyed, poses = self._stage.keyed, {}
        curves = {b.datablock: keyed.curves(b.action, b.action_slot) for b in take.bindings if b.action}
        for name, rig in self._direct.items():
            ob = self._objects[name]
            moves_itself = any(bone_of(path) is None for path in keyed.paths(ob))
            matrices = None if moves_itself else rig.pose_matrices(curves.get(ob), frames)
            if matrices is None:
                return None
            poses[name] = matrices
        objects, weights = _held(self._still.objects, len(frames)), _held(self._still.shape_keys, len(frames))
        return TakeSamples(frames, np.zeros(len(frames), bool), objects, self._by_anchor(poses), weights)


def _held(values: dict[str, Floats], count: int) -> dict[str, Floats | Bools]:
    return {name: np.broadcast_to(value, (count, *value.shape[1:])) for name, value in values.items()}


def _rides_simulation(ob: Object, simulated: list[Object]) -> bool:
    """Whether a simulation may move the object or its bones, and not only its vertices."""
    if not simulated:
        return False
    owners = (ob, *(ob.pose.bones if ob.pose else ()))
    targets = [getattr(constraint, "target", None) for owner in owners for constraint in owner.constraints]
    if ob.parent_type in ("VERTEX", "VERTEX_3"):
        targets.append(ob.parent)
    return any(map(simulation.is_falling, simulated)) or any(target in simulated for target in targets)


def _with_sudden_hiding(motion: TakeSamples) -> TakeSamples:
    """Where a driver shows or hides a mesh no key marks the jump, and the mesh would grow over a whole frame."""
    flips = np.zeros(len(motion.frames) - 1, bool)
    for shown in motion.visible.values():
        flips |= shown[1:] != shown[:-1]
    after = np.flatnonzero(flips & ~motion.before_jump[:-1]) + 1
    if not len(after):
        return motion
    samples = np.arange(len(motion.frames))
    later, earlier = np.insert(samples, after, after), np.insert(samples, after, after - 1)
    return replace(
        motion,
        frames=np.insert(motion.frames, after, motion.frames[after] - _INSTANT),
        before_jump=np.insert(motion.before_jump, after, True),
        objects={name: values[later] for name, values in motion.objects.items()},
        bones={bone: values[later] for bone, values in motion.bones.items()},
        shape_keys={name: values[later] for name, values in motion.shape_keys.items()},
        materials={key: values[later] for key, values in motion.materials.items()},
        visible={name: values[earlier] for name, values in motion.visible.items()},
    )
