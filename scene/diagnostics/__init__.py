"""Finds faults in a rig."""
