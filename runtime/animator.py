"""What an actor plays, and how far it has come. No pose is computed here. See docs/runtime.md."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from types import MappingProxyType
from typing import get_args

import numpy as np

from ..core.arrays import Floats
from ..core.pose import Pose
from ..core.problem import KitbakeError, Problem
from ..formats.file_io import same_file
from ..formats.graph.model import Graph
from ..formats.graph.read import ActorNames, read_graph
from ..formats.index import ClipEntry
from .actor_files import DEFAULT_FPS, ActorFiles
from .arguments import number, unknown
from .playback.blend_tree import BlendTree
from .playback.blend_tree_player import PlayContext, TreePlayer
from .playback.layers import Action, BlendMode
from .playback.mixer import Mixer
from .playback.parameters import Parameters
from .playback.playhead import Playhead, PlayMode
from .playback.state_machine import GraphPlayer
from .pose import blending
from .pose.blend_expression import BlendExpression, Fixed, Sample
from .pose.bound_clip import BoundClip
from .pose.masks import MaskLike


class Animator:
    """The half of `Actor` that keeps time."""

    def __init__(self, files: ActorFiles) -> None:
        self._files = files
        self._mixer = Mixer(files.rest)
        self._parameters = Parameters(self._mixer.changed)
        self._loose: dict[str, BoundClip] = {}
        self._graph_file = Path()

    @property
    def name(self) -> str:
        return self._files.index.name

    @property
    def parameters(self) -> Parameters:
        """The numbers that steer blend trees and the graph, by name."""
        return self._parameters

    # Clips

    @property
    def clips(self) -> Mapping[str, ClipEntry]:
        return MappingProxyType(self._files.entries | {name: clip.entry for name, clip in self._loose.items()})

    def add_clips(
        self, path: str | PathLike[str], name: str | None = None, *, retarget: bool | None = None
    ) -> list[str]:
        """Bind the animations of a .glb, .gltf or .htr file by joint name. `name` renames the first.

        With `retarget`, joints turn from their own rest pose as the file's do from theirs. None picks what fits better.
        """
        clips = list(self._files.loose_clips(Path(path), retarget).values())
        if name is not None:
            clips[0] = replace(clips[0], name=name)
        self._loose |= {clip.name: clip for clip in clips}
        return [clip.name for clip in clips]

    def _clip(self, name: str) -> BoundClip:
        if name not in self._loose and name not in self._files.entries:
            raise unknown("clip", name, self.clips)
        return self._loose.get(name) or self._files.clip(name)

    # Playing

    def play_action(
        self,
        name: str,
        start: float | None = None,
        end: float | None = None,
        *,
        layer: int = 0,
        priority: float = 0,
        blendin: float = 0,
        play_mode: PlayMode = "play",
        blend_mode: BlendMode = "blend",
        weight: float = 1,
        speed: float = 1,
        mask: MaskLike | None = None,
        reference: str | Pose | None = None,
    ) -> bool:
        """Play a clip between two of Blender's frames. False while the layer plays one of a lower priority number."""
        clip = self._clip(name)
        if play_mode not in get_args(PlayMode):
            raise unknown("play mode", play_mode, get_args(PlayMode))
        first = 0.0 if start is None else clip.time_of(number("start", start))
        last = clip.time_of(clip.entry.frames[1] if end is None else number("end", end))
        if number("speed", speed) < 0:
            first, last = last, first
        if clip.entry.mode == "frames" and (blend_mode == "add" or mask is not None):
            cause = "Mesh frames move the whole body: they cannot be added or masked."
            raise KitbakeError("frames-limit", name, cause, "Export the clip in bones mode.")
        action = self._action(Playhead(clip, play_mode, first, last), priority, weight, abs(speed), blend_mode, mask)
        if mask is None and blend_mode != "replace":
            action.mask = clip.mask
        if blend_mode == "add":
            action.reference = self._reference(reference) or self._context.reference(clip, first)
        action.call += (clip, first, last, play_mode, reference)
        return self._mixer.start(action, layer, number("blendin", blendin, 0) / clip.entry.fps)

    def play_tree(
        self,
        tree: BlendTree,
        *,
        layer: int = 0,
        priority: float = 0,
        blendin: float = 0,
        blend_mode: BlendMode = "blend",
        weight: float = 1,
        speed: float = 1,
        mask: MaskLike | None = None,
    ) -> bool:
        """As `play_action`, for a blend tree."""
        if blend_mode == "add":
            raise KitbakeError("bad-argument", "blend_mode", "A tree cannot be added.", "Use an Additive node in it.")
        player = TreePlayer(tree, self._context)
        action = self._action(player, priority, weight, number("speed", speed, 0), blend_mode, mask)
        if player.whole_body and mask is not None:
            raise KitbakeError("frames-limit", "mask", "Mesh frames cannot be masked.", "Export the clips as bones.")
        own_mask = mask is None and blend_mode != "replace"

        def follow_edits() -> None:
            if player.follow_edits() and own_mask:
                action.mask = player.mask

        action.mask, action.follows_edits = player.mask if own_mask else action.mask, follow_edits
        action.call += (id(tree),)
        return self._mixer.start(action, layer, number("blendin", blendin, 0) / self._fps)

    def _action(
        self,
        source: Playhead | TreePlayer,
        priority: float,
        weight: float,
        speed: float,
        blend_mode: BlendMode,
        mask: MaskLike | None,
    ) -> Action:
        if blend_mode not in get_args(BlendMode):
            raise unknown("blend mode", blend_mode, get_args(BlendMode))
        given = None if mask is None else self._files.joints.mask(mask)
        numbers = number("priority", priority), number("weight", weight, 0, 1), speed
        return Action(source, (*numbers, blend_mode, id(given)), *numbers, given)

    def _reference(self, reference: str | Pose | None) -> BlendExpression | None:
        if isinstance(reference, Pose):
            if reference.rotation.shape != self._files.skeleton.rest.rotation.shape:
                raise KitbakeError("bad-argument", "reference", "It is of another skeleton.", "Use this actor's.")
            return Fixed(blending.pack(reference))
        return None if reference is None else Sample(self._clip(reference), 0.0)

    def stop_action(self, layer: int = 0, *, blendout: float = 0) -> None:
        """Take away what the layer plays or holds, over `blendout` frames."""
        head = self._playhead(layer)
        self._mixer.stop(layer, number("blendout", blendout, 0) / (head.clip.entry.fps if head else self._fps))

    def is_playing_action(self, layer: int = 0) -> bool:
        """False once a clip has ended, although it holds its last pose."""
        action = self._mixer.action(layer)
        return action is not None and not action.source.finished

    def get_action_name(self, layer: int = 0) -> str | None:
        head = self._playhead(layer)
        return head.clip.name if head else None

    def get_action_frame(self, layer: int = 0) -> float | None:
        """Blender's frame number, or None if the layer has no clip."""
        head = self._playhead(layer)
        return head.clip.frame_of(head.time) if head else None

    def set_action_frame(self, frame: float, layer: int = 0) -> None:
        """Jump within the range that is playing. No events fire, and the root does not travel."""
        head = self._playhead(layer)
        if head is None:
            raise KitbakeError("empty-layer", f"layer {layer}", "It plays no clip.", "Call play_action first.")
        head.seek(head.clip.time_of(number("frame", frame)))
        self._mixer.changed()

    def adjust_action(self, layer: int = 0, *, weight: float | None = None, speed: float | None = None) -> None:
        """Change a layer's weight or pace without starting again."""
        action = self._mixer.action(layer)
        if action is None:
            raise KitbakeError("empty-layer", f"layer {layer}", "It plays nothing.", "Call play_action first.")
        weight = action.weight if weight is None else number("weight", weight, 0, 1)
        action.weight, action.speed = weight, action.speed if speed is None else number("speed", speed, 0)
        self._mixer.changed()

    def _playhead(self, layer: int) -> Playhead | None:
        action = self._mixer.action(layer)
        return action.source if action and isinstance(action.source, Playhead) else None

    @property
    def _fps(self) -> float:
        return next((entry.fps for entry in self._files.entries.values()), DEFAULT_FPS)

    @property
    def _context(self) -> PlayContext:
        return PlayContext(self._files, self._clip, self.parameters)

    @property
    def root_travel(self) -> Floats:
        """Metres that the last update moved the root, in the axes that the root had before it."""
        return np.array(self._mixer.travel[:3])

    @property
    def root_turn(self) -> float:
        """Radians about Y that the last update turned the root."""
        return self._mixer.travel[3]

    # The graph

    def use_graph(self, path: str | PathLike[str], *, state: str | None = None) -> None:
        """Play a graph on layer 0. Naming the file that is playing reloads it.

        A relative path that leads nowhere is tried in the actor's folder, where `kitbake graph init` writes.
        """
        file, beside = Path(path), self._files.file.parent / path
        if not os.path.lexists(file) and os.path.lexists(beside):
            file = beside
        graph, problems = self._read_graph(file)
        if graph is None:
            first, *others = (problem for problem in problems if problem.severity == "error")
            more = f" `kitbake graph check` lists {len(others)} more." if others else ""
            raise KitbakeError("bad-graph", first.file, f"{first.subject}: {first.cause}", first.remedy + more)
        if state is not None and state not in graph.states:
            raise unknown("state", state, graph.states)
        if self._graph_player and state is None and same_file(file, self._graph_file):
            self._graph_player.reload(graph)
        else:
            player = GraphPlayer(graph, self._context, state or graph.initial_state)
            self.stop_action(0)
            self._mixer.start(Action(player, (player,)), 0, 0.0)
        self._graph_file, self.parameters.closed = file.absolute(), True
        self._mixer.changed()

    def reload_graph(self) -> list[Problem]:
        """Read the graph's file again, keeping the state and its time. After an error the old graph runs on."""
        player = self._playing_graph()
        graph, problems = self._read_graph(self._graph_file)
        if graph is not None:
            try:
                player.reload(graph)
            except KitbakeError as error:
                problems.append(error.problem)
            self._mixer.changed()
        return problems

    def trigger(self, action: str) -> bool:
        """Take the transition for `action`. False if this state has none."""
        player = self._playing_graph()
        if action not in player.actions:
            # No error: an edit to the graph must not stop a running game.
            warnings.warn(str(unknown("action", action, player.actions)), stacklevel=2)
        taken = player.trigger(action)
        if taken:
            self._mixer.changed()
        return taken

    @property
    def graph(self) -> Graph | None:
        return self._graph_player.graph if self._graph_player else None

    @property
    def state(self) -> str | None:
        """The graph's state; the target's, once a transition starts."""
        return self._graph_player.state if self._graph_player else None

    @property
    def state_time(self) -> float:
        """Seconds since the transition to `state` started."""
        return self._playing_graph().time

    @property
    def _graph_player(self) -> GraphPlayer | None:
        action = self._mixer.action(0)
        return action.source if action and isinstance(action.source, GraphPlayer) else None

    def _playing_graph(self) -> GraphPlayer:
        if self._graph_player is None:
            raise KitbakeError("no-graph", self.name, "It plays no graph.", "Call use_graph, and leave layer 0 to it.")
        return self._graph_player

    def _read_graph(self, file: Path) -> tuple[Graph | None, list[Problem]]:
        return read_graph(file, ActorNames(self.clips, self._files.joints.nodes))
