"""An asset's takes in their final form: those that the rules found, cut, changed by the artist's choices, and named."""

from dataclasses import dataclass, replace

from ...core.names import unique_name
from ...core.problem import Problem
from ..animation.action_index import ActionIndex
from ..assets import Binding, Take
from ..blender.text import name_of
from ..choices import ClipChoice
from .action_owners import NAMED, ActionOwners, clip_name
from .action_takes import action_takes, span_of, take_of
from .group_objects import CHOSEN, Group
from .marker_takes import Cut, covers, cuts_for, moves_by_itself, scene_take, with_range
from .nla_takes import stack_take, track_take, tracks_by_name, tracks_of_own_clip


@dataclass(frozen=True, eq=False)
class Clip:
    take: Take
    choices: tuple[ClipChoice, ...] = ()  # Its own last, after that of the take it was cut from.


class ClipFinder:
    def __init__(self, group: Group, claims: ActionOwners, actions: ActionIndex) -> None:
        self._group, self._claims, self._actions = group, claims, actions
        self._parts = claims.parts[group]
        self._tracks = tracks_by_name(self._parts.holder)

    def clips(self, cuts: list[Cut]) -> list[Clip]:
        whole, timeline = self._found(cuts)
        marked = [_cut(timeline, cut) for cut in cuts_for(timeline, cuts)] if timeline else []
        clips = {take: Clip(take) for take in (*whole, *marked) if not (marked and take is timeline)}
        known = {_source(take): take for take in reversed((*whole, *marked))}
        replaced = set()
        for position, choice in sorted(enumerate(self._group.choice.clips), key=lambda pair: pair[1].is_cut):
            source = _chosen_source(choice)
            take = known.get(source) or self._added(choice, timeline)
            if take is None:
                continue
            known[source] = take
            base = clips.get(take) or Clip(take)
            changed = Clip(self._changed(base.take, choice, position), (*base.choices, choice))
            clips[changed.take if choice.is_cut else take] = changed
            replaced.update([take] * choice.is_cut)
        return self._named([clip for take, clip in clips.items() if take not in replaced])

    def _found(self, cuts: list[Cut]) -> tuple[list[Take], Take | None]:
        """The uncut takes, and which of them is on the scene's timeline."""
        group = self._group
        takes, timeline = action_takes(self._claims.of[group], self._parts, self._actions, self._tracks)
        for name, tracks in self._tracks.items():
            if own := tracks_of_own_clip(name, tracks):
                takes.append(
                    track_take(name, clip_name(name, group), own, "an NLA track that does more than play once")
                )
        if not takes and (cause := moves_by_itself(self._parts.holder, group.neighbours)):
            timeline = scene_take(group.scene, cause)
            takes.append(timeline)
        if cuts and not (timeline and covers(timeline, cuts)):
            covering = [take for take in takes if covers(take, cuts)]
            stack = self._stack(CHOSEN)
            fallback = stack if stack and covers(stack, cuts) else timeline
            timeline = max(covering, key=lambda take: take.end - take.start, default=fallback)
        return takes, timeline

    def _stack(self, rule: str) -> Take | None:
        take = stack_take(name_of(self._group.scene), self._tracks, rule)
        return replace(take, found_as="scene") if take else None

    def _added(self, choice: ClipChoice, timeline: Take | None) -> Take | None:
        group = self._group
        if choice.action:
            name = clip_name(name_of(choice.action), group)
            bindings = tuple(claim.binding for claim in self._claims.within(group, choice.action, name, CHOSEN))
            if bindings := _merged(bindings, self._usable(choice.bindings)):
                return take_of(name, choice.action, bindings, CHOSEN, self._actions)
            cause = f"The action '{name_of(choice.action)}' keys nothing that the asset has."
        elif choice.nla_track:
            if tracks := self._tracks.get(choice.nla_track):
                return track_take(choice.nla_track, clip_name(choice.nla_track, group), tracks, CHOSEN)
            cause = f"The NLA track '{choice.nla_track}' is gone or empty."
        elif choice.found_as in ("", "scene"):
            playing = timeline or self._stack(CHOSEN)
            return playing if playing and choice.is_cut else scene_take(group.scene, CHOSEN)
        else:
            cause = f"The markers of '{choice.found_as.removeprefix('markers:')}' are gone."
        if choice.enabled:
            remedy = "Reset or remove that clip in the panel."
            group.problems.append(Problem("lost-clip", group.name, f"A chosen clip is left out. {cause}", remedy))
        return None

    def _usable(self, bindings: tuple[Binding, ...]) -> tuple[Binding, ...]:
        """Each with an action slot that its datablock can play."""
        usable = []
        for binding in bindings:
            known = self._actions.layers.get(binding.action, ()) if binding.action else ()
            layers = [layer for layer in known if layer.suits(binding.datablock)]
            ranks = [
                (
                    layer.action_slot == binding.action_slot,
                    binding.datablock in layer.users,
                    layer.name == name_of(binding.datablock),
                    self._actions.fit(layer, binding.datablock),
                )
                for layer in layers
            ]
            if layers:
                usable.append(replace(binding, action_slot=layers[ranks.index(max(ranks))].action_slot))
            elif binding.action:
                cause = f"The action '{name_of(binding.action)}' has no keys for '{name_of(binding.datablock)}'."
                problem = Problem("unfit-binding", self._group.name, cause, "Bind another action in the panel.")
                self._group.problems.append(problem)
        return tuple(usable)

    def _changed(self, take: Take, choice: ClipChoice, position: int) -> Take:
        if further := self._usable(choice.bindings):
            bindings = _merged(take.bindings, further)
            start, end, events = span_of(bindings, self._actions)
            if take.source:
                take = replace(take, start=start, end=end, events=events)
            take = replace(take, bindings=bindings)
        if choice.frames:
            take = replace(take, start=float(min(choice.frames)), end=float(max(choice.frames)))
        if choice.is_cut:
            name = f"{take.name}_{take.start:g}-{take.end:g}"
            take = replace(take, name=name, loop=None, rule="a range typed in the panel")
        return replace(
            take,
            name=(choice.name or "").strip() or take.name,
            enabled=choice.enabled,
            loop=take.loop if choice.loop is None else choice.loop,
            mode=choice.mode or take.mode,
            root_motion=take.root_motion if choice.root_motion is None else choice.root_motion,
            choice=position,
        )

    def _named(self, clips: list[Clip]) -> list[Clip]:
        wanted = {clip.take.name for clip in clips}
        named: dict[str, Clip] = {}
        for clip in sorted(clips, key=_right_to_its_name):
            take, name = clip.take, clip.take.name
            if name in named:
                name = unique_name(f"{name}_track" if take.nla_track else name, wanted)
                wanted.add(name)
                if take.enabled and not take.nla_track:
                    cause = f"Two clips are called '{take.name}', so that of '{take.action or take.name}' is '{name}'."
                    remedy = "Rename one of them, or switch one off in the panel."
                    self._group.problems.append(Problem("clip-name-taken", self._group.name, cause, remedy))
            named[name] = replace(clip, take=with_range(replace(take, name=name), take.start, take.end))
        return [named[name] for name in sorted(named)]


def _cut(take: Take, cut: Cut) -> Take:
    """Its events are sorted out last, once its range is final."""
    rule = f"between the markers {cut.name}_START and {cut.name}_END"
    start, end = float(cut.start), float(cut.end)
    found_as = f"markers:{cut.name}"
    return replace(
        take, name=cut.name, start=start, end=end, rule=rule, loop=None, source=None, nla_track="", found_as=found_as
    )


def _source(take: Take) -> object:
    return take.source, take.nla_track, take.found_as


def _chosen_source(choice: ClipChoice) -> object:
    return choice.action, choice.nla_track, choice.found_as


def _merged(bindings: tuple[Binding, ...], further: tuple[Binding, ...]) -> tuple[Binding, ...]:
    return tuple({binding.datablock: binding for binding in (*bindings, *further)}.values())


def _right_to_its_name(clip: Clip) -> tuple[bool, ...]:
    take = clip.take
    is_typed = bool(clip.choices and clip.choices[-1].name)
    is_linked = bool(take.source and take.source.library)
    return (
        not take.enabled,
        not is_typed,
        not take.source,
        bool(take.nla_track),
        not take.rule.startswith(NAMED),
        is_linked,
    )
