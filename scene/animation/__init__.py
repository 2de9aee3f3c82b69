"""Reads actions and their F-curves."""
