"""Samples clips and blends their poses."""
