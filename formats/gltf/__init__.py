"""Reads and writes glTF."""
