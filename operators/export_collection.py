"""Kitbake is offered as an exporter in the Collection properties here."""

from typing import Any

import bpy
from bpy.props import StringProperty

from ..core.problem import KitbakeError
from ..formats.index import SUFFIX
from ..scene.blender import versions
from . import state
from .export import ExportOperator, draw_options
from .options import LASTING, PER_RUN, folder_of, properties_for, settings_from

_OPTIONS = tuple(option for option in (*LASTING, *PER_RUN) if option.name not in ("assets", "only"))


class EXPORT_SCENE_OT_kitbake_collection(ExportOperator):
    """Export a collection as one asset"""

    bl_idname = "export_scene.kitbake_collection"
    bl_label = "Export Collection with Kitbake"
    bl_options = {"PRESET", "INTERNAL"}

    # Blender sets the first two. It insists on a path with a file's name, though only the folder is of use.
    __annotations__ = {
        "filepath": StringProperty(
            name="File Path",
            description="The collection gets a folder of its own name beside this path",
            subtype="FILE_PATH",
            options={"SKIP_PRESET", *versions.RELATIVE_PATH_OPTIONS},
        ),
        "collection": StringProperty(name="Collection", options={"HIDDEN", "SKIP_PRESET"}),
        **properties_for(_OPTIONS),
    }

    def draw(self, context: Any) -> None:
        self.layout.label(text="Folder goes beside it", icon="INFO")
        draw_options(self, [option.name for option in _OPTIONS])

    def run(self, context: Any) -> Any:
        if not self.collection:
            raise KitbakeError("bad-option", "collection", "None is named.", "Name the collection to export.")
        result = self.run_here(folder_of(self.filepath).parent, settings_from(self), self.collection)
        state.now.refused = None  # The panel's answer would export the whole file.
        return result


class KITBAKE_FH_collection(bpy.types.FileHandler):
    """This puts the operator among a collection's exporters."""

    bl_idname = "KITBAKE_FH_collection"
    bl_label = "Kitbake"
    bl_export_operator = EXPORT_SCENE_OT_kitbake_collection.bl_idname
    bl_file_extensions = SUFFIX


CLASSES = (EXPORT_SCENE_OT_kitbake_collection, KITBAKE_FH_collection)
