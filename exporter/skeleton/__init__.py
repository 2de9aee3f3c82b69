"""Builds the game skeleton."""
