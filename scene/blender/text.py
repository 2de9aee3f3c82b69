"""Text from Blender, which old files may hold in any encoding."""

from typing import Any


def text_of(owner: Any, attribute: str) -> str:
    """Return a text property without ever failing on it. What is not UTF-8 is read as Latin-1."""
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
    """Return the name of a datablock, bone or other struct, as `text_of` reads it."""
    return text_of(owner, "name")


def sort_key(datablock: Any) -> tuple[str, str, str]:
    """Return a key that sorts datablocks alike in every run: by name, and local data first among namesakes."""
    return name_of(datablock), name_of(datablock.library) if datablock.library else "", datablock.id_type


def full_name(datablock: Any) -> str:
    """Return the datablock's name, with its library's if it is linked."""
    return text_of(datablock, "name_full")
