"""Reads and writes captured motion."""
