"""The hips' travel and turning on the ground."""

import numpy as np

from ...core import quaternion
from ...core.affine import inverse, lengths, transformed, translation
from ...core.arrays import Floats
from ...core.pose import Pose
from ...formats.index import RootMotion
from ..plan.joint_reach import JointReach
from ..skeleton.node_tree import LogicalNode

_UP = np.array([0.0, 1.0, 0.0])


def ground_path(
    links: tuple[LogicalNode, ...], loads: JointReach, worlds: Floats, duration: float, tolerance: float, in_place: bool
) -> tuple[Floats, RootMotion, dict[int, Floats]]:
    """The root's matrix on each frame, which starts at the origin; and how each link above the one that it follows
    has to be moved to keep up with it."""
    tracks = {link: _on_ground(worlds[:, link]) for link in _trunk(links)}
    leader = _leader(tracks, loads.spans, tolerance)
    places, turns = tracks.get(leader, (np.zeros((len(worlds), 3)), np.zeros(len(worlds))))
    path = _path(places, turns)
    keeping_up = {link: path @ inverse(_path(*track)) for link, track in tracks.items() if link < leader}
    x, y, z = (np.round(path[-1, :3, 3], 6) + 0.0).tolist()
    distance = float(np.hypot(x, z))
    if abs(turns[-1]) > np.pi / 4:  # On a bend the straight line falls short.
        distance = float(lengths(np.diff(places, axis=0)).sum())
    speed = round(distance / duration, 6) if duration else 0.0
    return path, RootMotion((x, y, z), round(float(turns[-1]), 6) + 0.0, speed, in_place), keeping_up


def _on_ground(matrices: Floats) -> tuple[Floats, Floats]:
    return matrices[:, :3, 3] * [1, 0, 1], _heading(matrices)


def _path(places: Floats, turns: Floats) -> Floats:
    path = translation(places)
    path[:, :3, :3] = quaternion.to_matrix(quaternion.from_axis_angle(_UP, turns))
    return path @ translation(-places[0])


def _leader(tracks: dict[int, tuple[Floats, Floats]], spans: Floats, tolerance: float) -> int:
    """The hips, unless an object or a root bone above them was animated to make their travel and turn."""
    hips = max(tracks, default=0)
    for link, (places, turns) in tracks.items():
        start, end = tracks[hips][0][[0, -1]]
        short = lengths(transformed(_path(places, turns)[-1], start[None])[0] - end)
        keeps_up = short <= lengths(end - start) / 4 + tolerance and abs(turns[-1] - tracks[hips][1][-1]) < np.pi / 4
        if keeps_up and max(lengths(places - places[0]).max(), np.abs(turns).max() * spans[link]) > tolerance:
            return link
    return hips


def _trunk(links: tuple[LogicalNode, ...]) -> list[int]:
    """From the root along the heaviest branch, as far as the hips: where the skeleton first forks."""
    has_bones = any(link.kind == "bone" for link in links)
    weights = [int(link.kind == "bone" if has_bones else link.kind in ("object", "mesh")) for link in links]
    children: list[list[int]] = [[] for _ in links]
    for number in range(len(links) - 1, 0, -1):
        if weights[number]:
            weights[links[number].parent] += weights[number]
            children[links[number].parent].insert(0, number)
    trunk = [0]
    while children[trunk[-1]]:
        trunk.append(max(children[trunk[-1]], key=weights.__getitem__))
        link, limbs = links[trunk[-1]], sum(weights[child] > 1 for child in children[trunk[-1]])
        if link.kind == "bone" and (limbs > 1 or any(word in link.name.lower() for word in ("hip", "pelvis"))):
            return trunk[1:]
    # With no fork, only the first two bones can be a root and hips.
    bones = [number for number in trunk if links[number].kind == "bone"]
    return [number for number in trunk[1:] if number not in bones[2:]]


def _heading(matrices: Floats) -> Floats:
    """The turn about the vertical since the first frame. Upside down there is none to read, so it is bridged."""
    rotations = Pose.from_matrices(matrices).rotation
    change = quaternion.multiply(rotations, quaternion.conjugate(rotations[0]))
    clear = np.flatnonzero(np.hypot(change[:, 1], change[:, 3]) > 0.5)
    angles = np.unwrap((2 * np.arctan2(change[clear, 1], change[clear, 3]) + np.pi) % (2 * np.pi) - np.pi)
    return np.interp(np.arange(len(matrices)), clear, angles)
