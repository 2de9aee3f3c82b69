"""Hashes what a clip's files take from the planned actor as a whole, and makes the record that keeps it."""

import hashlib
from itertools import chain

import numpy as np

from ...scene.samples import ObjectOrBone, RestState
from ..bake.model_builder import ModelBuilder, shown_materials
from ..digest import digest_of
from ..skeleton.logical_nodes import bone_key
from .build_record import BuildRecord, lasting
from .source_file import SourceFile

NO_GEOMETRY = hashlib.sha256().hexdigest()[:16]  # The hash of a model that has no meshes.


def record_plan(builder: ModelBuilder, source: SourceFile) -> BuildRecord:
    """Return the planned actor's build record, as yet without clips, files and inputs."""
    plan, rest = builder.plan, builder.plan.rest
    has_frames = plan.has_frames_clip or any(item.kind == "baked" for item in plan.items.values())
    return BuildRecord(
        settings=lasting(builder.settings),
        fit=_fit(builder),
        links_digest=plan.nodes_digest,
        links=plan.tree.shared.stored(plan.reach.radii),
        bones=tuple(sorted(bone for bone, deforms in bones_of(rest).items() if deforms)),
        placement=tuple(rest.objects[rest.main_object].matrix.ravel().tolist()),
        top=rest.top,
        rig_source=source.text_for(plan.asset.rig_library),
        meshes=tuple(rest.meshes),
        driven=tuple(name for name, mesh in rest.meshes.items() if mesh.has_driven_shape_keys),
        geometry={item or "": _geometry(rest, item) for item in (None, *plan.items)},
        vertices=sum(len(layout.vertices) for layout in builder.layouts.values()) if has_frames else 0,
        facts=tuple(sorted(map(str, plan.traits.all))),
    )


def plan_digest(record: BuildRecord) -> str:
    """Return a hash of the plan. While it and a clip's own inputs and traits stay, so do the clip's bytes."""
    of_mesh_frames = (record.geometry, record.vertices) if record.vertices else ()
    return digest_of(
        record.fit, record.links_digest, record.links, *of_mesh_frames, *sorted((record.magnified or {}).items())
    )


def bones_of(rest: RestState) -> dict[str, bool]:
    """Return whether each bone deforms, by the subject of its node's key."""
    return {
        bone_key(rest, ObjectOrBone(name, bone)).subject: deforms
        for name, rig in rest.rigs_of(None).items()
        for bone, deforms in zip(rig.bones, rig.deforms, strict=True)
    }


def _fit(builder: ModelBuilder) -> str:
    plan = builder.plan
    # An item that no clip has to know of may come and go.
    played = {*builder.morphing(None), *(mesh.name for mesh in plan.rest.meshes_of(None))}
    in_clips = [mesh for name, mesh in builder.meshes.items() if name in played]
    meshes = [(mesh.name, mesh.target_names, len(mesh.primitives)) for mesh in in_clips]
    with_files = (
        item for item in plan.items.values() if item.has_tracks or item.kind == "baked" or plan.has_frames_clip
    )
    items = [(item.info.name, item.kind, item.slot) for item in with_files]
    named = shown_materials(in_clips) | {number for number, _ in plan.asset.still.materials}
    materials = [(builder.materials[n]["name"], builder.materials[n].get("alphaMode")) for n in sorted(named)]
    return digest_of(plan.tree.shared.digest, plan.tolerance, plan.origin.tolist(), meshes, items, materials)


def _geometry(rest: RestState, item: str | None) -> str:
    """Hash what mesh frames repeat of the model or an item, however its vertices are laid out."""
    digest = hashlib.sha256()
    for mesh in rest.meshes_of(item):
        geometry = mesh.geometry
        used = np.flatnonzero(np.bincount(geometry.triangle_materials + 1)[1:])  # Without -1, which is no material.
        digest.update(ascii((mesh.name, [rest.materials[number]["name"] for number in used])).encode())
        offsets = (key.positions for key in mesh.shape_keys)
        further = (*chain(*geometry.material_uvs.values()), *geometry.tangents.values(), *geometry.attributes.values())
        for array in (geometry.positions, geometry.corner_vertices, *geometry.uvs, *offsets, *further):
            digest.update(np.ascontiguousarray(array).ravel().data)
    return digest.hexdigest()[:16]
