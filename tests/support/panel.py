"""A small actor for the panel's tests, and the file as the exporter finds it."""

import bpy

from kitbake.scene.discovery.find_assets import find_library
from kitbake.scene.storage.read_choices import read_choices

from .scenes import add_action, add_bend, add_box, add_object, add_rig, add_tube


def add_actor():
    """`rig` with `body`, the clips `bend` (1 to 11) and `lean` (5 to 25), and a `torch` on the bone `upper`."""
    rig = add_rig()
    add_tube(rig=rig)
    add_bend("bend", rig, assign=True)
    add_bend("lean", rig, 30, bone="lower", axis=(0, 0, 1), frames=(5, 25))
    add_box("torch", location=(0.3, -0.2, 0), parent=rig, bone="upper")
    bpy.context.view_layer.update()
    return rig


def add_aim(rig):
    """An empty that the bone `upper` points at, and the action `reach` (1 to 15), which nothing uses."""
    aim = add_object("aim", location=(0, 0, 3))
    rig.pose.bones["upper"].constraints.new("DAMPED_TRACK").target = aim
    action = add_action("reach", aim, {"location": {1: (0, 0, 3), 15: (2, 0, 2)}})
    for action_slot in getattr(action, "slots", ()):
        action_slot.name_display = "unnamed"
    return aim


def select(*objects):
    for ob in bpy.context.view_layer.objects:
        ob.select_set(ob in objects)
    bpy.context.view_layer.objects.active = objects[-1] if objects else None


def library():
    return find_library(read_choices())


def asset(name="rig"):
    return {each.name: each for each in library().assets}[name]


def takes(name="rig"):
    return {take.name: take for take in asset(name).takes}


def items(name="rig"):
    return {item.name: item for item in asset(name).items}


def ranges(name="rig"):
    return {take.name: (take.start, take.end) for take in asset(name).takes}


def played(take):
    return {binding.datablock.name: binding.action.name for binding in take.bindings}
