"""The elf's clips. The walk covers 1 m a second and the run 4 m, both on the spot."""

import math
from collections.abc import Callable
from functools import partial

import bpy
import numpy as np
from bpy.types import Action, Object
from mathutils import Vector

from modelling import Move, assign, key_bones, key_object, stride, wave

Pose = dict[str, Move]
Turns = dict[str, tuple[float, float, float]]  # Degrees, by bone.

TOE, HEEL = 0.14, 0.06  # How far the sole reaches from the ankle.

# Turns of the upper body at ease, and how the strike departs from them, by frame.
READY = {
    "spine": (0, 0, 0),
    "chest": (0, 0, 0),
    "head": (0, 0, 0),
    "upper_arm.R": (5, 0, -12),
    "forearm.R": (-45, 0, 0),
    "hand.R": (12, 0, 0),
    "upper_arm.L": (0, 0, -12),
    "forearm.L": (-50, 0, -20),
    "cape.upper": (0, 0, 0),
    "cape.lower": (0, 0, 0),
}
RAISED = {
    "spine": (-6, 0, -14),
    "chest": (-6, 4, -20),
    "head": (8, 0, 28),
    "upper_arm.R": (-125, -10, -50),
    "forearm.R": (-65, 0, 0),
    "hand.R": (10, 0, 0),
    "upper_arm.L": (-35, 0, -15),
    "forearm.L": (-60, 0, -35),
    "cape.upper": (14, 0, 10),
}
CUTTING = {
    "spine": (8, 0, 4),
    "chest": (5, 0, 6),
    "head": (-8, 0, -8),
    "upper_arm.R": (-100, 0, -15),
    "forearm.R": (-20, 0, 0),
    "hand.R": (40, 0, 0),
    "upper_arm.L": (5, -10, 0),
    "forearm.L": (-70, 0, -10),
    "cape.upper": (4, 0, 0),
}
STRUCK = {
    "spine": (16, 0, 14),
    "chest": (10, -4, 18),
    "head": (-18, 0, -26),
    "upper_arm.R": (-60, 0, 8),
    "forearm.R": (-8, 0, 0),
    "hand.R": (60, 0, 0),
    "upper_arm.L": (30, -15, 5),
    "forearm.L": (-75, 0, 0),
    "cape.upper": (-4, 0, -10),
    "cape.lower": (10, 0, 0),
}
# Not quite READY: a clip whose ends are equal counts as a loop.
RECOVERED = {"hand.R": (16, 0, 0)}
STRIKE = {1: READY, 8: RAISED, 10: RAISED, 13: CUTTING, 15: STRUCK, 18: STRUCK, 25: RECOVERED}


