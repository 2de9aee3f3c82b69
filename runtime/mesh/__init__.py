"""This deforms meshes on the CPU."""
