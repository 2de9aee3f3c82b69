"""This finds the assets of the open file and their takes, by the rules in docs/finding.md."""

from collections.abc import Iterator
from typing import Any

from bpy.types import Action, Collection, Object

from ...core.names import unique_name
from ...core.problem import Problem
from ..animation.action_index import ActionIndex
from ..assets import Asset, AssetRule, Item, Library, Slot
from ..blender.custom_properties import extras_of
from ..blender.text import name_of
from ..choices import CHOSEN, Choices
from .action_owners import ActionOwners, MatchRule, separators
from .apply_choices import TakeFinder, TakeWithChoices, hidden_parts
from .containers import containers_by_object
from .excluded_objects import slot_name, slot_name_in
from .group_objects import ObjectGrouping
from .groups import AssetGroup, ItemGroup
from .join_groups import join_groups
from .marker_takes import marker_ranges
from .name_assets import name_groups
from .object_graph import ObjectGraph
from .proxies import unrendered_proxies
from .unused import unused_actions, unused_objects

_ObjectAndBone = tuple[Object, str]  # The bone's name is empty for the object itself.
_BY_OBJECTS = AssetRule()


def find_library(choices: Choices, rule: AssetRule = _BY_OBJECTS) -> Library:
    """Return what the open file holds, by the rules and the artist's choices. Nothing in the file is changed."""
    graph = ObjectGraph()
    actions = ActionIndex()
    keyed_visible = actions.with_visibility_keys(graph.objects)
    containers = containers_by_object(rule, graph, choices)
    actor_names = _actor_names(graph, actions, choices)
    grouping = ObjectGrouping(graph, choices, keyed_visible, actor_names, containers, takes_proxies=rule.takes_proxies)
    owners = ActionOwners(grouping.groups, graph, actions)
    groups = join_groups(grouping.groups, owners)
    name_groups(groups)
    _give_way_to_choices(owners)
    markers = {scene: marker_ranges(scene) for scene in dict.fromkeys(group.scene for group in groups)}
    assets = []
    for group in groups:
        if group.top in graph.only_instanced:
            grouping.excluded |= dict.fromkeys(group.members, "is in a scene only as an instance")
            continue
        ranges, _ = markers[group.scene]
        clips = TakeFinder(group, owners, actions).takes(ranges)
        if clips or group.meshes or group.items or group.choice.enabled:
            group.problems += (owners.guesses[match] for match in owners.matches[group] if match in owners.guesses)
            unrendered = unrendered_proxies(group, graph, keyed_visible) if rule.takes_proxies else ()
            assets.append(_asset(group, clips, owners, unrendered))
        else:
            grouping.excluded[group.top] = "has no geometry and no clips"
    matched = {match.action for matches in owners.matches.values() for match in matches}
    skipped, object_problems = unused_objects(assets, graph, grouping.excluded)
    unplaced, action_problems = unused_actions(assets, actions, matched, skipped)
    problems = (
        *choices.problems,
        *_idle_choices(choices, assets),
        *grouping.problems,
        *object_problems,
        *action_problems,
        *(problem for _, problems in markers.values() for problem in problems),
    )
    reasons = tuple((name_of(ob), f"it {reason}") for ob, reason in skipped.items())
    wanted = (asset for asset in assets if asset.container or not rule.collection)
    return Library(tuple(wanted), tuple(unplaced), reasons, problems)


def _idle_choices(choices: Choices, assets: list[Asset]) -> Iterator[Problem]:
    """Yield a problem for each object that has clips or equipment chosen, but is no asset."""
    tops = {top for asset in assets for top in (asset.top, *asset.further_tops)}
    for choice in choices.assets:
        if choice.top.target not in tops and choice.enabled is not False and choice.has_clips_or_equipment:
            name = name_of(choice.top.target)
            cause = "It is no asset any more, so the clips, items and slots chosen for it have no effect."
            remedy = "Make it a top-level object that renders, or choose them again for the asset that holds it."
            yield Problem("idle-choices", name, cause, remedy, object=name)


def _actor_names(graph: ObjectGraph, actions: ActionIndex, choices: Choices) -> set[str]:
    """Return the names that `actor.clip`, `item@actor` and the panel speak of. Such an object is more than a helper."""
    names = {name_of(choice.top.target) for choice in choices.assets if choice.has_clips_or_equipment}
    for name in map(name_of, actions.action_slots):
        names.update(name[:at] for at in separators(name) if not name[at + 1 :].isdigit())
    names |= {name_of(ob).rpartition("@")[2] for ob in graph.objects if "@" in name_of(ob)[1:]}
    return names | {name_of(choice.top.target) for choice in choices.assets if choice.name in names}


