"""Rigs that Rigify generates, in a process of its own.

Rigify reads `bpy.context.layer_collection`, after which Blender 4.2 keeps that scene as the owner of `bpy.context`.
Once the scene is gone, Blender's glTF exporter reads freed memory, and now and then crashes a later test.
"""

import subprocess
import sys

import bpy

GENERATE = """
import os, sys, traceback, bpy
try:
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.scene.render.fps = 30
    bpy.ops.preferences.addon_enable(module="rigify")
    getattr(bpy.ops.object, f"armature_{sys.argv[1]}_metarig_add")()
    bpy.ops.pose.rigify_generate()
    bpy.ops.object.mode_set(mode="OBJECT")
    bpy.ops.wm.save_as_mainfile(filepath=sys.argv[2])
except Exception:
    traceback.print_exc()
    os._exit(1)
os._exit(0)
"""


def open_rigify(metarig, path):
    """Open a new file that holds `metarig`, such as "human", and the rig made of it. Gives that rig."""
    subprocess.run([sys.executable, "-c", GENERATE, metarig, str(path)], check=True, timeout=300)
    bpy.ops.wm.open_mainfile(filepath=str(path))
    return bpy.data.objects["rig"]
