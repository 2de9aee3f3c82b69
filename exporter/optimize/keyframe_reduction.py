"""Reduces samples to few keys, bounded by the distance at the skin.

A point's error is at most the sum of the errors of all tracks above it, each times its lever. So the tolerance is
spent along every chain: first on constant tracks, steps and shorts, which save most, and what is left on dropping keys.
"""

import itertools
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from ...core.arrays import Bools, Floats, Ints
from ...core.clip import TRANSFORM_PATHS, Interpolation, Track
from ...core.levers import EMPTY_REACH, least_radii, node_stretches, track_levers
from ...core.pose import Pose
from ...core.skeleton import Skeleton
from .keyframe_error import SHORT, TrackSamples, shared_grids

_MARGIN = 0.98  # For products of two errors, and single precision.
_FOR_SIMPLER_FORMS = 0.85  # The part of the tolerance that constants, steps and shorts may take.
_TIME_BYTES = 4
_ACCESSOR_BYTES = 100  # The JSON that a track's own times need.


@dataclass(eq=False)
class _TrackPlan:
    """A track plan says what becomes of one track."""

    node: int
    path_number: int  # Which of the `TrackSamples` it is in.
    constant: Floats | None = None
    stepped: bool = False
    quantized: bool = False
    keep: Bools | None = None
    grid_errors: list[float] = field(default_factory=list)
    roughness: Floats = field(default_factory=lambda: np.empty(0))  # The square root of each inner sample's bend.


class _Offer(NamedTuple):
    """An offer is a simpler form of a track: its error, and the field of the plan to set for it."""

    cost: float
    plan: _TrackPlan
    field: Literal["constant", "stepped", "quantized"]
    value: object = True


def reduce_poses(
    skeleton: Skeleton,
    times: Floats,
    poses: Pose,
    matrices: Floats,
    reach: Floats,
    tolerance: float,
    before_jump: Bools,
    *,
    shorts: bool = True,
) -> tuple[Track, ...]:
    """Return translation, rotation and scale tracks for every node, with few keys.

    At every sample, all points within `reach[n]` of node n, in its own space, stay within `tolerance` metres of where
    `poses` puts them. `matrices` are the poses in model space. `before_jump` marks samples taken just before the next.
    Only with `shorts` may a rotation be rounded to those.
    """
    values = [_by_track(getattr(poses, path)) for path in TRANSFORM_PATHS]
    stretch = node_stretches(matrices)
    levers = track_levers(skeleton, values[0], values[2], stretch, least_radii(reach, stretch, tolerance))
    seconds = np.asarray(times, dtype=float)
    samples = [
        TrackSamples(path, seconds, *parts) for path, *parts in zip(TRANSFORM_PATHS, values, levers, strict=True)
    ]
    rests = [getattr(skeleton.rest, path) for path in TRANSFORM_PATHS]
    plans = _plan_tracks(samples, rests, skeleton.parents, tolerance, before_jump, shorts=shorts)
    tracks = [_track(skeleton.names[plan.node], samples[plan.path_number], plan, times, before_jump) for plan in plans]
    tracks[0] = _held_to_the_end(tracks[0], times)
    return tuple(tracks)


def reduce_values(
    target: str, path: str, times: Floats, values: Floats, scales: Floats, tolerance: float, before_jump: Bools
) -> Track:
    """Return one track of the (samples, columns) `values`, whose errors times their `scales` sum to the tolerance."""
    scales = np.where(np.asarray(scales) > 0, scales, EMPTY_REACH * tolerance)
    samples = TrackSamples(path, np.asarray(times, dtype=float), _by_track(values[:, None]), np.ones(1), scales)
    (plan,) = _plan_tracks([samples], [values[:1]], np.array([-1]), tolerance, before_jump, shorts=False)
    return _track(target, samples, plan, times, before_jump)


def _by_track(values: Floats) -> Floats:
    """Turn (samples, tracks, width) into the order and precision of `TrackSamples`."""
    return np.ascontiguousarray(values.transpose(0, 2, 1), dtype=np.float32)


