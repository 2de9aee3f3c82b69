"""Samples to few keys, bounded by the distance at the skin.

A point's error is at most the sum of the errors of all tracks above it, each times its lever. So the tolerance is
spent along every chain: first on constant tracks, steps and shorts, which save most, and what is left on dropping keys.
"""

from dataclasses import dataclass, field

import numpy as np

from ...core.arrays import Bools, Floats, Ints
from ...core.clip import TRANSFORM_PATHS, Interpolation, Track
from ...core.pose import Pose
from ...core.skeleton import Skeleton
from .keyframe_error import SHORT, Signals, shared_grids

_MARGIN = 0.98  # For products of two errors, and single precision.
_FOR_SIMPLER_FORMS = 0.85  # The part of the tolerance that constants, steps and shorts may take.
_ACCESSOR_BYTES = 100  # The JSON that a track's own times need.
# In tolerances. What carries little or nothing still has to turn: a game may hang something on it.
_LEAST_REACH, _EMPTY_REACH = 20, 100


@dataclass(eq=False)
class _Plan:
    """What becomes of one track."""

    node: int
    kind: int  # Its place among the signals.
    constant: Floats | None = None
    stepped: bool = False
    quantized: bool = False
    keep: Bools | None = None
    grid_errors: list[float] = field(default_factory=list)
    roughness: Floats = field(default_factory=lambda: np.empty(0))  # The square root of each inner sample's bend.


def reduce_poses(
    skeleton: Skeleton,
    times: Floats,
    poses: Pose,
    matrices: Floats,
    reach: Floats,
    tolerance: float,
    before_jump: Bools,
) -> tuple[Track, ...]:
    """Translation, rotation and scale tracks for every node.

    At every sample, all points within `reach[n]` of node n, in its own space, stay within `tolerance` metres of where
    `poses` puts them. `matrices` are the poses in model space. `before_jump` marks samples taken just before the next.
    """
    values = [_by_track(getattr(poses, path)) for path in TRANSFORM_PATHS]
    levers = _levers(skeleton, values[0], values[2], matrices, reach, tolerance)
    seconds = np.asarray(times, dtype=float)
    signals = [Signals(path, seconds, *parts) for path, *parts in zip(TRANSFORM_PATHS, values, levers, strict=True)]
    rests = [getattr(skeleton.rest, path) for path in TRANSFORM_PATHS]
    plans = _plan(signals, rests, skeleton.parents, tolerance, before_jump)
    tracks = [_track(skeleton.names[plan.node], signals[plan.kind], plan, times, before_jump) for plan in plans]
    tracks[0] = _lasting(tracks[0], times)
    return tuple(tracks)


def reduce_values(
    target: str, path: str, times: Floats, values: Floats, scales: Floats, tolerance: float, before_jump: Bools
) -> Track:
    """One track of `values` (samples, columns), with the sum of each column's error times its scale in tolerance."""
    scales = np.where(np.asarray(scales) > 0, scales, _EMPTY_REACH * tolerance)
    signals = Signals(path, np.asarray(times, dtype=float), _by_track(values[:, None]), np.ones(1), scales)
    (plan,) = _plan([signals], [values[:1]], np.array([-1]), tolerance, before_jump)
    return _track(target, signals, plan, times, before_jump)


def _by_track(values: Floats) -> Floats:
    return np.ascontiguousarray(values.transpose(0, 2, 1), dtype=np.float32)


def _levers(
    skeleton: Skeleton, translation: Floats, scale: Floats, matrices: Floats, reach: Floats, tolerance: float
) -> tuple[Floats, Floats, Floats]:
    """For each node, the most that anything below it moves for a unit of its translation, rotation and scale."""
    axes = np.ascontiguousarray(matrices[..., :3, :3].transpose(2, 3, 1, 0), dtype=np.float32)
    # No direction is stretched by more than this, even under shear.
    stretch = np.sqrt(np.abs(np.einsum("ijnf,iknf->jknf", axes, axes)).sum(axis=0).max(axis=(0, 2)), dtype=float)
    least = np.where(reach > 0, _LEAST_REACH, _EMPTY_REACH) * tolerance / np.where(stretch > 1e-9, stretch, 1)
    radius = np.maximum(reach, least).tolist()
    size = np.abs(scale).max(axis=(0, 1)).astype(float)
    offset = np.sqrt(np.einsum("fcn,fcn->fn", translation, translation).max(axis=0), dtype=float)
    for node, parent in reversed(list(enumerate(skeleton.parents.tolist()))):
        if parent >= 0:
            radius[parent] = max(radius[parent], offset[node] + size[node] * radius[node])
    outer = np.where(skeleton.parents < 0, 1, stretch[skeleton.parents])
    return outer, outer * size * radius, outer * radius


