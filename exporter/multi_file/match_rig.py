"""An asset as the guest of an actor that another file has exported: planned so that its clips suit that actor."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from ...core.affine import TO_GLTF, gram, inverse, max_distance, translation
from ...core.arrays import Floats
from ...core.model import Model
from ...core.problem import KitbakeError, some
from ...formats.gltf.read import read_model
from ...formats.index import Index
from ...scene.animation.linked_data import is_linked, library_of, rig_library
from ...scene.assets import Asset, Take
from ...scene.blender.text import name_of
from ..cache.build_record import BuildRecord
from ..cache.plan_hashes import bones_of
from ..cache.previous_export import PreviousExport
from ..cache.source_file import SourceFile, named
from ..output.index_builder import without_clips
from ..plan.plan import Plan
from ..plan.sampled_asset import SampledAsset
from ..skeleton.node_tree import StoredTree, reach_on


def takes_over(asset: Asset, previous: PreviousExport, source: SourceFile) -> bool:
    """A file that only linked the rig, or had no meshes, gives the actor up to the one that is its home."""
    notes, library = previous.notes, rig_library(asset)
    if notes.rig_source and source.is_this(notes.rig_source):
        return True
    is_linked_from_there = library is not None and source.are_one(source.text_for(library), previous.index.source)
    return bool(notes.links and asset.meshes and not notes.meshes and not is_linked_from_there)


def has_added(index: Index, source: SourceFile) -> bool:
    """Whether the open file has clips in an actor that is not its own."""
    sources = {entry.source for entry in index.clips.values()}
    return not source.is_this(index.source) and any(text is not None and source.is_this(text) for text in sources)


def as_guest(asset: Asset, index: Index, notes: BuildRecord, source: SourceFile) -> Asset:
    """With the actor's joints, and without the meshes, items and actions that are not this file's to add."""
    rigs = [ob for ob in asset.objects if ob.type == "ARMATURE"]
    labels = {link[0]: link[1] for link in notes.links}
    joints = [
        (rig, name)
        for rig in rigs
        for label, name in labels.items()
        if label == (f"bone:{name}" if rig is rigs[0] else f"bone:{name_of(rig)}:{name}")
    ]
    strangers = [item for item in asset.items if item.name not in index.items]
    return replace(
        asset,
        meshes=tuple(ob for ob in asset.meshes if name_of(ob) in notes.meshes),
        items=tuple(item for item in asset.items if item not in strangers),
        helpers=(*asset.helpers, *(ob for item in strangers for ob in item.objects)),
        kept_bones=(*asset.kept_bones, *joints),
        takes=tuple(replace(t, enabled=False) if _came_along(t, index, source) else t for t in asset.takes),
    )


def _came_along(take: Take, index: Index, source: SourceFile) -> bool:
    """Linking a rig brings its actions. They are for the actor's own file to export."""
    if not is_linked(take):
        return False
    if take.name in index.clips and not source.is_this(index.clips[take.name].source or index.source):
        return True
    is_uncut = take.source is not None and take.choice is None
    return is_uncut and source.are_one(source.text_for(library_of(take.source)), index.source)


def align(footage: SampledAsset, index: Index, notes: BuildRecord) -> None:
    """Give the footage the actor's tolerance and origin. Where its location is not keyed, a rig may stand anywhere."""
    survey, name = footage.survey, footage.survey.main_object
    keyed = footage.cast.stage.keyed.by_datablock
    channels = {channel for ob in (footage.asset.top, footage.cast.objects[name]) for channel in keyed.get(ob, ())}
    is_keyed = [("location", axis) in channels or ("delta_location", axis) in channels for axis in range(3)]
    shift = np.where(is_keyed, 0, survey.objects[name].matrix[:3, 3] - _placement(notes)[:3, 3])
    footage.survey = replace(survey, standing=_standing(index) + shift)
    footage.tolerance = index.tolerance_mm / 1000


class ExistingActor:
    """The actor in the folder."""

    def __init__(self, previous: PreviousExport) -> None:
        self._previous, self._index, self._notes = previous, previous.index, previous.notes
        self.tree = StoredTree(previous.notes.links, previous.index.tree)

    def require_whole(self, clips: Iterable[str]) -> None:
        previous = self._previous
        models = without_clips(replace(self._index, merged=None)).files()
        if not (self.tree.links and previous.is_intact(models) and all(map(previous.is_present, clips))):
            cause = "Some of its files are gone or have been altered, so no clip can be added."
            raise KitbakeError("altered-actor", self._index.name, cause, f"Export {named(self._index.source)} again.")

    @cached_property
    def model(self) -> Model:
        model = read_model(self._previous.folder.path_of(self._index.model))
        self.tree.require(model, self._index.model)
        return model

    @cached_property
    def rests(self) -> Floats:
        return self.tree.rest_worlds(self.model.skeleton)

    def with_its_loads(self, plan: Plan) -> Plan:
        """A guest may lack the meshes, but its keys have to be good enough for them."""
        carried = reach_on(plan.tree.number, self.tree.links, self.rests, self.tree.reach)
        reach, loads = np.array([carried.get(link.label, 0) for link in plan.tree.links]), plan.loads
        reach[reach < 1.01 * loads.reach] = 0
        if not reach.any():
            return plan
        points = np.concatenate([loads.points, reach[:, None, None] * np.eye(3)], axis=1)
        return replace(plan, loads=replace(loads, points=points, reach=np.maximum(reach, loads.reach)))

    def refuse_other_rig(self, plan: Plan) -> None:
        ours = TO_GLTF @ translation(-_standing(self._index)) @ _placement(self._notes)
        theirs = plan.movers.place @ plan.survey.objects[plan.survey.main_object].matrix
        bones = bones_of(plan.survey)
        joints = {link.label.removeprefix("bone:") for link in self.tree.links if link.kind == "bone"}
        deforming = {bone for bone, deforms in bones.items() if deforms}
        differences = {
            "This file lacks the bones": sorted({*self._notes.bones, *joints} - bones.keys()),
            "Only this file has the deforming bones": sorted(deforming - set(self._notes.bones)),
        }
        causes = [f"{text} {some(names)}." for text, names in differences.items() if names]
        is_mirrored = np.linalg.det(ours) * np.linalg.det(theirs) < 0
        if is_mirrored or np.abs(gram(ours) - gram(theirs)).max() > 1e-4 * gram(ours).max():
            causes.append("Its object has another scale.")
        elif moved := self._moved_bones(plan, ours @ inverse(theirs)):
            causes.append(f"The rest pose differs in {some(moved)}.")
        if causes:
            source = named(self._index.source)
            remedy = f"Link the rig of {source} into this file. If it has changed there, export that file first."
            cause = " ".join([f"Its rig is not that of {source}.", *causes])
            raise KitbakeError("other-rig", self._index.name, cause, remedy)

    def _moved_bones(self, plan: Plan, into_ours: Floats) -> list[str]:
        moved = []
        for link, rest, reach in zip(self.tree.links, self.rests, self.tree.reach, strict=True):
            if link.kind == "bone" and link.label in plan.tree.number:
                theirs = into_ours @ plan.tree.rest_worlds[plan.tree.number[link.label]]
                if max_distance(rest, theirs, reach * np.eye(4, 3)) > self._index.tolerance_mm / 10_000:
                    moved.append(link.name)
        return moved


def _placement(notes: BuildRecord) -> Floats:
    return np.reshape(notes.placement, (4, 4))


def _standing(index: Index) -> Floats:
    return TO_GLTF[:3, :3].T @ index.origin
