"""The step that checks: it measures how far the written files are from Blender."""

from collections.abc import Container, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...core.affine import ROUNDING, box_of, lengths, max_distance, select, transformed
from ...core.arrays import Floats, Ints
from ...scene.samples import RestMesh
from ..bake.mesh_recorder import MeshRecording, mesh_samples
from ..bake.model_builder import ModelBuilder
from ..bake.pose_take import PosedTake
from ..engines import engine_named
from ..fit.fitted_clip import MeasuredMesh
from ..mesh.mesh_fit import Shortfall
from ..plan.sampled_asset import TakeReader
from ..report import MeshError, in_mm
from .covering_frames import covering_samples, departures_from_rest
from .diagnose import Diagnosis, Evidence, diagnose
from .hausdorff import hausdorff_distance
from .likely_frames import lost_weight_errors, most_bent, most_mixed
from .reference_player import ReferencePlayer

_CHEAP = 100_000  # Vertices times frames, up to which a doubtful mesh is checked on every frame.
_DOUBTFUL_FRAMES = 4
_WORST_FRAMES = 3
_FAR = 1e6  # Metres. It stands for distances that are not finite.
_NEAR_MISS = 0.3  # The share of the tolerance, beyond the joints' error, from which every frame has to be looked at.


class _Worst(NamedTuple):
    distance: float
    sample: int


