"""The actions that were matched to an asset are joined into takes here."""

from dataclasses import dataclass, field, replace

from bpy.types import ID, Action

from ..animation.action_index import ActionIndex
from ..assets import CYCLIC, FOUND_AS_ACTION_SLOT, Binding, Take
from ..blender.text import name_of
from .action_owners import ActionMatch, MatchRule, clip_name
from .action_targets import ActionTargets
from .nla_takes import TrackStrips, has_default_name

_Pair = tuple[ID, Action]
# What a take's rule goes on to say when it plays several actions.
_JOINED_WITH = {MatchRule.ASSIGNED: "the actions assigned beside it", MatchRule.IN_NLA: "the tracks of the same name"}


@dataclass(eq=False)
class _TakeDraft:
    """A draft collects the bindings of one take. The first match gives the take its action and its rule."""

    first: ActionMatch
    name: str
    found_as: str = ""  # Tells the further takes of one action from its first.
    bindings: dict[ID, Binding] = field(default_factory=dict)


def action_takes(
    matches: list[ActionMatch], targets: ActionTargets, actions: ActionIndex, tracks: dict[str, list[TrackStrips]]
) -> tuple[list[Take], Take | None]:
    """Return the takes, whose names may clash, and the one that is assigned and thus on the timeline, if any.

    Actions join when they lie on NLA tracks of one name, or are assigned at the same time.
    """
    drafts, draft_of = _drafts(matches, targets)
    leads: set[_TakeDraft] = set()  # Those that others have joined.
    lead_of: dict[_TakeDraft, _TakeDraft] = {}

    def join_all(lead: _TakeDraft, pairs: list[_Pair]) -> None:
        for datablock, action in pairs:
            other = draft_of[datablock, action]
            if _join(lead, other, datablock):
                leads.add(lead)
                lead_of.setdefault(other, lead)

    for name, namesakes in tracks.items():
        played = [(track.datablock, track.actions[0]) for track in namesakes if len(track.actions) == 1]
        pairs = [pair for pair in played if pair in draft_of]
        if pairs and not has_default_name(name):
            join_all(draft_of[pairs[0]], pairs[1:])
    assigned = [(d, actions.assigned[d]) for d in targets.holder if (d, actions.assigned.get(d)) in draft_of]
    timeline = None
    if assigned:
        timeline = draft_of[assigned[0]]
        if timeline not in leads:
            timeline = lead_of.get(timeline, timeline)
        leads.add(timeline)
        join_all(timeline, assigned[1:])
    takes = {draft: _take(draft, actions) for draft in drafts if draft in leads or draft not in lead_of}
    return list(takes.values()), takes[timeline] if timeline else None


def take_of(name: str, source: Action, bindings: tuple[Binding, ...], rule: str, actions: ActionIndex) -> Take:
    """Return a take that spans all of the bindings' actions, and loops if `source` is cyclic."""
    start, end, events = span_of(bindings, actions)
    return Take(
        name,
        start,
        end,
        bindings,
        rule,
        action=name_of(source),
        loop=True if source.use_cyclic else None,
        loop_rule=CYCLIC,
        events=events,
        extras=actions.summary(source).extras,
        source=source,
    )


def span_of(bindings: tuple[Binding, ...], actions: ActionIndex) -> tuple[float, float, tuple[tuple[str, float], ...]]:
    """Return the first and last frame of the bindings' actions together, and the name and frame of their markers."""
    summaries = [actions.summary(action) for action in {binding.action for binding in bindings} if action]
    markers = {marker for summary in summaries for marker in summary.markers}
    events = tuple((name, frame) for frame, name in sorted(markers))
    return min(summary.start for summary in summaries), max(summary.end for summary in summaries), events


def is_named_for_its_actor(take: Take) -> bool:
    """Tell whether the take is that of an action called `actor.clip`, alone or joined with others."""
    return take.rule.startswith(MatchRule.NAMED.value)


def _drafts(matches: list[ActionMatch], targets: ActionTargets) -> tuple[list[_TakeDraft], dict[_Pair, _TakeDraft]]:
    """Return a draft for each action with the helpers that are named for it, and the draft that each pair is in."""
    order = {datablock: position for position, datablock in enumerate(targets.holder)}
    drafts: list[_TakeDraft] = []
    draft_of: dict[_Pair, _TakeDraft] = {}
    by_action: dict[Action, _TakeDraft] = {}
    for match in sorted((each for each in matches if not each.is_helper), key=lambda each: order[each.datablock]):
        draft = by_action.get(match.action)
        if draft is None:
            draft = by_action[match.action] = _TakeDraft(match, match.clip)
            drafts.append(draft)
        elif match.datablock in draft.bindings:  # A further action slot for the same datablock is a take of its own.
            draft = _TakeDraft(match, f"{match.clip}.{match.curves.name}", FOUND_AS_ACTION_SLOT + match.curves.name)
            drafts.append(draft)
        draft.bindings[match.datablock] = match.binding
        draft_of.setdefault((match.datablock, match.action), draft)
    # Among namesakes, helpers join the action that is called actor.clip: it comes last, and so stays.
    by_name = {draft.name: draft for draft in sorted(drafts, key=lambda draft: draft.first.rule is MatchRule.NAMED)}
    for match in (each for each in matches if each.is_helper):
        draft = by_name.get(match.clip)
        if draft is None or match.datablock in draft.bindings:
            name = clip_name(name_of(match.action), targets.group) if draft else match.clip
            draft = _TakeDraft(match, name)
            drafts.append(draft)
            by_name.setdefault(name, draft)
        draft.bindings[match.datablock] = match.binding
        draft_of[match.datablock, match.action] = draft
    return drafts, draft_of


def _join(lead: _TakeDraft, other: _TakeDraft, datablock: ID) -> bool:
    """Add to `lead` what it can take of `other`, and tell whether it then holds all of that draft.

    It takes all bindings if none clashes with its own, else only the datablock's. It takes none of an action that is
    called `actor.clip`.
    """
    if other is lead:
        return False
    if other.first.rule is MatchRule.NAMED or datablock in lead.bindings:
        return other.bindings.items() <= lead.bindings.items()
    if other.bindings.keys() & lead.bindings.keys():
        lead.bindings[datablock] = other.bindings[datablock]
        return False
    lead.bindings |= other.bindings
    return True


def _take(draft: _TakeDraft, actions: ActionIndex) -> Take:
    bindings = tuple(draft.bindings.values())
    rule = draft.first.rule.value
    if len({binding.action for binding in bindings}) > 1:
        rule += ", with " + _JOINED_WITH.get(draft.first.rule, "further actions")
    return replace(take_of(draft.name, draft.first.action, bindings, rule, actions), found_as=draft.found_as)
