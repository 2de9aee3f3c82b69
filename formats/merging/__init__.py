"""Puts a model, its clips and its items into one file."""
