"""How far the written files are from Blender."""

from collections.abc import Mapping, Sequence
from contextlib import closing

import numpy as np

from ...core.affine import box_of, determinant, inverse, lengths, max_distance, select, transformed
from ...core.arrays import Floats, Ints
from ...scene.assets import Take
from ...scene.diagnostics.dependency_cycles import find_cycle
from ...scene.samples import RestMesh
from ..bake.mesh_recorder import Recording, mesh_samples
from ..bake.model_builder import ModelBuilder
from ..bake.pose_take import PosedTake
from ..plan.sampled_asset import SampledAsset
from ..report import MeshError
from .hausdorff import hausdorff_distance
from .reference_player import ReferencePlayer

_CHEAP = 100_000  # Vertices times frames, up to which a doubtful mesh is checked on every frame.
_DOUBTFUL_FRAMES = 4
_FAR = 1e6  # Metres. It stands for distances that are not finite.
_NEAR_MISS = 0.3  # The share of the tolerance, beyond the joints' error, from which every frame has to be looked at.
_ROUNDING = 2.0**-20  # What single precision may cost, as a share of the distance from the origin.
_TOO_FAR = "rounding", "Move it nearer to the origin, or raise the tolerance."
_CHANGES = {
    "after the armature": "put the Armature modifier last",
    "bendy bones": "give those bones one segment",
    "Preserve Volume": "switch Preserve Volume off",
    "envelopes": "use vertex groups in place of envelopes",
}


