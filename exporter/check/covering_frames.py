"""Picks a few samples that between them show all that Blender moves in a take.

It looks at every deforming bone, object and shape key, and at nothing that was exported. So a mesh that has lost one of
them on the way is off on one of these samples.
"""

from collections.abc import Iterable, Mapping

import numpy as np

from ...core.affine import compose, inverse
from ...core.arrays import Floats
from ...scene.samples import ObjectOrBone, RestState, TakeSamples

_SHOWS = 1 / 3  # A sample shows a thing that is this far on the way to its farthest from rest.
_LEAST = 1e-3  # Radians or sizes of the asset. What stays nearer to rest moves nothing by the tolerance.


def covering_samples(departures: Floats, chosen: Iterable[int]) -> set[int]:
    """Return the `chosen` samples, and further ones until each column of `departures` shows on some."""
    farthest = departures.max(axis=0, initial=0)
    shows = departures >= _SHOWS * farthest
    samples = set(chosen)
    unseen = (farthest > _LEAST) & ~shows[list(samples)].any(axis=0)
    while unseen.any():
        sample = int(shows[:, unseen].sum(axis=1).argmax())
        samples.add(sample)
        unseen &= ~shows[sample]
    return samples


def departures_from_rest(
    rest: RestState, motion: TakeSamples, bones: Mapping[ObjectOrBone, ObjectOrBone], size: float
) -> Floats:
    """Return how far each thing is from rest, as (samples, things), in radians or in `size` metres.

    `bones` has each deforming bone's parent. A bone counts by how it parts from that, as a lost weight would.
    """
    columns = [np.abs(weights) for weights in motion.shape_keys.values()]
    for name, matrices in motion.objects.items():
        at_rest = rest.objects[name].matrix
        columns.append(_extent(matrices @ inverse(at_rest) - np.eye(4), at_rest, size)[:, None])
    for name, rig in rest.rigs.items():
        own = [bone for bone in bones if bone.object == name]
        if own:
            at_rest = rig.rest[[rig.index[bone] for _, bone in own]]
            posed = np.stack([motion.bones[bone].T for bone in own], axis=2).T
            skinning = compose(posed, inverse(at_rest).astype(np.float32))
            column = {bone: number for number, bone in enumerate(own)}
            parents = np.array([column.get(bones[bone], -1) for bone in own])
            above = np.where(parents[:, None, None] < 0, np.eye(4, dtype=np.float32), skinning[:, parents])
            unit = np.abs(rest.objects[name].matrix[:3, :3]).max()  # The metres in one unit of the armature.
            columns.append(_extent(skinning - above, at_rest, size / unit))
    return np.concatenate([np.empty((len(motion.frames), 0)), *columns], axis=1)


def _extent(changes: Floats, at_rest: Floats, size: float) -> Floats:
    """Return about how far the differences of matrices turn, stretch and move what lies at `at_rest`."""
    moves = np.einsum("...ij,...j->...i", changes[..., :3, :], at_rest[..., 3])
    return np.abs(changes[..., :3, :3]).max(axis=(-1, -2)) + np.abs(moves).max(axis=-1) / size
