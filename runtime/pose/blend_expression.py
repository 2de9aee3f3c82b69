"""What to blend, as a small expression. Advancing time makes one cheaply; a pose is computed only when asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...core.arrays import Floats
from . import blending as blend
from .bound_clip import BoundClip, ChannelKey
from .sampling import sample


class Value(NamedTuple):
    """A blended channel: `offset` plus `saved` times the value in the model, which only the reader may know."""

    offset: Any
    saved: Any
    animated: Any


class Share(NamedTuple):
    """A clip's part in a blend, for what cannot be blended joint by joint."""

    clip: BoundClip
    time: float
    whole: float  # Its weight over the whole body. These add up to 1 at most; the remainder is the rest pose.
    anywhere: float  # Its weight where its mask lets it in.


@dataclass(slots=True, eq=False)
class Sample:
    clip: BoundClip
    time: float


@dataclass(slots=True, eq=False)
class Fixed:
    pose: Floats
    channels: dict[ChannelKey, Value] = field(default_factory=dict)
    shares: list[Share] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class Mix:
    base: "BlendExpression"
    other: "BlendExpression"
    weight: float
    mask: Floats | None = None


@dataclass(slots=True, eq=False)
class Add:
    base: "BlendExpression"
    other: "BlendExpression"
    reference: "BlendExpression"
    weight: float
    mask: Floats | None = None


@dataclass(slots=True, eq=False)
class WithChannels:
    """The joints of `base`, with the shape keys and material values of `other`."""

    base: "BlendExpression"
    other: "BlendExpression"


BlendExpression: TypeAlias = Sample | Fixed | Mix | Add | WithChannels

MAX_FROZEN_SHARES = 16
_UNTOUCHED = Value(0.0, 1.0, 0.0)


def mixed(base: BlendExpression, other: BlendExpression, weight: float, mask: Floats | None = None) -> BlendExpression:
    if weight <= 0 or base is other:
        return base
    return other if weight >= 1 and mask is None else Mix(base, other, weight, mask)


def freeze(recipe: BlendExpression, below: BlendExpression | None = None) -> Fixed:
    """The same result, laid over `below`, at a cost that no longer depends on how it came about."""
    heaviest = sorted(shares(recipe), key=lambda share: -share.anywhere)[:MAX_FROZEN_SHARES]
    values, beneath = channels(recipe), {} if below is None else channels(below)
    if below is not None:
        values = {key: _departing(value, beneath.get(key, _UNTOUCHED)) for key, value in values.items()}
    return Fixed(poses([recipe]).copy(), values, heaviest)


def _departing(value: Value, below: Value) -> Value:
    """Marked as animated, in full, wherever it differs from `below`."""
    return value._replace(animated=1.0 * ((value.offset != below.offset) | (value.saved != below.saved)))


def pose(recipe: BlendExpression, known: dict[BlendExpression, Floats] | None = None) -> Floats:
    """As `poses` for one recipe, without the cost of grouping."""
    known = {} if known is None else known
    if isinstance(recipe, Fixed):
        return recipe.pose
    if isinstance(recipe, WithChannels):
        return pose(recipe.base, known)
    if recipe not in known:
        if isinstance(recipe, Sample):
            known[recipe] = recipe.clip.sampler.pose(recipe.time)
        else:
            base, other = pose(recipe.base, known), pose(recipe.other, known)
            weights = np.array(recipe.weight, dtype=np.float32)
            weights = weights if recipe.mask is None else weights * recipe.mask
            if isinstance(recipe, Add):
                known[recipe] = blend.add(base, other, pose(recipe.reference, known), weights)
            elif recipe.weight == 1:
                known[recipe] = np.where(weights > 0, other, base)
            else:
                known[recipe] = blend.mix(base, other, weights)
    return known[recipe]


def poses(recipes: Sequence[Any], known: dict[tuple[BlendExpression, ...], Floats] | None = None) -> Floats:
    """A packed pose for each recipe. Steps of one kind are computed together."""
    known = {} if known is None else known
    key = tuple(recipes)
    if key not in known:
        kinds = list(map(type, recipes))
        if kinds.count(kinds[0]) == len(kinds):
            known[key] = _poses_of_one_kind(recipes, known)
        else:
            groups = [[row for row, own in enumerate(kinds) if own is kind] for kind in dict.fromkeys(kinds)]
            parts = [_poses_of_one_kind([recipes[row] for row in rows], known) for rows in groups]
            known[key] = np.empty((len(recipes), *parts[0].shape[1:]), dtype=np.float32)
            for rows, part in zip(groups, parts, strict=True):
                known[key][rows] = part
    return known[key]


