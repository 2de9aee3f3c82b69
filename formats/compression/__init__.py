"""Turns a finished glTF file into one with EXT_meshopt_compression. `compress.py` has the steps in order."""
