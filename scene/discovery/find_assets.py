"""Finds the assets of the open file and their takes, by the rules in docs/finding.md. It changes nothing."""

from collections.abc import Iterator
from dataclasses import replace

from bpy.types import Action, Object

from ...core.names import unique_name
from ...core.problem import Problem
from ..animation.action_index import ActionIndex
from ..assets import Asset, Item, Library, Slot
from ..blender.custom_properties import extras_of
from ..blender.text import name_of
from ..choices import Choices, SlotChoice
from .action_owners import BONES_FIT, NAMED, SHAPE_KEYS_FIT, ActionOwners, separators
from .apply_choices import Clip, ClipFinder
from .excluded_objects import slot_name, slot_name_in
from .group_objects import CHOSEN, Group, Grouping, ItemGroup
from .marker_takes import marker_cuts
from .object_graph import Links
from .unused import leftover_actions, leftover_objects


def find_library(choices: Choices) -> Library:
    links, actions = Links(), ActionIndex()
    grouping = Grouping(
        links, choices, actions.with_visibility_keys(links.objects), _actor_names(links, actions, choices)
    )
    claims = ActionOwners(grouping.groups, links, actions)
    _give_way_to_choices(claims)
    markers = {scene: marker_cuts(scene) for scene in dict.fromkeys(group.scene for group in grouping.groups)}
    assets = []
    for group in grouping.groups:
        clips = ClipFinder(group, claims, actions).clips(markers[group.scene][0])
        if clips or group.meshes or group.items or group.choice.enabled:
            group.problems += (claims.guesses[claim] for claim in claims.of[group] if claim in claims.guesses)
            assets.append(_asset(group, clips))
        else:
            grouping.unfit[group.top] = "it has no geometry and no clips"
    claimed = {claim.layer.action for found in claims.of.values() for claim in found}
    skipped, object_problems = leftover_objects(assets, links, grouping.unfit)
    unplaced, action_problems = leftover_actions(assets, actions, claimed, skipped)
    problems = (
        *choices.problems,
        *_idle_choices(choices, assets),
        *grouping.problems,
        *object_problems,
        *action_problems,
        *(problem for _, problems in markers.values() for problem in problems),
    )
    reasons = tuple((name_of(ob), reason) for ob, reason in skipped.items())
    return Library(tuple(assets), tuple(unplaced), reasons, problems)


def _idle_choices(choices: Choices, assets: list[Asset]) -> Iterator[Problem]:
    tops = {asset.top for asset in assets}
    for choice in choices.assets:
        if choice.top not in tops and choice.enabled is not False and (choice.clips or choice.items or choice.slots):
            name = name_of(choice.top)
            cause = "It is no asset any more, so the clips, items and slots chosen for it have no effect."
            remedy = "Make it a top-level object that renders, or choose them again for the asset that holds it."
            yield Problem("idle-choices", name, cause, remedy, object=name)


def _actor_names(links: Links, actions: ActionIndex, choices: Choices) -> set[str]:
    """Those that `actor.clip`, `item@actor` and the panel speak of. Such an object is more than a helper."""
    names = {name_of(choice.top) for choice in choices.assets if choice.clips or choice.items or choice.slots}
    for name in map(name_of, actions.layers):
        names.update(name[:at] for at in separators(name) if not name[at + 1 :].isdigit())
    return names | {name_of(ob).rpartition("@")[2] for ob in links.objects if "@" in name_of(ob)[1:]}


def _give_way_to_choices(claims: ActionOwners) -> None:
    """A pair bound in the panel is no clip of its own, and an action given to one asset is no longer guessed at."""
    given: set[Action | None] = set()
    for group, found in claims.of.items():
        sources = {clip.action for clip in group.choice.clips}
        pairs = {(binding.datablock, binding.action) for clip in group.choice.clips for binding in clip.bindings}
        given |= (sources | {action for _, action in pairs}) - {claim.layer.action for claim in found}
        pairs = {(datablock, action) for datablock, action in pairs if action not in sources}
        found[:] = [c for c in found if c.rule == NAMED or (c.datablock, c.layer.action) not in pairs]
    for found in claims.of.values():
        found[:] = [c for c in found if c.rule not in (BONES_FIT, SHAPE_KEYS_FIT) or c.layer.action not in given]


def _asset(group: Group, clips: list[Clip]) -> Asset:
    choice, slots = group.choice, _slots(group)
    members = set(group.members)
    bound = (binding.datablock for clip in clips for binding in clip.take.bindings)
    further = (ob for ob in bound if isinstance(ob, Object) and ob not in members)
    return Asset(
        name=group.name,
        top=group.top,
        scene=group.scene,
        objects=tuple(group.objects),
        meshes=tuple(group.meshes),
        helpers=tuple(dict.fromkeys((*group.helpers, *further))),
        items=tuple(_item(item, slots, clips) for item in sorted(group.items, key=lambda item: item.name)),
        slots=tuple(sorted(slots.values(), key=lambda slot: slot.name)),
        takes=tuple(clip.take for clip in clips),
        kept_bones=tuple(pair for pair in choice.kept_bones if pair[0] in members),
        rule=CHOSEN if choice.enabled else "a top-level object",
        enabled=choice.enabled is not False,
        mode=choice.mode,
        extras=extras_of(group.top),
        problems=tuple(dict.fromkeys(group.problems)),
    )


def _slots(group: Group) -> dict[tuple[Object, str], Slot]:
    found: dict[tuple[Object, str], Slot] = {}
    for choice in (*group.choice.slots, *(item.choice.slot for item in group.items if item.choice.slot)):
        found.setdefault((choice.object, choice.bone), _slot(choice, group, CHOSEN))
    rigs = (ob for ob in group.objects if ob.type == "ARMATURE")
    bones = [SlotChoice(rig, name) for rig in rigs for name in map(name_of, rig.data.bones) if slot_name_in(name)]
    for choice in (*(SlotChoice(ob) for ob in group.slot_empties if slot_name(ob)), *bones):
        found.setdefault((choice.object, choice.bone), _slot(choice, group, "named slot.NAME"))
    taken: set[str] = set()
    for place, slot in found.items():
        found[place] = replace(slot, name=unique_name(slot.name, taken))
        taken.add(found[place].name)
    return found


def _slot(choice: SlotChoice, group: Group, rule: str) -> Slot:
    own = choice.bone or name_of(choice.object)
    name = choice.name or (slot_name_in(own) or own).removesuffix(f"@{group.name}") or own
    return Slot(name, choice.object, choice.bone, rule)


def _item(item: ItemGroup, slots: dict[tuple[Object, str], Slot], clips: list[Clip]) -> Item:
    choice = item.choice
    wanted = set(choice.bound or ())
    bound = [clip.take.name for clip in clips if not wanted.isdisjoint(clip.choices)] if wanted else []
    return Item(
        name=item.name,
        top=choice.object,
        objects=tuple(item.objects),
        meshes=tuple(item.meshes),
        rule=item.rule,
        slot=slots[choice.slot.object, choice.slot.bone].name if choice.slot else None,
        bound=None if choice.bound is None else tuple(bound),
        mode=choice.mode,
        extras=extras_of(choice.object),
    )
