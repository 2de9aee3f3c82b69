"""Turns what was read in Blender's units into metres, so that all later steps work in those.

Lengths change and axes do not, so no node gets a scale that it did not have.
"""

import copy
from dataclasses import replace
from typing import Any

from ..core.arrays import Floats
from ..scene.samples import MeshData, MeshFrame, RestMesh, RestState, TakeSamples


def rescaled_rest(rest: RestState, factor: float) -> RestState:
    """Return the rest state with every length multiplied by `factor`."""
    if factor == 1:
        return rest
    return replace(
        rest,
        objects={name: replace(ob, matrix=_moved(ob.matrix, factor)) for name, ob in rest.objects.items()},
        rigs={
            name: replace(rig, rest=_moved(rig.rest, factor), lengths=rig.lengths * factor)
            for name, rig in rest.rigs.items()
        },
        meshes={name: _rest_mesh(mesh, factor) for name, mesh in rest.meshes.items()},
        standing=rest.standing * factor,
        materials=tuple(_material(material, factor) for material in rest.materials),
    )


def rescaled_samples(samples: TakeSamples, factor: float) -> TakeSamples:
    """Return a take's samples with every length multiplied by `factor`."""
    if factor == 1:
        return samples
    objects = {name: _moved(matrices, factor) for name, matrices in samples.objects.items()}
    bones = {bone: _moved(matrices, factor) for bone, matrices in samples.bones.items()}
    return replace(samples, objects=objects, bones=bones)


def rescaled_frame(frame: MeshFrame, mesh: RestMesh, factor: float) -> MeshFrame:
    """Return a frame of a mesh with every length multiplied by `factor`. The mesh at rest is in metres already."""
    if factor == 1:
        return frame
    geometry = frame.new_geometry
    if geometry is not None and geometry is not mesh.geometry:
        geometry = _geometry(geometry, factor)
    return MeshFrame(_moved(frame.matrix, factor), frame.positions * factor, frame.normals, geometry)


def _moved(matrices: Floats, factor: float) -> Floats:
    moved = matrices.copy(order="K")
    moved[..., :3, 3] *= factor
    return moved


def _geometry(geometry: MeshData, factor: float) -> MeshData:
    return replace(geometry, positions=geometry.positions * factor)


def _rest_mesh(mesh: RestMesh, factor: float) -> RestMesh:
    shape_keys = tuple(replace(key, positions=key.positions * factor) for key in mesh.shape_keys)
    if instances := mesh.instances:
        meshes = tuple(shown._replace(positions=shown.positions * factor) for shown in instances.meshes)
        instances = replace(instances, meshes=meshes, matrices=_moved(instances.matrices, factor))
    return replace(mesh, geometry=_geometry(mesh.geometry, factor), shape_keys=shape_keys, instances=instances)


def _material(material: dict[str, Any], factor: float) -> dict[str, Any]:
    material = copy.deepcopy(material)
    volume = material.get("extensions", {}).get("KHR_materials_volume", {})
    for length in volume.keys() & {"thicknessFactor", "attenuationDistance"}:
        volume[length] *= factor
    return material