def _plan_tracks(
    samples: list[TrackSamples],
    rests: list[Floats],
    parents: Ints,
    tolerance: float,
    before_jump: Bools,
    *,
    shorts: bool,
) -> list[_TrackPlan]:
    """Return a plan for each track, node by node."""
    plans = [_TrackPlan(node, path_number) for node in range(len(parents)) for path_number in range(len(samples))]
    chains = _chains(parents)
    # Single precision rounds far translations by an amount that matters.
    rounding = np.sum([np.abs(s.values).max(axis=(0, 1)) * s.lever * 2.0**-23 for s in samples], axis=0)
    spent = rounding @ chains  # By chain.
    limit = _FOR_SIMPLER_FORMS * tolerance
    offers = [
        offer
        for path_number, (of_path, rest) in enumerate(zip(samples, rests, strict=True))
        for offer in _offers(of_path, plans[path_number :: len(samples)], rest, tolerance, before_jump)
        if shorts or offer.field != "quantized"
    ]
    if offers:
        # The cheapest first: an offer is taken if, with all cheaper ones, every chain through it stays in the limit.
        offers.sort(key=lambda offer: offer.cost)
        costs = np.array([offer.cost for offer in offers])
        affected = chains[[offer.plan.node for offer in offers]]
        totals = spent + np.cumsum(costs[:, None] * affected, axis=0)
        taken = ((totals * affected).max(axis=1) <= limit) | (costs == 0)
        spent = spent + (costs * taken) @ affected
        for offer in itertools.compress(offers, taken.tolist()):
            setattr(offer.plan, offer.field, offer.value)
    available = _MARGIN * tolerance - (chains * spent).max(axis=1)
    moving = [plan for plan in plans if plan.constant is None and not plan.stepped]
    if moving and len(before_jump) > 2:
        _drop_keys(moving, samples, parents, available, shared_grids(before_jump))
    return plans


def _chains(parents: Ints) -> Bools:
    """Return whether each node is on the way from the root to each leaf, as (nodes, leaves)."""
    leaves = np.flatnonzero(np.bincount(parents + 1, minlength=len(parents) + 1)[1:] == 0)
    chains = np.zeros((len(parents), len(leaves)), dtype=bool)
    chains[leaves, np.arange(len(leaves))] = True
    for node, parent in reversed(list(enumerate(parents.tolist()))):
        if parent >= 0:
            chains[parent] |= chains[node]
    return chains


def _offers(
    samples: TrackSamples, plans: list[_TrackPlan], rest: Floats, tolerance: float, before_jump: Bools
) -> list[_Offer]:
    """Offer each track's simplest likely form."""
    first = samples.values[:1]
    resting = rest.T[None].astype(np.float32)
    if samples.path == "rotation":
        resting = resting * np.where((resting * first).sum(axis=1) < 0, -1, 1).astype(np.float32)
    at_rest = samples.held_error(resting).tolist()
    still = samples.held_error(first).tolist()
    stepped = samples.held_error(samples.values[_step_starts(before_jump)]) if before_jump.any() else None
    rounded = samples.rounding_error().tolist() if samples.path == "rotation" else None
    offers: list[_Offer] = []
    for node, plan in enumerate(plans):
        if at_rest[node] <= min(still[node] + tolerance / 200, tolerance / 8):
            offers.append(_Offer(at_rest[node], plan, "constant", rest[node]))
        elif still[node] <= tolerance / 8:
            offers.append(_Offer(still[node], plan, "constant", first[0, :, node]))
        elif stepped is not None and stepped[node] <= tolerance / 8:
            offers.append(_Offer(stepped[node], plan, "stepped"))
        elif rounded is not None and rounded[node] <= tolerance:
            offers.append(_Offer(rounded[node], plan, "quantized"))
    return offers


def _step_starts(before_jump: Bools) -> Ints:
    """Return for each sample the first one since the last jump."""
    return np.maximum.accumulate(np.where(np.roll(before_jump, 1), np.arange(len(before_jump)), 0))


