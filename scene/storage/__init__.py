"""This package keeps the panel's choices in the .blend file."""
