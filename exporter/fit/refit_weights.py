"""Finds the skin weights that come closest to Blender's vertices."""

import numpy as np

from ...core import quaternion
from ...core.affine import lengths
from ...core.arrays import Bools, Floats, Ints
from ...core.pose import Pose
from ..mesh.skin_weights import SkinBinding, heaviest, normalized
from .components import largest_lengths
from .mesh_samples import MeshSamples, Offsets, SkinnedMesh

_CANDIDATES = 8  # Bones for each vertex.
_WORK = 500_000  # Vertices times samples to learn from, within these two bounds:
_LEAST_SAMPLES, _MOST_SAMPLES = 48, 1000
_AT_ONCE = 50_000  # Vertices times samples.
_ROUNDS = 3
# New weights also have to suit poses that no clip has, as a game makes them by blending and IK.
_RANDOM_POSES = 24
_RANDOM_TURN = 0.35  # Radians about each axis, as a standard deviation.
_WORSE_ON_RANDOM_POSES = 1.5
_UNCOLLAPSED = 0.75  # With this weight on one joint, a vertex keeps half of its distance from any axis.


def refit_weights(samples: MeshSamples, allowed: float) -> SkinBinding:
    """Return the mesh's binding, with better weights for the vertices that miss by more than `allowed` metres.

    A vertex gets no bone that it lacks in Blender.
    """
    mesh, binding = samples.mesh, samples.mesh.binding
    if mesh.rest.influences is None:
        return binding
    samples = samples.at(samples.spread(int(np.clip(_WORK // len(mesh.used), _LEAST_SAMPLES, _MOST_SAMPLES))))
    candidates = SkinBinding(*heaviest(mesh.rest.influences, len(mesh.points), _CANDIDATES))
    counts = np.count_nonzero(candidates.weights, axis=1)
    has_choice = mesh.used[counts[mesh.used] > 1]
    missing = has_choice[samples.largest_misses(binding, has_choice)[0] > allowed]
    missing = missing[np.argsort(counts[missing], kind="stable")]  # Those with few bones are quicker by themselves.

    bones, weights, width = binding.bones.copy(), binding.weights.copy(), binding.bones.shape[1]
    truth, random_skinning = samples.truth(slice(None), missing), _random_skinning(mesh)
    step = _AT_ONCE // len(samples)
    for span in (slice(start, start + step) for start in range(0, len(missing), step)):
        vertices = missing[span]
        own = candidates.of(vertices)
        count = counts[vertices].max()
        columns, painted = mesh.columns[own.bones[:, :count]], own.weights[:, :count].astype(float)
        misses = _by_each_joint(samples.skinning, columns, samples.points(slice(None), vertices))
        misses -= truth[..., span].T[:, None]
        strays = _by_each_joint(random_skinning, columns, mesh.points[vertices].T[:, None])
        strays -= np.einsum("vj,vjsi->vsi", painted, strays)[:, None]
        found = np.pad(
            _best_weights(misses, strays, painted, width, allowed), ((0, 0), (0, own.bones.shape[1] - count))
        )
        order = np.argsort(-found, axis=1, kind="stable")[:, :width]
        bones[vertices] = np.take_along_axis(own.bones, order, axis=1)
        weights[vertices] = normalized(np.take_along_axis(found, order, axis=1))
    return SkinBinding(bones, weights)


def uncollapsed(samples: MeshSamples, binding: SkinBinding, allowed: float) -> tuple[SkinBinding, Offsets]:
    """Return a binding whose skinning does not collapse, and its offsets of the mesh's used vertices.

    Between two joints that are half a turn apart, skinning shrinks everything to a line. Offsets that undo that are
    huge, and show as soon as the pose differs a little. So such a vertex leans on its heaviest joint.
    """
    used = samples.mesh.used
    offsets = samples.offsets(binding, used)
    sizes = largest_lengths(offsets.values)
    is_lost = offsets.lost > allowed / 8
    is_doubled = sizes > np.maximum(2 * offsets.largest_misses, 10 * allowed)
    rows = np.flatnonzero((is_lost | is_doubled) & (binding.weights[used, 0] < _UNCOLLAPSED))
    if not len(rows):
        return binding, offsets
    leaning = binding.weights[used[rows]].astype(float)
    leaning[:, 0] = leaning[:, 1:].sum(axis=1) * _UNCOLLAPSED / (1 - _UNCOLLAPSED)
    trial = SkinBinding(binding.bones, binding.weights.copy())
    trial.weights[used[rows]] = normalized(leaning)
    with_trial = samples.offsets(trial, used[rows])
    is_better = is_lost[rows] | (largest_lengths(with_trial.values) < sizes[rows])
    trial.weights[used[rows[~is_better]]] = binding.weights[used[rows[~is_better]]]
    for own, better in zip(offsets, with_trial, strict=True):
        own[rows[is_better]] = better[is_better]
    return trial, offsets


def _by_each_joint(skinning: Floats, columns: Ints, points: Floats) -> Floats:
    """Return where each of its joints alone would put each of the points, as (vertices, joints, samples, 3)."""
    matrices = skinning.swapaxes(0, 1)[columns]
    places = matrices[..., 3].copy()
    for axis in range(3):
        places += matrices[..., axis] * points[axis].T[:, None, :, None]
    return places


def _random_skinning(mesh: SkinnedMesh) -> Floats:
    rest = mesh.skeleton.rest
    axes = np.random.RandomState(0).normal(0, _RANDOM_TURN, (_RANDOM_POSES, len(rest.rotation), 3))
    turns = quaternion.from_axis_angle(axes / lengths(axes)[..., None], lengths(axes))
    translation, scale = (np.broadcast_to(values, axes.shape) for values in (rest.translation, rest.scale))
    pose = Pose(translation, quaternion.multiply(rest.rotation, turns), scale)
    return mesh.skinning(mesh.skeleton.model_matrices(pose))


def _best_weights(misses: Floats, strays: Floats, painted: Floats, width: int, allowed: float) -> Floats:
    """Return (vertices, joints) weights, of which at most `width` are above 0.

    `misses` say how far each joint alone is from Blender on each sample, and `strays` how far it is from the `painted`
    weights on random poses. Since weights sum to 1, their mix of either is the vertex's own.
    """

    def distances(weights: Floats, by_joint: Floats) -> Floats:
        return lengths(np.einsum("vj,vjsi->vsi", weights.astype(np.float32), by_joint))

    best = painted * (np.arange(painted.shape[1]) < width)
    best /= best.sum(axis=1, keepdims=True)
    least = distances(best, misses).max(axis=1)
    bearable = _WORSE_ON_RANDOM_POSES * distances(best, strays).max(axis=1) + allowed
    # A little of the random poses settles what the clips leave open.
    prior = 1e-3 * _products(strays, np.full(strays.shape[::2], 1 / strays.shape[2]))
    emphasis = np.full(misses.shape[::2], 1 / misses.shape[2])
    for _ in range(_ROUNDS):
        weights = _least_squares(_products(misses, emphasis) + prior, painted > 0, width)
        errors = distances(weights, misses)
        is_better = (errors.max(axis=1) < least) & (distances(weights, strays).max(axis=1) <= bearable)
        best[is_better], least[is_better] = weights[is_better], errors.max(axis=1)[is_better]
        # It is the worst sample that counts, so those that are off weigh more in the next round.
        emphasis *= errors + 1e-9
        emphasis /= emphasis.sum(axis=1, keepdims=True)
    return best


def _products(by_joint: Floats, emphasis: Floats) -> Floats:
    """Return each vertex's (joints, joints) dot products, summed over the samples by their `emphasis`."""
    rows = (by_joint * np.sqrt(emphasis)[:, None, :, None]).reshape(*by_joint.shape[:2], -1)
    return rows @ rows.swapaxes(1, 2)


def _least_squares(products: Floats, is_in: Bools, width: int) -> Floats:
    """Return weights w that sum to 1 with the least w @ products @ w. The lightest go, until few enough are left."""
    identity = np.eye(is_in.shape[1])
    products = products + identity * (1e-9 * products.max(axis=(1, 2), keepdims=True) + 1e-30)
    weights, is_in, rows = np.zeros(is_in.shape), is_in.copy(), np.arange(len(is_in))
    while len(rows):
        inside = is_in[rows]
        systems = np.where(inside[:, None] & inside[..., None], products[rows], identity)
        solved = np.linalg.solve(systems, inside[..., None].astype(float))[..., 0]
        weights[rows] = solved / solved.sum(axis=1, keepdims=True)
        rows = rows[(inside.sum(axis=1) > width) | (weights[rows] < 0).any(axis=1)]
        is_in[rows, np.where(is_in[rows], weights[rows], np.inf).argmin(axis=1)] = False
    return weights
