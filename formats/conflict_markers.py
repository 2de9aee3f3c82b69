"""Splits a file in which git has marked conflicts into the two versions that it holds."""

import re

# The styles diff3 and zdiff3 also show the common ancestor, which may hold conflicts with longer markers.
_START = re.compile(rb"(<{7,})(\s|$)")


def has_conflict(data: bytes) -> bool:
    """Tell whether a line of the text begins a conflict."""
    return any(map(_START.match, data.splitlines()))


def conflict_sides(data: bytes) -> tuple[bytes, bytes]:
    """Return the text as it is with our side of each conflict, and with their side."""
    ours: list[bytes] = []
    theirs: list[bytes] = []
    receivers, size = [ours, theirs], 0  # The size of the open conflict's markers.
    for line in data.splitlines(keepends=True):
        word = line.partition(b" ")[0].rstrip()
        if not size and (start := _START.match(line)):
            receivers, size = [ours], len(start[1])
        elif size and word == b"|" * size:
            receivers = []
        elif size and word == b"=" * size:
            receivers = [theirs]
        elif size and word == b">" * size:
            receivers, size = [ours, theirs], 0
        else:
            for lines in receivers:
                lines.append(line)
    return b"".join(ours), b"".join(theirs)