def _plan(
    signals: list[Signals], rests: list[Floats], parents: Ints, tolerance: float, before_jump: Bools
) -> list[_Plan]:
    """A plan for each track, node by node."""
    plans = [_Plan(node, kind) for node in range(len(parents)) for kind in range(len(signals))]
    chains = _chains(parents)
    # Single precision rounds far translations by an amount that matters.
    rounding = sum(np.abs(s.values).max(axis=(0, 1)) * s.lever * 2.0**-23 for s in signals)
    spent = rounding @ chains
    limit = _FOR_SIMPLER_FORMS * tolerance
    offers = [
        offer
        for kind, (kind_signals, rest) in enumerate(zip(signals, rests, strict=True))
        for offer in _offers(kind_signals, plans[kind :: len(signals)], rest, tolerance, before_jump)
    ]
    if offers:
        offers.sort(key=lambda offer: offer[0])
        costs = np.array([cost for cost, *_ in offers])
        affected = chains[[plan.node for _, plan, *_ in offers]]
        totals = spent + np.cumsum(costs[:, None] * affected, axis=0)
        taken = ((totals * affected).max(axis=1) <= limit) | (costs == 0)
        spent = spent + (costs * taken) @ affected
        for (_, plan, name, value), take in zip(offers, taken.tolist(), strict=True):
            if take:
                setattr(plan, name, value)
    available = _MARGIN * tolerance - (chains * spent).max(axis=1)
    moving = [plan for plan in plans if plan.constant is None and not plan.stepped]
    if moving and len(before_jump) > 2:
        _drop_keys(moving, signals, parents, available, shared_grids(before_jump))
    return plans


def _chains(parents: Ints) -> Bools:
    """(nodes, leaves): whether the node is on the way from the root to the leaf."""
    leaves = np.flatnonzero(np.bincount(parents + 1, minlength=len(parents) + 1)[1:] == 0)
    chains = np.zeros((len(parents), len(leaves)), dtype=bool)
    chains[leaves, np.arange(len(leaves))] = True
    for node, parent in reversed(list(enumerate(parents.tolist()))):
        if parent >= 0:
            chains[parent] |= chains[node]
    return chains


def _offers(
    signals: Signals, plans: list[_Plan], rest: Floats, tolerance: float, before_jump: Bools
) -> list[tuple[float, _Plan, str, object]]:
    """Each track's simplest likely form: its error, and the field of the plan to set."""
    first = signals.values[:1]
    resting = rest.T[None].astype(np.float32)
    if signals.path == "rotation":
        resting = resting * np.where((resting * first).sum(axis=1) < 0, -1, 1).astype(np.float32)
    at_rest, still = signals.held_error(resting).tolist(), signals.held_error(first).tolist()
    stepped = signals.held_error(signals.values[_step_starts(before_jump)]) if before_jump.any() else None
    rounded = signals.rounding_error().tolist() if signals.path == "rotation" else None
    offers: list[tuple[float, _Plan, str, object]] = []
    for node, plan in enumerate(plans):
        if at_rest[node] <= min(still[node] + tolerance / 200, tolerance / 8):
            offers.append((at_rest[node], plan, "constant", rest[node]))
        elif still[node] <= tolerance / 8:
            offers.append((still[node], plan, "constant", first[0, :, node]))
        elif stepped is not None and stepped[node] <= tolerance / 8:
            offers.append((stepped[node], plan, "stepped", True))
        elif rounded is not None and rounded[node] <= tolerance:
            offers.append((rounded[node], plan, "quantized", True))
    return offers


def _step_starts(before_jump: Bools) -> Ints:
    """For each sample, the first one since the last jump."""
    return np.maximum.accumulate(np.where(np.roll(before_jump, 1), np.arange(len(before_jump)), 0))


