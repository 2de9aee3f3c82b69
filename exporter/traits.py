"""What takes were measured to do. The index keeps these traits, so that an unchanged take is not played again."""

from enum import StrEnum
from typing import NamedTuple


class TraitKind(StrEnum):
    """Each kind says one thing of its subject. The values are stored in the index."""

    # Of a mesh.
    SLIDES = "slides"  # It moves apart from its armature's object.
    MORPHS = "morphs"  # It is an item's, and its shape keys leave their saved values.
    STRAYS = "strays"  # It is an item's, has no skin, and moves apart from the bone that it hangs on.
    DEFORMS = "deforms"  # More than bones and shape keys deforms it.
    STEADY = "steady"  # Something else might have deformed it, and did not.
    UNFIT = "unfit"  # Correctives were preferred to mesh frames, and did not hold the tolerance.
    # Of an item.
    BENDS = "bends"  # It does not move, or show, as one piece.
    OFF_SLOT = "off"  # It does not move with a slot. See `off_slot`.
    # Of a material.
    FADES = "fades"  # Its alpha falls below 1.
    # Of a logical node, by the text of its key.
    SCALED = "scaled"  # It is scaled unevenly, or to nothing.
    SKEWED = "skewed"  # Its axes are not square in model space.
    SHEARS = "shears"  # No translation, rotation and scale lead to it from its parent.


MOTION_KINDS = (
    *(TraitKind.SLIDES, TraitKind.MORPHS, TraitKind.STRAYS),
    *(TraitKind.BENDS, TraitKind.OFF_SLOT, TraitKind.FADES),
)
DEFORM_KINDS = (TraitKind.DEFORMS, TraitKind.STEADY, TraitKind.UNFIT)
NODE_KINDS = (TraitKind.SCALED, TraitKind.SKEWED, TraitKind.SHEARS)


class Trait(NamedTuple):
    """A trait is one thing that a take does to one subject. `str` gives the form that the index stores."""

    kind: TraitKind
    subject: str

    def __str__(self) -> str:
        return f"{self.kind}:{self.subject}"

    @staticmethod
    def parse(text: str) -> "Trait | None":
        """Return the trait that is stored as `text`, or None for a kind that this version does not know."""
        kind, _, subject = text.partition(":")
        return Trait(TraitKind(kind), subject) if kind in list(TraitKind) else None


def off_slot(item: str, slot: str) -> Trait:
    """Return the trait of an item that does not move with this slot."""
    return Trait(TraitKind.OFF_SLOT, f"{item}:{slot}")
