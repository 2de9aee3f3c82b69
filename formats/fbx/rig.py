"""Gives the files of a model or an item the nodes that Unity and Unreal expect.

In a file that moves, all nodes are joints under one root, and the meshes are skinned and lie beside that root. So the
model and its clips have the same joints, wherever the meshes are.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...core.arrays import Floats, Ints
from ...core.clip import TRANSFORM_PATHS, Clip, Track
from ...core.instances import placed
from ...core.model import Mesh, Model, Primitive, Skin
from ...core.names import UniqueNames, unique_name
from ...core.pose import Pose
from ...core.skeleton import Skeleton

_COLLAPSED = 1e-5  # A smaller scale hides a node.
_MICROMETRE = 1e-6
_STAND_IN = np.array([[0, 0, 0], [0.01, 0, 0], [0, 0.01, 0]])  # Importers drop a triangle with no area.


def mesh_nodes(file: Model) -> dict[str, bool]:
    """Tell for the node of each of a file's meshes whether that mesh is skinned."""
    return {file.skeleton.names[mesh.node]: mesh.skin is not None for mesh in file.meshes}


def bind_matrices(skeleton: Skeleton) -> Floats:
    """Return the (nodes, 4, 4) matrices at rest in model space, with hidden nodes at their full size."""
    rest = skeleton.rest
    return skeleton.model_matrices(replace(rest, scale=np.where(np.abs(rest.scale) < _COLLAPSED, 1, rest.scale)))


