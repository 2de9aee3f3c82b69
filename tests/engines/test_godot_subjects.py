"""The example actors and real files in Godot, against Blender."""

import pytest

from support import godot

pytestmark = godot.needs_godot


def test_an_actor_with_its_items_is_where_blender_shows_it(subject, tmp_path):
    project = godot.new_project(tmp_path)
    folders = [subject.export(project / "actors", "godot")]
    if subject.name == "elf":
        folders.append(subject.export(project / "baked cape", "godot", prefer="frames"))
        folders.append(subject.export(project / "all frames", "godot", mode="frames"))
    godot.import_all(project)
    cases = [(folder, moment) for folder in folders for moment in subject.moments]
    asked = [
        {
            "scene": (folder / f"{subject.actor}.tscn").relative_to(project).as_posix(),
            **{key: getattr(moment, key) for key in ("after", "items", "clip", "seconds")},
        }
        for folder, moment in cases
    ]
    errors = [
        moment.error_mm(folder, seen) for (folder, moment), seen in zip(cases, godot.shown(project, asked), strict=True)
    ]
    assert errors == pytest.approx([0] * len(cases), abs=1)
