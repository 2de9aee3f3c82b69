"""Reads what Blender has evaluated into the arrays of `scene.samples`."""
