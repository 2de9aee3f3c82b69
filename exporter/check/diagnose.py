"""Names the cause of an error past the tolerance, and its remedy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...scene.samples import RestMesh, SkinningLimit
from ..engines import Engine
from ..mesh.mesh_fit import MAX_TARGETS, Limit, Shortfall

_REMEDIES = {
    SkinningLimit.LATER_MODIFIER: "put the Armature modifier last",
    SkinningLimit.BENDY_BONES: "give those bones one segment",
    SkinningLimit.PRESERVE_VOLUME: "switch Preserve Volume off",
    SkinningLimit.ENVELOPES: "use vertex groups in place of envelopes",
}
# What each limit adds to the cause, and how it is lifted.
_LIMITS = {
    Limit.OFF: ("", "Allow correctives, with --correctives {}."),
    Limit.MEMORY: ("; the correctives have used up their memory", "Allow them more, with --correctives {}."),
    Limit.TARGETS: (f"; {MAX_TARGETS} morph targets are too few to correct that", ""),
    Limit.ONLY: ("; --only adds no correctives to the model", "Export the whole actor."),
    Limit.ADD: ("; --add adds no correctives to the model", "Link the action into the actor's file, and export that."),
}


class Diagnosis(NamedTuple):
    """A diagnosis is a cause, worded to follow "because of", and a remedy in whole sentences."""

    cause: str
    remedy: str
    setting: tuple[str, str] | None = None  # As a problem's.


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """Evidence is what the check has seen of one mesh that is past the tolerance."""

    mesh: RestMesh | None  # None for a node that moves no mesh.
    is_rounding: bool = False  # It lies so far from the origin that single precision explains the error.
    is_compression: bool = False  # The clip magnifies the rounding of a compressed model that stays as it is.
    has_mesh_frames: bool = False
    is_rigid: bool = False  # It is a rigid item's.
    lacks_joints: bool = False  # A fixed skeleton has denied it some.
    may_deform: bool = False  # Its extra deformer has not been ruled out.
    weight_limit: int | None = None  # Set where weights past this many were dropped, and that matters.
    was_rebuilt: bool = False  # It was off while its topology was not the model's.
    shortfall: Shortfall | None = None  # What has kept correctives from mending it.


def diagnose(evidence: Evidence, has_dependency_cycle: Callable[[], bool], engine: Engine) -> Diagnosis:
    """Return the likeliest cause. The scene is searched for a cycle only where nothing plainer explains the error."""
    mesh = None if evidence.has_mesh_frames else evidence.mesh  # Mesh frames do not depend on how it is deformed.
    if evidence.is_rounding:
        return Diagnosis("rounding", "Move it nearer to the origin, or raise the tolerance.")
    if evidence.is_compression:
        remedy = "Export the actor's own file again, which makes its model finer, and then this one."
        return Diagnosis("the model's compression, which this clip magnifies", remedy)
    is_plain = mesh and (evidence.may_deform or evidence.weight_limit or mesh.skinning_limits or evidence.lacks_joints)
    if not is_plain and has_dependency_cycle():
        return Diagnosis("a dependency cycle", "Remove one of its constraints, drivers or parents.")
    if mesh is None:
        return Diagnosis(
            "keys that cannot be stored so exactly", "Raise the tolerance, or move it nearer to the origin."
        )
    diagnosis = _of_mesh(mesh, evidence, engine)
    if evidence.lacks_joints and not (evidence.may_deform or evidence.was_rebuilt):
        cause = "stretching, hiding or sliding, for which --skeleton rig adds no joints"
        diagnosis = Diagnosis(cause, "Export with --skeleton used.", ("skeleton", "used"))
    if evidence.shortfall and not (evidence.was_rebuilt or engine.plays_only_joints):
        return _with_shortfall(diagnosis, evidence.shortfall)
    return diagnosis


def _of_mesh(mesh: RestMesh, evidence: Evidence, engine: Engine) -> Diagnosis:
    """Return why bones do not carry the mesh, with only such remedies as the engine plays."""
    cause, in_blender = _cause_in(mesh, evidence)
    if engine.plays_only_joints:
        return Diagnosis(cause, f"In Blender, {in_blender or 'move it with bones alone'}.")
    # An export's mode leaves a rigid item as it is.
    remedy = "Set the item's mode to Frames" if evidence.is_rigid else "Export with frames mode"
    lacks_only_weights = evidence.weight_limit == 4 and not (mesh.skinning_limits or evidence.may_deform)
    if lacks_only_weights and _most_weights(mesh) <= 8 and engine.allows("weights", 8):
        remedy += " or 8 weights"
    remedy += f", or in Blender {in_blender}." if in_blender else "."
    return Diagnosis(cause, remedy, ("mode", "frames"))


def _cause_in(mesh: RestMesh, evidence: Evidence) -> tuple[str, str]:
    """Return what keeps bones from carrying the mesh, and any change in Blender that would end that."""
    if mesh.extra_deformer and evidence.may_deform:
        return str(mesh.extra_deformer), ""
    if evidence.weight_limit or mesh.skinning_limits:
        return _skinning_cause(mesh, evidence.weight_limit)
    if evidence.was_rebuilt:
        return "modifiers that build it anew as it moves", "apply them"
    if mesh.shape_keys:
        return "shape keys that the modifiers do not simply add up", "apply the modifiers"
    return "motion that joints cannot carry", ""


def _skinning_cause(mesh: RestMesh, weight_limit: int | None) -> tuple[str, str]:
    """Name all that is to blame, since all of it has to change."""
    causes = [str(limit) for limit in mesh.skinning_limits]
    changes = [_REMEDIES[limit.kind] for limit in mesh.skinning_limits]
    if weight_limit and mesh.mixes_weights:  # Whatever the artist limits them to, it mixes them again.
        causes.insert(0, f"more than {weight_limit} weights on a vertex (mixed by '{mesh.mixes_weights}')")
        changes = []
    elif weight_limit:
        causes.insert(0, f"more than {weight_limit} weights on a vertex")
        changes.insert(0, "limit the weights (Weights > Limit Total)")
    return " and ".join(causes), " and ".join(dict.fromkeys(changes))


def _most_weights(mesh: RestMesh) -> int:
    return int(np.bincount(mesh.influences.vertices).max()) if mesh.influences else 0


def _with_shortfall(diagnosis: Diagnosis, shortfall: Shortfall) -> Diagnosis:
    """Say why correctives have not mended it, and first of all what would let them."""
    why, remedy = _LIMITS[shortfall.limit]
    if remedy:
        remedy = f"{remedy.format(shortfall.megabytes)} Or {diagnosis.remedy[0].lower()}{diagnosis.remedy[1:]}"
    more_memory = ("correctives", str(shortfall.megabytes))
    settings = {Limit.OFF: more_memory, Limit.MEMORY: more_memory, Limit.TARGETS: diagnosis.setting}
    return Diagnosis(diagnosis.cause + why, remedy or diagnosis.remedy, settings.get(shortfall.limit))
