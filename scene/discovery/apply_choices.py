"""An asset's takes get their final form here: found by the rules, cut, changed by the artist's choices, and named.

So does the list of the parts that an item hides.
"""

from dataclasses import dataclass, replace

from bpy.types import Action

from ...core.names import unique_name
from ...core.problem import Problem
from ..animation.action_index import ActionIndex, SlotCurves
from ..assets import FOUND_AS_MARKERS, FOUND_AS_SCENE, Binding, Take
from ..blender.text import name_of
from ..choices import CHOSEN, TYPED_RANGE, ClipRecord
from .action_owners import ActionOwners, MatchRule, clip_name
from .action_takes import action_takes, is_named_for_its_actor, span_of, take_of
from .groups import AssetGroup, ItemGroup
from .marker_takes import MarkerRange, cut_by_markers, overlaps_all, ranges_for, scene_take, why_it_moves
from .nla_takes import stack_take, track_take, tracks_by_name, tracks_of_own_clip

_Source = tuple[Action | None, str, str]  # An action, an NLA track's name and `found_as`.


@dataclass(frozen=True, eq=False)
class TakeWithChoices:
    """This pairs a take with the clip records that changed it."""

    take: Take
    choices: tuple[ClipRecord, ...] = ()  # Its own last, after that of the take it was cut from.


class TakeFinder:
    """This finds the takes of one asset. What goes wrong is added to the problems of its group."""

    def __init__(self, group: AssetGroup, owners: ActionOwners, actions: ActionIndex) -> None:
        self._group = group
        self._owners = owners
        self._actions = actions
        self._targets = owners.targets[group]
        self._tracks = tracks_by_name(self._targets.holder, owners.misplaced)

    def takes(self, marker_ranges: list[MarkerRange]) -> list[TakeWithChoices]:
        """Return all takes in the order of their names, given the ranges that the asset's scene marks."""
        uncut, timeline = self._uncut_takes(marker_ranges)
        marked = [cut_by_markers(timeline, each) for each in ranges_for(timeline, marker_ranges)] if timeline else []
        found = (*uncut, *marked)
        clips = {take: TakeWithChoices(take) for take in found if not (marked and take is timeline)}
        by_source: dict[_Source, Take] = {
            (take.source, take.nla_track, take.found_as): take for take in reversed(found)
        }
        replaced = set()
        # Typed ranges come last, so that they are cut from takes that are already changed.
        for position, choice in sorted(enumerate(self._group.choice.clips), key=lambda pair: pair[1].is_cut):
            source = choice.source_action, choice.nla_track, choice.found_as
            take = by_source.get(source) or self._added(choice, timeline)
            if take is None:
                continue
            by_source[source] = take
            base = clips.get(take) or TakeWithChoices(take)
            changed = TakeWithChoices(self._changed(base.take, choice, position), (*base.choices, choice))
            if choice.is_cut:
                clips[changed.take] = changed
                replaced.add(take)
            else:
                clips[take] = changed
        return self._with_unique_names([clip for take, clip in clips.items() if take not in replaced])

    def _uncut_takes(self, marker_ranges: list[MarkerRange]) -> tuple[list[Take], Take | None]:
        """Return the takes that the rules find, and the take that markers and typed ranges of the timeline cut."""
        group = self._group
        takes, timeline = action_takes(self._owners.matches[group], self._targets, self._actions, self._tracks)
        for name, tracks in self._tracks.items():
            if own := tracks_of_own_clip(name, tracks):
                rule = "an NLA track that does more than play once"
                takes.append(track_take(name, clip_name(name, group), own, rule))
        if not takes and (cause := why_it_moves(self._targets.holder, group.movers)):
            timeline = scene_take(group.scene, cause)
            takes.append(timeline)
        if marker_ranges and not (timeline and overlaps_all(timeline, marker_ranges)):
            overlapping = [take for take in takes if overlaps_all(take, marker_ranges)]
            stack = self._stack_take()
            fallback = stack if stack and overlaps_all(stack, marker_ranges) else timeline
            timeline = max(overlapping, key=lambda take: take.end - take.start, default=fallback)
        return takes, timeline

    def _stack_take(self) -> Take | None:
        take = stack_take(name_of(self._group.scene), self._tracks, CHOSEN)
        return replace(take, found_as=FOUND_AS_SCENE) if take else None

    def _added(self, choice: ClipRecord, timeline: Take | None) -> Take | None:
        """Return a take of a source that the rules made none of, or None if it gives the asset nothing to play."""
        group = self._group
        if action := choice.source_action:
            name = clip_name(name_of(action), group)
            matches = self._owners.within(group, action, name, MatchRule.CHOSEN)
            if bindings := _merged(tuple(match.binding for match in matches), self._playable_bindings(choice)):
                return take_of(name, action, bindings, CHOSEN, self._actions)
            cause = f"The action '{name_of(action)}' keys nothing that the asset has."
        elif choice.nla_track:
            if tracks := self._tracks.get(choice.nla_track):
                return track_take(choice.nla_track, clip_name(choice.nla_track, group), tracks, CHOSEN)
            cause = f"The NLA track '{choice.nla_track}' is gone or empty."
        elif choice.found_as in ("", FOUND_AS_SCENE):
            playing = timeline or self._stack_take()
            return playing if playing and choice.is_cut else scene_take(group.scene, CHOSEN)
        else:
            cause = f"The markers of '{choice.found_as.removeprefix(FOUND_AS_MARKERS)}' are gone."
        if choice.enabled:
            remedy = "Reset or remove that clip in the panel."
            group.problems.append(Problem("lost-clip", group.name, f"A chosen clip is left out. {cause}", remedy))
        return None

    def _playable_bindings(self, choice: ClipRecord) -> tuple[Binding, ...]:
        """Return the record's bindings, each with an action slot that its datablock can play, and report the others."""
        playable = []
        for record in choice.bindings:
            binding = record.as_binding()
            action = record.action.target
            if curves := self._best_action_slot(action, binding):
                playable.append(replace(binding, action_slot=curves.action_slot))
            else:
                cause = f"The action '{name_of(action)}' has no keys for '{name_of(binding.datablock)}'."
                problem = Problem("unfit-binding", self._group.name, cause, "Bind another action in the panel.")
                self._group.problems.append(problem)
        return tuple(playable)

    def _best_action_slot(self, action: Action, binding: Binding) -> SlotCurves | None:
        datablock = binding.datablock

        def rank(curves: SlotCurves) -> tuple[bool, bool, bool, float]:
            return (
                curves.action_slot == binding.action_slot,
                datablock in curves.users,
                curves.name == name_of(datablock),
                self._actions.fit(curves, datablock),
            )

        suited = (curves for curves in self._actions.action_slots.get(action, ()) if curves.suits(datablock))
        return max(suited, key=rank, default=None)

    def _changed(self, take: Take, choice: ClipRecord, position: int) -> Take:
        if further := self._playable_bindings(choice):
            bindings = _merged(take.bindings, further)
            start, end, events = span_of(bindings, self._actions)
            if take.source:
                take = replace(take, start=start, end=end, events=events)
            take = replace(take, bindings=bindings)
        if choice.frames:
            ends = choice.frames[0], choice.frames[-1]
            take = replace(take, start=float(min(ends)), end=float(max(ends)))
        if choice.is_cut:
            name = f"{take.name}_{take.start:g}-{take.end:g}"
            take = replace(take, name=name, loop=None, rule=TYPED_RANGE)
        return replace(
            take,
            name=(choice.name or "").strip() or take.name,
            enabled=choice.enabled,
            loop=take.loop if choice.loop is None else choice.loop,
            loop_rule=take.loop_rule if choice.loop is None else CHOSEN,
            mode=choice.mode or take.mode,
            root_motion=take.root_motion if choice.root_motion is None else choice.root_motion,
            choice=position,
        )

    def _with_unique_names(self, clips: list[TakeWithChoices]) -> list[TakeWithChoices]:
        """Number the names that clash, and drop the events that lie outside each take's final range."""
        wanted = {clip.take.name for clip in clips}
        named: dict[str, TakeWithChoices] = {}
        for clip in sorted(clips, key=_naming_order):
            take = clip.take
            name = take.name
            if name in named:
                name = unique_name(f"{name}_track" if take.nla_track else name, wanted)
                wanted.add(name)
                if take.enabled and not take.nla_track:
                    cause = f"Two clips are called '{take.name}', so that of '{take.action or take.name}' is '{name}'."
                    remedy = "Rename one of them, or switch one off in the panel."
                    self._group.problems.append(Problem("clip-name-taken", self._group.name, cause, remedy))
            events = tuple((event, frame) for event, frame in take.events if take.start <= frame <= take.end)
            take = replace(take, name=name, start=float(take.start), end=float(take.end), events=events)
            named[name] = replace(clip, take=take)
        return [named[name] for name in sorted(named)]


