"""This modifies a finished pose with inverse kinematics."""
