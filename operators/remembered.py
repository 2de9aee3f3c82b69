"""`Scene.kitbake` holds the export options that a file remembers, and the fields that the panel lets you type in."""

from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, FloatProperty, StringProperty

from ..exporter.engines import engine_named
from ..scene.blender import versions
from . import state
from .options import LASTING, properties_for


def make_relative(options: Any, _context: Any = None) -> None:
    """Make an absolute export folder relative to the saved file, so that it moves with the project."""
    if bpy.data.filepath and not options.directory.startswith("//") and Path(options.directory).is_absolute():
        try:
            relative = bpy.path.relpath(options.directory)
        except ValueError:  # On another drive.
            return
        options.directory = "//" if relative == "//." else relative


def _call_operator(operator: str, **values: Any) -> None:
    """Run an operator for a field. A field has no way to report, so what is refused is shown in the panel."""
    try:
        getattr(bpy.ops.kitbake, operator)(**values)
    except RuntimeError as error:
        state.now.refusal = operator, str(error).removeprefix("Error: ").strip()


def _name_field(kind: str, active: Any) -> Any:
    return StringProperty(
        name="Name",
        description=f"The {kind}'s name in the exported files. Nothing in Blender is renamed",
        options=set(),
        get=lambda _: active().name if active() else "",
        set=lambda _, name: _call_operator(f"set_{kind}", name=name),
    )


def _frame_field(which: str, position: int, description: str) -> Any:
    return FloatProperty(
        name=which.title(),
        description=description,
        step=100,
        precision=0,
        options=set(),
        get=lambda _: clip.frames[position] if (clip := state.active_clip()) else 0.0,
        set=lambda _, frame: _call_operator("set_clip", **{which: frame}),
    )


class KITBAKE_PG_scene(bpy.types.PropertyGroup):
    """This is `Scene.kitbake`. Files store an enum by its position, so new choices go last."""

    __annotations__ = {
        "directory": StringProperty(
            name="Folder",
            description="Each asset gets a folder in here. // stands for the folder of the .blend file",
            default="//export/",
            subtype="DIR_PATH",
            options=versions.RELATIVE_PATH_OPTIONS,
            update=make_relative,
        ),
        "export_on_save": BoolProperty(
            name="Export on Save", description="Export everything each time the file is saved", options=set()
        ),
        **properties_for(LASTING),
        # These hold nothing. They are the scene's so that Blender makes each edit a step of undo.
        "asset_name": _name_field("asset", state.active_asset),
        "clip_name": _name_field("clip", state.active_clip),
        "clip_start": _frame_field("start", 0, "The clip's first frame"),
        "clip_end": _frame_field("end", 1, "The clip's last frame"),
        "item_name": _name_field("item", state.active_item),
    }

    @property
    def takes_proxies(self) -> bool:
        """Tell whether the engine takes colliders and levels of detail along, which changes what the panel lists."""
        return engine_named(self.engine).takes_proxies