def animate(rig: Object, left: Object, right: Object) -> None:
    """Make `elven.CLIP` for the rig, and `elven.CLIP.leftFoot` and `.rightFoot` for the IK targets."""
    walk = partial(_step, stance=0.6, length=0.48, lift=0.07, push=40)
    run = partial(_step, stance=0.25, length=0.6, lift=0.26, push=65)
    cycles: dict[str, tuple[int, Callable[[float], Pose], Callable[[float], Move]]] = {
        "idle": (48, _idle, lambda phase: Move()),
        "walk": (24, _walk, walk),
        "run": (18, _run, run),
    }
    for clip, (length, body, foot) in cycles.items():
        phases = {1 + step: step / length % 1 for step in range(length + 1)}
        action = key_bones(f"elven.{clip}", rig, {frame: body(phase) for frame, phase in phases.items()}, loop=True)
        for target, lag in ((left, 0), (right, 0.5)):
            moves = {frame: foot((phase + lag) % 1) for frame, phase in phases.items()}
            key_object(f"elven.{clip}.{target.name}", target, moves, loop=True)
        for frame in (1, 1 + length // 2) if clip != "idle" else ():
            action.pose_markers.new("step").frame = frame
    key_gesture("elven.strike", STRIKE, rig, left, right).pose_markers.new("hit").frame = 14
    for target in (left, right):
        assign(target, bpy.data.actions[f"elven.idle.{target.name}"])
    assign(rig, bpy.data.actions["elven.idle"])
    bpy.context.scene.frame_end = 48
    bpy.context.scene.frame_set(1)


def key_gesture(name: str, poses: dict[int, Turns], rig: Object, *feet: Object) -> Action:
    """A clip of turns that depart from READY. It keys nothing below the spine, so it can be layered over a walk."""
    action = key_bones(name, rig, {frame: _turns(READY | turns) for frame, turns in poses.items()})
    for target in feet:
        key_object(f"{name}.{target.name}", target, {min(poses): Move(), max(poses): Move()})
    return action


def _turns(turns: Turns) -> Pose:
    return {bone: Move(turn) for bone, turn in turns.items()}


def _step(phase: float, stance: float, length: float, lift: float, push: float) -> Move:
    """The foot lands on its heel and leaves from its toe, pitched by `push` degrees."""
    swing = 1 - stance
    moments = (0, 0.2 * stance, 0.6 * stance, stance, stance + 0.25 * swing, stance + 0.85 * swing, 1)
    pitch = float(np.interp(phase, moments, (-15, 0, 0, 0.8 * push, push, -12, -15)))
    rise = max(TOE * math.sin(math.radians(pitch)), -HEEL * math.sin(math.radians(pitch)))
    # A planted foot is keyed a little too low: the Floor constraint holds it on the ground.
    return Move((pitch, 0, 0), stride(phase, stance, length, lift) + Vector((0, 0.03, rise - 0.005 * (pitch == 0))))


def _idle(phase: float) -> Pose:
    breath, sway = (1 - wave(phase)) / 2, wave(phase, 0.25)
    turns = {
        "spine": (0, -1.5 * sway, 0),
        "chest": (-3 * breath, 0, 2 * sway),
        "head": (2 * breath, 0, 7 * sway),
        "upper_arm.R": (5 + 3 * breath, 2 * breath, -12),
        "forearm.R": (-45 - 5 * breath, 0, 0),
        "upper_arm.L": (3 * breath, -2 * breath, -12),
        "cape.upper": (5 * breath, 2 * sway, 0),
        "cape.lower": (5 * sway, 0, 0),
    }
    return _turns(READY | turns) | {"hips": Move((0, 1.5 * sway, 0), (0.012 * sway, 0, -0.012 * breath))}


def _walk(phase: float) -> Pose:
    swing, bounce = wave(phase), wave(2 * phase, 0.6)
    turns = {
        "spine": (3, 2 * wave(phase, 0.25), 5 * swing),
        "chest": (bounce, 0, 7 * swing),
        "head": (-3 - bounce, 0, -5 * swing),
        "upper_arm.R": (6 - 20 * swing, 0, -12),
        "forearm.R": (-40 - 12 * wave(phase, 0.08), 0, 0),
        "upper_arm.L": (4 + 15 * swing, 0, -12),
        "forearm.L": (-48 + 8 * wave(phase, 0.08), 0, -20),
        "cape.upper": (8 + 2 * bounce, 0, -5 * swing),
        "cape.lower": (8 + 6 * wave(2 * phase, 0.85), 0, 0),
    }
    shift = (0.015 * wave(phase, 0.3), 0, -0.016 + 0.014 * bounce)
    return _turns(READY | turns) | {"hips": Move((0, -2 * wave(phase, 0.25), -7 * swing), shift)}


def _run(phase: float) -> Pose:
    swing, bounce = wave(phase, -0.1), wave(2 * phase, 0.75)
    turns = {
        "spine": (6, 0, 9 * swing),
        "chest": (2 - 2 * bounce, 0, 12 * swing),
        "head": (-13 + 2 * bounce, 0, -11 * swing),
        "upper_arm.R": (8 - 40 * swing, 6, -10),
        "forearm.R": (-70 - 15 * swing, 0, 0),
        "hand.R": (30, 0, 0),
        "upper_arm.L": (8 + 34 * swing, -6, -8),
        "forearm.L": (-78 + 10 * swing, 0, -10),
        "cape.upper": (32 - 6 * bounce, 0, -9 * swing),
        "cape.lower": (14 + 16 * wave(2 * phase, 0.5), 0, 0),
    }
    shift = (0.008 * wave(phase, 0.15), -0.03, -0.035 + 0.035 * bounce)
    return _turns(READY | turns) | {"hips": Move((9, 0, -10 * swing), shift)}
