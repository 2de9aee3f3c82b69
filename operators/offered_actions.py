"""This keeps the actions that a dialog offers for an asset."""

from collections.abc import Callable
from typing import Any

import bpy

from ..core.problem import KitbakeError, printable
from ..scene.assets import Asset
from ..scene.blender.text import full_name
from ..scene.edit.session import EditSession, datablock_named

offered: list[str] = []  # The actions of the open dialog. Its search runs on every key, too often to find them anew.


def offer(operator: Any, fitting: Callable[[Asset], list[Any]]) -> bool:
    """Note the actions that `fitting` gives for the operator's asset, those in no clip first.

    If there are none, this reports why and returns False.
    """
    try:
        session = EditSession()
        asset = operator.find_asset(session)
    except KitbakeError as error:
        operator.report({"ERROR"}, printable(str(error)))
        return False
    unplaced = set(session.library.unplaced)
    offered[:] = map(full_name, sorted(fitting(asset), key=lambda action: action not in unplaced))
    if not offered:
        operator.report({"WARNING"}, printable(f"The file has no further action that fits '{asset.name}'"))
    return bool(offered)


def search_offered(_operator: Any, _context: Any, _typed: str) -> list[str]:
    """Return the open dialog's actions, as a property's `search`."""
    return offered


def why_no_actions() -> str:
    """Return why no action can be chosen, or an empty string."""
    return "" if bpy.data.actions else "The file has no actions"


def action_named(name: str) -> Any:
    """Return the action of this name, or raise KitbakeError."""
    return datablock_named(bpy.data.actions, name, "action")
