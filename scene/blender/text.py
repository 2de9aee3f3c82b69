"""Text from Blender, which old files may hold in any encoding."""

from typing import Any


def text_of(owner: Any, attribute: str) -> str:
    try:
        text: str = getattr(owner, attribute)
        raw = text.encode("utf-8", "surrogateescape")
    except UnicodeDecodeError as error:
        raw = error.object
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("latin-1")


def name_of(owner: Any) -> str:
    return text_of(owner, "name")


def sort_key(datablock: Any) -> tuple[str, str, str]:
    """The same order in every run, local data first among namesakes."""
    return name_of(datablock), name_of(datablock.library) if datablock.library else "", datablock.id_type