def _give_way_to_choices(owners: ActionOwners) -> None:
    """Drop the matches that choices overrule.

    A pair bound in the panel is no clip of its own, and an action given to one asset is not matched to others by fit.
    Choices that share their action overrule nothing.
    """
    given: set[Action | None] = set()
    for group, matches in owners.matches.items():
        clips = group.choice.clips
        sources = {clip.source_action for clip in clips}
        bindings = (binding for clip in clips for binding in clip.bindings if not binding.is_shared)
        bound = {(binding.datablock, binding.action.target) for binding in bindings}
        shared = {clip.source_action for clip in clips if clip.is_shared}
        given |= ((sources - shared) | {action for _, action in bound}) - {match.action for match in matches}
        only_bound = {(datablock, action) for datablock, action in bound if action not in sources}
        matches[:] = [m for m in matches if m.rule is MatchRule.NAMED or (m.datablock, m.action) not in only_bound]
    by_fit = (MatchRule.BONES_FIT, MatchRule.SHAPE_KEYS_FIT)
    for matches in owners.matches.values():
        matches[:] = [match for match in matches if match.rule not in by_fit or match.action not in given]


def _asset(group: AssetGroup, clips: list[TakeWithChoices], owners: ActionOwners, unrendered: tuple[str, ...]) -> Asset:
    choice = group.choice
    container = group.container if group.parts else None
    slots = _slots(group)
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
        items=tuple(_item(item, group, slots, clips) for item in sorted(group.items, key=lambda item: item.name)),
        slots=tuple(sorted(slots.values(), key=lambda slot: slot.name)),
        takes=tuple(clip.take for clip in clips),
        kept_bones=tuple(
            (place.object.target, place.bone) for place in choice.kept_bones if place.object.target in members
        ),
        instancers=tuple(group.instancers.items()),
        silenced=tuple(datablock for datablock in owners.targets[group].holder if datablock in owners.misplaced),
        unrendered=unrendered,
        rule=container.rule if container else CHOSEN if choice.enabled else "a top-level object",
        enabled=choice.enabled is not False,
        mode=choice.mode,
        extras=_extras(group),
        problems=tuple(dict.fromkeys(group.problems)),
        aliases=tuple(group.aliases),
        container=container.datablock if container else None,
        further_tops=tuple(part.top for part in group.parts[1:]),
        origin=container.origin if container else None,
    )


def _extras(group: AssetGroup) -> dict[str, Any]:
    """Return the custom properties of the top object, and those of the collection that the asset is."""
    collection = group.container.datablock if group.container and group.parts else None
    return extras_of(group.top) | (extras_of(collection) if isinstance(collection, Collection) else {})


def _slots(group: AssetGroup) -> dict[_ObjectAndBone, Slot]:
    """Return the asset's slots with unique names. The chosen ones have the first right to a name."""
    slots: dict[_ObjectAndBone, Slot] = {}
    taken: set[str] = set()

    def add(ob: Object, bone: str, rule: str, chosen_name: str | None = None) -> None:
        if (ob, bone) not in slots:
            own = bone or name_of(ob)
            short = slot_name_in(own) or own
            wanted = chosen_name or min((short.removesuffix(f"@{actor}") for actor in group.names), key=len) or own
            name = unique_name(wanted, taken)
            taken.add(name)
            slots[ob, bone] = Slot(name, ob, bone, rule)

    for slot in group.choice.slots:
        add(slot.place.object.target, slot.place.bone, CHOSEN, slot.name)
    for item in group.items:
        if place := item.choice.slot:
            add(place.object.target, place.bone, CHOSEN)
    empties = [(ob, "") for ob in group.slot_empties if slot_name(ob)]
    rigs = (ob for ob in group.objects if ob.type == "ARMATURE")
    bones = [(rig, name) for rig in rigs for name in map(name_of, rig.data.bones) if slot_name_in(name)]
    for ob, bone in (*empties, *bones):
        add(ob, bone, "named slot.NAME")
    return slots


def _item(item: ItemGroup, group: AssetGroup, slots: dict[_ObjectAndBone, Slot], clips: list[TakeWithChoices]) -> Item:
    choice = item.choice
    bound = None
    if choice.bound is not None:
        ids = set(choice.bound)
        bound = tuple(clip.take.name for clip in clips if any(record.id in ids for record in clip.choices))
    return Item(
        name=item.name,
        top=item.top,
        objects=tuple(item.objects),
        meshes=tuple(item.meshes),
        rule=item.rule,
        slot=slots[choice.slot.object.target, choice.slot.bone].name if choice.slot else None,
        bound=bound,
        mode=choice.mode,
        extras=extras_of(item.top),
        hides=hidden_parts(item, group),
    )
