"""Drafts a first graph for an actor: a state for each clip, and an action that leads to it from anywhere."""

import re
from collections.abc import Mapping

from ...core.names import UniqueNames
from ..index import ClipEntry
from .model import ANY_STATE, SCHEMA

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", '"': "&quot;", "\t": "&#9;", "\n": "&#10;", "\r": "&#13;"})
_STANDING = re.compile("idle|stand", re.IGNORECASE)


def can_name(clip: str) -> bool:
    """Tell whether a graph file can hold this clip's name."""
    return bool(clip) and not _NOT_IN_XML.search(clip)


def draft_graph(clips: Mapping[str, ClipEntry]) -> str:
    """Return the graph as XML. It starts in the idle clip, and clips that do not loop lead back there.

    `clips` has at least one name, and only such as `can_name` allows.
    """
    names = UniqueNames([ANY_STATE], first_number=1)
    states = {clip: names.claim(clip).translate(_ESCAPES) for clip in clips}
    idle = _idle_clip(clips)
    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        f'<animationGraph initialState="{states[idle]}"',
        f'    xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="{SCHEMA.name}">',
    ]
    for clip, state in states.items():
        loop = "true" if clips[clip].loop or clip == idle else "false"
        lines.append(f'  <state name="{state}"><clip name="{clip.translate(_ESCAPES)}" loop="{loop}"/></state>')
    lines += ["", f'  <transitions fromState="{ANY_STATE}">']
    lines += [f'    <transition action="{state}" toState="{state}" blendTime="0.2"/>' for state in states.values()]
    lines.append("  </transitions>")
    for clip, state in states.items():
        if not clips[clip].loop and clip != idle:
            back = f'    <defaultTransition toState="{states[idle]}" blendTime="0.2"/>'
            lines += [f'  <transitions fromState="{state}">', back, "  </transitions>"]
    return "\n".join([*lines, "</animationGraph>", ""])


def _idle_clip(clips: Mapping[str, ClipEntry]) -> str:
    """Return the shortest name that says idle or stand, else the first clip that loops, else the first."""
    if standing := [clip for clip in clips if _STANDING.search(clip)]:
        return min(standing, key=len)
    return min(clips, key=lambda clip: not clips[clip].loop)
