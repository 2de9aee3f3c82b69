"""Takes one clip through the steps that bake, reduce and check it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial

import numpy as np

from ..core.arrays import Bools, Floats
from ..core.model import Model
from ..core.problem import KitbakeError, Problem
from ..formats.compression.compress import MESH_SHARE, Precision
from ..formats.gltf.read import read_model
from ..formats.gltf.write import MAX_GLB_BYTES
from ..formats.index import ClipEntry, EventEntry, Index
from ..scene.samples import RestMesh, TakeSamples
from .actor_compression import ActorCompression
from .bake.bone_clip import bone_clip, item_tracks
from .bake.frame_clip import frame_clip
from .bake.loops import Looping, choose_looping, loop_travel
from .bake.mesh_recorder import MeshRecording, Recording, record_meshes
from .bake.model_builder import ModelBuilder, plain_builder
from .bake.pose_take import PosedTake, clip_mask, pose_as_exported, pose_take
from .cache.build_record import ClipBuildRecord
from .check.measure_error import ClipCheck
from .check.reference_player import ReferencePlayer
from .engines import engine_named
from .fit.fitted_clip import FittedClip
from .output.actor_folder import ActorFolder
from .output.index_builder import without_tracks
from .output.write_files import precision_for, write_glb
from .plan.joint_reach import JointReach
from .plan.plan import Plan
from .plan.sampled_asset import TakeReader
from .report import MeshError
from .settings import Settings
from .skeleton.world_transforms import sources_of

# Shares of the tolerance that keys may cost: first, and where the mesh itself has turned out to need the rest.
_MOST_BUDGET, _LEAST_BUDGET = 0.85, 0.05
_BUDGET_AFTER_A_MISS = 0.3
_FOR_ITEM_TRACKS = 0.1  # Their error comes on top of the actor's.
_ROUNDED = 0.97  # What rounding leaves of the tolerance, to the fit and the keys together.
_FOR_ROUNDING_KEYS = 0.35  # The part of the keys' share that goes to compression, and not to dropping them.
_LARGE_BYTES = 64 << 20


class ClipExporter:
    """A clip exporter stages the files of an actor's clips, under the names that `index` gives them.

    It takes the tracks that turn out to move nothing out of its `index`. `finer` is that of its `compression`.
    """

    def __init__(
        self,
        builder: ModelBuilder,
        reader: TakeReader,
        index: Index,
        folder: ActorFolder,
        finer: Mapping[str, int] | None = None,
    ) -> None:
        self._builder = builder
        self._plan = builder.plan
        self._settings = builder.settings
        self._reader = reader
        self.index = index
        self._folder = folder
        self._still = pose_take(self._plan, self._plan.asset.still)
        self._model_files: dict[str, str | None] = {item.file: name for name, item in index.items.items()}
        self._model_files[index.model] = None
        self._models: dict[str, Model] = {}
        self.compression = ActorCompression(builder, finer or {})

    def precision_of(self, file: str) -> Precision | None:
        """Return how to compress the model's or an item's file, if at all."""
        return self.compression.of_model(self._model_files[file])

    def refuse_too_large(self, clip: str) -> None:
        """Raise KitbakeError if the clip's mesh frames may not fit in a .glb file, before time is spent on them."""
        take = self._plan.asset.takes[clip]
        frames = take.end - take.start + 1
        for meshes in self._mesh_frame_files(clip).values():
            moving = [mesh for mesh in meshes if self._may_change_shape(mesh, clip)]
            vertices = sum(len(self._builder.layouts[mesh.name].vertices) for mesh in moving)
            size = vertices * frames * (12 if self._settings.compact and not self._settings.compress else 24)
            if size > MAX_GLB_BYTES:
                cause = f"{frames:,.0f} frames of {vertices:,} vertices take {size / 2**30:.1f} GB; a .glb holds 4 GB."
                remedy = f"Cut the clip in parts. {_fewer_frames(self._settings)}"
                raise KitbakeError("too-large", f"{self.index.name}.{clip}", cause, remedy)

    def export(
        self, clip: str, fitted: FittedClip, say: Callable[[str], None], *, may_keep: bool = False
    ) -> tuple[ClipEntry, ClipBuildRecord]:
        """Stage the clip's files, and return its entry and what the check found. The model has to be staged already.

        With `may_keep`, a bone clip's file in the folder stays if all is within the tolerance with it.
        """
        plan, settings, take = self._plan, self._settings, self._plan.asset.takes[clip]
        keyed = _posed(plan, fitted.motion, settings, clip)
        posed = self._on_own_samples(clip, keyed)
        with self._recordings(clip, say) as recordings:
            deformed = (own for own in fitted.measured.values() if plan.traits.may_deform(own.mesh, clip))
            deciding: list[Recording] = [*recordings.values(), *deformed]
            looping = choose_looping(plan, clip, posed, deciding, blends_seam=bool(settings.blend_seam))
            if looping.loops:
                fitted = self._closed_seam(posed, fitted, recordings)
            errors = self._bake_and_check(clip, posed, keyed, fitted, recordings, may_keep)
            # A clip that is off moves in Blender, and its warning says why.
            is_still = not errors[0].cause and self._is_still(posed, fitted, recordings.values())
        problems = (*self._size_problems(clip), *_layout_problems(clip, recordings.values()))
        problems += tuple(self._reader.still_problems(clip) if is_still else ())

        fps = plan.rest.fps
        entry = replace(
            self.index.clips[clip],
            action=take.action,
            frames=(_plain(take.start), _plain(take.end)),
            fps=fps,
            duration=(take.end - take.start) / fps,
            loop=looping.loops,
            loop_why=looping.why,
            error_mm=errors[0].mm,
            mask=clip_mask(plan, posed, self._still),
            events=tuple(EventEntry(name, (frame - take.start) / fps) for name, frame in take.events),
            root_motion=posed.root_motion,
            extras=take.extras or None,
        )
        worth_keeping = (errors[0], *(error for error in errors[1:] if error.cause))
        return entry, ClipBuildRecord(misses=worth_keeping, problems=problems)

    def export_items(self, clip: str, fitted: FittedClip, say: Callable[[str], None]) -> list[MeshError]:
        """Stage what the items have for a clip that the folder holds, and return their errors, the worst first."""
        entry = self.index.clips[clip]
        keyed = pose_as_exported(self._plan, fitted.motion, entry)
        posed = self._on_own_samples(clip, keyed)
        with self._recordings(clip, say) as recordings:
            if entry.loop:
                fitted = self._closed_seam(posed, fitted, recordings)
            in_memory = self._stage_frames_and_tracks(clip, posed, keyed, fitted, recordings)
            return self._check(clip, posed, fitted, recordings, in_memory)

    def _on_own_samples(self, clip: str, keyed: PosedTake) -> PosedTake:
        """Leave out the samples that the fit has added between frames. They get keys, and have no other say."""
        own = np.searchsorted(keyed.motion.frames, self._reader.motion(clip).frames)
        return keyed if len(own) == len(keyed.seconds) else keyed.at(own)

    def _recordings(self, clip: str, say: Callable[[str], None]) -> AbstractContextManager[dict[str, MeshRecording]]:
        framed = [mesh for meshes in self._mesh_frame_files(clip).values() for mesh in meshes]
        return record_meshes(self._builder, self._reader, clip, framed, say)

    def _closed_seam(self, posed: PosedTake, fitted: FittedClip, recordings: Mapping[str, MeshRecording]) -> FittedClip:
        """Blend the end of a loop's simulations into their start, if the settings ask for that."""
        if not (frames := self._settings.blend_seam):
            return fitted
        travel = loop_travel(self._plan, posed)
        for recording in recordings.values():
            recording.close_seam(frames, travel)
        return fitted.with_closed_seam(frames)

    def _bake_and_check(
        self,
        clip: str,
        posed: PosedTake,
        keyed: PosedTake,
        fitted: FittedClip,
        recordings: Mapping[str, MeshRecording],
        may_keep: bool,
    ) -> list[MeshError]:
        entry, plan, compress = self.index.clips[clip], self._plan, self._settings.compress
        in_memory = self._stage_frames_and_tracks(clip, posed, keyed, fitted, recordings)
        check = partial(self._check, clip, posed, fitted, recordings, in_memory)
        if entry.mode == "frames":
            return check()
        if may_keep and not (errors := check())[0].cause:
            return errors

        def attempt(share: float, reach: JointReach) -> list[MeshError]:
            budget = share * plan.tolerance
            if compress:  # Its file does not hold the very numbers of the tracks.
                rounding = _FOR_ROUNDING_KEYS * budget
                file = bone_clip(self._builder, clip, keyed, budget - rounding, fitted.correctives, reach)
                write_glb(self._folder, entry.file, file, self.compression.of_bone_clip(rounding, keyed, fitted, reach))
            else:
                in_memory[entry.file] = bone_clip(self._builder, clip, keyed, budget, fitted.correctives, reach)
            return check()

        share = _budget(fitted.error / plan.tolerance, MESH_SHARE if compress else 0.0)
        errors = attempt(share, plan.reach)
        of_items = {mesh for item in plan.items.values() for mesh in item.meshes}
        if any(error.cause and error.mesh in of_items for error in errors):
            errors = attempt(share, plan.worn_reach)
        if any(1 < error.mm / self.index.tolerance_mm < 1 + share for error in errors):  # More keys may help.
            errors = attempt(_LEAST_BUDGET, plan.worn_reach)
        if not compress:
            write_glb(self._folder, entry.file, in_memory[entry.file])
        return errors

    def _stage_frames_and_tracks(
        self, clip: str, posed: PosedTake, keyed: PosedTake, fitted: FittedClip, recordings: Mapping[str, MeshRecording]
    ) -> dict[str, Model]:
        """Stage all of a clip's files but a bone clip's own, and return those that need not be read back."""
        in_memory: dict[str, Model] = {}
        for file, meshes in self._mesh_frame_files(clip).items():
            in_memory[file] = frame_clip(self._builder, clip, posed, [recordings[mesh.name] for mesh in meshes])
            precision = self.compression.of_mesh_frames()
            # Compact and compressed meshes do not hold the very numbers of their files.
            is_rounded = self._settings.compact or precision
            write_glb(self._folder, file, in_memory.pop(file) if is_rounded else in_memory[file], precision)
        budget, still = _FOR_ITEM_TRACKS * self._plan.tolerance, []
        for name in self._plan.items:
            if clip in (files := self.index.items[name].tracks or {}):
                if model := item_tracks(self._builder, clip, name, keyed, budget, fitted.correctives):
                    write_glb(self._folder, files[clip], model, precision_for(self._settings))
                else:
                    still.append(name)
        self.index = without_tracks(self.index, clip, still)
        return in_memory

    def _check(
        self,
        clip: str,
        posed: PosedTake,
        fitted: FittedClip,
        recordings: Mapping[str, MeshRecording],
        in_memory: Mapping[str, Model],
    ) -> list[MeshError]:
        player = ReferencePlayer(self.index, lambda file: in_memory.get(file) or self._read(file), clip, posed.seconds)
        check = ClipCheck(
            self._builder, self._reader, clip, posed, player, with_copies=False, rounding=self._rounding(clip, player)
        )
        check.joints(with_mesh_nodes=self.index.clips[clip].mode == "bones")
        check.recordings(recordings.values())
        check.measured(fitted.measured.values())
        recorded = {*recordings, *fitted.measured}
        check.likely_frames([mesh for mesh in self._plan.meshes_in(clip) if mesh.name not in recorded])
        return check.errors(recordings, fitted.shortfalls)

    def _rounding(self, clip: str, player: ReferencePlayer) -> float:
        """Return the most metres that compressing the model and the items costs in a clip."""
        if not self._settings.compress:
            return 0.0
        shown = {mesh.item for mesh in self._plan.meshes_in(clip)}
        played = {file: player.played(item) for file, item in self._model_files.items() if item in shown}
        # Mesh frames play in place of a model's or an item's file.
        own = {self._model_files[file] or "": p for file, p in played.items() if p.model is self._models.get(file)}
        return self.compression.rounding_in(own)

    def _read(self, file: str) -> Model:
        """Read a staged file. The model and the items serve all clips, so they are kept, with fewer vertices."""
        if file not in self._model_files:
            return read_model(self._folder.path_of(file))
        if file not in self._models:
            model = read_model(self._folder.path_of(file))
            own = (mesh.name for mesh in self._plan.rest.meshes_of(self._model_files[file]))
            layouts = {self._builder.node_names[mesh]: self._builder.layouts[mesh] for mesh in own}
            named = ((model.skeleton.names[mesh.node], mesh) for mesh in model.meshes)
            meshes = (layouts[node].without_copies(mesh) for node, mesh in named if node in layouts)
            self._models[file] = replace(model, meshes=tuple(meshes))
        return self._models[file]

    def _mesh_frame_files(self, clip: str) -> dict[str, list[RestMesh]]:
        """Return the clip's files that hold mesh frames, with their meshes."""
        items, entry = self.index.items, self.index.clips[clip]
        files = {(items[name].clips or {})[clip]: name for name in self._plan.framed_items(clip)}
        owners = files | ({entry.file: None} if self._plan.clip_modes[clip] == "frames" else {})
        return {file: self._plan.rest.meshes_of(item) for file, item in owners.items()}

    def _may_change_shape(self, mesh: RestMesh, clip: str) -> bool:
        is_skinned = len(sources_of(self._plan.rest, mesh)) > 1
        return is_skinned or bool(mesh.shape_keys) or self._plan.traits.may_deform(mesh, clip)

    def _is_still(self, posed: PosedTake, fitted: FittedClip, recordings: Iterable[MeshRecording]) -> bool:
        """Tell whether all that the clip's files hold is the same on every sample."""
        motion = posed.motion
        values = [posed.matrices, posed.to_model, *motion.shape_keys.values(), *motion.visible.values()]
        values += self._builder.animated_materials(motion).values()
        values += (own.values for own in fitted.correctives.values())
        return all(map(_is_constant, values)) and all(recording.is_still for recording in recordings)

    def _size_problems(self, clip: str) -> tuple[Problem, ...]:
        size = sum(self._folder.path_of(file).stat().st_size for file in self._mesh_frame_files(clip))
        if size <= _LARGE_BYTES:
            return ()
        cause = f"Its mesh frames take {size / 1e6:.0f} MB."
        return (Problem("large-clip", f"{self.index.name}.{clip}", cause, _fewer_frames(self._settings)),)


