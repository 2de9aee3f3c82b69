"""Reads shader nodes as expressions, and a material as the inputs of glTF's."""
