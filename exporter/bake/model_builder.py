"""The model file and the items' files, and the parts of them that clip files repeat."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...core.affine import inverse, max_stretch
from ...core.arrays import Floats, Ints
from ...core.clip import TRANSFORM_PATHS, Clip, Track
from ...core.model import Mesh, Model, Primitive, Skin
from ...core.pose import Pose
from ...core.skeleton import Skeleton
from ...formats.gltf import materials as material_sets
from ...formats.gltf.materials import prepare_for_tracks
from ...formats.gltf.write import Json
from ...formats.index import FORMAT
from ...scene.samples import Influences, RestMesh, TakeSamples
from ..mesh.primitives import Layout, heaviest, lay_out, rest_primitives
from ..plan.item_kinds import ItemPlan
from ..plan.plan import Plan
from ..settings import Settings
from ..skeleton.node_names import NodeNames
from ..skeleton.node_tree import NodeTree

SHORT_ERROR = 3**0.5 / 2 / 32767  # The most that normalized shorts move a point.
_WATCHED_VERTICES = 128


class LostWeights(NamedTuple):
    """The vertices that lost most to the limit on weights."""

    nodes: Ints
    changes: Floats  # (vertices, nodes): each weight as written, less Blender's
    points: Floats  # (vertices, 4): at rest in model space, with a 1


class ModelBuilder:
    """Until `file` renumbers them, primitives refer to the survey's materials."""

    def __init__(self, plan: Plan, still: TakeSamples, settings: Settings, has_frames: bool) -> None:
        self.plan, self.settings, self._still = plan, settings, still
        survey, tree = plan.survey, plan.tree
        self.names = NodeNames(tree.skeleton.names)
        self.skins = skins_of(tree)
        self.materials = [self._prepared(number) for number in range(len(survey.materials))]
        self.layouts: dict[str, Layout] = {}
        self.meshes: dict[str, Mesh] = {}
        self.nodes: dict[str, str] = {}  # The name of each part's node.
        self.lost_weights: dict[str, LostWeights] = {}
        self._item_trees = {item.name: self._item_tree(item) for item in plan.items.values() if item.kind == "rigid"}
        for part in survey.meshes.values():
            is_baked = part.item is not None and plan.items[part.item].kind == "baked"
            may_deform = bool(part.armature or part.extra_deformer) and (has_frames or is_baked)
            surface = part.geometry
            if may_deform and part.creases_by_angle:
                surface = replace(surface, corner_creases=np.arange(len(surface.corner_vertices)))
            self.layouts[part.name] = lay_out(surface, may_deform or bool(part.shape_keys))
            self._add_mesh(part)

    def model(self, is_actor: bool) -> Model:
        skeleton, zero = self.plan.tree.skeleton, np.zeros(1, np.float32)
        meshes = self._meshes_of(None)
        tracks = rest_tracks(skeleton, meshes)
        shown = {primitive.material for mesh in meshes for primitive in mesh.primitives}
        for (number, pointer), values in self.animated_materials(self._still).items():
            if number in shown:
                tracks.append(Track(self.materials[number]["name"], pointer, zero, values))
        clips = (Clip("RESET", tuple(tracks)),) if is_actor else ()
        return self.file(Model(skeleton, meshes, self.skins, clips=clips, extras=self.mark("model")))

    def item(self, item: ItemPlan) -> Model:
        meshes = self._meshes_of(item.name)
        if item.kind == "rigid":
            return self.file(Model(self._item_trees[item.name], meshes, extras={"format": FORMAT, "role": "item"}))
        return self.file(Model(self.plan.tree.skeleton, meshes, self.skins, extras=self.mark("item")))

    def mark(self, role: str, **more: Any) -> dict[str, Any]:
        return {"format": FORMAT, "role": role, "tree": self.plan.tree.digest, **more}

    def animated_materials(self, motion: TakeSamples) -> dict[tuple[int, str], Floats]:
        found = motion.materials.items()
        return {key: v for key, v in found if material_sets.holder_of(self.materials[key[0]], key[1]) is not None}

    def file(self, model: Model, *, textured: bool = True) -> Model:
        """With the materials that its meshes show and its tracks name."""
        pointers: dict[str, list[str]] = {}
        for track in (track for clip in model.clips for track in clip.tracks if track.is_material):
            pointers.setdefault(track.target, []).append(track.path)
        shown = {primitive.material for mesh in model.meshes for primitive in mesh.primitives}
        numbers = [n for n, material in enumerate(self.materials) if n in shown or material["name"] in pointers]
        if textured:
            materials, textures = material_sets.subset(self.materials, self.plan.survey.textures, numbers)
        else:
            chosen = [self.materials[number] for number in numbers]
            materials = tuple(material_sets.for_clip(m, pointers.get(m["name"], ())) for m in chosen)
            textures = (material_sets.BLANK_TEXTURE,) * any(map(material_sets.texture_numbers, materials))
        meshes = tuple(replace(m, primitives=_renumbered(m.primitives, numbers, materials)) for m in model.meshes)
        return replace(model, meshes=meshes, materials=materials, textures=textures)

    def _meshes_of(self, item: str | None) -> tuple[Mesh, ...]:
        return tuple(self.meshes[p.name] for p in self.plan.survey.meshes_of(item) if self.meshes[p.name].primitives)

    def _prepared(self, number: int) -> Json:
        material = self.plan.survey.materials[number]
        tracks = {pointer: values for (owner, pointer), values in self._still.materials.items() if owner == number}
        if f"fades:{material['name']}" in self.plan.facts:
            tracks[material_sets.BASE_COLOR] = np.zeros((1, 4))
        return prepare_for_tracks(material, tracks)

    def _item_tree(self, item: ItemPlan) -> Skeleton:
        self.nodes |= {part: self.names.claim(part) for part in item.parts}
        names = (self.names.claim(item.name), *(self.nodes[part] for part in item.parts))
        return Skeleton(names, np.array([-1] + [0] * len(item.parts)), Pose.identity(len(names)))

    def _add_mesh(self, part: RestMesh) -> None:
        plan, tree = self.plan, self.plan.tree
        if part.item in self._item_trees:
            node = self._item_trees[part.item].index[self.nodes[part.name]]
            holder = tree.rest_worlds[tree.number[f"slot:{plan.items[part.item].slot}"]]
        else:
            node = tree.node(f"mesh:{part.name}")
            holder, self.nodes[part.name] = tree.rest_matrices[node], tree.skeleton.names[node]
        matrix = inverse(holder) @ plan.movers.place @ plan.survey.objects[part.name].matrix
        skin = self._skin(part)
        primitives = rest_primitives(part, self.layouts[part.name], matrix, skin)
        coarse = SHORT_ERROR * max_stretch(holder) * len(part.shape_keys) > plan.tolerance / 10
        self.meshes[part.name] = Mesh(
            self.names.claim(f"{self.nodes[part.name]}_mesh", len(primitives)),
            node,
            primitives,
            skin=0 if skin else None,
            target_names=tuple(key.name for key in part.shape_keys),
            weights=tuple(key.value for key in part.shape_keys),
            quantized=self.settings.compact and not coarse,
        )

    def _skin(self, part: RestMesh) -> tuple[Ints, Floats] | None:
        labels = self.plan.movers.skinning.get(part.name)
        if labels is None or part.influences is None:
            return None
        bones, weights = heaviest(part.influences, len(part.geometry.positions), self.settings.weights)
        if lost := _lost_weights(self.plan, part, part.influences, bones, weights):
            self.lost_weights[part.name] = lost
        joints = np.zeros(max(labels) + 2, int)
        joints[list(labels)] = np.searchsorted(self.skins[0].joints, [*map(self.plan.tree.node, labels.values())])
        return np.where(weights > 0, joints[bones], 0), weights