def planned_loopings(plan: Plan, reader: TakeReader, settings: Settings, clips: Iterable[str]) -> dict[str, Looping]:
    """Return what an export would decide of whether each clip loops, and write nothing."""
    builder, loopings = None, {}
    for clip in clips:
        posed = _posed(plan, reader.motion(clip), settings, clip)
        looping = choose_looping(plan, clip, posed, (), blends_seam=False)
        # Only mesh frames, and correctives that stand for them, can still speak against a loop that nobody has chosen.
        meshes = plan.rest.meshes_of(None)
        if plan.clip_modes[clip] == "bones":
            meshes = [mesh for mesh in meshes if settings.correctives and plan.traits.may_deform(mesh, clip)]
        if looping.loops and meshes and not plan.asset.takes[clip].loop:
            builder = builder or plain_builder(plan, settings)
            with record_meshes(builder, reader, clip, meshes, lambda _: None) as recordings:
                looping = choose_looping(plan, clip, posed, recordings.values(), blends_seam=bool(settings.blend_seam))
        loopings[clip] = looping
    return loopings


def _fewer_frames(settings: Settings) -> str:
    """Return the remedy for mesh frames that take too much room."""
    if engine_named(settings.engine).allows("compact", True):
        return "Use fewer vertices or frames, put only the part that needs it in an item, or export with Compact."
    return "Use fewer vertices or frames, or put only the part that needs it in an item."


