"""One playing instance of an exported asset. See docs/runtime.md."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from os import PathLike
from pathlib import Path
from types import MappingProxyType
from typing import Protocol, get_args

import numpy as np

from ..core import deform
from ..core.arrays import Floats
from ..core.model import Model
from ..core.pose import Pose
from ..core.problem import KitbakeError, Problem
from ..core.skeleton import Skeleton
from ..formats.graph import Graph
from ..formats.graph_read import ActorNames, read_graph
from ..formats.index import ClipEntry, ItemEntry
from . import blend, recipe
from .clips import BoundClip, Event
from .errors import number, unknown
from .graph_player import GraphPlayer
from .kit import DEFAULT_FPS, Kit, load_kit
from .layers import Action, BlendMode, Layer
from .masks import MaskLike
from .parameters import Parameters
from .parts import Part, Surface
from .playhead import Playhead, PlayMode
from .recipe import Fixed, Recipe, Sample
from .travel import STILL
from .tree import BlendTree
from .tree_player import Stage, TreePlayer

MAX_LAYER = 63
MAX_STEP = 1e9


class Modifier(Protocol):
    """Changes the blended pose, as IK does."""

    def advance(self, dt: float) -> None: ...

    def apply(self, actor: "Actor", pose: Pose) -> Pose:
        """Meanwhile the actor's joints and matrices are those of `pose`, which is read-only."""


@dataclass(frozen=True, eq=False)
class _Equipped:
    part: Part
    slot: int = 0  # A rigid item's node.
    bound: tuple[str, ...] | None = None


