"""What examples/elf.py is known to hold."""

FRAMES = {"idle": range(1, 50), "walk": range(1, 26), "run": range(1, 20), "strike": range(1, 26)}
ITEMS = {"sword": "rigid", "shield": "rigid", "tunic": "skinned", "cape": "baked"}
OBJECTS = ["body", *(f"{item}@elven" for item in ITEMS)]


def actions(clip):
    """The `actions` that make Blender play this clip."""
    return {"elven": f"elven.{clip}", **{foot: f"elven.{clip}.{foot}" for foot in ("leftFoot", "rightFoot")}}
