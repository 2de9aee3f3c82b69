"""Joining the actions that an asset has claimed into takes."""

from dataclasses import dataclass, field

from bpy.types import ID, Action

from .actions import Actions, frame_range
from .extras import extras_of
from .find_claims import ASSIGNED, IN_NLA, NAMED, Claim, Parts, clip_name
from .find_tracks import Track, has_default_name
from .library import Binding, Take
from .names import name_of


@dataclass(eq=False)
class _Draft:
    lead: Claim
    name: str
    bindings: dict[ID, Binding] = field(default_factory=dict)


def action_takes(
    claims: list[Claim], parts: Parts, actions: Actions, tracks: dict[str, list[Track]]
) -> tuple[list[Take], Take | None]:
    """Their names may clash. Also gives the take that is assigned now, which is the one on the timeline."""
    order = {datablock: position for position, datablock in enumerate(parts.holder)}
    drafts: list[_Draft] = []
    draft_of: dict[tuple[ID, Action], _Draft] = {}
    first: dict[Action, _Draft] = {}
    for claim in sorted((c for c in claims if not c.is_helper), key=lambda claim: order[claim.datablock]):
        draft = first.get(claim.layer.action)
        if draft is None or claim.datablock in draft.bindings:
            drafts.append(draft := _Draft(claim, f"{claim.clip}.{claim.layer.name}" if draft else claim.clip))
            first.setdefault(claim.layer.action, draft)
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
    assigned = [(datablock, actions.assigned[datablock]) for datablock in order if datablock in actions.assigned]
    on_tracks = (
        [(track.datablock, track.actions[0]) for track in named if len(track.actions) == 1]
        for name, named in tracks.items()
        if not has_default_name(name)
    )
    leads, joined = set(), set()
    together = [[pair for pair in pairs if pair in draft_of] for pairs in (*on_tracks, assigned)]
    for pairs in filter(None, together):
        lead = draft_of[pairs[0]]
        leads.add(lead)
        joined.update(draft_of[pair] for pair in pairs[1:] if _join(lead, draft_of[pair], pair[0]))
    takes = {draft: _take(draft) for draft in drafts if draft in leads or draft not in joined}
    return list(takes.values()), takes[draft_of[together[-1][0]]] if together[-1] else None


def _join(lead: _Draft, other: _Draft, datablock: ID) -> bool:
    """Whether `other` is now a part of `lead` altogether."""
    if other is lead or other.lead.rule == NAMED or datablock in lead.bindings:
        return other is not lead and other.bindings.items() <= lead.bindings.items()
    if other.bindings.keys() & lead.bindings.keys():
        lead.bindings[datablock] = other.bindings[datablock]
        return False
    lead.bindings |= other.bindings
    return True


def _take(draft: _Draft) -> Take:
    rule = draft.lead.rule
    is_shared = len({binding.action for binding in draft.bindings.values()}) > 1
    suffix = {ASSIGNED: ", with the actions assigned beside it", IN_NLA: ", with the tracks of the same name"}
    rule += suffix.get(rule, ", with further actions") * is_shared
    return take_of(draft.name, draft.lead.layer.action, tuple(draft.bindings.values()), rule)


def take_of(name: str, source: Action, bindings: tuple[Binding, ...], rule: str) -> Take:
    start, end, events = span_of(bindings)
    return Take(
        name,
        start,
        end,
        bindings,
        rule,
        action=name_of(source),
        loop=True if source.use_cyclic else None,
        events=events,
        extras=extras_of(source),
        source=source,
    )


def span_of(bindings: tuple[Binding, ...]) -> tuple[float, float, tuple[tuple[str, float], ...]]:
    """The union of their actions' ranges, and the markers in it."""
    actions = {binding.action for binding in bindings if binding.action}
    starts, ends = zip(*map(frame_range, actions), strict=True)
    markers = {(float(marker.frame), name_of(marker)) for action in actions for marker in action.pose_markers}
    events = tuple((name, frame) for frame, name in sorted(markers))
    return min(starts), max(ends), events
