"""Seeded F-curves of every kind."""

import numpy as np

from .scenes import add_action, curves_of

INTERPOLATIONS = ("BEZIER", "LINEAR", "CONSTANT", "SINE", "BACK", "BOUNCE", "ELASTIC")
MODIFIERS = ("CYCLES", "STEPPED", "NOISE", "LIMITS", "FNGENERATOR")
HANDLES = ("AUTO_CLAMPED", "AUTO", "VECTOR", "FREE")


def add_random_action(owner, paths, seed, interpolations=INTERPOLATIONS, modifiers=MODIFIERS, size=0.4):
    """An assigned action whose keys, on frames 1 to 20, lie within `size` of the present values."""
    rng = np.random.default_rng(seed)
    keys = {}
    for path in paths:
        value = np.array(owner.path_resolve(path))
        frames = rng.choice(np.arange(1, 20.5, 0.5), rng.integers(1, 6), replace=False)
        keys[path] = {frame: (value + rng.uniform(-size, size, value.shape)).tolist() for frame in frames.tolist()}
    action = add_action("random", owner, keys, assign=True)
    for curve in curves_of(action):
        for key in curve.keyframe_points:
            key.interpolation = str(rng.choice(interpolations))
            key.handle_left_type = key.handle_right_type = str(rng.choice(HANDLES))
            if key.handle_left_type == "FREE":
                key.handle_left = key.co + type(key.co)((-rng.uniform(0, 9), rng.uniform(-size, size)))
                key.handle_right = key.co + type(key.co)((rng.uniform(0, 9), rng.uniform(-size, size)))
        curve.extrapolation = "LINEAR" if rng.random() < 0.1 else "CONSTANT"
        curve.mute = rng.random() < 0.05
        if modifiers and rng.random() < 0.3:
            curve.modifiers.new(str(rng.choice(modifiers)))
        curve.update()
    return action
