"""One clip, from its take to checked files."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..core.affine import inverse, is_singular
from ..core.arrays import Floats
from ..core.model import Model
from ..core.problem import KitbakeError, Problem
from ..formats.gltf.read import read_model
from ..formats.gltf.write import MAX_GLB_BYTES, encode_glb
from ..formats.index import ClipEntry, Event, Index
from ..scene.samples import RestMesh
from .bake.bone_clip import bone_clip
from .bake.frame_clip import frame_clip, has_equal_meshes
from .bake.mesh_recorder import Recording, recorded
from .bake.model_builder import ModelBuilder
from .bake.pose_take import PosedTake, has_equal_ends, mask_of, pose_take, still_pose
from .cache.build_record import ClipBuildRecord
from .check.measure_error import Check
from .check.reference_player import ReferencePlayer
from .output.actor_folder import ActorFolder
from .plan.plan import Plan
from .plan.sampled_asset import SampledAsset
from .report import MeshError
from .skeleton.world_transforms import sources_of

# Shares of the tolerance that keys may cost: first, and where the mesh itself has turned out to need the rest.
_BUDGETS = (0.85, 0.05)
_LARGE_BYTES = 64 << 20
_FEWER_FRAMES = "Use fewer vertices or frames, put only the part that needs it in an item, or export with Compact."


class Baker:
    """`index` names the files. The model and the items have to be in the folder already."""

    def __init__(self, footage: SampledAsset, models: ModelBuilder, index: Index, folder: ActorFolder) -> None:
        self._footage, self._models, self._index, self._folder = footage, models, index, folder
        self._plan, self._settings = models.plan, models.settings
        self._still = still_pose(self._plan, footage.still)
        self._lasting: dict[str, Model | None] = dict.fromkeys((index.model, *(i.file for i in index.items.values())))

    def refuse_too_large(self, clip: str) -> None:
        take, parts = self._footage.takes[clip], self._plan.survey.meshes
        for names in self._framed(clip).values():
            moving = [name for name in names if self._may_deform(parts[name], clip)]
            vertices, frames = (
                sum(len(self._models.layouts[name].vertices) for name in moving),
                take.end - take.start + 1,
            )
            size = vertices * frames * (12 if self._settings.compact else 24)
            if size > MAX_GLB_BYTES:
                cause = f"{frames:,.0f} frames of {vertices:,} vertices take {size / 2**30:.1f} GB; a .glb holds 4 GB."
                raise KitbakeError(
                    "too-large", f"{self._index.name}.{clip}", cause, f"Cut the clip in parts. {_FEWER_FRAMES}"
                )

    def _may_deform(self, part: RestMesh, clip: str) -> bool:
        is_suspect = bool(part.extra_deformer) and f"steady:{part.name}" not in self._plan.facts.of[clip]
        return is_suspect or bool(part.shape_keys) or len(sources_of(self._plan.survey, part)) > 1

    def bake(self, clip: str) -> tuple[ClipEntry, ClipBuildRecord]:
        footage, plan, entry = self._footage, self._plan, self._index.clips[clip]
        take, framed = footage.takes[clip], self._framed(clip)
        posed = pose_take(plan, take, footage.motion(clip), self._settings)
        with recorded(footage, self._models, clip, [name for names in framed.values() for name in names]) as recordings:
            loop = self._loops(posed, recordings) if take.loop is None else take.loop
            if loop and recordings:
                travel = _travel(plan, posed)
                for recording in recordings.values():
                    recording.close_seam(self._settings.blend_seam, travel)
            # These hold the very numbers of their files, so they need not be read back. Compact meshes do not.
            in_memory: dict[str, Model] = {}
            for file, names in framed.items():
                own = [recordings[name] for name in names]
                in_memory[file] = frame_clip(self._models, clip, posed, own, self._settings.compact)
                self._write(file, in_memory.pop(file) if self._settings.compact else in_memory[file])
            for share in _BUDGETS:
                if entry.mode == "bones":
                    in_memory[entry.file] = bone_clip(self._models, clip, posed, share * plan.tolerance)
                    self._write(entry.file, in_memory[entry.file])
                misses = self._check(clip, posed, recordings, in_memory)
                if entry.mode != "bones" or not any(1 < m.mm / self._index.tolerance_mm < 1 + share for m in misses):
                    break
        fps = plan.survey.fps
        entry = replace(
            entry,
            action=take.action,
            frames=(_plain(take.start), _plain(take.end)),
            fps=fps,
            duration=(take.end - take.start) / fps,
            loop=bool(loop),
            error_mm=misses[0].mm,
            mask=mask_of(plan, posed, self._still),
            events=tuple(Event(name, (frame - take.start) / fps) for name, frame in take.events),
            root_motion=posed.root_motion,
            source=self._index.source,
            extras=take.extras or None,
        )
        footage.release(clip)
        told = (misses[0], *(miss for miss in misses[1:] if miss.cause))
        return entry, ClipBuildRecord(misses=told, problems=tuple(self._size_problems(clip)))

    def _framed(self, clip: str) -> dict[str, list[str]]:
        """The clip's files that hold mesh frames, and their meshes."""
        items = self._index.items
        files = {(items[item.name].clips or {})[clip]: list(item.parts) for item in self._plan.framed_items(clip)}
        if self._index.clips[clip].mode == "frames":
            files[self._index.clips[clip].file] = [part.name for part in self._plan.survey.meshes_of(None)]
        return files

    def _loops(self, posed: PosedTake, recordings: Mapping[str, Recording]) -> bool:
        """Items have no say: a cape that has not settled does not stop a walk from looping."""
        own = [
            r
            for r in recordings.values()
            if not r.part.item and not (r.part.is_simulated and self._settings.blend_seam)
        ]
        return has_equal_ends(self._plan, posed) and all(has_equal_meshes(r, posed, self._plan.tolerance) for r in own)

    def _write(self, file: str, model: Model) -> None:
        self._folder.stage(file, encode_glb(model))

    def _read(self, file: str) -> Model:
        if file not in self._lasting:
            return read_model(self._folder.path_of(file))
        model = self._lasting[file] or self._without_copies(read_model(self._folder.path_of(file)))
        self._lasting[file] = model
        return model

    def _without_copies(self, model: Model) -> Model:
        layouts = {node: self._models.layouts[part] for part, node in self._models.nodes.items()}
        return replace(
            model, meshes=tuple(layouts[model.skeleton.names[m.node]].without_copies(m) for m in model.meshes)
        )

    def _check(
        self, clip: str, posed: PosedTake, recordings: Mapping[str, Recording], in_memory: Mapping[str, Model]
    ) -> list[MeshError]:
        played = ReferencePlayer(self._index, lambda file: in_memory.get(file) or self._read(file), clip, posed.seconds)
        check = Check(self._footage, self._models, self._footage.takes[clip], posed, played, with_copies=False)
        check.joints(with_meshes=self._index.clips[clip].mode == "bones")
        check.recordings(recordings)
        check.likely_frames([name for name in self._plan.parts_in(clip) if name not in recordings])
        return check.misses(list(recordings))

    def _size_problems(self, clip: str) -> list[Problem]:
        size = sum(self._folder.path_of(file).stat().st_size for file in self._framed(clip))
        if size <= _LARGE_BYTES:
            return []
        return [
            Problem(
                "large-clip", f"{self._index.name}.{clip}", f"Its mesh frames take {size / 1e6:.0f} MB.", _FEWER_FRAMES
            )
        ]


def _travel(plan: Plan, posed: PosedTake) -> Floats:
    """What takes a loop's first frame to its last, in Blender's world: the motion of the middlemost joint or mesh."""
    nodes = plan.tree.inner[[link for link, mover in enumerate(plan.movers.all) if mover.carrier]]
    if not len(nodes):
        return np.eye(4)
    first, last = (inverse(posed.to_model[end]) @ posed.matrices[end, nodes] for end in (0, -1))
    moves = (last @ inverse(first))[~is_singular(first) & ~is_singular(last)]
    return moves[np.argsort(np.abs(moves - np.eye(4)).sum(axis=(1, 2)))[len(moves) // 2]] if len(moves) else np.eye(4)


def _plain(frame: float) -> float:
    return int(frame) if frame % 1 == 0 else float(frame)
