"""More parts for rigs, and an export that is checked as every test of one wants."""

import bpy

from .exports import export_scene
from .snapshot import changes, snapshot
from .three import validate


def exported(directory, *, warnings=(), **settings):
    """The report of an export that is valid, gives just these warnings, and leaves the scene as it was."""
    before = snapshot()
    report = export_scene(directory, **settings)
    assert changes(before) == {}
    assert sorted(problem.code for problem in report.problems) == sorted(warnings), report.problems
    validate(directory)
    return report


def message(report, code):
    (found,) = (str(problem) for problem in report.problems if problem.code == code)
    return found


def channel(bone, name):
    return f'pose.bones["{bpy.utils.escape_identifier(bone)}"].{name}'


def constrain(owner, kind, target=None, bone=None, **settings):
    constraint = owner.constraints.new(kind)
    if target:
        constraint.target = target
    if bone:
        constraint.subtarget = bone
    for name, value in settings.items():
        setattr(constraint, name, value)
    return constraint


def add_strip(owner, action, start=1, track=None, **settings):
    """On a new NLA track, or the one of this name. Returns the track."""
    tracks = (owner.animation_data or owner.animation_data_create()).nla_tracks
    if track not in [existing.name for existing in tracks]:
        tracks.new().name = track or "NlaTrack"
    found = tracks[track] if track else tracks[-1]
    strip = found.strips.new(action.name, start, action)
    for name, value in settings.items():
        setattr(strip, name, value)
    return found


def drive(owner, path, expression, *, index=-1, rig=None, bone=None, kind="ROT_X"):
    """With a rig, the variable `x` is one channel of its bone."""
    driver = owner.driver_add(path, index).driver
    if rig:
        variable = driver.variables.new()
        variable.name, variable.type = "x", "TRANSFORMS"
        target = variable.targets[0]
        target.id, target.bone_target, target.transform_type, target.transform_space = rig, bone, kind, "LOCAL_SPACE"
    driver.expression = expression
    return driver


def weigh(mesh_object, rig, weights):
    """`weights` maps a bone to a weight for all vertices, or to {vertex: weight}."""
    every = range(len(mesh_object.data.vertices))
    for bone, given in weights.items():
        group = mesh_object.vertex_groups.get(bone) or mesh_object.vertex_groups.new(name=bone)
        for vertex, weight in (given if isinstance(given, dict) else dict.fromkeys(every, given)).items():
            group.add([vertex], weight, "REPLACE")
    if not mesh_object.modifiers:
        mesh_object.modifiers.new("Armature", "ARMATURE").object = rig
    return mesh_object
