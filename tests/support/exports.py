"""Run the exporter, for tests that expect it to succeed."""

import bpy

from kitbake.exporter.pipeline import export
from kitbake.exporter.settings import Settings


def export_scene(directory, **settings):
    """Export the open file, and return the report."""
    report = export(directory, Settings.of(**settings))
    assert not report.failed, "\n".join(map(str, report.problems))
    return report


def export_file(blend, directory, **settings):
    bpy.ops.wm.open_mainfile(filepath=str(blend))
    export_scene(directory, **settings)
    return directory


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
