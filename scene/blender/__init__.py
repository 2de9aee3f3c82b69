"""Wraps Blender's API thinly, and knows nothing of assets."""
