"""Short hashes of plain values, by which an export tells what has changed."""

import hashlib


def digest_of(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:24]
