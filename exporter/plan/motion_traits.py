"""What takes were measured to do. The index keeps these facts, so that an unchanged take is not played again."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing

import numpy as np

from ...core.affine import box_of, inverse, lengths, max_distance, transformed
from ...core.arrays import Floats
from ...formats.gltf.materials import BASE_COLOR
from ...scene.samples import ObjectOrBone, RestMesh, RestState, TakeSamples
from ..skeleton.world_transforms import TransformSource, sources_of
from .sampled_asset import SampledAsset

# Shares of the tolerance.
_SLACK = 0.05
_DEFORMED = 0.2


class MotionTraits:
    """A fact is `kind:subject`. `known` has those of unchanged takes, `inherited` those of unplayed clips."""

    def __init__(self, clips: Iterable[str], known: Mapping[str, frozenset[str]], inherited: Iterable[str]) -> None:
        self.of: dict[str, set[str]] = {clip: set() for clip in clips}
        self._known = known
        self._all = set(inherited)

    def __contains__(self, fact: object) -> bool:
        return fact in self._all

    def __iter__(self) -> Iterator[str]:
        return iter(self._all)

    def assume(self, facts: Iterable[str]) -> None:
        self._all.update(facts)

    def gather(self, kinds: tuple[str, ...], measure: Callable[[str], Iterable[str]], *, afresh: bool = False) -> None:
        for clip in self.of:
            known = None if afresh else self._known.get(clip)
            self._add(clip, measure(clip) if known is None else (f for f in known if f.partition(":")[0] in kinds))

    def deforms(self, footage: SampledAsset, part: RestMesh, clips: Iterable[str]) -> bool:
        """Whether more than bones and shape keys deforms the mesh. Stops at the first take that shows it."""
        if not part.extra_deformer:
            return False
        yes, no = f"deforms:{part.name}", f"steady:{part.name}"
        for clip in clips:
            known = self._known.get(clip, frozenset())
            found = yes in known or (no not in known and (part.surely_deforms or _deforms(footage, part, clip)))
            self._add(clip, [yes if found else no])
            if found:
                break
        return yes in self

    def _add(self, clip: str, facts: Iterable[str]) -> None:
        self.of[clip].update(facts)
        self._all |= self.of[clip]


MOTION_KINDS = ("slides", "bends", "off", "fades")


def motion_facts(footage: SampledAsset, clip: str, slots_for: Mapping[str, list[str]]) -> Iterable[str]:
    """`slots_for` has the items that may be rigid, and the slots that each may sit on."""
    survey, motion, slack = footage.survey, footage.motion(clip), _SLACK * footage.tolerance
    for part in survey.meshes.values():
        if (
            part.armature
            and _parting(
                survey,
                motion,
                part,
                TransformSource(ObjectOrBone(part.name)),
                TransformSource(ObjectOrBone(part.armature)),
            )
            > slack
        ):
            yield f"slides:{part.name}"
    for item in footage.asset.items:
        if item.name in slots_for and (item.bound is None or clip in item.bound):
            parts = [part for part in survey.meshes.values() if part.item == item.name]
            riding = {part.name: sole_carrier(survey, part) for part in parts}
            lead = parts[0]
            for slot in slots_for[item.name]:
                if any(
                    _parting(survey, motion, p, riding[p.name], TransformSource(survey.slots[slot])) > slack
                    for p in parts
                ):
                    yield f"off:{item.name}:{slot}"
            apart = any(_parting(survey, motion, p, riding[p.name], riding[lead.name]) > slack for p in parts[1:])
            shown = [motion.visible.get(part.name, True) for part in parts]
            if apart or any(np.any(s != shown[0]) for s in shown) or any(_morphs(motion, p) for p in parts):
                yield f"bends:{item.name}"
    for (number, pointer), values in motion.materials.items():
        if pointer == BASE_COLOR and values[:, 3].min() < 1 - 1e-4:
            yield f"fades:{survey.materials[number]['name']}"


def sole_carrier(survey: RestState, part: RestMesh) -> TransformSource:
    (carrier,) = sources_of(survey, part).values()
    return carrier


def _parting(
    survey: RestState, motion: TakeSamples, part: RestMesh, actual: TransformSource, other: TransformSource
) -> float:
    """How far the mesh gets from where it would be if it rode on `other`."""
    riding = other.matrices(survey, motion) @ (inverse(other.at_rest(survey)) @ actual.at_rest(survey))
    return float(max_distance(actual.matrices(survey, motion), riding, box_of(part.geometry.positions)).max())


def _morphs(motion: TakeSamples, part: RestMesh) -> bool:
    saved = [key.value for key in part.shape_keys]
    return bool(saved) and not np.allclose(motion.shape_keys[part.name], saved, atol=1e-5)


def _deforms(footage: SampledAsset, part: RestMesh, clip: str) -> bool:
    motion, limit = footage.motion(clip), _DEFORMED * footage.tolerance
    samples = np.flatnonzero(motion.frames % 1 == 0 if part.is_simulated else ~motion.before_jump)
    carriers = {bone: c.matrices(footage.survey, motion) for bone, c in sources_of(footage.survey, part).items()}
    with (
        footage.cast.unskinned(part.name) as without_bones,
        closing(footage.cast.shapes(footage.takes[clip], [part], motion.frames[samples].tolist())) as shapes,
    ):
        for sample, found in zip(samples, shapes, strict=True):
            shape, expected = found[part.name], part.geometry.positions
            if shape.new_geometry is not None:
                return True
            for key, weight in zip(
                part.shape_keys, motion.shape_keys[part.name][sample] if part.shape_keys else (), strict=True
            ):
                expected = expected + weight * key.positions
            if without_bones or part.influences is None:
                offsets = (shape.positions - expected) @ shape.matrix[:3, :3].T
            else:
                skinned = _skinned(part, expected, {bone: m[sample] for bone, m in carriers.items()})
                offsets = transformed(shape.matrix, shape.positions) - skinned
            if lengths(offsets).max(initial=0) > limit:
                return True
    return False


def _skinned(part: RestMesh, positions: Floats, carriers: dict[int, Floats]) -> Floats:
    """With every weight, in Blender's world."""
    assert part.influences is not None
    table = np.zeros((max(carriers) + 2, 4, 4))
    table[list(carriers)] = list(carriers.values())
    vertices, matrices = part.influences.vertices, table[part.influences.bones, :3]
    moved = np.einsum("nij,nj->in", matrices[..., :3], positions[vertices]) + matrices[..., 3].T
    return np.stack([np.bincount(vertices, axis * part.influences.weights, len(positions)) for axis in moved], axis=1)
