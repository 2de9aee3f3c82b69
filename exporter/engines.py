"""The table of engines: the defaults that each gives the options, and what it cannot load."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

PLAIN = "gltf"  # The row of no engine in particular. Its defaults are those of the fields of `Settings`.


@dataclass(frozen=True, kw_only=True)
class Engine:
    """An engine is one row of the table. Its options go by the names of the fields of `Settings`."""

    label: str
    description: str
    defaults: Mapping[str, Any]
    refuses: Mapping[tuple[str, Any], str] = field(default_factory=dict)  # The reason, by an option and its value.
    cautions: Mapping[tuple[str, Any], str] = field(default_factory=dict)  # Hints, for what loads and may not play.
    takes_proxies: bool = False  # Colliders and levels of detail go along, since our code for it hides them.
    plays_only_joints: bool = False  # It plays no morph targets, and no tracks of other nodes.
    has_one_uv_set: bool = False  # A material's textures are all looked up at the same UVs.
    mirrors_nodes: bool = True  # It turns the faces of a mesh round where its node is mirrored.
    hidden_scale: float = 0.0  # The rest scale of a piece of mesh frames that does not show first.
    most_vertices: int | None = None  # In one primitive.

    def allows(self, option: str, value: Any) -> bool:
        """Tell whether the engine loads and plays what an option gives with this value."""
        return (option, value) not in (*self.refuses, *self.cautions)


def _defaults(scale: str, skeleton: str, prefer: str, rotations: str, material_tracks: str) -> dict[str, str]:
    return {
        "scale": scale,
        "skeleton": skeleton,
        "prefer": prefer,
        "rotations": rotations,
        "material_tracks": material_tracks,
    }


# A .blend stores an engine by its position, so new rows go last.
ENGINES = {
    PLAIN: Engine(
        label="glTF",
        description="Plain glTF, for any loader",
        defaults=_defaults("", "used", "frames", "short", "on"),
    ),
    "godot": Engine(
        label="Godot",
        description="Godot 4",
        defaults=_defaults("scene", "rig", "bones", "short", "off"),
        refuses={
            ("compact", True): "Godot does not import a file with KHR_mesh_quantization.",
            ("compress", True): "Godot does not import a file with EXT_meshopt_compression.",
        },
        cautions={("material_tracks", "on"): "Godot plays no material tracks."},
        hidden_scale=1e-6,  # Its import prints an error for 0.
        has_one_uv_set=True,
        takes_proxies=True,
    ),
    "web": Engine(
        label="Web",
        description="three.js and Babylon.js",
        defaults=_defaults("scene", "used", "bones", "short", "on"),
        cautions={("weights", 8): "three.js plays only four of the eight weights. Babylon.js plays all."},
        takes_proxies=True,
    ),
    "bevy": Engine(
        label="Bevy",
        description="Bevy",
        defaults=_defaults("scene", "rig", "bones", "short", "off"),
        refuses={
            ("compact", True): "Bevy does not load a file with KHR_mesh_quantization.",
            ("compress", True): "Bevy does not load a file with EXT_meshopt_compression.",
            ("material_tracks", "on"): "Bevy does not load a file with a material track.",
            ("weights", 8): "Bevy loads only four weights a vertex.",
        },
    ),
    "raylib": Engine(
        label="raylib",
        description="raylib",
        defaults=_defaults("scene", "used", "bones", "float", "off"),
        refuses={
            ("rotations", "short"): "raylib misreads rotations that are stored as shorts.",
            ("compress", True): "raylib does not decode EXT_meshopt_compression.",
            ("mode", "frames"): "raylib loads no morph targets, which mesh frames are.",
            ("weights", 8): "raylib loads only four weights a vertex.",
        },
        cautions={("material_tracks", "on"): "raylib plays no material tracks."},
        plays_only_joints=True,
        has_one_uv_set=True,
        mirrors_nodes=False,
        most_vertices=65_535,
    ),
    "unity": Engine(
        label="Unity",
        description="Unity, with FBX files beside the glTF ones",
        defaults=_defaults("scene", "rig", "bones", "short", "off"),
        has_one_uv_set=True,
        takes_proxies=True,
    ),
    "unreal": Engine(
        label="Unreal",
        description="Unreal Engine, with FBX files beside the glTF ones",
        defaults=_defaults("scene", "rig", "bones", "short", "off"),
        has_one_uv_set=True,
        takes_proxies=True,
    ),
}


def engine_named(name: str | None) -> Engine:
    """Return an engine's row, or that of plain glTF for None and for a name that only a later Kitbake knows."""
    return ENGINES.get(name or PLAIN, ENGINES[PLAIN])