def hidden_parts(item: ItemGroup, group: AssetGroup) -> tuple[str, ...]:
    """Return the names of the body's meshes that the item hides. Those that have left the body become problems."""
    parts = [part.target for part in item.choice.hides]
    for name in (name_of(part) for part in parts if part not in group.meshes):
        cause = f"The part '{name}', which '{item.name}' hides, is no longer exported with the body."
        remedy = "Make it a part of the body again, or click Forget Deleted in the panel."
        group.problems.append(Problem("deleted-target", group.name, cause, remedy, object=name))
    return tuple(sorted({name_of(part) for part in parts if part in group.meshes}))


def _merged(bindings: tuple[Binding, ...], further: tuple[Binding, ...]) -> tuple[Binding, ...]:
    """Return one binding for each datablock. Those of `further` win."""
    return tuple({binding.datablock: binding for binding in (*bindings, *further)}.values())


def _naming_order(clip: TakeWithChoices) -> tuple[bool, ...]:
    """Return a sort key that puts first the take with the best right to a name that several want."""
    take = clip.take
    is_typed = bool(clip.choices and clip.choices[-1].name)
    is_linked = bool(take.source and take.source.library)
    return (
        not take.enabled,
        not is_typed,
        not take.source,
        bool(take.nla_track),
        not is_named_for_its_actor(take),
        is_linked,
    )
