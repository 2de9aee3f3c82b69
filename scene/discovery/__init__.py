"""This package finds assets and their takes, by the rules in docs/finding.md."""
