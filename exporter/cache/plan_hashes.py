"""What a clip's files take from the planned actor as a whole, as hashes, and the notes that keep it."""

import hashlib

import numpy as np

from ...scene.animation.keyed_channels import driven_paths
from ...scene.animation.linked_data import rig_library, shape_keys_of
from ...scene.samples import ObjectOrBone, RestState
from ..bake.model_builder import ModelBuilder
from ..digest import digest_of
from ..plan.node_sources import bone_label
from ..plan.sampled_asset import SampledAsset
from ..skeleton.node_tree import stored_nodes
from .build_record import BuildRecord, lasting
from .source_file import SourceFile


def actor_notes(footage: SampledAsset, models: ModelBuilder, source: SourceFile) -> BuildRecord:
    """Without the clips, the files and the inputs."""
    plan, survey = models.plan, models.plan.survey
    keys = {name: shape_keys_of(footage.cast.objects[name]) for name in survey.meshes}
    return BuildRecord(
        settings=lasting(models.settings),
        fit=_fit(models),
        links_digest=plan.links,
        links=stored_nodes(plan.tree, plan.loads.reach),
        bones=tuple(sorted(bone for bone, deforms in bones_of(survey).items() if deforms)),
        placement=tuple(survey.objects[survey.main_object].matrix.ravel().tolist()),
        rig_source=source.text_for(rig_library(footage.asset)),
        meshes=tuple(survey.meshes),
        driven=tuple(name for name, found in keys.items() if found and driven_paths(found)),
        geometry={item or "": _geometry(models, item) for item in (None, *plan.items)},
        vertices=sum(len(layout.vertices) for layout in models.layouts.values()),
        facts=tuple(sorted(plan.facts)),
    )


def plan_digest(notes: BuildRecord) -> str:
    """While this and a clip's own inputs and facts stay, so do its bytes."""
    return digest_of(notes.fit, notes.links_digest, notes.links, notes.geometry, notes.vertices)


def bones_of(survey: RestState) -> dict[str, bool]:
    """Whether each deforms. Past the first armature's, their names begin with their armature's."""
    return {
        bone_label(survey, ObjectOrBone(name, bone)).removeprefix("bone:"): deforms
        for name, rig in survey.rigs.items()
        for bone, deforms in zip(rig.bones, rig.deforms, strict=True)
    }


def _fit(models: ModelBuilder) -> str:
    plan = models.plan
    meshes = [(m.name, m.target_names, len(m.primitives)) for m in models.meshes.values()]
    items = [(item.name, item.kind, item.slot) for item in plan.items.values()]
    materials = [(material["name"], material.get("alphaMode")) for material in models.materials]
    return digest_of(plan.tree.digest, plan.tolerance, plan.origin.tolist(), meshes, items, materials)


def _geometry(models: ModelBuilder, item: str | None) -> str:
    """Of what mesh frames repeat, however the vertices are laid out."""
    survey = models.plan.survey
    digest = hashlib.sha256()
    for part in survey.meshes_of(item):
        surface = part.geometry
        used = np.flatnonzero(np.bincount(surface.triangle_materials + 1)[1:])
        digest.update(ascii((part.name, [survey.materials[number]["name"] for number in used])).encode())
        for array in (
            surface.positions,
            surface.corner_vertices,
            *surface.uvs,
            *(k.positions for k in part.shape_keys),
        ):
            digest.update(np.ascontiguousarray(array).ravel().data)
    return digest.hexdigest()[:16]
