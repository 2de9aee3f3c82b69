"""The export's options, defined once. The operator, the panel and the command line derive theirs from these."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from fnmatch import fnmatchcase
from typing import Any, Literal

from ..core.problem import KitbakeError
from .engines import ENGINES, PLAIN, engine_named

_LEAST_SCALE = 1e-6


def _option(default: Any, label: str, description: str, **more: Any) -> Any:
    """Return a field with what the panel and the command need to offer it.

    `more` may hold `choices` (value to description) with their `labels`, `minimum`, `maximum`, `metavar`, an empty
    field's `placeholder` and `shown_default`, and `per_run` for options that say what to do this once.
    """
    return field(default=default, metadata={"label": label, "description": description, **more})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Settings are the options of one export. A value that is not allowed raises KitbakeError.

    They hold the values that will be used. `Settings.of` makes them from the options that a user has given.
    """

    engine: str = _option(
        PLAIN,
        "Engine",
        "What the files are for, which sets the defaults of other options",
        choices={name: engine.description for name, engine in ENGINES.items()},
        labels={name: engine.label for name, engine in ENGINES.items()},
    )
    assets: Literal["objects", "collections", "file"] = _option(
        "objects",
        "Assets",
        "What makes one asset",
        choices={
            "objects": "Each top-level object, with all that belongs to it",
            "collections": "Each top-level collection, and each object that is in none",
            "file": "The whole file",
        },
    )
    mode: Literal["auto", "bones", "frames"] = _option(
        "auto",
        "Mode",
        "How motion is stored",
        choices={
            "auto": "Bones, unless something else deforms the model",
            "bones": "Tracks for joints, objects and shape keys",
            "frames": "The finished mesh on every frame",
        },
    )
    prefer: Literal["frames", "bones"] = _option(
        "frames",
        "Prefer",
        "What the mode auto does with cloth, and with other meshes that more than bones deforms",
        choices={"frames": "Mesh frames", "bones": "Bones and correctives, wherever those hold the tolerance"},
    )
    skeleton: Literal["used", "rig"] = _option(
        "used",
        "Skeleton",
        "Which bones become joints",
        choices={
            "used": "Those that move something, and further nodes where the clips need them",
            "rig": "The armature's deforming bones, so that characters on one rig share clips and outfits",
        },
    )
    tolerance: float = _option(
        1.0,
        "Tolerance (mm)",
        "How far a vertex may be from where Blender shows it, in mm; less for assets under a metre",
        minimum=0.001,
        maximum=1000.0,
        metavar="MM",
    )
    correctives: float = _option(
        32.0,
        "Correctives (MB)",
        "The memory that an actor's correctives may take in an engine, in MB; 0 turns the fit off",
        minimum=0.0,
        maximum=4000.0,
        metavar="MB",
    )
    origin: Literal["asset", "world"] = _option(
        "asset",
        "Origin",
        "What becomes the origin of the files",
        choices={"asset": "Where the asset stands in the file", "world": "The origin of the scene"},
    )
    scale: str = _option(
        "",
        "Scale",
        "The metres in one Blender unit: a number, or 'scene' for the scene's Unit Scale",
        metavar="FACTOR|scene",
        placeholder="1, or scene",
        shown_default="1",
    )
    root_motion: bool = _option(False, "Root Motion", "Move ground travel and turning from the hips to the root")
    in_place: bool = _option(False, "In Place", "Take ground travel and turning out, and note them in the index")
    rotations: Literal["short", "float"] = _option(
        "short",
        "Rotations",
        "How the keys of rotations are stored",
        choices={"short": "As 16-bit integers, wherever those hold the tolerance", "float": "Always as floats"},
    )
    material_tracks: Literal["on", "off"] = _option(
        "on",
        "Material Tracks",
        "Whether clips animate materials",
        choices={"on": "They do, with KHR_animation_pointer", "off": "Materials stay as they are at rest"},
    )
    bake: Literal["auto", "off"] = _option(
        "auto",
        "Bake Materials",
        "What becomes of an input of a material that glTF cannot hold",
        choices={"auto": "Cycles bakes it to a texture", "off": "It gets a plain value or image, and a warning"},
    )
    bake_size: int = _option(
        0,
        "Bake Size",
        "The pixels a side of a baked texture; 0 follows its images and its mesh",
        minimum=0,
        maximum=8192,
        metavar="PIXELS",
    )
    max_texture: int = _option(
        0,
        "Max Texture",
        "The pixels a side that larger images are scaled down to; 0 leaves them as they are",
        minimum=0,
        maximum=65536,
        metavar="PIXELS",
    )
    attribute: tuple[str, ...] = _option(
        (),
        "Attributes",
        "Keep this colour layer, other attribute or vertex group for the game's own shaders",
        metavar="NAME",
    )
    compact: bool = _option(False, "Compact", "Quantize meshes; loaders then need KHR_mesh_quantization")
    compress: bool = _option(
        False, "Compress", "Compress meshes and keys within the tolerance; loaders then need EXT_meshopt_compression"
    )
    weights: int = _option(
        4, "Weights", "Bones a vertex", choices={4: "Every engine plays four", 8: "Some engines play eight"}
    )
    pre_roll: int = _option(
        0, "Pre-roll", "Frames that a simulation settles before each clip", minimum=0, maximum=10_000, metavar="FRAMES"
    )
    blend_seam: int = _option(
        0,
        "Blend Seam",
        "Last frames over which a looping clip's simulation is blended into its start",
        minimum=0,
        maximum=10_000,
        metavar="FRAMES",
    )
    shared_textures: bool = _option(
        False, "Shared Textures", "Store a texture that several of an actor's files use once, beside them"
    )
    merged: bool = _option(False, "Merged File", "Also write the model and all its clips as one file")
    only: tuple[str, ...] = _option(
        (), "Only", "Export only the assets or clips (asset.clip) that match this pattern", metavar="GLOB", per_run=True
    )
    force: bool = _option(False, "Force", "Bake unchanged clips and textures again", per_run=True)
    add: bool = _option(False, "Add", "Add this file's clips and items to an actor from another .blend", per_run=True)
    replace: bool = _option(False, "Replace", "Replace an actor that was exported from another .blend", per_run=True)

    @classmethod
    def of(cls, **given: Any) -> "Settings":
        """Return the settings with these options, and with their engine's defaults for the others.

        An empty scale counts as not given.
        """
        engine = engine_named(given.get("engine"))  # An unknown one is refused with the rest.
        if not given.get("scale", "").strip():
            given.pop("scale", None)
        return cls(**{**engine.defaults, **given})

    def __post_init__(self) -> None:
        for option in fields(self):
            value, rules = getattr(self, option.name), option.metadata
            if "choices" in rules and value not in rules["choices"]:
                remedy = f"Use one of {', '.join(map(str, rules['choices']))}."
                raise KitbakeError("bad-option", option.name, f"{value!r} is not known.", remedy)
            if "minimum" in rules and not (math.isfinite(value) and rules["minimum"] <= value <= rules["maximum"]):
                remedy = f"Use {rules['minimum']:g} to {rules['maximum']:g}."
                raise KitbakeError("bad-option", option.name, f"{value} is out of range.", remedy)
        if not _LEAST_SCALE <= self.scale_factor(1.0) <= 1 / _LEAST_SCALE:
            remedy = f"Use 'scene', or a number from {_LEAST_SCALE:f} to {1 / _LEAST_SCALE:.0f}, such as 0.01."
            raise KitbakeError("bad-option", "scale", f"{self.scale!r} is no scale.", remedy)
        if self.add and self.replace:
            raise KitbakeError("bad-option", "add", "It contradicts replace.", "Use one of the two.")
        engine = ENGINES[self.engine]
        for (name, value), reason in engine.refuses.items():
            if getattr(self, name) == value:
                default = engine.defaults.get(name, getattr(Settings, name))
                change = "Leave it off" if default is False else f"Set it to {default}"
                raise KitbakeError("bad-option", name, reason, f"{change}, or export for another engine.")

    def for_engine_of(self, other: "Settings") -> "Settings":
        """Return the settings with the other's engine, and with its values of all that an engine has defaults for."""
        return replace(self, engine=other.engine, **{name: getattr(other, name) for name in ENGINES[PLAIN].defaults})

    def scale_factor(self, unit_scale: float) -> float:
        """Return the metres in one Blender unit, for a scene with this Unit Scale."""
        text = self.scale.strip().lower() or "1"
        try:
            return unit_scale if text == "scene" else float(text)
        except ValueError:
            return math.nan


def lines_of(text: str) -> tuple[str, ...]:
    """Return the values of an option that may be repeated, which Blender's properties hold as lines of text."""
    return tuple(filter(None, text.splitlines()))


def matches(name: str, patterns: Iterable[str]) -> bool:
    """Tell whether a pattern of `Settings.only` matches an asset's name, or a clip's as `asset.clip`."""
    return any(pattern == name or fnmatchcase(name, pattern) for pattern in patterns)
