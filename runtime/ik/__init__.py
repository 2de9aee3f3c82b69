"""Modifies a finished pose with inverse kinematics."""
