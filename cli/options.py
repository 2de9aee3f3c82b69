"""Declares and reads the options that several commands share."""

import argparse
import dataclasses
import math
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

from ..core.problem import KitbakeError
from ..exporter.engines import ENGINES
from ..exporter.settings import Settings


def add_files(parser: argparse.ArgumentParser) -> None:
    """Declare the .blend files and folders, which may be left out where Blender has a file open."""
    text = "A .blend file, or a folder to search for them"
    parser.add_argument("files", nargs="*" if _open_file() else "+", type=filled, metavar="FILE", help=text)


def read_files(arguments: argparse.Namespace) -> list[str]:
    """Return the files and folders that were named, or else the file that Blender has open."""
    files: list[str] = arguments.files or [_open_file()]
    return files


def _open_file() -> str:
    """Return the path of the file that Blender has open, which is empty if it has none or is not loaded."""
    bpy = sys.modules.get("bpy")
    return bpy.data.filepath if bpy else ""


class _StoreGiven(argparse.Action):
    """This stores an option's value and notes that it was given, which the value does not show if it is the default."""

    def __call__(self, _parser: Any, namespace: argparse.Namespace, value: Any, _flag: str | None = None) -> None:
        setattr(namespace, self.dest, True if self.nargs == 0 else value)
        namespace.given = (*namespace.given, self.dest)


def add_settings(parser: argparse.ArgumentParser, names: Collection[str] | None = None) -> None:
    """Declare an option for each of these fields of `Settings`, or with no `names` for all."""
    parser.set_defaults(given=(), saved_options=False)
    for option in dataclasses.fields(Settings):
        if names is not None and option.name not in names:
            continue
        rules = option.metadata
        default = option.default
        text = rules["description"]
        keywords: dict[str, Any]
        if isinstance(default, bool):
            keywords = {"action": _StoreGiven, "nargs": 0, "default": False}
        elif isinstance(default, tuple):
            keywords = {"action": "append", "default": [], "metavar": rules.get("metavar")}
            text += "; may be repeated"
        else:
            choices = rules.get("choices")
            keywords = {"type": type(default), "default": default, "choices": choices, "metavar": rules.get("metavar")}
            keywords["action"] = _StoreGiven
            text += "".join(f". {value}: {meaning}" for value, meaning in (choices or {}).items())
            text += _default_text(option)
        parser.add_argument(_flag(option.name), help=text.replace("%", "%%"), **keywords)


def _default_text(option: dataclasses.Field[Any]) -> str:
    """Say what an option's default is, and for which engines it is another."""
    engines_by_value: dict[Any, list[str]] = {}
    for name, engine in ENGINES.items():
        if (value := engine.defaults.get(option.name, option.default)) != option.default:
            engines_by_value.setdefault(value, []).append(name)
    parts = [str(option.metadata.get("shown_default", option.default))]
    parts += (f"{value} for {', '.join(names)}" for value, names in engines_by_value.items())
    return f" (default: {'; '.join(parts)})"


def add_saved_options(parser: argparse.ArgumentParser) -> None:
    """Declare `--saved-options`."""
    text = "Use the options that the Kitbake panel has saved in each file, but for those that are given here"
    parser.add_argument("--saved-options", action="store_true", help=text)


def read_overrides(arguments: argparse.Namespace) -> tuple[str, ...] | None:
    """Return the names of the settings that go before a file's saved options, or None if those are not to be used."""
    return tuple(_given(arguments)) if arguments.saved_options else None


def read_settings(arguments: argparse.Namespace) -> Settings:
    """Return the settings that the options give, or raise a KitbakeError that names the flag at fault."""
    try:
        return Settings.of(**_given(arguments))
    except KitbakeError as error:
        problem = error.problem
        raise KitbakeError("bad-option", _flag(problem.subject), problem.cause, problem.remedy) from None


def _given(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the values of the settings that were given. One that may be repeated was, if it has any."""
    repeated = (option.name for option in dataclasses.fields(Settings) if isinstance(option.default, tuple))
    given = {name: tuple(values) for name in repeated if (values := getattr(arguments, name, ()))}
    return given | {name: getattr(arguments, name) for name in arguments.given}


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def add_running(parser: argparse.ArgumentParser) -> Any:
    """Declare the options for running Blender and reporting, and return their group in the help."""
    group = parser.add_argument_group("running")
    add = group.add_argument
    add("--json", action="store_true", help="Print the report as JSON, and nothing else on stdout")
    add("--strict", action="store_true", help="Exit with 1 after a warning too")
    add("--blender", type=path, metavar="PATH", help="Use this Blender executable instead of the bpy module")
    add(
        "--run-scripts", action="store_true", help="Let a file run its scripts and Python drivers. Only if you trust it"
    )
    add("--timeout", type=_seconds, metavar="SECONDS", help="Give up on a file after this long")
    add("--verbose", action="store_true", help="Show what Blender itself prints")
    add("-j", "--jobs", type=_count, metavar="N", help="Files at a time (default: one a core, at most 4)")
    parser.set_defaults(watch=False, scheduler=None)
    return group


def add_motion_reading(parser: argparse.ArgumentParser) -> None:
    """Declare `--map`, and the Blender that reads FBX and BVH."""
    text = "A JSON object of a motion's bone to the actor's, or to null, which overrides the match"
    parser.add_argument("--map", type=path, metavar="FILE", help=text)
    text = "Read FBX, BVH and compressed files with this Blender executable instead of the bpy module"
    parser.add_argument("--blender", type=path, metavar="PATH", help=text)


def path(text: str) -> Path:
    """Parse an argument as a path that is not empty, and expand a leading `~/`."""
    return Path(filled(text)).expanduser() if text.startswith("~/") else Path(filled(text))


def filled(text: str) -> str:
    """Return an argument unless it is blank.

    An unset variable in a build script must not come to mean the current folder.
    """
    if not text.strip():
        raise argparse.ArgumentTypeError("it is empty")
    return text


def _count(text: str) -> int:
    if not (text.isdecimal() and len(text) < 4 and int(text) > 0):
        raise argparse.ArgumentTypeError(f"{text!r} is no whole number from 1 to 999")
    return int(text)


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not seconds > 0:
        raise argparse.ArgumentTypeError(f"{text!r} is no number of seconds above 0")
    return seconds