def _drop_keys(
    plans: list[_TrackPlan], samples: list[TrackSamples], parents: Ints, available: Floats, grids: Bools
) -> None:
    """Give each track, from the root down, its share of what is left; what it does not use goes to those below."""
    for path_number, of_path in enumerate(samples):
        if group := [plan for plan in plans if plan.path_number == path_number]:
            chosen = of_path.only(np.array([plan.node for plan in group]))
            table = chosen.grid_errors(grids, available.max())
            roughness = np.sqrt(chosen.bend().T)
            for plan, errors, row in zip(group, table.T.tolist(), roughness, strict=True):
                plan.grid_errors = errors
                plan.roughness = row
    above = _tracks_above(plans, parents)
    shares = _shares(plans, above, max(available.max(), 0))
    counts = grids.sum(axis=1).tolist()
    spent = [0.0] * (len(plans) + 1)  # The last stands for nothing above.
    own: dict[int, dict[_TrackPlan, float]] = {}  # By path, the tracks that may be smaller with times of their own.
    for number, plan in enumerate(plans):
        allowed = max(float(available[plan.node]) - spent[above[number]], 0) * shares[number]
        grid = max((n for n, error in enumerate(plan.grid_errors) if error <= allowed), default=None)
        count, error = (grids.shape[1], 0.0) if grid is None else (counts[grid], plan.grid_errors[grid])
        plan.keep = None if grid is None else grids[grid]
        key_bytes = _key_bytes(samples, plan)
        if allowed > 0 and _own_bytes(plan.roughness, allowed, key_bytes) < count * key_bytes:
            own.setdefault(plan.path_number, {})[plan] = error = allowed
        spent[number] = spent[above[number]] + error
    for path_number, budgets in own.items():
        keys = (
            samples[path_number].only(np.array([plan.node for plan in budgets])).own_keys(np.array([*budgets.values()]))
        )
        for plan, keep in zip(budgets, keys.T, strict=True):
            key_bytes = _key_bytes(samples, plan)
            shared_keys = len(keep) if plan.keep is None else plan.keep.sum()
            if keep.sum() * (key_bytes + _TIME_BYTES) < shared_keys * key_bytes:
                plan.keep = keep


def _key_bytes(samples: list[TrackSamples], plan: _TrackPlan) -> int:
    return samples[plan.path_number].values.shape[1] * (2 if plan.quantized else 4)


def _own_bytes(roughness: Floats, allowed: float, key_bytes: int) -> float:
    """Estimate a track with times of its own. The error of a straight piece grows as its length squared."""
    keys = 2 + float(np.minimum(roughness * (0.7 / allowed**0.5), 1).sum())
    return keys * (key_bytes + _TIME_BYTES) + _ACCESSOR_BYTES


def _tracks_above(plans: list[_TrackPlan], parents: Ints) -> list[int]:
    """Return for each track the one before it on its chain, or -1."""
    last = [-1] * (len(parents) + 1)
    above: list[int] = []
    for node, parent in enumerate(parents.tolist()):
        last[node] = last[parent]
        while len(above) < len(plans) and plans[len(above)].node == node:
            above.append(last[node])
            last[node] = len(above) - 1
    return above


def _shares(plans: list[_TrackPlan], above: list[int], limit: float) -> list[float]:
    """Return each track's share of what the tracks above it leave.

    Keys fall as the square root of the error allowed, so shares by the power 2/3 give the fewest in all.
    """
    below = [0.0] * (len(plans) + 1)
    shares = [1.0] * len(plans)
    for number in reversed(range(len(plans))):
        own = (float(np.minimum(plans[number].roughness, limit**0.5).mean()) + 0.01 * limit**0.5 + 1e-30) ** (2 / 3)
        total = own + below[number] ** (2 / 3)
        shares[number] = own / total
        below[above[number]] += total**1.5
    return shares


def _track(target: str, samples: TrackSamples, plan: _TrackPlan, times: Floats, before_jump: Bools) -> Track:
    if plan.constant is not None:
        return Track(target, samples.path, times[:1], plan.constant[None].astype(np.float32))
    values, keep = samples.values[:, :, plan.node], plan.keep
    interpolation: Interpolation = "STEP" if plan.stepped else "LINEAR"
    if plan.stepped:
        held = values[_step_starts(before_jump)]
        keep = np.concatenate([[True], (held[1:] != held[:-1]).any(axis=1)])
    if keep is not None:
        times, values = times[keep], values[keep]
    if plan.quantized:
        values = np.rint(values * SHORT) / SHORT
    return Track(target, samples.path, times, values, interpolation, plan.quantized)


def _held_to_the_end(track: Track, times: Floats) -> Track:
    """Let a track last as long as the samples, since a clip is as long as its longest track."""
    if track.times[-1] == times[-1]:
        return track
    values = np.concatenate([track.values, track.values[-1:]])
    return Track(track.target, track.path, np.append(track.times, times[-1:]), values, track.interpolation)
