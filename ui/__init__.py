"""Panels, lists and menus. They draw and nothing else."""
