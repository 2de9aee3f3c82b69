"""Reads and changes the file for the panel."""
