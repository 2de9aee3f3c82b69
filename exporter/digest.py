"""Short hashes of plain values, by which an export tells what has changed."""

import hashlib


def digest_of(*values: object) -> str:
    """Return a hash of the values' text, which has to be the same in every process."""
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:24]