def rest_tracks(skeleton: Skeleton, meshes: Iterable[Mesh]) -> list[Track]:
    zero, nodes = np.zeros(1, np.float32), list(enumerate(skeleton.names))
    tracks = [
        Track(name, path, zero, getattr(skeleton.rest, path)[n][None]) for n, name in nodes for path in TRANSFORM_PATHS
    ]
    return tracks + [Track(skeleton.names[m.node], "weights", zero, np.array([m.weights])) for m in meshes if m.weights]


def skins_of(tree: NodeTree) -> tuple[Skin, ...]:
    """One skin, with all that lies above its joints, as Godot needs."""
    used = np.array([link.kind in ("bone", "own") for link in tree.links])[tree.link_of]
    for node in range(len(used) - 1, 0, -1):
        used[tree.skeleton.parents[node]] |= used[node]
    joints = np.flatnonzero(used)
    return (Skin(joints, inverse(tree.rest_matrices[joints])),) if len(joints) else ()


def _lost_weights(
    plan: Plan, part: RestMesh, influences: Influences, bones: Ints, weights: Floats
) -> LostWeights | None:
    crowded = np.bincount(influences.vertices, minlength=len(bones)) > bones.shape[1]
    if not crowded.any():
        return None
    largest = np.zeros(len(bones))
    np.maximum.at(largest, influences.vertices, influences.weights)
    gained = weights[:, 0] / largest * crowded  # What is left grows by as much as was lost.
    watched = np.sort(np.argsort(-gained, kind="stable")[:_WATCHED_VERTICES])
    labels, rows = plan.movers.skinning[part.name], np.arange(len(watched))
    changes = np.zeros((len(watched), max(labels) + 2))
    np.add.at(changes, (rows[:, None], bones[watched]), weights[watched])
    own = np.isin(influences.vertices, watched)
    changes[np.searchsorted(watched, influences.vertices[own]), influences.bones[own]] -= influences.weights[own]
    points = np.pad(part.geometry.positions[watched], ((0, 0), (0, 1)), constant_values=1)
    matrix = plan.movers.place @ plan.survey.objects[part.name].matrix
    return LostWeights(np.array([*map(plan.tree.node, labels.values())]), changes[:, list(labels)], points @ matrix.T)


def _renumbered(
    primitives: Iterable[Primitive], numbers: list[int], materials: Sequence[Json]
) -> tuple[Primitive, ...]:
    """A textured material needs UVs, even on a mesh that has none."""
    result = []
    for primitive in primitives:
        if primitive.material is None:
            result.append(primitive)
            continue
        number = numbers.index(primitive.material)
        places = material_sets.texture_places(materials[number])
        lacking = max((owner[key].get("texCoord", 0) + 1 for owner, key in places), default=0) - len(primitive.uvs)
        corner = np.broadcast_to(np.array([0, 1], np.float32), (len(primitive.positions), 2))
        result.append(replace(primitive, material=number, uvs=(*primitive.uvs, *[corner] * lacking)))
    return tuple(result)
