"""The export's options become Blender properties here, derived from the fields of Settings."""

from dataclasses import Field, fields
from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, IntProperty, StringProperty

from ..core.problem import KitbakeError
from ..exporter.engines import ENGINES, PLAIN, engine_named
from ..exporter.settings import Settings, lines_of

# A file remembers the lasting options. The others hold for one export only.
LASTING = tuple(option for option in fields(Settings) if not option.metadata.get("per_run"))
PER_RUN = tuple(option for option in fields(Settings) if option.metadata.get("per_run"))
BY_ENGINE = tuple(option for option in LASTING if option.name in ENGINES[PLAIN].defaults)


def properties_for(options: tuple[Field[Any], ...]) -> dict[str, Any]:
    """Return a Blender property for each of these fields of Settings, by its name."""
    return {option.name: _property(option) for option in options}


def lasting_option(name: str) -> Field[Any]:
    """Return the field of Settings with this name, which a file remembers."""
    return next(option for option in LASTING if option.name == name)


def choice_items(name: str) -> list[tuple[str, str, str]]:
    """Return the identifier, label and description of each choice of the lasting option with this name."""
    metadata = lasting_option(name).metadata
    labels = {value: str(value).title() for value in metadata["choices"]} | metadata.get("labels", {})
    return [(str(value), labels[value], description) for value, description in metadata["choices"].items()]


def is_given(holder: Any, option: Field[Any]) -> bool:
    """Tell whether the property of an option has been set, as opposed to showing its default or its engine's."""
    return option.name in holder if option in BY_ENGINE else holder.is_property_set(option.name, ghost=False)


def settings_from(holder: Any) -> Settings:
    """Return the settings in anything that has properties made by `properties_for`. Missing ones take defaults."""
    options = (option for option in fields(Settings) if hasattr(holder, option.name))
    return Settings.of(**{option.name: value_of(option, getattr(holder, option.name)) for option in options})


def folder_of(directory: str) -> Path:
    """Return the absolute path of a folder property, or raise KitbakeError if it names none.

    `directory` may start with //, Blender's sign for the folder of the .blend file.
    """
    if not directory.strip():
        raise KitbakeError("no-folder", "directory", "No folder is chosen.", "Choose a folder to export to.")
    if directory.startswith("//"):
        if not bpy.data.filepath:
            cause = "The folder is relative to a .blend file that has not been saved."
            raise KitbakeError("no-folder", directory, cause, "Save the file, or choose a folder.")
        directory = bpy.path.abspath(directory.replace("\\", "/"))  # It may have been chosen on Windows.
    return Path(directory).expanduser().absolute()


def _property(option: Field[Any]) -> Any:
    metadata = option.metadata
    default = option.default
    common = {"name": metadata["label"], "description": metadata["description"]}
    common["options"] = {"SKIP_SAVE"} if metadata.get("per_run") else set()
    if option in BY_ENGINE:
        common |= _following_the_engine(option)
    if "choices" in metadata:
        return EnumProperty(items=choice_items(option.name), default=str(default), **common)
    if isinstance(default, bool):
        return BoolProperty(default=default, **common)
    if isinstance(default, tuple | str):
        return StringProperty(**common)
    kind: Any = IntProperty if isinstance(default, int) else FloatProperty
    return kind(default=default, min=metadata["minimum"], max=metadata["maximum"], **common)


def _following_the_engine(option: Field[Any]) -> dict[str, Any]:
    """Return the getter and the setter of a property that shows its engine's default until it is set.

    They store what Blender itself would: a text, or the position of a choice.
    """
    name, choices = option.name, list(option.metadata.get("choices", ()))

    def read(holder: Any) -> Any:
        default = engine_named(holder.engine).defaults[name]
        return holder.get(name, choices.index(default)) if choices else holder.get(name) or default

    def write(holder: Any, value: Any) -> None:
        holder[name] = value

    return {"get": read, "set": write}


def value_of(option: Field[Any], value: Any) -> Any:
    """Turn a property's value into that of its field."""
    if isinstance(option.default, tuple):
        return lines_of(value)
    if isinstance(option.default, float):
        return float(f"{value:.6g}")  # Blender holds 32 bits: 0.1 here must be the command line's 0.1.
    return int(value) if "choices" in option.metadata and isinstance(option.default, int) else value
