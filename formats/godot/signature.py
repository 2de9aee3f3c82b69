"""Signs the scenes, resources and scripts that we write, so that an edit made in Godot is noticed before it is lost."""

import hashlib
import re

SUFFIXES = (".tscn", ".tres", ".gd")
_WORDS = "Kitbake writes this file on each export. Inherit from it to change it."
_SIGNATURE = re.compile(rf"^[;#] {_WORDS} (\w+)\s*\Z", re.MULTILINE)
_UID = re.compile(r' uid="uid://\w+"')


def signed(name: str, text: str, earlier: str) -> str:
    """Return a file's text with a signature at its end, and with any id that Godot has given the `earlier` text."""
    if not name.endswith(".gd") and (uid := _UID.search(earlier.partition("\n")[0])):
        text = text.replace("]", uid[0] + "]", 1)
    return f"{text}\n{'#' if name.endswith('.gd') else ';'} {_WORDS} {_digest(text)}\n"


def is_as_signed(text: str) -> bool:
    """Tell whether a file is as we wrote it, but for its id and its line ends."""
    found = _SIGNATURE.search(text)
    return found is not None and found[1] == _digest(text[: found.start()])


def _digest(text: str) -> str:
    lines = _UID.sub("", text, count=1).rstrip().splitlines()
    return hashlib.sha256("\n".join(lines).encode(errors="replace")).hexdigest()[:8]
