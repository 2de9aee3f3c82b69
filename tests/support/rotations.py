"""Strategies for rotations, and their matrices by Rodrigues's formula. Shares no code with `core`."""

import math

import numpy as np
from hypothesis import strategies as st


def rodrigues(axis, angle):
    cross = np.cross(np.eye(3), axis)
    return np.eye(3) + math.sin(angle) * cross + (1 - math.cos(angle)) * cross @ cross


def matrix_of(q):
    sine = np.linalg.norm(q[:3])
    return rodrigues(np.divide(q[:3], sine), 2 * math.atan2(sine, q[3])) if sine > 1e-14 else np.eye(3)


VECTORS = st.tuples(*[st.floats(-10, 10)] * 3).map(np.array)
AXES = (VECTORS.filter(lambda v: v @ v > 1e-3) | st.sampled_from([*np.eye(3)])).map(lambda v: v / np.linalg.norm(v))
ANGLES = st.floats(-7, 7) | st.sampled_from([0, math.pi / 2, math.pi, -math.pi, 2 * math.pi])
QUATERNIONS = st.builds(lambda axis, angle: np.append(axis * math.sin(angle / 2), math.cos(angle / 2)), AXES, ANGLES)
