"""These are the panels, lists and menus. They draw and do nothing else."""
