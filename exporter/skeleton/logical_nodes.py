"""The things that get a place in the node tree, and the keys that name them from one export to the next."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, cast

from ...scene.samples import ObjectOrBone, RestState

# An `own` node is a joint that serves one mesh alone, where the mesh hides or moves apart from its armature. An `item`
# node is the root of a rigid item that keeps its nodes.
NodeKind = Literal["root", "object", "bone", "mesh", "own", "slot", "item"]


class NodeKey(NamedTuple):
    """A key names a logical node by what it stands for in Blender. `str` gives the form that the index stores."""

    kind: NodeKind
    subject: str = ""

    def __str__(self) -> str:
        return f"{self.kind}:{self.subject}"

    @staticmethod
    def parse(text: str) -> "NodeKey":
        """Return the key that is stored as `text`."""
        kind, _, subject = text.partition(":")
        return NodeKey(cast(NodeKind, kind), subject)


ROOT = NodeKey("root")


@dataclass(frozen=True)
class LogicalNode:
    """A logical node has one whole transform. In the files it is one glTF node, or up to three where it is sheared."""

    key: NodeKey
    name: str  # What its node is called, unless that name is taken.
    parent: int  # Parents come first, and the root has -1.
    item: str | None = None  # The item whose files alone have it. Such nodes come after the shared ones.

    @property
    def kind(self) -> NodeKind:
        """Return what sort of thing the node stands for."""
        return self.key.kind


def bone_key(rest: RestState, bone: ObjectOrBone) -> NodeKey:
    """Return a bone's key. It leaves out the first armature's name, so that it holds in other files with the rig."""
    return NodeKey("bone", bone.bone if bone.object == rest.main_object else f"{bone.object}:{bone.bone}")
