"""Finds the vertices that an exported clip puts farther from Blender's than the tolerance."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..core.affine import lengths, transformed
from ..core.arrays import Floats
from ..core.problem import KitbakeError
from ..formats.gltf.read import read_model
from ..formats.index import Index, index_paths, read_index
from ..scene.assets import Asset
from ..scene.blender.blend_file import open_path
from ..scene.blender.dependencies import Dependencies
from ..scene.blender.text import name_of
from .as_exported import AsExported, ItemsAsExported
from .bake.model_builder import ModelBuilder
from .bake.pose_take import pose_as_exported
from .cache.build_record import ClipBuildRecord
from .cache.source_file import SourceFile
from .check.reference_player import ReferencePlayer
from .output.actor_folder import file_digest
from .plan.sampled_asset import TakeReader
from .report import in_mm
from .verify_actor import is_exported

_AGAIN = "Export it again."


class _Compared(NamedTuple):
    positions: Floats  # Of a mesh's vertices, in metres in Blender's world.
    distances: Floats  # From where the files put them.


def missed_vertices(asset: Asset, clip: str, mesh: str, frame: float, folder: Path) -> Floats:
    """Return the evaluated vertices that miss on a frame, as (N, 3) in Blender's world and units.

    They are those of `mesh`, and of the meshes that miss for the same cause. `folder` is the actor's own. Raises
    KitbakeError if it cannot be compared with the open file.
    """
    paths = index_paths(folder)
    if not paths:
        raise KitbakeError("no-marks", asset.name, "Its exported folder is gone.", _AGAIN)
    index = read_index(paths[0])
    item = next((item.name for item in asset.items if mesh in map(name_of, item.meshes)), None)
    is_added = item in index.items and index.items[item].source is not None
    exported = (ItemsAsExported if is_added else AsExported)(asset, index, SourceFile(open_path(), folder))
    _require_files(exported, clip, folder)
    recorded = exported.recorded(clip)
    with exported.staged([clip], Dependencies(), lambda _: None) as (builder, reader):
        compared = _compare(builder, reader, clip, _with_same_cause(mesh, recorded), frame, exported.index, folder)
    # The hash alone would not do: that of an old file can differ from that of the copy which was exported.
    if recorded.inputs != exported.hashes.clips[clip] and not _misses_as_recorded(mesh, compared, recorded):
        raise KitbakeError("no-marks", clip, "The actor has changed since the export.", _AGAIN)
    missed = (each.positions[each.distances > builder.plan.tolerance] for each in compared.values())
    in_metres = np.unique(np.concatenate([np.empty((0, 3)), *missed]), axis=0)  # The files repeat vertices at seams.
    return in_metres / exported.settings.scale_factor(asset.unit_scale)


def _require_files(exported: AsExported, clip: str, folder: Path) -> None:
    index, record = exported.index, exported.record
    if clip not in index.clips or clip not in exported.hashes.clips:
        raise KitbakeError("no-marks", clip, "The clip is switched off, or gone from the folder.", _AGAIN)
    files = (index.model, *(item.file for item in index.items.values()), *index.files_of(clip))
    if any(file_digest(folder / name) != record.files.get(name, "") for name in files):
        raise KitbakeError("no-marks", clip, "The exported files have changed, or are gone.", _AGAIN)


def _misses_as_recorded(mesh: str, compared: dict[str, _Compared], record: ClipBuildRecord) -> bool:
    """Tell whether the mesh is as far off as the export found it to be."""
    mm = in_mm(compared[mesh].distances.max(initial=0)) if mesh in compared else 0
    return any(miss.mesh == mesh and math.isclose(miss.mm, mm, rel_tol=0.01) for miss in record.misses)


def _with_same_cause(mesh: str, record: ClipBuildRecord) -> set[str]:
    """Return the meshes that one warning names along with this one."""
    causes = {miss.mesh: (miss.cause, miss.remedy) for miss in record.misses}
    return {mesh, *(name for name, cause in causes.items() if cause == causes.get(mesh))}


def _compare(
    builder: ModelBuilder, reader: TakeReader, clip: str, names: set[str], frame: float, index: Index, folder: Path
) -> dict[str, _Compared]:
    """Compare the named meshes with the files, as far as the frame shows them."""
    posed = pose_as_exported(builder.plan, reader.motion(clip), index.clips[clip])
    sample = int(np.abs(posed.motion.frames - frame).argmin())
    hidden = {name for name, is_shown in posed.motion.visible.items() if not is_shown[sample]}
    meshes = [mesh for mesh in builder.plan.meshes_in(clip) if mesh.name in names - hidden and is_exported(mesh, index)]
    with reader.mesh_frames(clip, meshes, [float(posed.motion.frames[sample])]) as frames:
        in_blender = next(frames)
    player = ReferencePlayer(index, lambda name: read_model(folder / name), clip, posed.seconds[[sample]])

    compared = {}
    for mesh in meshes:
        shown = in_blender[mesh.name]
        if shown.new_geometry is not None:
            raise _unpaired(mesh.name)
        world = transformed(shown.matrix, shown.positions[builder.layouts[mesh.name].vertices])
        played = player.vertices(mesh.item, builder.node_names[mesh.name], 0)
        if len(played) != len(world):  # Noise in Blender's normals can split a vertex in one run and not in the next.
            played, world = _without_repeats(played), _without_repeats(world)
        if len(played) != len(world):
            raise _unpaired(mesh.name)
        compared[mesh.name] = _Compared(world, lengths(played - transformed(posed.to_model[sample], world)))
    return compared


def _without_repeats(points: Floats) -> Floats:
    return points[np.diff(points, axis=0, prepend=np.inf).any(axis=1)]


def _unpaired(mesh: str) -> KitbakeError:
    cause = f"On this frame '{mesh}' has other vertices than in the exported model."
    return KitbakeError("no-marks", mesh, cause, "Export it again if you have changed it.")
