"""Stick figures for IK, and ground for them to stand on. Needs no Blender."""

import itertools
import math

import numpy as np

from kitbake.core.clip import Clip
from kitbake.core.model import Mesh, Model, Primitive, Skin
from kitbake.core.pose import Pose
from kitbake.core.skeleton import Skeleton
from kitbake.formats.gltf.write import encode_glb
from kitbake.runtime import Actor

_numbers = itertools.count()


def figure(folder, joints, *, flesh=None, tracks=(), root_scale=(1, 1, 1), pointing_down=()):
    """`joints` maps a name to its parent and its place; `flesh` maps one to its vertices. The clip is "move"."""
    names = ("root", *joints, "body")
    places = np.array([(0, 0, 0), *(place for _, place in joints.values()), (0, 0, 0)], float)
    parents = np.array([-1, *(names.index(parent) for parent, _ in joints.values()), 0])
    rest = Pose.identity(len(names))
    rest.translation[1:] = (places[1:] - places[parents[1:]]) / root_scale
    rest.scale[0] = root_scale
    for node in map(names.index, pointing_down):  # Half a turn about X. Other bones point up.
        rest.rotation[node] = (1, 0, 0, 0)
        rest.translation[parents == node] *= (1, -1, -1)
    skeleton, meshes, skins = Skeleton(names, parents, rest), (), ()
    if flesh:
        owners = np.array([names.index(name) for name, points in flesh.items() for _ in points])
        count = len(owners)
        primitive = Primitive(
            np.float32([point for points in flesh.values() for point in points]),
            (np.arange(count)[:, None] + [0, 1, 2]) % count,
            joints=np.outer(owners, [1, 0, 0, 0]),
            weights=np.tile(np.float32([1, 0, 0, 0]), (count, 1)),
        )
        meshes = (Mesh("body", len(names) - 1, (primitive,), 0),)
        skins = (Skin(np.arange(len(names) - 1), np.linalg.inv(skeleton.model_matrices(rest)[:-1])),)
    path = folder / f"figure{next(_numbers)}.glb"
    clips = (Clip("move", tuple(tracks)),) if tracks else ()
    path.write_bytes(b"".join(encode_glb(Model(skeleton, meshes, skins, clips=clips))))
    return Actor.load(path)


def limb(folder, points, **options):
    """Joints j0, j1... at these points, each under the one before."""
    return figure(folder, {f"j{n}": (f"j{n - 1}" if n else "root", p) for n, p in enumerate(points)}, **options)


def places(actor, *joints):
    return np.array([actor.joint_matrix(joint)[:3, 3] for joint in joints])


def lengths(points):
    return np.linalg.norm(np.diff(points, axis=0), axis=1)


def raycast_of(height, *, from_behind=False):
    """Vertical rays against the ground y = height(x, z). As in most engines, it is not seen from below by default."""

    def raycast(origin, direction, distance):
        x, start, z = origin
        y = height(x, z)
        if y is None or not 0 <= (y - start) * direction[1] <= distance or (direction[1] > 0 and not from_behind):
            return None
        # Of the two sides the gentler, so that a step's edge is no cliff.
        rises = [
            min(((height(x + e * i, z + e * k) - y) / e for e in (1e-7, -1e-7)), key=abs) for i, k in ((1, 0), (0, 1))
        ]
        return (x, y, z), np.array([-rises[0], 1, -rises[1]]) / math.hypot(1, *rises)

    return raycast


def in_world(points, feet):
    """Model space to the world that a FootPlacement stands in."""
    sine, cosine = math.sin(feet.heading), math.cos(feet.heading)
    return points @ np.array([[cosine, 0, -sine], [0, 1, 0], [sine, 0, cosine]]) + feet.position
