"""This says what to blend, as a small expression.

Advancing time makes one cheaply, and a pose is computed only when it is asked for. A mask has a weight of 0 or 1 for
each node, and None covers all. The `known` arguments keep the results of parts that occur more than once.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...core.arrays import Floats
from . import blending
from .bound_clip import BoundClip, ChannelKey
from .correctives import Correctives
from .sampling import sample


class ChannelValue(NamedTuple):
    """A blended channel is `offset` plus `saved` times the value in the model, which only the reader may know.

    `animated` says for each component how much of it passes a mask. For a shape key that the game has set, the result
    is `offset` plus `free` times that value.
    """

    offset: Any
    saved: Any
    animated: Any
    free: Any
    correctives: Correctives | None = None


class ClipShare(NamedTuple):
    """A share is a clip's part in a blend, for what cannot be blended joint by joint."""

    clip: BoundClip
    time: float
    whole: float  # Its weight over the whole body. These add up to 1 at most; the remainder is the rest pose.
    anywhere: float  # Its weight where its mask lets it in.


@dataclass(slots=True, eq=False)
class Sample:
    """This stands for a clip at a time in seconds."""

    clip: BoundClip
    time: float


@dataclass(slots=True, eq=False)
class Fixed:
    """This stands for a result that is known already, such as the rest pose. Its pose is packed."""

    pose: Floats
    channels: dict[ChannelKey, ChannelValue] = field(default_factory=dict)
    shares: list[ClipShare] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class Mix:
    """This goes from `base` towards `other` by `weight`, where the mask lets it."""

    base: "BlendExpression"
    other: "BlendExpression"
    weight: float
    mask: Floats | None = None


@dataclass(slots=True, eq=False)
class Add:
    """This adds to `base` how `other` differs from `reference`, by `weight` and where the mask lets it."""

    base: "BlendExpression"
    other: "BlendExpression"
    reference: "BlendExpression"
    weight: float
    mask: Floats | None = None


@dataclass(slots=True, eq=False)
class WithChannels:
    """This has the joints of `base`, with their correctives, and the shape keys and material values of `other`."""

    base: "BlendExpression"
    other: "BlendExpression"


BlendExpression: TypeAlias = Sample | Fixed | Mix | Add | WithChannels

MAX_FROZEN_SHARES = 16
UNTOUCHED = ChannelValue(0.0, 1.0, 0.0, 1.0)


def mixed(base: BlendExpression, other: BlendExpression, weight: float, mask: Floats | None = None) -> BlendExpression:
    """Return a `Mix` of the two, or just one of them if the other would not show."""
    if weight <= 0 or base is other:
        return base
    return other if weight >= 1 and mask is None else Mix(base, other, weight, mask)


def freeze(expression: BlendExpression, below: BlendExpression | None = None) -> Fixed:
    """Return the same result, laid over `below`, at a cost that no longer depends on how it came about."""
    heaviest = sorted(shares(expression), key=lambda share: -share.anywhere)[:MAX_FROZEN_SHARES]
    values = channels(expression)
    if below is not None:
        beneath = channels(below)
        values = {key: _departing(value, beneath.get(key, UNTOUCHED)) for key, value in values.items()}
    return Fixed(poses([expression]).copy(), values, heaviest)


def thawed(frozen: Fixed, rest: BlendExpression) -> BlendExpression:
    """Return a blend of a frozen result's clips. It is only close to that result where layers were masked or added."""
    result = whole_body(rest, frozen.shares, 1.0)
    for share in frozen.shares:
        result = mixed(result, Sample(share.clip, share.time), min(share.anywhere - share.whole, 1), share.clip.mask)
    return result


def whole_body(rest: BlendExpression, shares: Sequence[ClipShare], total: float) -> BlendExpression:
    """Blend the shares of the whole body, with the rest pose for what they lack of `total`."""
    result = rest
    so_far = max(total - sum(share.whole for share in shares), 0.0)
    for share in shares:
        if share.whole > 0:
            so_far += share.whole
            result = mixed(result, Sample(share.clip, share.time), share.whole / so_far)
    return result


def _departing(value: ChannelValue, below: ChannelValue) -> ChannelValue:
    """Mark a value as animated, in full, wherever it differs from `below`."""
    return value._replace(animated=1.0 * ((value.offset != below.offset) | (value.saved != below.saved)))


def pose(expression: BlendExpression, known: dict[BlendExpression, Floats] | None = None) -> Floats:
    """Return the packed pose of one expression, as `poses` does but without the cost of grouping."""
    known = {} if known is None else known
    if isinstance(expression, Fixed):
        return expression.pose
    if isinstance(expression, WithChannels):
        return pose(expression.base, known)
    if expression not in known:
        if isinstance(expression, Sample):
            known[expression] = expression.clip.sampler.pose(expression.time)
        else:
            base, other = pose(expression.base, known), pose(expression.other, known)
            weights = np.array(expression.weight, dtype=np.float32)
            weights = weights if expression.mask is None else weights * expression.mask
            if isinstance(expression, Add):
                known[expression] = blending.add(base, other, pose(expression.reference, known), weights)
            elif expression.weight == 1:
                known[expression] = np.where(weights > 0, other, base)
            else:
                known[expression] = blending.mix(base, other, weights)
    return known[expression]


