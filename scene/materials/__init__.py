"""Turns the materials of meshes into glTF materials and textures."""
