"""The top-level objects of one container become one asset here, with all that was found and chosen for each."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from typing import TypeVar

from bpy.types import Action

from ...core.names import UniqueNames
from ..blender.text import name_of
from ..choices import AssetRecord, Pointer
from .action_owners import ActionMatch, ActionOwners, MatchRule, clip_name
from .containers import Container
from .groups import AssetGroup, ItemGroup

_Value = TypeVar("_Value")


def join_groups(groups: list[AssetGroup], owners: ActionOwners) -> list[AssetGroup]:
    """Return the groups with those of each container as one, which also takes their place in `owners`."""
    parts_of: dict[Container, list[AssetGroup]] = {}
    apart = []
    for group in groups:
        # A bare skeleton without clips, such as a metarig, is no part of anything.
        has_content = group.meshes or group.items or owners.matches[group] or group.choice.clips or group.choice.enabled
        if group.container and has_content:
            parts_of.setdefault(group.container, []).append(group)
        else:
            apart.append(group)
    joined = []
    for container, parts in parts_of.items():
        parts.sort(key=_rank, reverse=True)
        group = _joined(container, parts)
        for part in parts[1:]:
            _match_added_actions(part, owners)
        owners.replace_parts(group, _joined_matches(group.choice, [owners.matches[part] for part in parts]))
        joined.append(group)
    owners.match_names_of(joined)
    return [*joined, *apart]


def add_choices(record: AssetRecord, other: AssetRecord) -> AssetRecord:
    """Add copies of the other's clips, equipment and kept bones to `record`, and return a record of just those.

    The clips keep their ids unless `record` uses one of them.
    """
    ids = {clip.id for clip in record.clips}
    shift = max(ids) if any(clip.id in ids for clip in other.clips) else 0
    added = AssetRecord(
        other.top,
        clips=[replace(clip, id=clip.id + shift) for clip in other.clips],
        items=[replace(item, bound=item.bound and [each + shift for each in item.bound]) for item in other.items],
        slots=[*map(replace, other.slots)],
        kept_bones=[*map(replace, other.kept_bones)],
    )
    record.clips += added.clips
    record.items += added.items
    record.slots += added.slots
    record.kept_bones += added.kept_bones
    return added


def _rank(part: AssetGroup) -> tuple[bool, bool, int, int]:
    """Return a key that is largest for the main part: the character with the most bones, else the most meshes."""
    bones = [len(ob.data.bones) for ob in part.objects if ob.type == "ARMATURE"]
    return bool(bones), bool(part.meshes), max(bones, default=0), len(part.meshes)


def _joined(container: Container, parts: list[AssetGroup]) -> AssetGroup:
    """Return one group of all the parts, with the top object of the first."""
    choice = _joined_choice(container, parts)
    items = _joined_items(parts, choice)
    worn = {ob for item in items for ob in item.objects}
    group = AssetGroup(
        container.name,
        parts[0].top,
        parts[0].scene,
        choice,
        objects=_each_once((part.objects for part in parts), worn - {parts[0].top}),
        meshes=_each_once((part.meshes for part in parts), worn),
        items=items,
        slot_empties=_each_once(part.slot_empties for part in parts),
        instancers={ob: instancer for part in parts for ob, instancer in part.instancers.items()},
        instanced=_each_once(part.instanced for part in parts),
        problems=_each_once(part.problems for part in parts),
        aliases=_each_once([container.names, *(part.names for part in parts)]),
        container=container,
        parts=parts,
    )
    members = set(group.members)
    group.helpers = _each_once((part.helpers for part in parts), members)
    group.neighbours = _each_once((part.neighbours for part in parts), members)
    group.movers = _each_once((part.movers for part in parts), members)
    return group


def _joined_choice(container: Container, parts: list[AssetGroup]) -> AssetRecord:
    """Return the container's choices with those of all parts. A mode of theirs holds unless another has another."""
    modes = {part.choice.mode for part in parts if part.choice.mode}
    own = container.choice
    mode = own.mode or (modes.pop() if len(modes) == 1 else None)
    choice = AssetRecord(Pointer(parts[0].top), own.enabled, mode, name=own.name)
    for part in parts:
        add_choices(choice, part.choice)
    return choice


def _joined_items(parts: list[AssetGroup], choice: AssetRecord) -> list[ItemGroup]:
    """Return the parts' items with unique names. One that several parts share comes once."""
    records = {record.object.target: record for record in choice.items}
    items = {item.top: item for part in parts for item in part.items}
    names = UniqueNames()
    return [
        replace(item, name=names.claim(item.name), choice=records.get(top, item.choice)) for top, item in items.items()
    ]


def _match_added_actions(part: AssetGroup, owners: ActionOwners) -> None:
    """Match the actions that the panel has added to a part, while it is known whose they are."""
    matched = {match.action for match in owners.matches[part]}
    for action in dict.fromkeys(clip.source_action for clip in part.choice.clips):
        if action and action not in matched:
            owners.matches[part] += owners.within(part, action, clip_name(name_of(action), part), MatchRule.CHOSEN)


def _joined_matches(choice: AssetRecord, by_part: list[list[ActionMatch]]) -> list[ActionMatch]:
    """Return the parts' matches so that their clips of one name play together, as `pump.fire` and `bolt.fire` do.

    The choices of such a clip go to the first of its actions. One that was renamed or switched off stays apart.
    """
    apart = {clip.source_action for clip in choice.clips if clip.name or not clip.enabled}
    first_of: dict[str, Action] = {}
    joined_to: dict[Action | None, Action] = {}
    joined: dict[object, ActionMatch] = {}
    for matches in by_part:
        for match in matches:
            first = first_of.get(match.clip, match.action)
            joins = first != match.action and match.action not in apart
            if joins:
                joined_to[match.action] = first
            joined.setdefault((match.curves, match.datablock), replace(match, is_helper=True) if joins else match)
        first_of = {match.clip: match.action for match in matches if not match.is_helper} | first_of
    for clip in choice.clips:
        if clip.source_action in joined_to:
            clip.action = Pointer(joined_to[clip.source_action])
    return list(joined.values())


def _each_once(lists: Iterable[Iterable[_Value]], without: Iterable[_Value] = ()) -> list[_Value]:
    left_out = set(without)
    return [each for each in dict.fromkeys(chain.from_iterable(lists)) if each not in left_out]