def _drop_keys(plans: list[_Plan], signals: list[Signals], parents: Ints, available: Floats, grids: Bools) -> None:
    """Give each track, from the root down, its share of what is left; what it does not use goes to those below."""
    for kind, kind_signals in enumerate(signals):
        if group := [plan for plan in plans if plan.kind == kind]:
            chosen = kind_signals.only(np.array([plan.node for plan in group]))
            table, roughness = chosen.grid_errors(grids, available.max()), np.sqrt(chosen.bend().T)
            for plan, errors, row in zip(group, table.T.tolist(), roughness, strict=True):
                plan.grid_errors, plan.roughness = errors, row
    above = _tracks_above(plans, parents)
    shares = _shares(plans, above, max(available.max(), 0))
    counts = grids.sum(axis=1).tolist()
    spent = [0.0] * (len(plans) + 1)  # The last stands for nothing above.
    own: dict[int, dict[_Plan, float]] = {}
    for number, plan in enumerate(plans):
        allowed = max(float(available[plan.node]) - spent[above[number]], 0) * shares[number]
        grid = max((n for n, error in enumerate(plan.grid_errors) if error <= allowed), default=None)
        count, error = (grids.shape[1], 0.0) if grid is None else (counts[grid], plan.grid_errors[grid])
        plan.keep = None if grid is None else grids[grid]
        key_bytes = signals[plan.kind].values.shape[1] * (2 if plan.quantized else 4)
        if allowed > 0 and _own_bytes(plan.roughness, allowed, key_bytes) < count * key_bytes:
            own.setdefault(plan.kind, {})[plan] = error = allowed
        spent[number] = spent[above[number]] + error
    for kind, budgets in own.items():
        keys = signals[kind].only(np.array([plan.node for plan in budgets])).own_keys(np.array([*budgets.values()]))
        for plan, keep in zip(budgets, keys.T, strict=True):
            key_bytes = signals[kind].values.shape[1] * (2 if plan.quantized else 4)
            if keep.sum() * (key_bytes + 4) < (len(keep) if plan.keep is None else plan.keep.sum()) * key_bytes:
                plan.keep = keep


def _own_bytes(roughness: Floats, allowed: float, key_bytes: int) -> float:
    """An estimate for a track with times of its own. The error of a straight piece grows as its length squared."""
    keys = 2 + float(np.minimum(roughness * (0.7 / allowed**0.5), 1).sum())
    return keys * (key_bytes + 4) + _ACCESSOR_BYTES


def _tracks_above(plans: list[_Plan], parents: Ints) -> list[int]:
    """For each track the one before it on its chain, or -1."""
    last = [-1] * (len(parents) + 1)
    above: list[int] = []
    for node, parent in enumerate(parents.tolist()):
        last[node] = last[parent]
        while len(above) < len(plans) and plans[len(above)].node == node:
            above.append(last[node])
            last[node] = len(above) - 1
    return above


def _shares(plans: list[_Plan], above: list[int], limit: float) -> list[float]:
    """Keys fall as the square root of the error allowed; shares by the power 2/3 then give the fewest in all."""
    below = [0.0] * (len(plans) + 1)
    shares = [1.0] * len(plans)
    for number in reversed(range(len(plans))):
        own = (float(np.minimum(plans[number].roughness, limit**0.5).mean()) + 0.01 * limit**0.5 + 1e-30) ** (2 / 3)
        total = own + below[number] ** (2 / 3)
        shares[number] = own / total
        below[above[number]] += total**1.5
    return shares


def _track(target: str, signals: Signals, plan: _Plan, times: Floats, before_jump: Bools) -> Track:
    if plan.constant is not None:
        return Track(target, signals.path, times[:1], plan.constant[None].astype(np.float32))
    values, keep = signals.values[:, :, plan.node], plan.keep
    interpolation: Interpolation = "STEP" if plan.stepped else "LINEAR"
    if plan.stepped:
        held = values[_step_starts(before_jump)]
        keep = np.concatenate([[True], (held[1:] != held[:-1]).any(axis=1)])
    if keep is not None:
        times, values = times[keep], values[keep]
    if plan.quantized:
        values = np.rint(values * SHORT) / SHORT
    return Track(target, signals.path, times, values, interpolation, plan.quantized)


def _lasting(track: Track, times: Floats) -> Track:
    """A clip is as long as its longest track."""
    if track.times[-1] == times[-1]:
        return track
    values = np.concatenate([track.values, track.values[-1:]])
    return Track(track.target, track.path, np.append(track.times, times[-1:]), values, track.interpolation)
