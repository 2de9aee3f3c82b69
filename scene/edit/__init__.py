"""This package reads and changes the file for the panel."""
