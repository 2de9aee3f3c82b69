"""Drops the keys and mesh frames that the tolerance lets go."""
