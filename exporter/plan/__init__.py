"""Decides modes, item kinds and nodes from what the takes do."""