class Actor:
    def __init__(self, kit: Kit) -> None:
        """Use `Actor.load`."""
        self.parameters = Parameters()
        self.modifiers: list[Modifier] = []
        self._kit = kit
        self._loose: dict[str, BoundClip] = {}
        self._layers: dict[int, Layer] = {}
        self._equipped: dict[str, _Equipped] = {}
        self._graph_file = Path()
        self._in_place = False
        self._travel = STILL
        self._applied: list[Modifier] = []
        self._modifying = False
        self._changed()

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Actor":
        """From an actor's folder, its index, or a bare .glb or .gltf. Actors of the same files share them."""
        return cls(load_kit(Path(path)))

    # What there is

    @property
    def name(self) -> str:
        return self._kit.index.name

    @property
    def skeleton(self) -> Skeleton:
        return self._kit.skeleton

    @property
    def clips(self) -> Mapping[str, ClipEntry]:
        return MappingProxyType(self._kit.entries | {name: clip.entry for name, clip in self._loose.items()})

    @property
    def items(self) -> Mapping[str, ItemEntry]:
        return MappingProxyType(self._kit.index.items)

    @property
    def slots(self) -> tuple[str, ...]:
        return tuple(self._kit.index.slots)

    def joint_index(self, name: str) -> int:
        """The number in `skeleton` of the bone or object that has this name in Blender."""
        return self._kit.joints.node(name)

    def model(self, item: str | None = None) -> Model:
        """The unposed meshes, skins, materials and textures of the body or of an equipped item."""
        return self._worn(item).part.model

    def add_clips(self, path: str | PathLike[str], name: str | None = None) -> list[str]:
        """Bind a glTF file's animations to this actor by node name. `name` renames the first."""
        clips = list(self._kit.loose_clips(Path(path)).values())
        if name is not None:
            clips[0] = replace(clips[0], name=name)
        self._loose |= {clip.name: clip for clip in clips}
        return [clip.name for clip in clips]

    def preload(self, *names: str) -> None:
        """Read these clips now, or all of them, with the mesh frames of what is equipped."""
        for clip in map(self._clip, names or self.clips):
            clip.sampler.locate(0.0)
            for worn in self._equipped.values():
                worn.part.frames(clip)

    def _clip(self, name: str) -> BoundClip:
        if name not in self._loose and name not in self._kit.entries:
            raise unknown("clip", name, self.clips)
        return self._loose.get(name) or self._kit.clip(name)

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
            action.reference = self._reference(reference) or self._stage.reference(clip, first)
        action.call += (clip, first, last, play_mode, reference)
        return self._start(action, layer, number("blendin", blendin, 0) / clip.entry.fps)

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
        player = TreePlayer(tree, self._stage)
        action = self._action(player, priority, weight, number("speed", speed, 0), blend_mode, mask)
        if player.whole_body and mask is not None:
            raise KitbakeError("frames-limit", "mask", "Mesh frames cannot be masked.", "Export the clips as bones.")
        if mask is None and blend_mode != "replace":
            action.mask = player.mask
        action.call += (id(tree),)
        return self._start(action, layer, number("blendin", blendin, 0) / self._fps)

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
        given = None if mask is None else self._kit.joints.mask(mask)
        numbers = number("priority", priority), number("weight", weight, 0, 1), speed
        return Action(source, (*numbers, blend_mode, id(given)), *numbers, given)

    def _reference(self, reference: str | Pose | None) -> Recipe | None:
        if isinstance(reference, Pose):
            if reference.rotation.shape != self.skeleton.rest.rotation.shape:
                raise KitbakeError("bad-argument", "reference", "It is of another skeleton.", "Use this actor's.")
            return Fixed(blend.pack(reference))
        return None if reference is None else Sample(self._clip(reference), 0.0)

    def _start(self, action: Action, layer: int, seconds: float) -> bool:
        if not isinstance(layer, Integral) or not 0 <= layer <= MAX_LAYER:
            raise KitbakeError("bad-argument", "layer", f"It is {layer!r}.", f"Give a whole number, 0 to {MAX_LAYER}.")
        if layer not in self._layers:
            self._layers = dict(sorted({**self._layers, layer: Layer()}.items()))
        current = self._layers[layer].action
        if current is not None and not current.source.finished:
            if current.priority < action.priority:
                return False
            if current.call == action.call:
                return True
        self._change(layer, action, seconds)
        return True

    def _change(self, layer: int, action: Action | None, seconds: float) -> None:
        beneath = [other for number, other in self._layers.items() if number < layer]
        self._layers[layer].change(action, seconds, self._blend(beneath), all(other.empty for other in beneath))
        self._changed()

    def stop_action(self, layer: int = 0, *, blendout: float = 0) -> None:
        """Take away what the layer plays or holds, over `blendout` frames."""
        frames = number("blendout", blendout, 0)
        if layer in self._layers and (self._layers[layer].action or not frames):
            head = self._playhead(layer)
            self._change(layer, None, frames / (head.clip.entry.fps if head else self._fps))

    def is_playing_action(self, layer: int = 0) -> bool:
        """False once a clip has ended, although it holds its last pose."""
        return layer in self._layers and self._layers[layer].playing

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
        self._changed()

    def adjust_action(self, layer: int = 0, *, weight: float | None = None, speed: float | None = None) -> None:
        """Change a layer's weight or pace without starting again."""
        action = self._action_on(layer)
        if action is None:
            raise KitbakeError("empty-layer", f"layer {layer}", "It plays nothing.", "Call play_action first.")
        action.weight = action.weight if weight is None else number("weight", weight, 0, 1)
        action.speed = action.speed if speed is None else number("speed", speed, 0)
        self._changed()

    def _action_on(self, layer: int) -> Action | None:
        return self._layers[layer].action if layer in self._layers else None

    def _playhead(self, layer: int) -> Playhead | None:
        action = self._action_on(layer)
        return action.source if action and isinstance(action.source, Playhead) else None

    @property
    def _fps(self) -> float:
        return next((entry.fps for entry in self._kit.entries.values()), DEFAULT_FPS)

    @property
    def _stage(self) -> Stage:
        return Stage(self._kit, self._clip, self.parameters)

    def update(self, dt: float) -> list[Event]:
        """Advance by `dt` seconds and return the events crossed. The pose is computed when it is asked for."""
        return self._advance(number("dt", dt, 0, MAX_STEP))

    def _advance(self, dt: float) -> list[Event]:
        events: list[Event] = []
        travel, lowest = STILL, True
        self._recipe = self._pose = self._matrices = None
        for layer in self._layers.values():
            travel = layer.advance(dt, events, travel, lowest)
            lowest = lowest and layer.empty
        self._travel = travel
        for modifier in self.modifiers:
            modifier.advance(dt)
        return events

    @property
    def root_travel(self) -> Floats:
        """Metres that the last update moved the root, in the axes that the root had before it."""
        return np.array(self._travel[:3])

    @property
    def root_turn(self) -> float:
        """Radians about Y that the last update turned the root."""
        return self._travel[3]

    @property
    def in_place(self) -> bool:
        """Set it to keep the root at rest, when the game moves the actor by `root_travel`."""
        return self._in_place

    @in_place.setter
    def in_place(self, value: bool) -> None:
        self._in_place = value
        self._changed()

    # The graph

    def use_graph(self, path: str | PathLike[str], *, state: str | None = None) -> None:
        """Play a graph on layer 0. Naming the file that is playing reloads it."""
        file = Path(path)
        graph, problems = self._read_graph(file)
        if graph is None:
            first, *others = (problem for problem in problems if problem.severity == "error")
            more = f" `kitbake graph check` lists {len(others)} more." if others else ""
            raise KitbakeError("bad-graph", first.file, f"{first.subject}: {first.cause}", first.remedy + more)
        if state is not None and state not in graph.states:
            raise unknown("state", state, graph.states)
        if self._graph_player and state is None and file.absolute() == self._graph_file:
            self._graph_player.reload(graph)
        else:
            player = GraphPlayer(graph, self._stage, state or graph.initial_state)
            self.stop_action(0)
            self._start(Action(player, (player,)), 0, 0.0)
        self._graph_file, self.parameters.closed = file.absolute(), True
        self._changed()

    def reload_graph(self) -> list[Problem]:
        """Read the graph's file again, keeping the state and its time. After an error the old graph runs on."""
        player = self._playing_graph()
        graph, problems = self._read_graph(self._graph_file)
        if graph is not None:
            try:
                player.reload(graph)
            except KitbakeError as error:
                problems.append(error.problem)
            self._changed()
        return problems

    def trigger(self, action: str) -> bool:
        """Take the transition for `action`. False if this state has none."""
        taken = self._playing_graph().trigger(action)
        if taken:
            self._changed()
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
        action = self._action_on(0)
        return action.source if action and isinstance(action.source, GraphPlayer) else None

    def _playing_graph(self) -> GraphPlayer:
        if self._graph_player is None:
            raise KitbakeError("no-graph", self.name, "It plays no graph.", "Call use_graph, and leave layer 0 to it.")
        return self._graph_player

    def _read_graph(self, file: Path) -> tuple[Graph | None, list[Problem]]:
        return read_graph(file, ActorNames(self.clips, self._kit.joints.nodes))

    # Equipment

    def equip(self, name: str, slot: str | None = None, *, source: "Actor | None" = None) -> None:
        """Put on an item. A rigid one can go on any slot or joint, and can come from the actor `source`."""
        kit = (source or self)._kit
        part, entry = kit.item(name), kit.index.items[name]
        if not part.rigid and (slot is not None or kit is not self._kit):
            cause = f"It is {entry.kind}, so it fits only its own actor and no slot."
            raise KitbakeError("item-not-rigid", name, cause, "Equip it on that actor, by name alone.")
        place = entry.slot if slot is None else slot
        node = None if place is None or place in self._kit.index.slots else self._kit.joints.find(place)
        if node is None:
            node = 0 if place is None else self._slot_node(place)
        self._equipped[name] = _Equipped(part, node, entry.bound if kit is self._kit else None)

    def unequip(self, name: str) -> None:
        if self._equipped.pop(name, None) is None and name not in self.items:
            raise unknown("item", name, self.items)

    @property
    def equipped(self) -> tuple[str, ...]:
        return tuple(self._equipped)

    def is_visible(self, item: str) -> bool:
        """Whether an item is equipped and, if it is bound to some clips only, one of those is showing."""
        return item in self._equipped and self._shares(self._equipped[item]) is not None

    def _worn(self, item: str | None) -> _Equipped:
        if item is None:
            return _Equipped(self._kit.body)
        if item in self._equipped:
            return self._equipped[item]
        if item not in self.items:
            raise unknown("item", item, [*self.items, *self._equipped])
        raise KitbakeError("not-equipped", item, "It is not equipped.", "Call equip first.")

    def _shares(self, worn: _Equipped) -> list[recipe.Share] | None:
        """The clips whose mesh frames a part follows; None while it is hidden."""
        shares = recipe.shares(self._current_recipe())
        if worn.bound is None:
            return shares
        shares = [share for share in shares if share.clip.name in worn.bound]
        if sum(share.whole for share in shares) < 0.5:
            shares = [share._replace(whole=share.anywhere) for share in shares]
        total = sum(share.whole for share in shares)
        return [share._replace(whole=share.whole / total) for share in shares] if total >= 0.5 else None

    def _slot_node(self, name: str) -> int:
        if name not in self._kit.index.slots:
            raise unknown("slot", name, self._kit.index.slots)
        node = self._kit.index.slots[name].node
        return self.skeleton.index[node] if node in self.skeleton.index else self.joint_index(node)

    # The pose

    def _changed(self) -> None:
        self._recipe: Recipe | None = None
        self._pose: Pose | None = None
        self._matrices: Floats | None = None

    def refresh(self) -> None:
        """Have the pose computed again: a modifier calls this when its settings change."""
        if not self._modifying:
            self._pose = self._matrices = None

    def _blend(self, layers: Iterable[Layer]) -> Recipe:
        result: Recipe = self._kit.rest
        lowest = True
        for layer in layers:
            if not layer.empty:
                result, lowest = layer.recipe(result, lowest), False
        return result

    def _current_recipe(self) -> Recipe:
        if self._recipe is None:
            self._recipe = self._blend(self._layers.values())
        return self._recipe

    def pose(self) -> Pose:
        """Each node relative to its parent, after blending and `modifiers`. Read-only."""
        if self._pose is None or self._applied != self.modifiers:
            return self._finish(recipe.poses([self._current_recipe()]))
        return self._pose

    def _finish(self, packed: Floats) -> Pose:
        pose, self._applied = blend.unpack(packed), list(self.modifiers)
        if self._in_place:
            pose.translation[0], pose.rotation[0] = self.skeleton.rest.translation[0], self.skeleton.rest.rotation[0]
        self._show(pose)
        self._modifying = True
        try:
            for modifier in self._applied:
                pose = modifier.apply(self, pose)
                self._show(pose)
        except BaseException:
            self._changed()
            raise
        finally:
            self._modifying = False
        return pose

    def _show(self, pose: Pose) -> None:
        if pose is not self._pose:
            self._pose, self._matrices = pose, None

    def node_matrices(self, pose: Pose | None = None) -> Floats:
        """(nodes, 4, 4) in model space, for column vectors: of `pose`, or else the actor's own, read-only."""
        if pose is not None:
            return self._kit.hierarchy.matrices(pose)
        current = self.pose()
        if self._matrices is None:
            self._matrices = self._kit.hierarchy.matrices(current)
            self._matrices.flags.writeable = False
        return self._matrices

    def joint_matrix(self, name: str) -> Floats:
        return self.node_matrices()[self.joint_index(name)].copy()

    def slot_matrix(self, name: str) -> Floats:
        return self.node_matrices()[self._slot_node(name)].copy()

    # For a renderer

    def skinning_matrices(self, item: str | None = None, skin: int = 0) -> Floats:
        """(joints, 4, 4) in float32, in the order of `model(item).skins[skin]`; none if there is no such skin."""
        worn = self._worn(item)
        if skin >= len(worn.part.model.skins):
            return np.empty((0, 4, 4), dtype=np.float32)
        matrices = worn.part.matrices(self.node_matrices(), worn.slot)
        return deform.skinning_matrices(worn.part.model.skins[skin], matrices).astype(np.float32)

    def shape_keys(self, item: str | None = None) -> dict[str, Floats]:
        """The weights of each mesh that has shape keys, by its node's name."""
        return self._worn(item).part.shape_keys(recipe.channels(self._current_recipe()))

    def material_values(self, item: str | None = None) -> dict[str, dict[str, Floats]]:
        """By material and glTF pointer, such as "/emissiveFactor": the basic factors and all that is animated."""
        return self._worn(item).part.material_values(recipe.channels(self._current_recipe()))

    def surfaces(self, item: str | None = None, *, normals: bool = True) -> list[Surface]:
        """The body or an item, posed; nothing for an item that is hidden."""
        worn = self._worn(item)
        shares = self._shares(worn)

        def live() -> tuple[Floats, dict[str, Floats]]:
            return worn.part.matrices(self.node_matrices(), worn.slot), self.shape_keys(item)

        return [] if shares is None else worn.part.surfaces(shares, live, self._in_place, normals)

    def vertices(self, item: str | None = None) -> Floats:
        """(N, 3) in model space, one surface after another."""
        return _joined([surface.positions for surface in self.surfaces(item, normals=False)])

    def normals(self, item: str | None = None) -> Floats:
        """One for each of `vertices`; zero where the file has none."""
        return _joined([np.zeros_like(s.positions) if s.normals is None else s.normals for s in self.surfaces(item)])


def _joined(arrays: list[Floats]) -> Floats:
    return np.concatenate([np.empty((0, 3)), *arrays], dtype=np.float32)
