"""Kitbake turns a .blend file into game-ready actors.

Nothing is imported here, so that a game can use `kitbake.runtime` without Blender.
"""

__all__ = ["register", "unregister"]


def register() -> None:
    from . import cli
    from .ui import registration

    registration.register(cli.main)


def unregister() -> None:
    from .ui import registration

    registration.unregister()