def _poses_of_one_kind(recipes: Sequence[Any], known: dict[tuple[BlendExpression, ...], Floats]) -> Floats:
    first = recipes[0]
    if isinstance(first, Sample):
        return sample([recipe.clip.sampler for recipe in recipes], [recipe.time for recipe in recipes])
    if isinstance(first, Fixed):
        return np.concatenate([recipe.pose for recipe in recipes])
    if isinstance(first, WithChannels):
        return poses([recipe.base for recipe in recipes], known)
    base, other = poses([r.base for r in recipes], known), poses([r.other for r in recipes], known)
    amounts = [recipe.weight for recipe in recipes]
    weights = np.array(amounts, dtype=np.float32)[:, None, None]
    if [recipe for recipe in recipes if recipe.mask is not first.mask]:
        everything = np.ones(base.shape[-1], dtype=np.float32)
        weights = weights * np.array([everything if r.mask is None else r.mask for r in recipes])[:, None]
    elif first.mask is not None:
        weights = weights * first.mask
    if isinstance(first, Add):
        return blend.add(base, other, poses([recipe.reference for recipe in recipes], known), weights)
    if min(amounts) == 1:
        return np.where(weights > 0, other, base)
    return blend.mix(base, other, weights)


def channels(
    recipe: BlendExpression, known: dict[BlendExpression, dict[ChannelKey, Value]] | None = None
) -> dict[ChannelKey, Value]:
    """Shape-key weights and material values. They belong to no joint, so a mask lets in those that are animated."""
    known = {} if known is None else known
    if isinstance(recipe, Fixed):
        return recipe.channels
    if isinstance(recipe, WithChannels):
        return channels(recipe.other, known)
    if isinstance(recipe, Sample):
        time = np.array([recipe.time], dtype=np.float32).astype(float)
        return {key: Value(c.track.sample(time)[0], 0.0, c.animated) for key, c in recipe.clip.channels.items()}
    if recipe not in known:
        base, other = channels(recipe.base, known), channels(recipe.other, known)
        reference = channels(recipe.reference, known) if isinstance(recipe, Add) else base
        known[recipe] = {
            key: _blended(recipe, *(values.get(key, _UNTOUCHED) for values in (base, other, reference)))
            for key in base | other
        }
    return known[recipe]


def _blended(recipe: Mix | Add, base: Value, other: Value, reference: Value) -> Value:
    if len({np.shape(value.offset) for value in (base, other, reference)} - {()}) > 1:
        return base  # A clip made for another mesh of the same name.
    whole = isinstance(recipe, Mix) and recipe.mask is None
    weight = recipe.weight if whole else recipe.weight * other.animated
    offset, saved, animated = (a + (b - c) * weight for a, b, c in zip(base, other, reference, strict=True))
    return Value(offset, saved, animated if isinstance(recipe, Mix) else np.maximum(base.animated, other.animated))


def shares(recipe: BlendExpression, known: dict[BlendExpression, list[Share]] | None = None) -> list[Share]:
    known = {} if known is None else known
    if isinstance(recipe, Fixed):
        return recipe.shares
    if isinstance(recipe, WithChannels):
        return shares(recipe.base, known)
    if isinstance(recipe, Sample):
        return [Share(recipe.clip, recipe.time, 1.0, 1.0)]
    if recipe not in known:
        whole = recipe.weight if isinstance(recipe, Mix) and (recipe.mask is None or recipe.mask.all()) else 0.0
        totals: dict[tuple[BoundClip, float], tuple[float, float]] = {}
        for part, of_whole, of_any in ((recipe.base, 1 - whole, 1 - whole), (recipe.other, whole, recipe.weight)):
            for share in shares(part, known):
                so_far = totals.get(share[:2], (0.0, 0.0))
                totals[share[:2]] = so_far[0] + share.whole * of_whole, so_far[1] + share.anywhere * of_any
        known[recipe] = [Share(*key, *total) for key, total in totals.items() if total[1] > 0]
    return known[recipe]
