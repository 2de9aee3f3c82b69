"""Turns a plan and samples into the `Model` of each file."""
