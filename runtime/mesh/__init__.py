"""Deforms meshes on the CPU."""
