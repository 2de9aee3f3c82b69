"""This finds the names that NLA tracks offer to clips whose actions were named by a program."""

import re
from collections.abc import Iterator

from ..animation.action_index import action_strips
from ..assets import Asset, Take
from ..blender import versions
from ..blender.dependencies import animation_of
from ..blender.text import name_of
from ..discovery.nla_takes import has_default_name
from .session import EditSession

# What Blender, in its common languages, and the programs behind FBX and glTF files call an action that nobody named.
_AUTOMATIC = re.compile(
    r"""(.*(Action|Aktion|Acción|Ação|Azione|Действие|アクション|动作|動作|액션)
    |(?i:action|mixamo\.com|scene|(unreal|default|motion)?[ _]?take|anim(ation|stack)?|(anim|base)?[ _]?layer))
    ([ _.]?\d+)*""",
    re.VERBOSE,
)


def names_from_tracks(session: EditSession, asset: Asset) -> dict[str, str]:
    """Return the name that a track offers to each clip, by the clip's present name.

    A clip gets none if its name was typed, if it is cut from its action, or if another clip has the track's name.
    """
    records = session.clip_records(asset)
    taken = {take.name for take in asset.takes}
    names = {}
    for take in asset.takes:
        record = records.get(take.name)
        if take.is_between_markers or (record and (record.name or record.is_cut)):
            continue
        if name := next((name for name in _offered(asset, take) if name not in taken), None):
            names[take.name] = name
            taken.add(name)
    return names


def _offered(asset: Asset, take: Take) -> Iterator[str]:
    """Yield the names that somebody gave to the take's tracks, if nobody named its action."""
    for holder, track in _tracks_of(take):
        # The glTF importer joins the names of the track and the object.
        is_joined = re.fullmatch(re.escape(f"{track}_{holder}") + r"(\.\d+)?", take.action)
        if (is_joined or _is_automatic(take.action)) and not (has_default_name(track) or _is_automatic(track)):
            actor = name_of(asset.top)
            if name := track.removeprefix(f"{actor}|").removeprefix(f"{actor}.").strip():
                yield name


def _tracks_of(take: Take) -> Iterator[tuple[str, str]]:
    """Yield the names of the datablock and the track for each track that plays the take's action and no other."""
    for binding in take.bindings:
        animation = animation_of(binding.datablock)
        if not (animation and take.source and binding.action == take.source):
            continue
        for track in animation.nla_tracks:
            played = {(strip.action, versions.assigned_slot(strip)) for strip in action_strips(track.strips)}
            if played and played <= {(binding.action, binding.action_slot), (binding.action, None)}:
                yield name_of(binding.datablock), name_of(track)


def _is_automatic(name: str) -> bool:
    """Tell whether a program made the name up. An FBX import puts the object's name and a bar before it."""
    return bool(_AUTOMATIC.fullmatch(re.split(r"\||::", name)[-1]))
