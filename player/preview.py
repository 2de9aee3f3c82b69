"""What the player is showing, and all that can be done to it. Nothing here draws."""

import re
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from ..core.problem import KitbakeError, Problem, printable
from ..formats.graph.model import Graph
from ..runtime import Actor
from ..runtime.actor_files import load_kit
from ..runtime.arguments import unknown
from .file_watcher import FileWatcher
from .strides import StridingFiles
from .walker import Walker

_NOTICE_SECONDS = 2.5
_EVENT_SECONDS = 0.25
_AT_EASE = re.compile("idle|stand", re.IGNORECASE)


class Preview:
    """The graph and the chosen clip each have an actor, so the graph waits as it was while a clip is looked at."""

    def __init__(self, path: Path, graph_file: Path | None = None) -> None:
        self.file, self._graph_file = load_kit(path).file, graph_file
        indexed = self.file.suffix.lower() == ".json"
        self._export_watcher = FileWatcher(self.file.parent if indexed else self.file)
        self._graph_watcher = FileWatcher(graph_file) if graph_file else None
        self._export_is_stale = False
        self._clips, self._graph = self._load()
        self.clip: str | None = None  # None while the graph plays, or if there are no clips.
        self.paused = self.slope = self.show_slots = False
        self.show_skeleton = not self._clips.has_mesh
        self.errors: list[str] = []  # They stay until the next reload.
        self.notice = self.event = ""
        self._notice_left = self._event_left = 0.0
        self.wear(self._one_for_each_slot(self.actor.items))
        self.choose(None)
        if self._graph:
            self.report(self._graph.actor.reload_graph())  # Its warnings.

    @property
    def walker(self) -> Walker:
        return self._graph if self._graph and self.clip is None else self._clips

    @property
    def actor(self) -> Actor:
        return self.walker.actor

    @property
    def graph(self) -> Graph | None:
        return self._graph.actor.graph if self._graph else None

    @property
    def parameters(self) -> dict[str, float]:
        return dict(self._graph.actor.parameters) if self._graph else {}

    @property
    def caption(self) -> str:
        return self.clip or self.actor.state or "rest pose"

    @property
    def frame(self) -> float:
        return self.actor.get_action_frame() or 0.0

    def advance(self, dt: float) -> None:
        self._notice_left, self._event_left = self._notice_left - dt, self._event_left - dt
        if not self.paused and (events := self.walker.update(dt)):
            self.event, self._event_left = events[-1].name, _EVENT_SECONDS
        self.notice = self.notice if self._notice_left > 0 else ""
        self.event = self.event if self._event_left > 0 else ""

    # Commands

    def choose(self, clip: str | None) -> None:
        """None is the graph, or without one an idle clip, or else the first."""
        names = list(self.actor.clips)
        if clip is None and self._graph is None and names:
            clip = next((name for name in names if _AT_EASE.search(name)), names[0])
        before = self.walker
        if clip is not None:
            self._clips.actor.play_action(clip, play_mode="loop")
        self.clip = clip
        self._follow_on(before)

    def choose_next(self, direction: int) -> None:
        """Passes over clips whose files are damaged."""
        names: list[str | None] = [*([None] if self._graph else []), *self.actor.clips]
        for tried in range(1, len(names)):
            if self.attempt(partial(self.choose, names[(names.index(self.clip) + tried * direction) % len(names)])):
                return

    def scrub(self, frame: float) -> None:
        self.paused = True
        if self.clip is not None:
            first, last = self.actor.clips[self.clip].frames
            # In a loop the last frame is the first again.
            self.actor.play_action(self.clip, play_mode="play")
            self.actor.set_action_frame(min(max(frame, first), last))
            self.walker.settle()

    def step(self, frames: int) -> None:
        """A graph can only go forwards."""
        if self.clip is None:
            self.walker.update(max(frames, 0) / 30)
        self.scrub(round(self.frame) + frames)

    def toggle_pause(self) -> None:
        self.paused = not self.paused
        if self.clip is not None and not self.paused:
            self._loop_from(self.frame)

    def toggle_slope(self) -> None:
        self.slope = not self.slope
        self._follow_on(self.walker)
        if self.slope and self.walker.feet is None:
            self.tell("No legs were found, so the feet are not placed.")

    def toggle_skeleton(self) -> None:
        self.show_skeleton = not self.show_skeleton

    def toggle_slots(self) -> None:
        self.show_slots = not self.show_slots

    def toggle_item(self, item: str) -> None:
        self.wear({*self.actor.equipped} ^ {item})

    def wear(self, items: Iterable[str]) -> None:
        self._dress(self._walkers(), items)

    def trigger(self, action: str) -> bool:
        actor = self._graph_actor()
        if not (taken := actor.trigger(action)):
            self.tell(f"'{action}' leads nowhere from '{actor.state}' now.")
        self.choose(None)
        self.paused = False
        return taken

    def set_parameter(self, name: str, value: float) -> None:
        self._graph_actor().parameters[name] = value
        if self.clip is not None:
            self.choose(None)

    def attempt(self, command: Callable[[], object]) -> bool:
        """A damaged file shows as an error, and the player runs on."""
        try:
            command()
        except KitbakeError as error:
            self.report([error.problem])
            return False
        return True

    def tell(self, notice: str) -> None:
        self.notice, self._notice_left = notice, _NOTICE_SECONDS

    def report(self, problems: Iterable[Problem]) -> None:
        for problem in problems:
            if str(problem) not in self.errors:
                print(problem, file=sys.stderr, flush=True)
                if problem.severity == "error":
                    self.errors.append(str(problem))

    def _graph_actor(self) -> Actor:
        if self._graph is None:
            raise KitbakeError("no-graph", self.actor.name, "It plays no graph.", "Add --graph FILE.")
        return self._graph.actor

    def _loop_from(self, frame: float) -> None:
        assert self.clip is not None
        first, last = self.actor.clips[self.clip].frames
        self.actor.play_action(self.clip, play_mode="loop")
        self.actor.set_action_frame(frame if first <= frame < last else first)

    def _follow_on(self, before: Walker) -> None:
        walker = self.walker
        walker.x, walker.z, walker.heading = before.x, before.z, before.heading
        walker.set_ground(slope=self.slope, travelling=self.slope or walker is self._graph)

    def _walkers(self) -> list[Walker]:
        return [self._clips, *([self._graph] if self._graph else [])]

    def _one_for_each_slot(self, items: Iterable[str]) -> list[str]:
        entries = self.actor.items
        return list({entries[item].slot or (item,): item for item in reversed([*items])}.values())

    @staticmethod
    def _dress(walkers: list[Walker], items: Iterable[str]) -> None:
        wanted = set(items)
        for actor in (walker.actor for walker in walkers):
            for item in wanted - actor.items.keys():
                raise unknown("item", item, actor.items)
            for item in actor.items:
                (actor.equip if item in wanted else actor.unequip)(item)

    # Files

    def _load(self) -> tuple[Walker, Walker | None]:
        files = StridingFiles(self.file)
        clips, graph = Walker(Actor(files)), Walker(Actor(files)) if self._graph_file else None
        if graph and self._graph_file:
            graph.actor.use_graph(self._graph_file)
        return clips, graph

    def reload_if_changed(self) -> None:
        """After an error, what was loaded before plays on."""
        exported = self._export_watcher.poll()
        edited = self._graph_watcher is not None and self._graph_watcher.poll()
        if not (exported or edited):
            return
        self.errors = []
        if exported or self._export_is_stale:
            self._export_is_stale = not self.attempt(self._reload_export)
        elif self._graph:
            self.report(self._graph.actor.reload_graph())
        if not self.errors:
            self.tell(f"Reloaded {self._graph_file.name if self._graph_file and not exported else self.actor.name}.")
            print(printable(self.notice), flush=True)

    def _reload_export(self) -> None:
        clips, graph = self._load()
        old, frame = self.walker, self.frame
        items, clip = clips.actor.items, self.clip if self.clip in clips.actor.clips else None
        worn = [item for item in items if item in old.actor.equipped or item not in old.actor.items]
        self._dress([clips, *([graph] if graph else [])], worn)
        if clip is not None:
            clips.actor.preload(clip)
        if graph and self._graph and self._graph_file:
            _resume(graph.actor, self._graph.actor, self._graph_file)
        self._clips, self._graph, self.clip = clips, graph, clip
        self.choose(clip)
        self._follow_on(old)
        if clip is not None:
            (self.scrub if self.paused else self._loop_from)(frame)


def _resume(new: Actor, old: Actor, graph_file: Path) -> None:
    new.parameters.update({name: value for name, value in old.parameters.items() if name in new.parameters})
    if new.graph and old.state in new.graph.states:
        new.use_graph(graph_file, state=old.state)
        new.update(old.state_time)
