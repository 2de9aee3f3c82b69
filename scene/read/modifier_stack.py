"""What an object's modifier stack may do beyond skinning and shape keys, as far as its settings tell."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from bpy.types import Collection, Modifier, Object, Texture

from ..animation.keyed_channels import KeyedChannels
from ..blender.data_paths import member_path
from ..blender.modifiers import depends_on_time, is_simulation, metaball_family, node_trees
from ..blender.text import name_of
from ..samples import Cause, Deformer, SkinningLimit

# These move no vertex.
_COSMETIC = {
    *("COLLISION", "DATA_TRANSFER", "EDGE_SPLIT", "NORMAL_EDIT", "PARTICLE_SYSTEM", "SURFACE", "TRIANGULATE"),
    *("UV_PROJECT", "UV_WARP", "WEIGHTED_NORMAL"),
}
# These build the mesh. After the Armature modifier they are still no reason for mesh frames: correctives mend it.
_MODELLING = {"ARRAY", "BEVEL", "DECIMATE", "MASK", "MIRROR", "MULTIRES", "SOLIDIFY", "SUBSURF", "WELD"}
# These give new vertices the weights of several old ones.
_MIXING = {"BEVEL", "BOOLEAN", "DECIMATE", "MULTIRES", "NODES", "SUBSURF", "WELD"}
_COSMETIC_NODES = {
    *("NodeGroupInput", "NodeGroupOutput", "NodeReroute", "GeometryNodeGroup", "GeometryNodeSwitch"),
    *("GeometryNodeSetShadeSmooth", "GeometryNodeSetMaterial", "GeometryNodeSetMeshNormal"),
}


@dataclass(frozen=True, eq=False)
class ModifierStack:
    """This says which armature skins an object, and what else may deform it."""

    armature: Object | None  # The one of the actor that skins it.
    armature_modifier: Any  # None also where an armature parent does the skinning.
    extra_deformer: Cause[Deformer] | None
    deformer_needs_pose: bool  # The Armature modifier cannot be switched off to see what the rest does.
    is_simulated: bool
    skinning_limits: tuple[Cause[SkinningLimit], ...]
    may_instance: bool  # Its instances have to be made real before it is read.
    creases_by_angle: bool  # Any edge may turn sharp as the mesh bends.
    mixes_weights: str  # As a rest mesh's.


class _Suspect(NamedTuple):
    """A suspect may deform the mesh. Only playing a take shows whether it does."""

    cause: Cause[Deformer]
    needs_pose: bool = False


def read_stack(ob: Object, armatures: set[Object], keyed: KeyedChannels) -> ModifierStack:
    """Read an object's modifiers that are on or animated. Only one of `armatures`, the actor's own, can skin it."""
    keys = getattr(ob.data, "shape_keys", None)
    armature = ob.parent if ob.parent_type == "ARMATURE" and ob.parent in armatures else None
    skinning = None
    limits: list[Cause[SkinningLimit]] = []
    suspects = [_Suspect(cause) for cause in _causes_outside_the_stack(ob, armature, keyed)]
    active = [m for m in ob.modifiers if m.show_viewport or _is_animated(m, ob, keyed)]
    for modifier in active:
        cause = Cause(Deformer.MODIFIER, name_of(modifier))
        if modifier.type == "ARMATURE" and modifier.object is None:
            continue
        if modifier.type == "ARMATURE" and armature is None and modifier.object in armatures:
            armature, skinning = modifier.object, modifier
            if modifier.use_deform_preserve_volume:
                limits.append(Cause(SkinningLimit.PRESERVE_VOLUME))
            if modifier.use_bone_envelopes:
                limits.append(Cause(SkinningLimit.ENVELOPES))
            if _is_animated(modifier, ob, keyed):
                suspects.append(_Suspect(cause, needs_pose=True))
        elif not _is_cosmetic(modifier, ob, keyed):
            follows_motion = armature is not None or bool(keyed.paths(keys))
            reshapes_motion = follows_motion and modifier.type not in _MODELLING
            if reshapes_motion or may_change(modifier, ob, keyed):
                needs_pose = (armature is not None and modifier.type not in _MODELLING) or _sets_weights(modifier)
                # The first suspect is the one that is named, and what moves by itself is the likeliest.
                suspects.insert(0 if depends_on_time(modifier) else len(suspects), _Suspect(cause, needs_pose))
            if armature is not None and not reshapes_motion:
                limits.append(Cause(SkinningLimit.LATER_MODIFIER, name_of(modifier)))
    nodes = [m for m in active if m.type == "NODES" and not _is_cosmetic(m, ob, keyed)]
    may_instance = ob.type == "EMPTY" or any(armature is None or _makes_instances(m) for m in nodes)
    mixing = (m for m in active if _sets_weights(m) or (m.type in _MIXING and not _is_cosmetic(m, ob, keyed)))
    return ModifierStack(
        armature=armature,
        armature_modifier=skinning,
        extra_deformer=suspects[0].cause if suspects else None,
        deformer_needs_pose=may_instance or any(suspect.needs_pose for suspect in suspects),
        is_simulated=any(is_simulation(m) and m.type in ("CLOTH", "SOFT_BODY", "NODES") for m in active),
        skinning_limits=tuple(limits),
        may_instance=may_instance,
        creases_by_angle=any(map(_creases_by_angle, active)),
        mixes_weights=next(map(name_of, mixing), ""),
    )


def _causes_outside_the_stack(ob: Object, armature: Object | None, keyed: KeyedChannels) -> list[Cause[Deformer]]:
    data = ob.data
    keys = getattr(data, "shape_keys", None)
    causes = {
        Deformer.INSTANCED_COLLECTION: ob.type == "EMPTY",
        Deformer.PARENT: ob.parent is not None and ob.parent_type in ("LATTICE", "ARMATURE") and armature is None,
        Deformer.ABSOLUTE_SHAPE_KEYS: keys is not None and not keys.use_relative and bool(keyed.paths(keys)),
        Deformer.KEYED_DATA: bool(keyed.paths(data)),
        Deformer.CURVE_OBJECT: any(getattr(data, n, None) for n in ("bevel_object", "taper_object", "follow_curve")),
        Deformer.METABALLS: len(metaball_family(ob)) > 1,
        Deformer.NON_MESH_SHAPE_KEYS: ob.type != "MESH" and bool(keyed.paths(keys)),
    }
    return [Cause(kind) for kind, applies in causes.items() if applies]


def _is_animated(modifier: Modifier, ob: Object, keyed: KeyedChannels) -> bool:
    prefix = member_path("modifiers", modifier)
    return any(path.startswith(prefix) for path in keyed.paths(ob))


def _geometry_nodes(modifier: Any) -> list[Any]:
    nodes = (node for tree in node_trees(modifier.node_group) for node in tree.nodes if not node.mute)
    return [node for node in nodes if any(socket.type == "GEOMETRY" and socket.is_linked for socket in node.outputs)]


def _is_cosmetic(modifier: Any, ob: Object, keyed: KeyedChannels) -> bool:
    if modifier.type != "NODES":
        return modifier.type in _COSMETIC and not _sets_weights(modifier)
    is_keyed = _is_animated(modifier, ob, keyed) or any(map(keyed.paths, node_trees(modifier.node_group)))
    is_still = not is_keyed and not depends_on_time(modifier)
    return is_still and all(node.bl_idname in _COSMETIC_NODES for node in _geometry_nodes(modifier))


def _sets_weights(modifier: Any) -> bool:
    if modifier.type == "DATA_TRANSFER":
        return modifier.use_vert_data and "VGROUP_WEIGHTS" in modifier.data_types_verts
    return bool(modifier.type.startswith("VERTEX_WEIGHT"))


def _creases_by_angle(modifier: Any) -> bool:
    trees = node_trees(modifier.node_group) if modifier.type == "NODES" else ()
    kinds = {node.bl_idname for tree in trees for node in tree.nodes}
    return {"GeometryNodeInputMeshEdgeAngle", "GeometryNodeSetShadeSmooth"} <= kinds


def _makes_instances(modifier: Modifier) -> bool:
    words = ("Instance", "ObjectInfo", "CollectionInfo", "StringToCurves")
    return any(word in node.bl_idname for node in _geometry_nodes(modifier) for word in words)


def may_change(modifier: Any, ob: Object, keyed: KeyedChannels) -> bool:
    """Tell whether the modifier may do something else to the same mesh on another frame."""
    if modifier.type == "NODES" or depends_on_time(modifier) or _is_animated(modifier, ob, keyed):
        return True
    if "GLOBAL" in (getattr(modifier, "texture_coords", ""), getattr(modifier, "space", "")):
        return True
    pointers = (getattr(modifier, p.identifier) for p in modifier.bl_rna.properties if p.type == "POINTER")
    return any(
        isinstance(target, Object | Collection) or (isinstance(target, Texture) and bool(keyed.paths(target)))
        for target in pointers
    )
