"""The artist's choices are read from the open file here. That needs no add-on to be enabled, and changes nothing."""

from ...core.problem import KitbakeError
from ..choices import AssetRecord, Choices
from ..discovery.find_assets import find_library
from .records import copy, load
from .repair import drop_deleted, follow_parents, follow_renames, may_have_moved


def read_choices() -> Choices:
    """Return the file's choices. If they cannot be read, there are none, and a problem says why."""
    try:
        records = current_records()
    except KitbakeError as error:
        return Choices(problems=(error.problem,))
    problems = drop_deleted(records)
    return Choices(tuple(records), tuple(problems))


def current_records() -> list[AssetRecord]:
    """Return the stored records, brought up to date with what was renamed or given a parent.

    What was deleted is still in them. Raises KitbakeError if they cannot be read.
    """
    records = load()
    follow_renames(records)
    if any(map(may_have_moved, records)):
        standing = copy(records)
        drop_deleted(standing)
        follow_parents(records, find_library(Choices(tuple(standing))).assets)
    return records
