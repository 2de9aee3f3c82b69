"""Measures the traits of takes, and takes those of unchanged ones from the last export."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ...core.affine import box_of, inverse, lengths, max_distance, transformed
from ...core.arrays import Floats
from ...formats.gltf.materials import BASE_COLOR
from ...formats.index import ClipMode
from ...scene.samples import Influences, ObjectOrBone, RestMesh, RestState, TakeSamples
from ..settings import Settings
from ..skeleton.world_transforms import TransformSource, sole_source, sources_of
from ..traits import Trait, TraitKind, off_slot
from .sampled_asset import SampledAsset, TakeReader

# Shares of the tolerance.
_SLACK = 0.05
_DEFORMED = 0.2


@dataclass(frozen=True)
class CachedTraits:
    """Cached traits are what the last export measured, as far as it still holds."""

    by_clip: Mapping[str, frozenset[Trait]] = field(default_factory=dict)  # Of each take that has not changed.
    kept: frozenset[Trait] = frozenset()  # Of the clips that stay as they are, and cannot be played.
    kept_modes: tuple[ClipMode, ...] = ()
    nodes_digest: str = ""  # Of the logical nodes that the traits speak of.
    unfit: Mapping[str, frozenset[Trait]] = field(default_factory=dict)  # What this export's fit has found, by clip.


@dataclass(frozen=True)
class MotionTraits:
    """Motion traits are those of the whole actor, and of each clip that is planned."""

    all: frozenset[Trait]  # With those of the rest pose, and of the clips that stay.
    by_clip: dict[str, frozenset[Trait]]

    def may_deform(self, mesh: RestMesh, clip: str) -> bool:
        """Tell whether something beyond bones and shape keys may deform the mesh, which was not ruled out."""
        return bool(mesh.extra_deformer) and Trait(TraitKind.STEADY, mesh.name) not in self.by_clip[clip]


class TraitFinder:
    """A trait finder collects traits as planning comes to need them, and plays only takes that have none cached.

    `preferred` gathers the meshes that would have mesh frames, if the settings did not prefer bones.
    """

    def __init__(
        self, asset: SampledAsset, reader: TakeReader, settings: Settings, clips: Iterable[str], cached: CachedTraits
    ) -> None:
        self.clips = list(clips)
        self.found = set(cached.kept)
        self.preferred: set[str] = set()
        self._can_fit = settings.correctives > 0
        self._prefers_bones = self._can_fit and settings.prefer == "bones"
        self._asset = asset
        self._reader = reader
        self._cached = cached.by_clip
        self._by_clip: dict[str, set[Trait]] = {clip: set() for clip in self.clips}
        self.gather((TraitKind.UNFIT,), lambda clip: ())
        self.gather((TraitKind.UNFIT,), lambda clip: cached.unfit.get(clip, ()), afresh=True)

    def result(self) -> MotionTraits:
        """Return all that has been found."""
        return MotionTraits(frozenset(self.found), {clip: frozenset(own) for clip, own in self._by_clip.items()})

    def gather(
        self, kinds: tuple[TraitKind, ...], measure: Callable[[str], Iterable[Trait]], *, afresh: bool = False
    ) -> None:
        """Find each clip's traits of these kinds with `measure`, or unless `afresh` in the cache."""
        for clip in self.clips:
            if afresh or clip not in self._cached:
                self._add(clip, measure(clip))
            else:
                self._add(clip, (trait for trait in self._cached[clip] if trait.kind in kinds))

    def deforms(self, mesh: RestMesh, clips: Iterable[str]) -> bool:
        """Tell whether more than bones and shape keys deforms the mesh. It stops at the first take that shows it."""
        if not mesh.extra_deformer:
            return False
        deforms, steady = Trait(TraitKind.DEFORMS, mesh.name), Trait(TraitKind.STEADY, mesh.name)
        for clip in clips:
            cached = self._by_clip[clip].union(self._cached.get(clip, ()))
            if deforms in cached or steady in cached:
                is_deformed = deforms in cached
            else:
                is_deformed = mesh.surely_deforms or _is_deformed(self._asset, self._reader, mesh, clip)
            self._add(clip, [deforms if is_deformed else steady])
            if is_deformed:
                break
        return deforms in self.found

    def why_frames(self, meshes: Iterable[RestMesh], clips: Sequence[str]) -> str | None:
        """Say which of the meshes needs mesh frames in these clips, and why, or return None if none does."""
        deformed = []
        for mesh in (mesh for mesh in meshes if self.deforms(mesh, clips)):
            why = f"'{mesh.name}' is deformed by {mesh.extra_deformer}"
            if not self._prefers_bones:
                return why
            if Trait(TraitKind.UNFIT, mesh.name) in self.found:
                return f"{why}, and correctives do not hold the tolerance"
            deformed.append(mesh.name)
        self.preferred.update(deformed)
        return None

    def why_correctives(self, meshes: Iterable[RestMesh], clips: Sequence[str]) -> str | None:
        """Say which of the meshes gets correctives in place of mesh frames, or return None if none does."""
        mesh = next((mesh for mesh in meshes if self._can_fit and self.deforms(mesh, clips)), None)
        return f"correctives carry what {mesh.extra_deformer} does to '{mesh.name}'" if mesh else None

    def _add(self, clip: str, traits: Iterable[Trait]) -> None:
        self._by_clip[clip].update(traits)
        self.found |= self._by_clip[clip]


