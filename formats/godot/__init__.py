"""Writes an actor as a scene of Godot 4, with its script, animations and import settings. See docs/godot.md."""
