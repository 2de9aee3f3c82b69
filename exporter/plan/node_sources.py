"""Everything that gets a node: where it hangs, and where Blender has it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...core.affine import TO_GLTF, blank, compose, inverse, is_similarity, select, unscaling
from ...core.arrays import Floats
from ...scene.samples import ObjectOrBone, RestMesh, RestState, TakeSamples
from ..skeleton.node_tree import ROOT, LogicalNode
from ..skeleton.world_transforms import TransformSource, sources_of
from .item_kinds import ItemPlan, followed_by
from .motion_traits import MotionTraits, sole_carrier
from .sampled_asset import SampledAsset

_FROM_GLTF = TO_GLTF.T


@dataclass(frozen=True, eq=False)
class NodeSource:
    """Its matrix in model space is `place @ carrier @ inner`. With no carrier it stays with the root."""

    link: LogicalNode
    carrier: TransformSource | None
    inner: Floats
    hides_with: str = ""  # The mesh whose visibility keys shrink it.


class NodeSources:
    def __init__(
        self, footage: SampledAsset, facts: MotionTraits, items: Mapping[str, ItemPlan], place: Floats
    ) -> None:
        self._survey = survey = footage.survey
        self.place = place
        self._found: dict[str, tuple[str, ObjectOrBone | None, TransformSource | None, Floats, str]] = {}
        self._holders: dict[ObjectOrBone, str] = {}
        self._joints = footage.joints
        self.skinning: dict[str, dict[int, str]] = {}  # For each skinned mesh, the mover of each of its bones.
        self._add_objects()
        for part in survey.meshes.values():
            kind = items[part.item].kind if part.item else "skinned"
            if kind != "rigid":
                self._add_part(part, kind == "baked", f"slides:{part.name}" in facts)
        self._add_slots(items)
        top = survey.top
        is_top_a_node = ObjectOrBone(top) in self._holders or f"mesh:{top}" in self._found
        root = NodeSource(
            LogicalNode(ROOT, f"{footage.asset.name}_root" if is_top_a_node else footage.asset.name, -1),
            None,
            np.eye(4),
        )
        self.all = self._in_order(root)
        self.number = {mover.link.label: number for number, mover in enumerate(self.all)}
        self._inner = np.array([mover.inner for mover in self.all])
        rests = [place @ m.carrier.at_rest(survey) @ m.inner if m.carrier else np.eye(4) for m in self.all]
        self.rest = np.array(rests)

    def worlds(self, motion: TakeSamples) -> Floats:
        """(frames, movers, 4, 4), in model space."""
        worlds = blank((len(motion.frames), len(self.all)))
        bones: dict[str, list[int]] = {}
        for number, mover in enumerate(self.all):
            carrier = mover.carrier
            if carrier is None:
                worlds[:, number] = np.eye(4)
            elif carrier.anchor.bone and not carrier.mesh:
                worlds[:, number] = motion.bones[carrier.anchor]
                bones.setdefault(carrier.anchor.object, []).append(number)
            else:
                worlds[:, number] = self.place @ carrier.matrices(self._survey, motion)
        for armature, numbers in bones.items():
            placed = np.asfortranarray(self.place @ motion.objects[armature])
            worlds[:, numbers] = compose(placed[:, None], select(worlds, np.array(numbers)))
        adjusted = np.flatnonzero(np.abs(self._inner - np.eye(4)).max(axis=(1, 2)) > 0)
        worlds[:, adjusted] = compose(select(worlds, adjusted), self._inner[adjusted])
        return worlds

    def _add(
        self,
        label: str,
        name: str,
        under: ObjectOrBone | None,
        carrier: TransformSource | None,
        inner: Floats,
        hides: str = "",
    ) -> None:
        self._found[label] = (name, under, carrier, inner, hides)

    def _add_objects(self) -> None:
        survey = self._survey
        followed = {
            body.follows.object for body in survey.objects.values() if body.follows and _is_placed(survey, body.follows)
        }
        for name, body in survey.objects.items():
            if not body.is_exported or body.item:
                continue
            if name in survey.rigs:
                has_node = not is_similarity(body.matrix) or not any(joint.object == name for joint in self._joints)
            else:
                has_node = name not in survey.meshes or name in followed
            if has_node:
                self._holders[ObjectOrBone(name)] = f"object:{name}"
                node = f"{name}_pivot" if name in survey.meshes else name
                self._add(
                    f"object:{name}", node, body.follows, TransformSource(ObjectOrBone(name)), object_space(body.matrix)
                )
        for joint, parent in self._joints.items():
            armature = survey.objects[joint.object].matrix
            inner = np.eye(4)
            if is_similarity(armature):
                volume = np.linalg.det(armature)
                inner[:3, :3] = np.diag([np.sign(volume), 1, 1]) / round(abs(volume) ** (1 / 3), 12)
            self._holders[joint] = bone_label(survey, joint)
            self._add(self._holders[joint], joint.bone, parent, TransformSource(joint), inner)

    def _add_part(self, part: RestMesh, is_baked: bool, slides: bool) -> None:
        survey, name = self._survey, part.name
        rest, itself = survey.objects[name].matrix, ObjectOrBone(name)
        hides = name if part.visibility else ""
        if not is_baked and part.armature is None:
            self._add(f"mesh:{name}", name, itself, TransformSource(itself), object_space(rest), hides)
            return
        self._add(f"mesh:{name}", name, None, None, np.eye(4))
        for bone, carrier in sources_of(survey, part).items() if not is_baked else ():
            label = f"own:{name}:{carrier.anchor.bone}"
            if bone < 0:
                self._add(label, f"{name}_anchor", itself, carrier, object_space(rest), hides)
            elif slides or hides:
                inner = (
                    inverse(rest)
                    @ TransformSource(carrier.anchor).at_rest(survey)
                    @ self._found[self._holders[carrier.anchor]][3]
                )
                self._add(label, f"{carrier.anchor.bone}_{name}", carrier.anchor, carrier, inner, hides)
            else:
                label = self._holders[carrier.anchor]
            self.skinning.setdefault(name, {})[bone] = label

    def _add_slots(self, items: Mapping[str, ItemPlan]) -> None:
        survey = self._survey
        slots = {name: (anchor, TransformSource(anchor), "") for name, anchor in survey.slots.items()}
        for item in items.values():
            if item.slot and item.owns_slot:
                lead = survey.meshes[item.parts[0]]
                carrier = sole_carrier(survey, lead)
                slots[item.slot] = (followed_by(survey, item, carrier), carrier, lead.name if lead.visibility else "")
        for name, (under, carrier, hides) in slots.items():
            self._add(
                f"slot:{name}", f"slot_{name}", under, carrier, unscaling(carrier.at_rest(survey)) @ _FROM_GLTF, hides
            )

    def _holder(self, anchor: ObjectOrBone | None) -> str:
        """The nearest mover at or above an object or a bone."""
        seen = set()
        while anchor is not None and anchor not in self._holders and anchor not in seen:
            seen.add(anchor)
            rig = self._survey.rigs.get(anchor.object)
            if not anchor.bone:
                anchor = self._survey.objects[anchor.object].follows
            else:
                parent = rig.parents[rig.index[anchor.bone]] if rig and anchor.bone in rig.index else -1
                anchor = ObjectOrBone(anchor.object, rig.bones[parent] if rig and parent >= 0 else "")
        return self._holders.get(anchor, ROOT) if anchor else ROOT

    def _in_order(self, root: NodeSource) -> tuple[NodeSource, ...]:
        """Depth first. Constraints can tie objects in a ring, which is cut open."""
        children: dict[str, list[str]] = {}
        for label, (_, under, *_) in self._found.items():
            children.setdefault(self._holder(under), []).append(label)
        movers, placed = [root], set()
        for start in (*children.get(ROOT, ()), *self._found):
            waiting = [(start, 0)]
            while waiting:
                label, parent = waiting.pop()
                if label not in placed:
                    placed.add(label)
                    name, _, carrier, inner, hides = self._found[label]
                    waiting += [(child, len(movers)) for child in reversed(children.get(label, ()))]
                    movers.append(NodeSource(LogicalNode(label, name, parent), carrier, inner, hides))
        return tuple(movers)


def bone_label(survey: RestState, joint: ObjectOrBone) -> str:
    """The first armature's name is left out, so that the label holds in other files that have the rig."""
    return f"bone:{joint.bone}" if joint.object == next(iter(survey.rigs)) else f"bone:{joint.object}:{joint.bone}"


def object_space(rest: Floats) -> Floats:
    """An even scale goes into the vertices. An uneven one stays on the node, where turning it shears nothing."""
    return unscaling(rest) @ _FROM_GLTF if is_similarity(rest) else _FROM_GLTF


def _is_placed(survey: RestState, followed: ObjectOrBone) -> bool:
    return not followed.bone or followed.object not in survey.rigs
