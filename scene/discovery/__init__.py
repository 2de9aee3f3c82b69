"""Finds assets and their takes, by the rules in docs/finding.md."""