@dataclass(frozen=True, eq=False)
class Rig:
    """A rig has the joints of some FBX files. A mesh takes its node's name, so the joint that moves it has another."""

    joints: Skeleton
    joint_of: dict[str, str]  # By the name of the node in the .glb files. A skinned mesh's node has none.
    sizes: dict[str, Floats]  # The scale at rest of each mesh's node. It is in the vertices, and not on the joint.

    @staticmethod
    def of(file: Model, shared_meshes: Mapping[str, bool]) -> "Rig":
        """Return a file's rig. `shared_meshes` has the `mesh_nodes` that other files fill in the same tree."""
        skeleton, is_skinned = file.skeleton, {**shared_meshes, **mesh_nodes(file)}
        parents, names = set(skeleton.parents.tolist()), UniqueNames(skeleton.names)
        joint_of = {
            name: names.claim(f"{name}_joint") if name in is_skinned else name
            for node, name in enumerate(skeleton.names)
            if node in parents or not is_skinned.get(name)
        }
        kept = np.array([skeleton.index[name] for name in joint_of])
        above = skeleton.parents[kept]
        renumbered = np.where(above < 0, -1, np.searchsorted(kept, above))
        rest = skeleton.rest[kept]
        # Blender's importer moves a joint wrongly that rests at another scale than 1.
        sizes = {}
        for joint, name in enumerate(joint_of):
            is_leaf = name in is_skinned and skeleton.index[name] not in parents
            if is_leaf and np.abs(rest.scale[joint]).min() > _COLLAPSED:
                sizes[name], rest.scale[joint] = rest.scale[joint].copy(), 1
        if np.count_nonzero(renumbered == 0) == 1 and not rest.translation[1, 0]:
            # Blender's importer would connect hips that are straight above the root, and ignore how they move.
            rest.translation[1, 0] = _MICROMETRE
        return Rig(Skeleton(tuple(joint_of.values()), renumbered, rest), joint_of, sizes)

    def outline(self) -> tuple[object, ...]:
        """Return all that the rig holds as plain values, to be hashed."""
        rest = [getattr(self.joints.rest, part).tolist() for part in TRANSFORM_PATHS]
        return self.joint_of, self.joints.parents.tolist(), rest, [size.tolist() for size in self.sizes.values()]

    def with_meshes(self, file: Model, clips: Sequence[Clip] = ()) -> Model:
        """Return a file on these joints. A mesh without a skin gets all its weight from the joint that moves it."""
        names, binds = file.skeleton.names, bind_matrices(self.joints)
        joints = np.array([self.joints.index.get(self.joint_of.get(name, ""), 0) for name in names])
        meshes = []
        for mesh in file.meshes:
            if mesh.skin is None:
                own = joints[mesh.node]
                matrix = binds[own] * np.append(self.sizes.get(names[mesh.node], np.ones(3)), 1)
                primitives = tuple(_bound(primitive, own, matrix) for primitive in mesh.primitives)
            else:
                of_skin = joints[file.skins[mesh.skin].joints]
                primitives = tuple(_renumbered(primitive, of_skin) for primitive in mesh.primitives)
            meshes.append(replace(mesh, name=names[mesh.node], primitives=primitives))
        return self._beside_the_root(file, meshes, clips)

    def with_stand_ins(self, files: Sequence[Model]) -> Model:
        """Return the clip that some files play together, with a triangle for each mesh of the last.

        Of two tracks for one thing, that of the later file counts.
        """
        tracks = {(track.target, track.path): track for file in files for track in file.clips[0].tracks}
        stand_ins = [_stand_in(files[-1].skeleton.names[mesh.node], mesh) for mesh in files[-1].meshes]
        clip = Clip(files[0].clips[0].name, tuple(tracks.values()))
        return self._beside_the_root(Model(self.joints), stand_ins, [clip])

    def _beside_the_root(self, file: Model, meshes: Sequence[Mesh], clips: Iterable[Clip]) -> Model:
        """Return the file with these joints, and a node at the top for each mesh, by its name."""
        count = len(self.joints.names)
        # Unity leaves out a file's only top node, and then a clip's paths would not be the model's.
        names = [mesh.name for mesh in meshes] or [unique_name("meshes", self.joints.index)]
        pose = Pose.joined([self.joints.rest, Pose.identity(len(names))])
        return replace(
            file,
            skeleton=Skeleton((*self.joints.names, *names), np.append(self.joints.parents, [-1] * len(names)), pose),
            meshes=tuple(replace(mesh, node=count + number, skin=0) for number, mesh in enumerate(meshes)),
            skins=(Skin(np.arange(count), np.linalg.inv(bind_matrices(self.joints))),),
            clips=tuple(map(self._on_joints, clips)),
        )

    def _on_joints(self, clip: Clip) -> Clip:
        moves = (track for track in clip.tracks if track.path in TRANSFORM_PATHS and track.target in self.joint_of)
        others = (track for track in clip.tracks if track.path not in TRANSFORM_PATHS)
        return Clip(clip.name, (*map(self._on_joint, moves), *others))

    def _on_joint(self, track: Track) -> Track:
        is_sized = track.path == "scale" and track.target in self.sizes
        values = track.values / self.sizes[track.target] if is_sized else track.values
        return replace(track, target=self.joint_of[track.target], values=values)


def _renumbered(primitive: Primitive, joints: Ints) -> Primitive:
    return replace(primitive, joints=joints[primitive.joints])


def _bound(primitive: Primitive, joint: int, matrix: Floats) -> Primitive:
    """Return a primitive that lay in a joint's space in model space, and skinned to that joint alone."""
    count = len(primitive.positions)
    return replace(placed(primitive, matrix), joints=np.full((count, 1), joint), weights=np.ones((count, 1)))


def _stand_in(name: str, mesh: Mesh) -> Mesh:
    """Return a triangle on the root with a mesh's shapes. Each moves it, since importers drop those that do not."""
    offsets = np.tile(_STAND_IN, (len(mesh.weights), 1, 1))
    triangle = Primitive(_STAND_IN, np.array([[0, 1, 2]]), np.tile([0.0, 0, 1], (3, 1)), target_positions=offsets)
    return Mesh(name, -1, (_bound(triangle, 0, np.eye(4)),), target_names=mesh.target_names, weights=mesh.weights)