def poses(expressions: Sequence[Any], known: dict[tuple[BlendExpression, ...], Floats] | None = None) -> Floats:
    """Return a packed pose for each expression. Steps of one kind are computed together."""
    known = {} if known is None else known
    key = tuple(expressions)
    if key not in known:
        kinds = list(map(type, expressions))
        if kinds.count(kinds[0]) == len(kinds):
            known[key] = _poses_of_one_kind(expressions, known)
        else:
            groups = [[row for row, own in enumerate(kinds) if own is kind] for kind in dict.fromkeys(kinds)]
            parts = [_poses_of_one_kind([expressions[row] for row in rows], known) for rows in groups]
            known[key] = np.empty((len(expressions), *parts[0].shape[1:]), dtype=np.float32)
            for rows, part in zip(groups, parts, strict=True):
                known[key][rows] = part
    return known[key]


def _poses_of_one_kind(expressions: Sequence[Any], known: dict[tuple[BlendExpression, ...], Floats]) -> Floats:
    first = expressions[0]
    if isinstance(first, Sample):
        return sample([each.clip.sampler for each in expressions], [each.time for each in expressions])
    if isinstance(first, Fixed):
        return np.concatenate([each.pose for each in expressions])
    base = poses([each.base for each in expressions], known)
    if isinstance(first, WithChannels):
        return base
    other = poses([each.other for each in expressions], known)
    amounts = [each.weight for each in expressions]
    weights = np.array(amounts, dtype=np.float32)[:, None, None]
    if [each for each in expressions if each.mask is not first.mask]:
        everything = np.ones(base.shape[-1], dtype=np.float32)
        masks = np.array([everything if each.mask is None else each.mask for each in expressions])
        weights = weights * masks[:, None]
    elif first.mask is not None:
        weights = weights * first.mask
    if isinstance(first, Add):
        return blending.add(base, other, poses([each.reference for each in expressions], known), weights)
    if min(amounts) == 1:
        return np.where(weights > 0, other, base)
    return blending.mix(base, other, weights)


def channels(
    expression: BlendExpression, known: dict[BlendExpression, dict[ChannelKey, ChannelValue]] | None = None
) -> dict[ChannelKey, ChannelValue]:
    """Return the blended shape-key weights and material values.

    They belong to no joint, so a mask lets in those that are animated. Correctives go with their joints.
    """
    known = {} if known is None else known
    if isinstance(expression, Fixed):
        return expression.channels
    if isinstance(expression, WithChannels):
        base, other = channels(expression.base, known), channels(expression.other, known)
        fitted = (key for key, value in (base | other).items() if value.correctives)
        return other | {key: _with_correctives(other.get(key, UNTOUCHED), base.get(key, UNTOUCHED)) for key in fitted}
    if isinstance(expression, Sample):
        # Key times are float32, and a time that rounds to a key counts as that key.
        time = np.array([expression.time], dtype=np.float32).astype(float)
        own = expression.clip.channels.items()
        return {
            key: ChannelValue(c.track.sample(time)[0], c.saved, c.animated, c.free, c.correctives) for key, c in own
        }
    if expression not in known:
        base, other = channels(expression.base, known), channels(expression.other, known)
        reference = channels(expression.reference, known) if isinstance(expression, Add) else base
        known[expression] = {
            key: _blended(expression, *(values.get(key, UNTOUCHED) for values in (base, other, reference)))
            for key in base | other
        }
    return known[expression]


def _blended(expression: Mix | Add, base: ChannelValue, other: ChannelValue, reference: ChannelValue) -> ChannelValue:
    if len({np.shape(value.offset) for value in (base, other, reference)} - {()}) > 1:
        return base  # A clip made for another mesh of the same name.
    whole = isinstance(expression, Mix) and expression.mask is None
    weight = expression.weight if whole else expression.weight * other.animated
    terms = zip(base[:4], other[:4], reference[:4], strict=True)
    offset, saved, animated, free = (a + (b - c) * weight for a, b, c in terms)
    if isinstance(expression, Add):
        animated = np.maximum(base.animated, other.animated)
    if correctives := base.correctives or other.correctives or reference.correctives:
        count = len(correctives.names)
        start, end, origin = (np.broadcast_to(own.offset, offset.shape)[-count:] for own in (base, other, reference))
        offset[-count:] = start + expression.weight * correctives.masked(end - origin, expression.mask)
    return ChannelValue(offset, saved, animated, free, correctives)


def _with_correctives(value: ChannelValue, of_joints: ChannelValue) -> ChannelValue:
    correctives = value.correctives or of_joints.correctives
    assert correctives is not None
    own, theirs = np.broadcast_arrays(value.offset, of_joints.offset)
    count = len(correctives.names)
    return value._replace(offset=np.concatenate([own[:-count], theirs[-count:]]), correctives=correctives)


def shares(expression: BlendExpression, known: dict[BlendExpression, list[ClipShare]] | None = None) -> list[ClipShare]:
    """Return how much each clip, at each of its times, counts in the result."""
    known = {} if known is None else known
    if isinstance(expression, Fixed):
        return expression.shares
    if isinstance(expression, WithChannels):
        return shares(expression.base, known)
    if isinstance(expression, Sample):
        return [ClipShare(expression.clip, expression.time, 1.0, 1.0)]
    if expression not in known:
        covers_all = isinstance(expression, Mix) and (expression.mask is None or expression.mask.all())
        covered = expression.weight if covers_all else 0.0
        inputs = (expression.base, 1 - covered, 1 - covered), (expression.other, covered, expression.weight)
        totals: dict[tuple[BoundClip, float], tuple[float, float]] = {}
        for part, of_whole, of_anywhere in inputs:
            for share in shares(part, known):
                moment = share[:2]  # The clip and its time.
                whole, anywhere = totals.get(moment, (0.0, 0.0))
                totals[moment] = whole + share.whole * of_whole, anywhere + share.anywhere * of_anywhere
        known[expression] = [ClipShare(*key, *total) for key, total in totals.items() if total[1] > 0]
    return known[expression]
