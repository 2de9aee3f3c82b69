"""Turns Blender's meshes and weights into glTF's."""