def motion_traits(
    asset: SampledAsset, clip: str, motion: TakeSamples, slots_for: Mapping[str, list[str]]
) -> Iterator[Trait]:
    """Yield a take's traits of the `MOTION_KINDS`.

    `slots_for` has the items that may be rigid, and the slots that each may sit on.
    """
    rest = asset.rest

    def parts_from(mesh: RestMesh, actual: TransformSource, other: TransformSource) -> bool:
        return _drift(rest, motion, mesh, actual, other) > _SLACK * asset.tolerance

    for mesh in rest.meshes.values():
        itself = TransformSource(ObjectOrBone(mesh.name))
        if mesh.armature and parts_from(mesh, itself, TransformSource(ObjectOrBone(mesh.armature))):
            yield Trait(TraitKind.SLIDES, mesh.name)
        if mesh.item and _morphs(motion, mesh):
            yield Trait(TraitKind.MORPHS, mesh.name)
        follows = rest.objects[mesh.name].follows
        if (
            mesh.item
            and not mesh.armature
            and follows in asset.joints
            and parts_from(mesh, itself, TransformSource(follows))
        ):
            yield Trait(TraitKind.STRAYS, mesh.name)

    for item in (item for item in asset.items if item.name in slots_for and item.is_in(clip)):
        sources = {mesh: sole_source(rest, mesh) for mesh in rest.meshes_of(item.name)}
        for slot in slots_for[item.name]:
            if any(parts_from(mesh, source, TransformSource(rest.slots[slot])) for mesh, source in sources.items()):
                yield off_slot(item.name, slot)
        first, *others = sources
        comes_apart = any(parts_from(mesh, sources[mesh], sources[first]) for mesh in others)
        shown = motion.visible.get(first.name, True)
        shows_in_part = any(np.any(motion.visible.get(mesh.name, True) != shown) for mesh in others)
        if comes_apart or shows_in_part or any(_morphs(motion, mesh) for mesh in sources):
            yield Trait(TraitKind.BENDS, item.name)

    for (number, pointer), values in motion.materials.items():
        if pointer == BASE_COLOR and values[:, 3].min() < 1 - 1e-4:
            yield Trait(TraitKind.FADES, rest.materials[number]["name"])


def _drift(
    rest: RestState, motion: TakeSamples, mesh: RestMesh, actual: TransformSource, other: TransformSource
) -> float:
    """Return how far the mesh gets from where it would be if `other` moved it in place of `actual`."""
    offset = inverse(other.at_rest(rest)) @ actual.at_rest(rest)
    with_other = other.matrices(rest, motion) @ offset
    return float(max_distance(actual.matrices(rest, motion), with_other, box_of(mesh.geometry.positions)).max())


def _morphs(motion: TakeSamples, mesh: RestMesh) -> bool:
    saved = [key.value for key in mesh.shape_keys]
    return bool(saved) and not np.allclose(motion.shape_keys[mesh.name], saved, atol=1e-5)


def _is_deformed(asset: SampledAsset, reader: TakeReader, mesh: RestMesh, clip: str) -> bool:
    """Compare Blender's mesh with what bones and shape keys alone make of it, frame by frame until they differ."""
    motion = reader.motion(clip)
    samples = np.flatnonzero(motion.frames % 1 == 0 if mesh.is_simulated else ~motion.before_jump)
    bones = {bone: source.matrices(asset.rest, motion) for bone, source in sources_of(asset.rest, mesh).items()}
    with (
        reader.unskinned(mesh.name) as without_bones,
        reader.mesh_frames(clip, [mesh], motion.frames[samples].tolist()) as frames,
    ):
        for sample, found in zip(samples, frames, strict=True):
            frame = found[mesh.name]
            if frame.new_geometry is not None:
                return True
            expected = mesh.geometry.positions
            for number, key in enumerate(mesh.shape_keys):
                expected = expected + motion.shape_keys[mesh.name][sample, number] * key.positions
            if without_bones or mesh.influences is None:
                offsets = (frame.positions - expected) @ frame.matrix[:3, :3].T
            else:
                skinned = _skinned(mesh.influences, expected, {bone: own[sample] for bone, own in bones.items()})
                offsets = transformed(frame.matrix, frame.positions) - skinned
            if lengths(offsets).max(initial=0) > _DEFORMED * asset.tolerance:
                return True
    return False


def _skinned(influences: Influences, positions: Floats, bones: dict[int, Floats]) -> Floats:
    """Skin the positions into Blender's world. Unlike glTF's skinning, this takes any number of weights a vertex."""
    table = np.zeros((max(bones) + 2, 4, 4))  # The last row is bone -1's.
    table[list(bones)] = list(bones.values())
    matrices = table[influences.bones, :3]
    # One moved point for each weight, which bincount then sums for each vertex.
    moved = np.einsum("nij,nj->in", matrices[..., :3], positions[influences.vertices]) + matrices[..., 3].T
    sums = [np.bincount(influences.vertices, axis * influences.weights, len(positions)) for axis in moved]
    return np.stack(sums, axis=1)
