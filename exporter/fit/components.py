"""Splits offsets into morph targets and their weights, as principal components that serve the worst vertices first.

Offsets are (vertices, 3, samples) arrays of single precision, in metres.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...core.affine import lengths
from ...core.arrays import Floats, Ints

_AT_ONCE = 50_000  # Vertices times samples, which then stay in the processor's cache.
_LEADERS = 300  # The vertices from which a component's weights are found.
_EMPHASIS = 2  # The power of its error by which each of them counts.
_SAMPLE_EMPHASIS = 4  # The same for samples, or a short clip would count for nothing beside long ones.
_ITERATIONS = 8
_NEGLIGIBLE = 0.05  # Of the goal.
_PROJECTION_ROUNDS = 5


class Component(NamedTuple):
    """A component is one sparse morph target, with its weight on each sample."""

    weights: Floats  # (samples,), between -1 and 1
    vertices: Ints
    offsets: Floats  # (vertices, 3)


class Residual:
    """A residual is what the components taken so far leave of some vertices' offsets.

    A vertex that is within `goal` takes no part in further components, which makes those sparse.
    """

    def __init__(self, offsets: Floats, vertices: Ints, goal: float) -> None:
        """Start from the rows of `offsets` that `vertices` names. They are changed in place."""
        self._offsets = offsets
        self._goal = goal
        self._settled = np.zeros(offsets.shape[2])  # By sample, the largest error of the vertices within the goal.
        self._vertices = vertices
        self._errors: Floats = np.empty(0)
        self._subtract(None)

    @property
    def error(self) -> float:
        """Return the largest error, or 0 once all are within the goal."""
        return float(self._errors.max(initial=0))

    def errors(self) -> Floats:
        """Return the largest error on each sample."""
        errors = self._settled
        for rows in _row_groups(self._vertices, self._offsets):
            errors = np.maximum(errors, np.sqrt(_squares(self._offsets[rows]).max(axis=0)))
        return errors

    def take_component(self) -> Component:
        """Return the component that does most for the worst vertices, and take it out of the offsets."""
        leaders = self._leaders()
        emphasis = (self._errors[leaders] / self.error) ** _EMPHASIS
        rows = (self._offsets[self._vertices[leaders]] * emphasis[:, None, None]).reshape(3 * len(leaders), -1)
        by_sample = (np.abs(rows).max(axis=0) / np.abs(rows).max()) ** _SAMPLE_EMPHASIS
        # Power iteration, from the longest row. Unlike `@` on a vector, einsum rounds alike on any number of cores.
        weights = rows[lengths(rows * by_sample).argmax()]
        for _ in range(_ITERATIONS):
            shape = np.einsum("rs,s->r", rows, by_sample * weights / np.abs(weights).max())
            weights = np.einsum("r,rs->s", shape, rows)
        weights = weights / weights[np.abs(weights).argmax()]
        vertices = self._vertices
        return Component(weights, vertices, self._subtract(weights))

    def joined(self, other: "Residual") -> "Residual":
        """Take on the vertices of another residual of the same offsets, and return this one."""
        self._vertices = np.concatenate([self._vertices, other._vertices])
        self._errors = np.concatenate([self._errors, other._errors])
        self._settled = np.maximum(self._settled, other._settled)
        return self

    def of_leaders(self) -> "Residual":
        """Return a copy with only a few of the vertices, which needs about as many more components."""
        offsets = self._offsets[self._vertices[self._leaders()]]
        return Residual(offsets, np.arange(len(offsets)), self._goal)

    def _leaders(self) -> Ints:
        """Return places among the open vertices: all over their ranking, and the more of them the worse they are."""
        ranked = np.argsort(-self._errors, kind="stable")
        if len(ranked) <= _LEADERS:
            return ranked
        return ranked[np.unique((np.linspace(0, 1, _LEADERS) ** 2 * (len(ranked) - 1)).astype(int))]

    def _subtract(self, weights: Floats | None) -> Floats:
        """Take from each open vertex its best multiple of the weights, return those, and settle the vertices."""
        taken, errors = [np.empty((0, 3), np.float32)], [np.empty(0, np.float32)]
        for rows in _row_groups(self._vertices, self._offsets):
            block = self._offsets[rows]
            if weights is not None:
                multiples = np.einsum("vis,s->vi", block, weights / np.square(weights).sum())
                multiples[lengths(multiples) < _NEGLIGIBLE * self._goal] = 0
                block -= multiples[..., None] * weights
                self._offsets[rows] = block
                taken.append(multiples)
            squares = _squares(block)
            errors.append(np.sqrt(squares.max(axis=1)))
            settled = squares[errors[-1] <= self._goal].max(axis=0, initial=0)
            self._settled = np.maximum(self._settled, np.sqrt(settled))
        is_open = np.concatenate(errors) > self._goal
        self._vertices, self._errors = self._vertices[is_open], np.concatenate(errors)[is_open]
        return np.concatenate(taken)


def largest_lengths(offsets: Floats) -> Floats:
    """Return each vertex's largest offset."""
    spans = _spans(len(offsets), offsets)
    return np.sqrt(np.concatenate([np.empty(0), *(_squares(offsets[span]).max(axis=1) for span in spans)]))


def project(offsets: Floats, targets: Floats, allowed: float) -> Floats:
    """Return the (samples, targets) weights of (targets, vertices, 3) targets, and take them out of the offsets.

    They are a least-squares fit. While that leaves vertices beyond `allowed`, it is repeated with those counting more.
    """
    columns = targets.reshape(len(targets), -1).T
    weights = np.zeros((len(targets), offsets.shape[2]), np.float32)
    best, least = weights, np.inf
    emphasis = np.ones(len(offsets), np.float32)
    for _ in range(_PROJECTION_ROUNDS):
        weighted = columns.T * emphasis.repeat(3)
        products = weighted.astype(float) @ columns
        products += np.diag(1e-7 * np.diag(products) + 1e-30)
        change = np.linalg.solve(products, weighted @ offsets.reshape(len(columns), -1)).astype(np.float32)
        _take_out(offsets, columns, change)
        weights, errors = weights + change, largest_lengths(offsets)
        if errors.max() < least:
            best, least = weights, errors.max()
        if least <= allowed:
            break
        emphasis *= (np.maximum(errors / errors.max(), 0.1) ** 2).astype(np.float32)
    if best is not weights:
        _take_out(offsets, columns, best - weights)
    return best.T


def _take_out(offsets: Floats, columns: Floats, weights: Floats) -> None:
    by_vertex = columns.reshape(len(offsets), 3, -1)
    for span in _spans(len(offsets), offsets):
        offsets[span] -= (by_vertex[span].reshape(-1, len(weights)) @ weights).reshape(offsets[span].shape)


def _spans(count: int, offsets: Floats) -> Iterator[slice]:
    step = max(_AT_ONCE // offsets.shape[2], 1)
    return (slice(start, start + step) for start in range(0, count, step))


def _row_groups(vertices: Ints, offsets: Floats) -> Iterator[Ints]:
    return (vertices[span] for span in _spans(len(vertices), offsets))


def _squares(offsets: Floats) -> Floats:
    return np.einsum("vis,vis->vs", offsets, offsets)
