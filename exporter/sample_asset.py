"""The step that samples: it stages an asset, reads it at rest, and plays its takes for the steps that follow."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import fields, replace
from typing import Any

import numpy as np

from ..core.affine import box_of, transformed
from ..core.arrays import Floats
from ..core.problem import KitbakeError, Problem
from ..formats.gltf.materials import BLANK_TEXTURE
from ..scene.animation.keyed_channels import KeyedChannels
from ..scene.animation.linked_data import is_linked, rig_library
from ..scene.assets import Asset, Take
from ..scene.blender.dependencies import Dependencies
from ..scene.blender.text import name_of
from ..scene.diagnostics.dependency_cycles import find_cycle
from ..scene.diagnostics.key_warnings import still_clip_problems
from ..scene.diagnostics.rig_warnings import driver_problems
from ..scene.materials.export_materials import MaterialExporter
from ..scene.read.evaluator import Evaluator
from ..scene.read.rest_state import read_rest_state
from ..scene.read.sample_take import TakeSampler
from ..scene.samples import (
    EarlierBake,
    EncodedTexture,
    MaterialOptions,
    MeshFrame,
    ObjectOrBone,
    OnFrame,
    ReadMesh,
    RestMesh,
    RestState,
    TakeSamples,
)
from ..scene.staging.simulation_caches import fixed_bakes
from ..scene.staging.stage import Stage, staged
from .engines import engine_named
from .plan.sampled_asset import ItemInfo, SampledAsset, TakeInfo, TakeReader
from .rescale import rescaled_frame, rescaled_rest, rescaled_samples
from .settings import Settings
from .skeleton.select_joints import deforming_bones, followed_bones, select_joints

_LEAST_SIZE = 0.001  # Metres. Single precision cannot keep a thousandth of less.


@contextmanager
def sample_asset(
    asset: Asset,
    keyed: KeyedChannels,
    dependencies: Dependencies,
    settings: Settings,
    say: Callable[[str], None],
    earlier_bake: EarlierBake | None = None,
) -> Iterator[tuple[SampledAsset, TakeReader]]:
    """Give the asset as plain data in metres, and a reader that works until the block ends and the scene is put back.

    `say` hears of each take as it is sampled, and of each texture as it is baked. Without `earlier_bake` nothing is
    going to be written, so a blank texture stands for each bake.
    """
    with staged(asset, keyed, dependencies, settings.pre_roll) as stage:
        _refuse_replays(stage)
        with_bones = ("bones", None, "auto") if settings.prefer == "bones" else ("bones",)
        rigged_items = {item.name for item in asset.items if item.mode in with_bones}
        scale = settings.scale_factor(asset.unit_scale)
        materials = MaterialExporter(keyed, _material_options(settings, scale, earlier_bake), say)
        evaluator = Evaluator(stage, materials, reads_envelopes=settings.correctives > 0, rigged_items=rigged_items)
        rest = rescaled_rest(read_rest_state(evaluator, settings.attribute), scale)
        joints, deforming = select_joints(rest, whole_rig=settings.skeleton == "rig"), deforming_bones(rest)
        exported = [ObjectOrBone(name) for name, ob in rest.objects.items() if ob.is_exported]
        recorded = [*exported, *joints, *deforming, *rest.slots.values(), *followed_bones(rest)]
        sampler, size = TakeSampler(evaluator, rest, recorded), _size(rest)
        takes = {take.name: _on_whole_frames(take) if stage.simulated else take for take in asset.takes}
        sampled = SampledAsset(
            name=asset.name,
            rest=rest,
            joints=joints,
            still=rescaled_samples(sampler.still(), scale),
            tolerance=settings.tolerance / 1000 * min(1.0, size),
            takes={name: _plain(TakeInfo, take, is_linked=is_linked(take)) for name, take in takes.items()},
            items=tuple(_plain(ItemInfo, item) for item in asset.items),
            mode=asset.mode,
            extras=asset.extras,
            deforming_bones=deforming,
            rig_library=rig_library(asset),
            unrendered=asset.unrendered,
            size=size,
        )
        yield sampled, _BlenderReader(evaluator, sampler, takes, scale, say)


class _BlenderReader:
    """This is the `TakeReader` of the open file."""

    def __init__(
        self,
        evaluator: Evaluator,
        sampler: TakeSampler,
        takes: dict[str, Take],
        scale: float,
        say: Callable[[str], None],
    ) -> None:
        self._evaluator = evaluator
        self._sampler = sampler
        self._takes = takes
        self._scale = scale
        self._say = say
        self._motions: dict[str, TakeSamples] = {}

    def expect(self, clips: Sequence[str]) -> None:
        self._sampler.allow_light_rigs(self._takes[clip] for clip in clips)

    def starts_over(self, clip: str) -> bool:
        if is_wrong := self._sampler.drops_light_rigs(self._takes[clip]):
            self._motions.clear()
        return is_wrong

    def motion(self, clip: str) -> TakeSamples:
        if clip not in self._motions:
            self._say(clip)
            self._motions[clip] = rescaled_samples(self._sampler.sample(self._takes[clip]), self._scale)
        return self._motions[clip]

    def play(
        self, clip: str, meshes: Sequence[RestMesh], on_frame: OnFrame, frames: Floats | None = None
    ) -> TakeSamples:
        def in_metres(frame: float, read: ReadMesh) -> None:
            on_frame(frame, lambda mesh, normals: rescaled_frame(read(mesh, normals), mesh, self._scale))

        take, names = self._takes[clip], [mesh.name for mesh in meshes]
        if frames is not None:
            return rescaled_samples(self._sampler.play(take, frames, names, in_metres), self._scale)
        self._motions[clip] = rescaled_samples(self._sampler.sample(take, names, in_metres), self._scale)
        return self._motions[clip]

    def release(self, clip: str) -> None:
        self._motions.pop(clip, None)

    @contextmanager
    def mesh_frames(
        self, clip: str, meshes: Sequence[RestMesh], frames: Sequence[float], *, normals: bool = False
    ) -> Iterator[Iterator[dict[str, MeshFrame]]]:
        with closing(self._evaluator.shapes(self._takes[clip], meshes, frames, normals=normals)) as shapes:
            yield ({m.name: rescaled_frame(found[m.name], m, self._scale) for m in meshes} for found in shapes)

    def unskinned(self, mesh: str) -> AbstractContextManager[bool]:
        return self._evaluator.unskinned(mesh)

    def has_dependency_cycle(self) -> bool:
        return bool(find_cycle(self._evaluator.stage.asset.all_objects))

    def still_problems(self, clip: str) -> list[Problem]:
        return still_clip_problems(self._evaluator.stage.asset, self._takes[clip], self._evaluator.stage.keyed)

    def driver_problems(self) -> list[Problem]:
        return driver_problems(self._evaluator.stage.asset, self._evaluator.stage.needed)


def _material_options(settings: Settings, scale: float, earlier_bake: EarlierBake | None) -> MaterialOptions:
    has_one_uv_set = engine_named(settings.engine).has_one_uv_set
    options = MaterialOptions(settings.bake == "auto", settings.bake_size, settings.max_texture, scale, has_one_uv_set)
    if earlier_bake is None:
        return replace(options, earlier_bake=lambda _: EncodedTexture(BLANK_TEXTURE.data))
    return options if settings.force else replace(options, earlier_bake=earlier_bake)


def _plain(kind: Any, found: object, **more: object) -> Any:
    """Make a `kind` of the fields that `found` has under the same names, and of `more`."""
    return kind(**{field.name: getattr(found, field.name) for field in fields(kind) if field.name not in more}, **more)


def _refuse_replays(stage: Stage) -> None:
    """Raise KitbakeError where different actions would share one baked simulation. Cuts of one timeline may."""
    asset = stage.asset
    if len({take.bindings for take in asset.takes if take.enabled}) > 1:
        for ob in fixed_bakes(asset.scene, stage.simulated):
            cause = f"The simulation of '{name_of(ob)}' is baked, and would replay one clip in all the others."
            where = "the scene's Rigid Body World" if ob.rigid_body else "the file that it is linked from"
            raise KitbakeError("baked-simulation", asset.name, cause, f"Delete the bake in {where}.")


def _on_whole_frames(take: Take) -> Take:
    return replace(take, start=math.floor(take.start), end=math.ceil(take.end))


def _size(rest: RestState) -> float:
    """Return the longest side of the box around the model, or around its bones if it has no mesh."""
    points = {mesh.name: mesh.geometry.positions for mesh in rest.meshes_of(None) if len(mesh.geometry.positions)}
    if not points:
        for name, rig in rest.rigs_of(None).items():
            heads = rig.rest[:, :3, 3]
            points[name] = np.concatenate([heads, heads + rig.rest[:, :3, 1] * rig.lengths[:, None]])
    corners = [transformed(rest.objects[name].matrix, box_of(own)) for name, own in points.items()]
    size = float(np.ptp(np.concatenate(corners), axis=0).max()) if corners else 0.0
    return max(size, _LEAST_SIZE) if size else 1.0