class ClipCheck:
    """A clip check compares a player with Blender, as much as it is asked to, and keeps each mesh's largest distance.

    Pass `with_copies=False` where the played model and items have only the distinct vertices of their layouts.
    `rounding` is the most metres that compressing those may cost in this clip.
    """

    def __init__(
        self,
        builder: ModelBuilder,
        reader: TakeReader,
        clip: str,
        posed: PosedTake,
        player: ReferencePlayer,
        *,
        with_copies: bool = True,
        rounding: float = 0.0,
    ) -> None:
        self._builder = builder
        self._plan = builder.plan
        self._reader = reader
        self._clip = clip
        self._posed = posed
        self._player = player
        self._with_copies = with_copies
        self._worst: dict[str, _Worst] = {}
        self._rounding = rounding
        self._joint_errors = np.zeros(len(posed.seconds))  # By sample.
        self._joint_error = 0.0
        self._rebuilt: set[str] = set()  # Meshes that were off while their topology was not the model's.

    def joints(self, *, with_mesh_nodes: bool) -> None:
        """Compare the outermost points of every node on every sample. Mesh frames move meshes' nodes otherwise."""
        tree, reach, actor = self._plan.tree.shared, self._plan.worn_reach, self._player.actor
        written = {0: 0}  # From logical nodes to those of the file, which may lack some.
        for number in self._plan.measured_nodes():
            node = tree.logical[number]
            if (with_mesh_nodes or node.kind != "mesh") and tree.name(node.key) in actor.model.skeleton.index:
                written[number] = actor.model.skeleton.index[tree.name(node.key)]
        numbers = list(written)
        played = select(actor.matrices, np.array([*written.values()]))
        distances = max_distance(played, select(self._posed.matrices, tree.inner[numbers]), reach.points[numbers])
        sample, column = np.unravel_index(distances.argmax(), distances.shape)
        self._joint_errors = distances.max(axis=1)
        self._joint_error = float(distances[sample, column])
        self._note(reach.farthest_meshes[numbers[column]], self._joint_error, int(sample))

    def recordings(self, recordings: Iterable[MeshRecording]) -> None:
        """Compare meshes on all the frames that were recorded, which needs no second run of Blender."""
        for recording in recordings:
            for number, sample in enumerate(recording.samples.tolist()):
                matrix, positions, _ = recording.shape(number)
                self._compare(recording.mesh, sample, matrix, positions, in_order=True)

    def measured(self, meshes: Iterable[MeasuredMesh]) -> None:
        """Compare the meshes that the fit has recorded, wherever what it has left and the keys could add up to a miss.

        Call `joints` first.
        """
        for own in meshes:
            written, room = self._written_vertices(own.mesh), self._plan.tolerance - self._joint_error - self._rounding
            is_chosen = np.full(len(own.samples), len(own.samples) * len(written) <= _CHEAP)
            is_chosen[np.argsort(-own.errors, kind="stable")[:_WORST_FRAMES]] = True
            is_chosen |= np.isin(own.samples, [*covering_samples(self._departures, own.samples[is_chosen])])
            is_chosen |= np.isin(own.samples, self._rounded_samples())
            if own.errors.max() <= self._plan.tolerance:
                is_chosen |= own.errors > room
            for number in np.flatnonzero(is_chosen).tolist():
                matrix, positions, _ = own.shape(number)
                self._compare(own.mesh, int(own.samples[number]), matrix, positions[written], in_order=True)

    def likely_frames(self, meshes: Sequence[RestMesh]) -> None:
        """Compare Blender's own meshes where they are most likely to be off, and everywhere if that comes close."""
        # The joints of the actor tell nothing of an item's own tracks.
        items = self._player.items_with_tracks
        unknown = [m for m in meshes if self._may_deform(m) or self._plan.lacks_joints(m) or m.item in items]
        self.every_frame(unknown)
        meshes = [mesh for mesh in meshes if mesh not in unknown]
        if not meshes:
            return
        motion, tolerance = self._posed.motion, self._plan.tolerance
        all_samples = range(len(motion.frames))

        bends, bent_samples = most_bent(self._plan.tree, self._posed)
        lost = {mesh: lost_weight_errors(self._builder, self._posed, mesh) for mesh in meshes}
        first_samples = {int(errors.argmax()) for errors in lost.values() if errors.max() > tolerance / 20}
        first_samples = covering_samples(self._departures, first_samples or {bent_samples[0]})
        self._on_samples(meshes, {*first_samples, *self._rounded_samples()})
        for mesh in (mesh for mesh in meshes if mesh.visibility):
            self._on_samples([mesh], [int((bends * motion.visible[mesh.name]).argmax())])
        mixed = {mesh: sample for mesh in meshes if (sample := most_mixed(mesh, motion)) is not None}
        self._on_samples(list(mixed), mixed.values())

        doubtful = [mesh for mesh in meshes if mesh.skinning_limits]
        if len(all_samples) * sum(len(mesh.geometry.positions) for mesh in doubtful) <= _CHEAP:
            self._on_samples(doubtful, all_samples)
            doubtful = []
        self._on_samples(doubtful, set(bent_samples[:_DOUBTFUL_FRAMES]) - first_samples)

        near = min(self._joint_error + _NEAR_MISS * tolerance, 0.9 * tolerance)
        beyond = min(self._joint_error + _NEAR_MISS * tolerance, tolerance)
        uncertain = [mesh for mesh in meshes if mesh in doubtful or mesh in mixed or self._matters(lost[mesh])]
        close = [mesh for mesh in uncertain if near < self._worst[mesh.name].distance <= tolerance]
        # Where nothing that is known explains an error, nothing tells where it is worst.
        unexplained = [mesh for mesh in meshes if mesh not in uncertain and self._worst[mesh.name].distance > beyond]
        self._on_samples([*close, *unexplained], all_samples)

    def every_frame(self, meshes: Sequence[RestMesh], seam: int = 0) -> None:
        """Compare Blender's own meshes on every sample, but for a simulation's last `seam`, which were blended."""
        for is_simulated in (False, True):
            samples = mesh_samples(self._posed.motion, is_simulated=is_simulated)
            if is_simulated:
                samples = samples[: max(len(samples) - seam, 1)]
            self._on_samples([mesh for mesh in meshes if mesh.is_simulated == is_simulated], samples.tolist())

    def errors(self, with_mesh_frames: Container[str], shortfalls: Mapping[str, Shortfall]) -> list[MeshError]:
        """Return each mesh's largest distance, the worst first. Those past the tolerance have a cause."""
        errors = []
        for name, worst in sorted(self._worst.items(), key=lambda pair: -pair[1].distance):
            diagnosis = Diagnosis("", "")
            if worst.distance > self._plan.tolerance:
                diagnosis = self._diagnose(name, worst, name in with_mesh_frames, shortfalls.get(name))
            frame = round(float(self._posed.motion.frames[worst.sample]), 2)
            errors.append(MeshError(name, in_mm(worst.distance), frame, *diagnosis))
        return errors

    def _rounded_samples(self) -> list[int]:
        """Return where compression is likely to add up with the keys' error to the worst, or may to a miss."""
        if not self._rounding:
            return []
        ranked = np.argsort(-self._joint_errors, kind="stable")
        count = max(np.count_nonzero(self._joint_errors + self._rounding > self._plan.tolerance), _WORST_FRAMES)
        return ranked[:count].tolist()

    @cached_property
    def _departures(self) -> Floats:
        plan = self._plan
        return departures_from_rest(plan.rest, self._posed.motion, plan.asset.deforming_bones, 1000 * plan.tolerance)

    def _on_samples(self, meshes: Sequence[RestMesh], wanted: Iterable[int]) -> None:
        samples = sorted(set(wanted))
        if not meshes or not samples:
            return
        as_written = {mesh: self._written_vertices(mesh) for mesh in meshes}
        rebuilt: dict[RestMesh, Ints | None] = dict.fromkeys(meshes)  # The vertices in use, in another topology.
        with self._reader.mesh_frames(self._clip, meshes, self._posed.motion.frames[samples].tolist()) as frames:
            for sample, found in zip(samples, frames, strict=True):
                for mesh in meshes:
                    frame = found[mesh.name]
                    if (geometry := frame.new_geometry) is not None:
                        rebuilt[mesh] = None if geometry is mesh.geometry else np.unique(geometry.corner_vertices)
                    used = rebuilt[mesh]
                    positions = frame.positions.take(as_written[mesh] if used is None else used, axis=0)
                    self._compare(mesh, sample, frame.matrix, positions, in_order=used is None)

    def _written_vertices(self, mesh: RestMesh) -> Ints:
        layout = self._builder.layouts[mesh.name]
        return layout.vertices if self._with_copies else layout.vertices[layout.distinct]

    def _compare(self, mesh: RestMesh, sample: int, matrix: Floats, positions: Floats, *, in_order: bool) -> None:
        played = self._player.vertices(mesh.item, self._builder.node_names[mesh.name], sample)
        visible = self._posed.motion.visible.get(mesh.name)
        if visible is not None and not visible[sample]:  # It has to have shrunk into a point.
            distance = lengths(played - played.mean(axis=0)).max() if len(played) else 0.0
        else:
            expected = transformed(self._posed.to_model[sample] @ matrix, positions)
            distance = mesh_distance(played, expected, in_order=in_order)
        if not in_order and distance > self._plan.tolerance:
            self._rebuilt.add(mesh.name)
        self._note(mesh.name, distance, sample)

    def _note(self, name: str, distance: float, sample: int) -> None:
        distance = _FAR if np.isnan(distance) else min(distance, _FAR)
        if name not in self._worst or distance > self._worst[name].distance:
            self._worst[name] = _Worst(distance, sample)

    def _may_deform(self, mesh: RestMesh) -> bool:
        return mesh.is_simulated or self._plan.traits.may_deform(mesh, self._clip)

    def _matters(self, lost_weight_errors: Floats) -> bool:
        return bool(lost_weight_errors.max() > self._plan.tolerance / 5)

    def _diagnose(self, name: str, worst: _Worst, has_mesh_frames: bool, shortfall: Shortfall | None) -> Diagnosis:
        mesh = self._plan.rest.meshes.get(name)
        lacks_weights = mesh is not None and self._matters(lost_weight_errors(self._builder, self._posed, mesh))
        evidence = Evidence(
            mesh=mesh,
            is_rounding=worst.distance < ROUNDING * np.abs(self._posed.matrices[worst.sample, :, :3, 3]).max(),
            is_compression=self._rounding > max(worst.distance - self._plan.tolerance, self._plan.tolerance / 4),
            has_mesh_frames=has_mesh_frames,
            is_rigid=mesh is not None and mesh.item is not None and self._plan.items[mesh.item].kind == "rigid",
            lacks_joints=mesh is not None and self._plan.lacks_joints(mesh),
            may_deform=mesh is not None and self._may_deform(mesh),
            weight_limit=self._builder.settings.weights if lacks_weights else None,
            was_rebuilt=name in self._rebuilt,
            shortfall=shortfall if mesh in self._plan.bone_clip_meshes(self._clip) else None,
        )
        return diagnose(evidence, self._reader.has_dependency_cycle, engine_named(self._builder.settings.engine))


def mesh_distance(played: Floats, expected: Floats, *, in_order: bool) -> float:
    """Return the largest distance between two meshes' vertices, which with `in_order` should pair up one by one.

    Where only one of the two has any, it is the size of that one.
    """
    if not len(played) or not len(expected):
        return float(lengths(np.ptp(box_of(np.concatenate([played, expected])), axis=0)))
    if in_order and len(played) != len(expected):
        # Noise in Blender's normals can split a vertex in one run and not in the next. Its copies are neighbours.
        played, expected = (
            points[np.diff(points, axis=0, prepend=np.inf).any(axis=1)] for points in (played, expected)
        )
    if in_order and len(played) == len(expected):
        return float(lengths(played - expected).max())
    return hausdorff_distance(played, expected)