class Check:
    """Keeps each mesh's largest distance. `with_copies` is whether the played model and items have all vertices."""

    def __init__(
        self,
        footage: SampledAsset,
        models: ModelBuilder,
        take: Take | None,
        posed: PosedTake,
        played: ReferencePlayer,
        *,
        with_copies: bool = True,
    ) -> None:
        self._footage, self._models, self._take, self._posed, self._played = footage, models, take, posed, played
        self._plan, self._with_copies = models.plan, with_copies
        self._worst: dict[str, tuple[float, int]] = {}
        self._joint_error = 0.0
        self._rebuilt: set[str] = set()  # Meshes that were off while their topology was not the model's.
        self._lost_weights: dict[str, Floats] = {}

    def joints(self, with_meshes: bool) -> None:
        """The outermost points of every node, on every frame. Mesh frames move their meshes' nodes as they see fit."""
        tree, loads = self._plan.tree, self._plan.loads
        written = self._played.actor.model.skeleton.index
        found = {
            n: written.get(tree.name(k.label), -1) for n, k in enumerate(tree.links) if with_meshes or k.kind != "mesh"
        }
        links = [link for link, node in found.items() if node >= 0 or link == 0]
        played = select(self._played.actor.matrices, np.array([max(found[link], 0) for link in links]))
        distances = max_distance(played, select(self._posed.matrices, tree.inner[links]), loads.points[links])
        sample, link = np.unravel_index(distances.argmax(), distances.shape)
        self._joint_error = float(distances[sample, link])
        self._note(loads.owners[links[link]], self._joint_error, int(sample))

    def recordings(self, recordings: Mapping[str, Recording]) -> None:
        for recording in recordings.values():
            for number, sample in enumerate(recording.samples.tolist()):
                self._compare(recording.part, sample, recording.frames[number].matrix, recording.read(number)[0], True)

    def likely_frames(self, names: Sequence[str]) -> None:
        """Blender's own meshes where they are most likely to be off."""
        parts = [self._plan.survey.meshes[name] for name in names]
        count, tolerance = len(self._posed.seconds), self._plan.tolerance
        unexplained = [part for part in parts if self._is_unexplained(part)]
        others = [part for part in parts if part not in unexplained]
        self.every_frame([part.name for part in unexplained])
        bent, ranked = self._most_bent()
        worst_weights = {
            int(lost.argmax()) for part in others if (lost := self._weights_error(part)).max() > tolerance / 20
        }
        self.meshes(others, np.array(sorted(worst_weights or ranked[:1])))
        for part in (part for part in others if part.visibility):
            self.meshes([part], np.array([(bent * self._posed.motion.visible[part.name]).argmax()]))
        mixing = self._most_mixed(others)
        self.meshes(list(mixing), np.unique(list(mixing.values())))
        doubtful = [part for part in others if part.skinning_limits]
        if count * sum(len(part.geometry.positions) for part in doubtful) <= _CHEAP:
            self.meshes(doubtful, np.arange(count))
            doubtful = []
        self.meshes(doubtful, np.array(sorted(set(ranked[:_DOUBTFUL_FRAMES]) - (worst_weights or {ranked[0]}))))
        near = min(self._joint_error + _NEAR_MISS * tolerance, 0.9 * tolerance)
        uncertain = [p for p in others if p in (*doubtful, *mixing) or self._weights_error(p).max() > tolerance / 5]
        self.meshes([p for p in uncertain if near < self._worst.get(p.name, (0,))[0] <= tolerance], np.arange(count))

    def every_frame(self, names: Sequence[str], seam: int = 0) -> None:
        """`seam` is how many of a simulation's last frames were blended on purpose."""
        for is_simulated in (False, True):
            parts = [part for name in names if (part := self._plan.survey.meshes[name]).is_simulated == is_simulated]
            samples = mesh_samples(self._posed.motion, is_simulated)
            self.meshes(parts, samples[: max(len(samples) - seam, 1)] if is_simulated else samples)

    def meshes(self, parts: Sequence[RestMesh], samples: Ints) -> None:
        if not parts or not len(samples):
            return
        frames = self._posed.motion.frames[samples].tolist()
        layouts = {part.name: self._models.layouts[part.name] for part in parts}
        own = {name: k.vertices if self._with_copies else k.vertices[k.distinct] for name, k in layouts.items()}
        used, as_model = dict(own), dict.fromkeys(own, True)
        with closing(self._footage.cast.shapes(self._take, parts, frames)) as shapes:
            for sample, found in zip(samples.tolist(), shapes, strict=True):
                for part in parts:
                    name, shape = part.name, found[part.name]
                    if (surface := shape.new_geometry) is not None:
                        as_model[name] = surface is part.geometry
                        used[name] = own[name] if as_model[name] else np.unique(surface.corner_vertices)
                    self._compare(part, sample, shape.matrix, shape.positions.take(used[name], axis=0), as_model[name])

    def misses(self, framed: Sequence[str]) -> list[MeshError]:
        """The worst first. Those past the tolerance have a cause. `framed` are the meshes that have mesh frames."""
        found = []
        for name, (distance, sample) in sorted(self._worst.items(), key=lambda pair: -pair[1][0]):
            reason = self._reason(name, name in framed) if distance > self._plan.tolerance else ("", "")
            frame = round(float(self._posed.motion.frames[sample]), 2)
            found.append(MeshError(name, float(f"{distance * 1000:.4g}"), frame, *reason))
        return found

    def _compare(self, part: RestMesh, sample: int, matrix: Floats, positions: Floats, in_order: bool) -> None:
        played = self._played.vertices(part.item, self._models.nodes[part.name], sample)
        visible = self._posed.motion.visible.get(part.name)
        if visible is not None and not visible[sample]:
            distance = lengths(played - played.mean(axis=0)).max() if len(played) else 0.0
        else:
            distance = mesh_gap(played, transformed(self._posed.to_model[sample] @ matrix, positions), in_order)
        if not in_order and distance > self._plan.tolerance:
            self._rebuilt.add(part.name)
        self._note(part.name, distance, sample)

    def _note(self, name: str, distance: float, sample: int) -> None:
        distance = _FAR if np.isnan(distance) else min(distance, _FAR)
        if name not in self._worst or distance > self._worst[name][0]:
            self._worst[name] = distance, sample

    def _is_unexplained(self, part: RestMesh) -> bool:
        """Whether something may deform it that has not been ruled out."""
        facts = self._plan.facts.of[self._take.name] if self._take else set()
        return part.is_simulated or (bool(part.extra_deformer) and f"steady:{part.name}" not in facts)

    def _bends(self) -> Floats:
        """(frames, nodes): how far each is from rest. What has shrunk counts less, since it shows no error."""
        pose, tree = self._posed.pose, self._plan.tree
        rest = tree.skeleton.rest
        turned = 1 - np.abs(np.einsum("fnc,nc->fn", pose.rotation, rest.rotation))
        bends = 1e-3 + turned + np.abs(pose.scale - rest.scale).sum(axis=-1) / 10
        if np.abs(pose.scale).min() < 0.5:
            bends *= np.minimum(np.abs(determinant(self._posed.matrices) / determinant(tree.rest_matrices)), 1)
        return bends

    def _most_bent(self) -> tuple[Floats, list[int]]:
        """How far each frame is from rest as a whole; and the farthest, then those where single joints are."""
        bends = self._bends()
        morph = sum(np.abs(weights).sum(axis=1) for weights in self._posed.motion.shape_keys.values())
        whole = bends.sum(axis=1) + morph / 10
        by_joint = bends.argmax(axis=0)[np.argsort(-bends.max(axis=0), kind="stable")]
        return whole, list(dict.fromkeys([int(whole.argmax()), *by_joint.tolist()]))

    def _most_mixed(self, parts: Sequence[RestMesh]) -> dict[RestMesh, int]:
        """Each shape key was read alone and at 1, so a modifier may make something else of any other mix."""
        found = {}
        for part in (p for p in parts if p.shape_keys and p.has_other_modifiers):
            weights = self._posed.motion.shape_keys[part.name]
            mixed = (np.abs(weights * (1 - weights)) - weights**2).sum(axis=1) + np.abs(weights).sum(axis=1) ** 2
            if mixed.max() > 1e-3:
                found[part] = int(mixed.argmax())
        return found

    def _weights_error(self, part: RestMesh) -> Floats:
        """By frame: how far the vertices that lost most weight are from where all their bones would put them."""
        if part.name not in self._lost_weights:
            self._lost_weights[part.name] = self._measure_lost_weights(part)
        return self._lost_weights[part.name]

    def _measure_lost_weights(self, part: RestMesh) -> Floats:
        watched = self._models.lost_weights.get(part.name)
        if watched is None:
            return np.zeros(1)
        nodes, changes, points = watched
        skinning = self._posed.matrices[:, nodes, :3] @ inverse(self._plan.tree.rest_matrices[nodes])
        offsets = (
            skinning.swapaxes(1, 2).reshape(len(skinning), 3, -1)
            @ (changes[:, :, None] * points[:, None]).reshape(len(points), -1).T
        )
        return lengths(offsets.swapaxes(1, 2)).max(axis=1)

    def _reason(self, name: str, is_framed: bool) -> tuple[str, str]:
        part, (distance, sample) = self._plan.survey.meshes.get(name), self._worst[name]
        if distance < _ROUNDING * np.abs(self._posed.matrices[sample, :, :3, 3]).max():
            return _TOO_FAR
        if part and not is_framed:
            if self._is_unexplained(part) and part.extra_deformer:
                return str(part.extra_deformer), "Use frames mode."
            is_crowded = self._weights_error(part).max() > self._plan.tolerance / 5
            if is_crowded or part.skinning_limits:
                return _skinning_reason(
                    [*map(str, part.skinning_limits)], self._models.settings.weights if is_crowded else 0
                )
        if find_cycle(self._footage.asset.all_objects):
            return "a dependency cycle", "Remove one of its constraints, drivers or parents."
        if part is None or is_framed:
            return "keys that cannot be stored so exactly", "Raise the tolerance, or move it nearer to the origin."
        if name in self._rebuilt:
            return "modifiers that build it anew as it moves", "Apply them, or use frames mode."
        if part.shape_keys:
            return "shape keys that the modifiers do not simply add up", "Apply the modifiers, or use frames mode."
        return "motion that joints cannot carry", "Use frames mode."


