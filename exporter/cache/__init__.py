"""Tells what an earlier export has left that is still right."""