def _budget(fit_error: float, mesh_rounding: float) -> float:
    """Return the share of the tolerance that keys may cost, given the shares that the fit and compression take."""
    if fit_error > 1:  # No keys would save it.
        return _BUDGET_AFTER_A_MISS
    return float(np.clip(_ROUNDED - mesh_rounding - fit_error, _LEAST_BUDGET, _MOST_BUDGET - mesh_rounding))


def _layout_problems(clip: str, recordings: Iterable[MeshRecording]) -> Iterator[Problem]:
    for recording in recordings:
        if any(frame.layout.has_lost_layout for frame in recording.frames):
            name = recording.mesh.name
            cause = (
                f"Its textures were baked for its faces at rest, and show one colour where '{clip}' has other faces."
            )
            remedy = "Have its material read images by a UV map, or take its colours from an attribute."
            yield Problem("material-nodes", name, cause, remedy, object=name)


def _posed(plan: Plan, motion: TakeSamples, settings: Settings, clip: str) -> PosedTake:
    chosen = plan.asset.takes[clip].root_motion
    root_motion = (settings.root_motion or settings.in_place) if chosen is None else chosen
    return pose_take(plan, motion, root_motion=root_motion, in_place=settings.in_place)


def _is_constant(values: Floats | Bools) -> bool:
    # Most clips have moved by their middle, which saves looking at the rest.
    return all(np.allclose(values[0], others, rtol=0, atol=1e-5) for others in (values[len(values) // 2], values))


def _plain(frame: float) -> float:
    """Return a whole frame as an integer, which the index writes without a decimal point."""
    return int(frame) if frame % 1 == 0 else float(frame)
