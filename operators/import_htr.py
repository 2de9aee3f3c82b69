"""This operator is File > Import > Motion Analysis (.htr)."""

from pathlib import Path
from typing import Any

import bpy
from bpy.props import FloatProperty, StringProperty
from bpy_extras.io_utils import ImportHelper

from ..core.problem import printable
from .base import Operator, why_linked


class IMPORT_ANIM_OT_kitbake_htr(Operator, ImportHelper):  # type: ignore[misc]
    """Make an armature and an action of a Motion Analysis HTR file"""

    bl_idname = "import_anim.kitbake_htr"
    bl_label = "Import HTR"
    bl_options = {"REGISTER", "UNDO"}

    filename_ext = ".htr"
    filter_glob: StringProperty(default="*.htr;*.htr2", options={"HIDDEN"})
    scale: FloatProperty(
        name="Scale", description="Multiplies all lengths, after the file's own units", default=1, min=1e-4, max=1e4
    )

    @classmethod
    def why_not(cls, context: Any) -> str:
        return why_linked(context)

    def run(self, context: Any) -> None:
        from ..formats.mocap.htr_read import read_htr
        from ..scene.edit.import_motion import import_motion

        motion, problems = read_htr(Path(bpy.path.abspath(self.filepath)))
        rig = import_motion(motion, context, scale=self.scale)
        contents = f"{len(rig.data.bones)} bones, {motion.frame_count} frames at {motion.capture.fps:g} fps"
        self.report({"INFO"}, printable(f"Imported '{rig.name}': {contents}"))
        for problem in problems:
            self.report({"WARNING"}, str(problem))


CLASSES = (IMPORT_ANIM_OT_kitbake_htr,)
