"""Names the cause of an error past the tolerance, and its remedy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...scene.samples import Cause, RestMesh, SkinningLimit

_REMEDIES = {
    SkinningLimit.LATER_MODIFIER: "put the Armature modifier last",
    SkinningLimit.BENDY_BONES: "give those bones one segment",
    SkinningLimit.PRESERVE_VOLUME: "switch Preserve Volume off",
    SkinningLimit.ENVELOPES: "use vertex groups in place of envelopes",
}


class Diagnosis(NamedTuple):
    """A diagnosis is a cause, worded to follow "because of", and a remedy in whole sentences."""

    cause: str
    remedy: str


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """Evidence is what the check has seen of one mesh that is past the tolerance."""

    mesh: RestMesh | None  # None for a node that moves no mesh.
    is_rounding: bool = False  # It lies so far from the origin that single precision explains the error.
    has_mesh_frames: bool = False
    may_deform: bool = False  # Its extra deformer has not been ruled out.
    weight_limit: int | None = None  # Set where weights past this many were dropped, and that matters.
    was_rebuilt: bool = False  # It was off while its topology was not the model's.


def diagnose(evidence: Evidence, has_dependency_cycle: Callable[[], bool]) -> Diagnosis:
    """Return the likeliest cause. The scene is searched for a cycle only where nothing plainer explains the error."""
    mesh = None if evidence.has_mesh_frames else evidence.mesh  # Mesh frames do not depend on how it is deformed.
    if evidence.is_rounding:
        return Diagnosis("rounding", "Move it nearer to the origin, or raise the tolerance.")
    if mesh and mesh.extra_deformer and evidence.may_deform:
        return Diagnosis(str(mesh.extra_deformer), "Use frames mode.")
    if mesh and (evidence.weight_limit or mesh.skinning_limits):
        return _skinning_diagnosis(mesh.skinning_limits, evidence.weight_limit)
    if has_dependency_cycle():
        return Diagnosis("a dependency cycle", "Remove one of its constraints, drivers or parents.")
    if mesh is None:
        return Diagnosis(
            "keys that cannot be stored so exactly", "Raise the tolerance, or move it nearer to the origin."
        )
    if evidence.was_rebuilt:
        return Diagnosis("modifiers that build it anew as it moves", "Apply them, or use frames mode.")
    if mesh.shape_keys:
        return Diagnosis(
            "shape keys that the modifiers do not simply add up", "Apply the modifiers, or use frames mode."
        )
    return Diagnosis("motion that joints cannot carry", "Use frames mode.")


def _skinning_diagnosis(limits: Sequence[Cause[SkinningLimit]], weight_limit: int | None) -> Diagnosis:
    """Name all that is to blame, since all of it has to change."""
    causes = [str(limit) for limit in limits]
    changes = [_REMEDIES[limit.kind] for limit in limits]
    if weight_limit:
        causes.insert(0, f"more than {weight_limit} weights on a vertex")
        changes.insert(0, "limit the weights (Weights > Limit Total)")
    options = "frames mode or 8 weights" if weight_limit == 4 and not limits else "frames mode"
    remedy = f"Export with {options}, or in Blender {' and '.join(dict.fromkeys(changes))}."
    return Diagnosis(" and ".join(causes), remedy)