def mesh_gap(played: Floats, expected: Floats, in_order: bool) -> float:
    """`in_order` is whether the two should have the same vertices in the same order."""
    if not len(played) or not len(expected):
        return float(lengths(np.ptp(box_of(np.concatenate([played, expected])), axis=0)))
    if in_order and len(played) != len(expected):
        # Noise in Blender's normals can split a vertex in one run and not in the next. Its copies are neighbours.
        played, expected = (
            points[np.diff(points, axis=0, prepend=np.inf).any(axis=1)] for points in (played, expected)
        )
    if in_order and len(played) == len(expected):
        return float(lengths(played - expected).max())
    return hausdorff_distance(played, expected)


def _skinning_reason(hazards: Sequence[str], too_few_weights: int) -> tuple[str, str]:
    """Where several things are to blame, all of them have to change."""
    causes = [f"more than {too_few_weights} weights on a vertex"] * bool(too_few_weights) + list(hazards)
    changes = ["limit the weights (Weights > Limit Total)"] * bool(too_few_weights)
    changes += [next((c for word, c in _CHANGES.items() if word in hazard), f"avoid {hazard}") for hazard in hazards]
    options = "frames mode or 8 weights" if too_few_weights == 4 and not hazards else "frames mode"
    return " and ".join(causes), f"Export with {options}, or in Blender {' and '.join(dict.fromkeys(changes))}."
