"""Measures the files against Blender, and names the cause of an error."""
