"""This samples clips and blends their poses."""
