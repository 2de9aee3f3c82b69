"""These are the add-on's entries in File > Export and File > Import."""

from typing import Any

import bpy


def _export_entry(menu: Any, _context: Any) -> None:
    menu.layout.operator("export_scene.kitbake", text="Kitbake Actors (.glb)")


def _import_entry(menu: Any, _context: Any) -> None:
    menu.layout.operator("import_anim.kitbake_htr", text="Motion Analysis (.htr)")


ENTRIES: Any = ((bpy.types.TOPBAR_MT_file_export, _export_entry), (bpy.types.TOPBAR_MT_file_import, _import_entry))
