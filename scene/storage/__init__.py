"""Keeps the panel's choices in the .blend file."""
