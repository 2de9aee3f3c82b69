"""This holds what the player is showing, and all that can be done to it. Nothing here draws."""

import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from ..core.names import words_of
from ..core.problem import KitbakeError, Problem, printable
from ..formats.graph.model import Graph
from ..runtime import Actor
from ..runtime.actor_files import load_actor_files
from ..runtime.arguments import unknown
from .file_watcher import FileWatcher
from .strides import StridingFiles
from .walker import Walker

_NOTICE_SECONDS = 2.5
_EVENT_SECONDS = 0.25
_IDLE_WORDS = {"idle", "stand", "standing"}


class Preview:
    """A preview plays an actor's graph or one of its clips, and takes the player's commands.

    The graph and the chosen clip each have an actor, so the graph waits as it was while a clip is looked at.
    """

    def __init__(self, path: Path, graph_file: Path | None = None) -> None:
        self.file = load_actor_files(path).file
        self._graph_file = graph_file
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
        """Return the walker that is showing: the graph's, or the chosen clip's."""
        return self._graph if self._graph and self.clip is None else self._clips

    @property
    def actor(self) -> Actor:
        """Return the actor that is showing."""
        return self.walker.actor

    @property
    def graph(self) -> Graph | None:
        """Return the graph, also while a clip is showing, or None if there is none."""
        return self._graph.actor.graph if self._graph else None

    @property
    def parameters(self) -> dict[str, float]:
        """Return a copy of the graph's parameters."""
        return dict(self._graph.actor.parameters) if self._graph else {}

    @property
    def slots(self) -> list[str]:
        """Return the actor's slots, and then those of the items that show, as "item/slot"."""
        shown = filter(self.actor.is_visible, self.actor.equipped)
        return [*self.actor.slots, *(f"{item}/{slot}" for item in shown for slot in self.actor.items[item].slots or ())]

    @property
    def caption(self) -> str:
        """Return the name of the clip or state that is showing."""
        return self.clip or self.actor.state or "rest pose"

    @property
    def frame(self) -> float:
        """Return Blender's frame number in the chosen clip, or 0 without one."""
        return self.actor.get_action_frame() or 0.0

    def advance(self, dt: float) -> None:
        """Play on by `dt` seconds unless it is paused, and let the notice and the last event's name expire."""
        self._notice_left -= dt
        self._event_left -= dt
        if not self.paused and (events := self.walker.update(dt)):
            self.event = events[-1].name
            self._event_left = _EVENT_SECONDS
        if self._notice_left <= 0:
            self.notice = ""
        if self._event_left <= 0:
            self.event = ""

    # Commands

    def choose(self, clip: str | None) -> None:
        """Loop a clip. None chooses the graph, or without one an idle clip, or else the first."""
        names = list(self.actor.clips)
        if clip is None and self._graph is None and names:
            clip = next((name for name in names if _IDLE_WORDS.intersection(words_of(name))), names[0])
        before = self.walker
        if clip is not None:
            self._clips.actor.play_action(clip, play_mode="loop")
        self.clip = clip
        self._follow_on(before)

    def choose_next(self, direction: int) -> None:
        """Choose the next entry of the list, or with -1 the one before, passing over clips whose files are damaged."""
        names: list[str | None] = [None] if self._graph else []
        names += self.actor.clips
        for tried in range(1, len(names)):
            name = names[(names.index(self.clip) + tried * direction) % len(names)]
            if self.attempt(partial(self.choose, name)):
                return

    def scrub(self, frame: float) -> None:
        """Pause, and go to a frame of the chosen clip if there is one."""
        self.paused = True
        if self.clip is not None:
            first, last = self.actor.clips[self.clip].frames
            # In a loop the last frame is the first again.
            self.actor.play_action(self.clip, play_mode="play")
            self.actor.set_action_frame(min(max(frame, first), last))
            self.walker.settle()

    def step(self, frames: int) -> None:
        """Pause, and move by so many frames. A graph can only go forwards."""
        if self.clip is None:
            self.walker.update(max(frames, 0) / 30)
        self.scrub(round(self.frame) + frames)

    def toggle_pause(self) -> None:
        """Pause, or play on from the frame that is showing."""
        self.paused = not self.paused
        if self.clip is not None and not self.paused:
            self._loop_from(self.frame)

    def toggle_slope(self) -> None:
        """Switch between level ground and the slopes and steps, on which the feet are placed."""
        self.slope = not self.slope
        self._follow_on(self.walker)
        if self.slope and self.walker.feet is None:
            self.tell("No legs were found, so the feet are not placed.")

    def toggle_skeleton(self) -> None:
        """Show or hide the lines of the bones."""
        self.show_skeleton = not self.show_skeleton

    def toggle_slots(self) -> None:
        """Show or hide the slots' axes and names."""
        self.show_slots = not self.show_slots

    def toggle_item(self, item: str) -> None:
        """Put an item on, or take it off if it is on."""
        self.wear({*self.actor.equipped} ^ {item})

    def wear(self, items: Iterable[str]) -> None:
        """Equip these items and no others. Raise KitbakeError for an unknown one."""
        self._dress((self._clips, self._graph), items)

    def trigger(self, action: str) -> bool:
        """Trigger an action, go back to playing the graph, and tell whether a transition was taken."""
        actor = self._graph_actor()
        if not (taken := actor.trigger(action)):
            self.tell(f"'{action}' leads nowhere from '{actor.state}' now.")
        self.choose(None)
        self.paused = False
        return taken

    def set_parameter(self, name: str, value: float) -> None:
        """Set a parameter of the graph, and go back to showing the graph."""
        self._graph_actor().parameters[name] = value
        if self.clip is not None:
            self.choose(None)

    def attempt(self, command: Callable[[], object]) -> bool:
        """Run a command and tell whether it worked. A KitbakeError is reported, and the player runs on."""
        try:
            command()
        except KitbakeError as error:
            self.report([error.problem])
            return False
        return True

    def tell(self, notice: str) -> None:
        """Show a notice for a few seconds."""
        self.notice = notice
        self._notice_left = _NOTICE_SECONDS

    def report(self, problems: Iterable[Problem]) -> None:
        """Print problems to stderr and keep the errors for the window, but for those that it shows already."""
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
        """Put the walker that is showing where `before` stood, on the chosen ground."""
        walker = self.walker
        walker.x, walker.z, walker.heading = before.x, before.z, before.heading
        walker.set_ground(slope=self.slope, travelling=self.slope or walker is self._graph)

    def _one_for_each_slot(self, items: Iterable[str]) -> list[str]:
        """Return the items that have no slot, and the first for each slot."""
        entries = self.actor.items
        return list({entries[item].slot or (item,): item for item in reversed([*items])}.values())

    @staticmethod
    def _dress(walkers: Iterable[Walker | None], items: Iterable[str]) -> None:
        wanted = set(items)
        for actor in (walker.actor for walker in walkers if walker):
            for item in wanted - actor.items.keys():
                raise unknown("item", item, actor.items)
            for item in actor.items:
                if item in wanted:
                    actor.equip(item)
                else:
                    actor.unequip(item)

    # Files

    def _load(self) -> tuple[Walker, Walker | None]:
        files = StridingFiles(self.file)
        clips = Walker(Actor(files))
        if self._graph_file is None:
            return clips, None
        graph = Walker(Actor(files))
        graph.actor.use_graph(self._graph_file)
        return clips, graph

    def reload_if_changed(self) -> None:
        """Load the export or the graph again if its files have changed. After an error, the old one plays on."""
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
        items = clips.actor.items
        clip = self.clip if self.clip in clips.actor.clips else None
        equipped = [item for item in items if item in old.actor.equipped or item not in old.actor.items]
        self._dress((clips, graph), equipped)
        if clip is not None:
            clips.actor.preload(clip)
        if graph and self._graph and self._graph_file:
            _resume(graph.actor, self._graph.actor, self._graph_file)
        self._clips, self._graph = clips, graph
        self.clip = clip
        self.choose(clip)
        self._follow_on(old)
        if clip is None:
            return
        if self.paused:
            self.scrub(frame)
        else:
            self._loop_from(frame)


def _resume(new: Actor, old: Actor, graph_file: Path) -> None:
    """Give a newly loaded actor the old one's parameters, state and time, as far as its graph has them."""
    new.parameters.update({name: value for name, value in old.parameters.items() if name in new.parameters})
    if new.graph and old.state in new.graph.states:
        new.use_graph(graph_file, state=old.state)
        new.update(old.state_time)
