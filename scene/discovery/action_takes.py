"""Joining the actions that an asset has claimed into takes."""

from dataclasses import dataclass, field, replace

from bpy.types import ID, Action

from ..animation.action_index import ActionIndex
from ..assets import Binding, Take
from ..blender.text import name_of
from .action_owners import ASSIGNED, IN_NLA, NAMED, Claim, clip_name
from .action_targets import Parts
from .nla_takes import Track, has_default_name

_Pair = tuple[ID, Action]


@dataclass(eq=False)
class _Draft:
    lead: Claim
    name: str
    found_as: str = ""  # Tells the further takes of one action from its first.
    bindings: dict[ID, Binding] = field(default_factory=dict)


def action_takes(
    claims: list[Claim], parts: Parts, actions: ActionIndex, tracks: dict[str, list[Track]]
) -> tuple[list[Take], Take | None]:
    """Their names may clash. Also gives the take that is assigned now, which is the one on the timeline."""
    drafts, draft_of = _drafts(claims, parts)
    leads: set[_Draft] = set()
    joined: dict[_Draft, _Draft] = {}

    def join_all(lead: _Draft, pairs: list[_Pair]) -> None:
        for pair in pairs:
            if _join(lead, draft_of[pair], pair[0]):
                leads.add(lead)
                joined.setdefault(draft_of[pair], lead)

    for name, named in tracks.items():
        pairs = [(track.datablock, track.actions[0]) for track in named if len(track.actions) == 1]
        if not has_default_name(name) and (pairs := [pair for pair in pairs if pair in draft_of]):
            join_all(draft_of[pairs[0]], pairs[1:])
    assigned = [(d, actions.assigned[d]) for d in parts.holder if (d, actions.assigned.get(d)) in draft_of]
    timeline = draft_of[assigned[0]] if assigned else None
    if timeline:
        timeline = timeline if timeline in leads else joined.get(timeline, timeline)
        leads.add(timeline)
        join_all(timeline, assigned[1:])
    takes = {draft: _take(draft, actions) for draft in drafts if draft in leads or draft not in joined}
    return list(takes.values()), takes[timeline] if timeline else None


def _drafts(claims: list[Claim], parts: Parts) -> tuple[list[_Draft], dict[_Pair, _Draft]]:
    """One for each action, with the helpers that are named for it."""
    order = {datablock: position for position, datablock in enumerate(parts.holder)}
    drafts: list[_Draft] = []
    draft_of: dict[_Pair, _Draft] = {}
    first: dict[Action, _Draft] = {}
    for claim in sorted((c for c in claims if not c.is_helper), key=lambda claim: order[claim.datablock]):
        draft = first.get(claim.layer.action)
        if draft is None:
            drafts.append(draft := first.setdefault(claim.layer.action, _Draft(claim, claim.clip)))
        elif claim.datablock in draft.bindings:
            drafts.append(draft := _Draft(claim, f"{claim.clip}.{claim.layer.name}", f"slot:{claim.layer.name}"))
        draft.bindings[claim.datablock] = claim.binding
        draft_of.setdefault((claim.datablock, claim.layer.action), draft)
    by_name = {draft.name: draft for draft in sorted(drafts, key=lambda draft: draft.lead.rule == NAMED)}
    for claim in (claim for claim in claims if claim.is_helper):
        draft = by_name.get(claim.clip)
        if draft is None or claim.datablock in draft.bindings:
            name = clip_name(name_of(claim.layer.action), parts.group) if draft else claim.clip
            drafts.append(draft := _Draft(claim, name))
            by_name.setdefault(name, draft)
        draft.bindings[claim.datablock] = claim.binding
        draft_of[claim.datablock, claim.layer.action] = draft
    return drafts, draft_of


def _join(lead: _Draft, other: _Draft, datablock: ID) -> bool:
    """Whether `other` is now a part of `lead` altogether."""
    if other is lead or other.lead.rule == NAMED or datablock in lead.bindings:
        return other is not lead and other.bindings.items() <= lead.bindings.items()
    if other.bindings.keys() & lead.bindings.keys():
        lead.bindings[datablock] = other.bindings[datablock]
        return False
    lead.bindings |= other.bindings
    return True


def _take(draft: _Draft, actions: ActionIndex) -> Take:
    rule = draft.lead.rule
    is_shared = len({binding.action for binding in draft.bindings.values()}) > 1
    suffix = {ASSIGNED: ", with the actions assigned beside it", IN_NLA: ", with the tracks of the same name"}
    rule += suffix.get(rule, ", with further actions") * is_shared
    take = take_of(draft.name, draft.lead.layer.action, tuple(draft.bindings.values()), rule, actions)
    return replace(take, found_as=draft.found_as)


def take_of(name: str, source: Action, bindings: tuple[Binding, ...], rule: str, actions: ActionIndex) -> Take:
    start, end, events = span_of(bindings, actions)
    return Take(
        name,
        start,
        end,
        bindings,
        rule,
        action=name_of(source),
        loop=True if source.use_cyclic else None,
        events=events,
        extras=actions.facts(source).extras,
        source=source,
    )


def span_of(bindings: tuple[Binding, ...], actions: ActionIndex) -> tuple[float, float, tuple[tuple[str, float], ...]]:
    """The union of their actions' ranges, and the markers in it."""
    facts = [actions.facts(action) for action in {binding.action for binding in bindings} if action]
    events = tuple((name, frame) for frame, name in sorted({marker for found in facts for marker in found.markers}))
    return min(found.start for found in facts), max(found.end for found in facts), events
