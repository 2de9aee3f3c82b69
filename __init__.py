"""Kitbake turns a .blend file into game-ready actors.

Nothing is imported here, so that a game can use `kitbake.runtime` without Blender.
"""

__all__ = ["register", "unregister"]


def register() -> None:
    """Add Kitbake's panels, operators, properties and command to Blender, as enabling the add-on does."""
    from . import cli
    from .ui import registration

    registration.register(cli.main)


def unregister() -> None:
    """Take out of Blender all that `register` added."""
    from .ui import registration

    registration.unregister()
