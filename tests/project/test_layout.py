"""The package's shape: what is shipped, and what may import what."""

import ast
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())

# From the top down. A layer imports only itself and those after it.
LAYERS = ["__init__", "batch", "cli", "ui", "operators", "player", "exporter", "scene", "runtime", "formats", "core"]
# The same order for the files and sub-packages inside a layer.
PARTS = {
    "exporter": "jobs pipeline engine_warnings earlier_folders missed_vertices verify_actor as_exported add_items "
    "add_motions export_actor adapt_files raylib_files policy make_report export_clip actor_compression sample_asset "
    "rescale multi_file cache output check fit bake plan optimize mesh skeleton traits report settings engines digest",
    "scene": "edit diagnostics read materials baking shading fingerprint staging storage discovery choices animation "
    "assets blender samples",
    "runtime": "__init__ ik crowd actor equipment lending animator playback actor_files foreign_clips "
    "mesh pose arguments",
    "formats": "__init__ inspecting converting godot fbx merging compression graph mocap gltf index index_layout "
    "conflict_markers blend_header records file_io",
}
FOR_GAMES = ["runtime", "formats", "core"]
NO_BLENDER = ["player", "exporter"]
BLENDER_MODULES = {"bpy", "bpy_extras", "bmesh", "mathutils", "addon_utils", "gpu", "blf", "io_scene_gltf2"}


def sources():
    folders = [marker.parent for marker in ROOT.glob("*/__init__.py")] + [ROOT / layer for layer in LAYERS]
    return sorted({*ROOT.glob("*.py"), *(path for folder in folders for path in folder.rglob("*.py"))})


def imports(module, text):
    """For each import in the module at this relative path: whether it is relative, and its names from the root."""
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            yield from ((False, alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = list(module.parts[: -node.level]) if node.level else []
            source = node.module.split(".") if node.module else []
            yield from ((bool(node.level), [*package, *source, alias.name]) for alias in node.names)


def forbidden_imports(module, text):
    layer, *inside = module.with_suffix("").parts
    for relative, (name, *below) in imports(module, text):
        if relative and name == layer and layer in PARTS:
            order = PARTS[layer].split()
            if below[0] not in order[order.index(inside[0]) :]:
                yield f"{name}.{below[0]}"
            continue
        if relative:
            allowed = name in LAYERS[LAYERS.index(layer) :] or (name not in LAYERS and layer not in FOR_GAMES)
        elif layer in FOR_GAMES:
            allowed = name == "numpy" or name in sys.stdlib_module_names
        else:
            # As an extension the package has another name. batch.py is run as a script, and finds it itself.
            allowed = (name != "kitbake" or layer == "batch") and not (layer in NO_BLENDER and name in BLENDER_MODULES)
        if not allowed:
            yield name


def test_imports_run_down_the_layers():
    modules = [path.relative_to(ROOT) for path in sources()]
    found = {str(module): list(forbidden_imports(module, (ROOT / module).read_bytes())) for module in modules}
    assert {module: names for module, names in found.items() if names} == {}


@pytest.mark.parametrize(
    ("module", "line", "names"),
    [
        ("scene/assets.py", "from ..core.pose import Pose", []),
        ("core/a.py", "from ..formats.index import Index", ["formats"]),
        ("runtime/pose/a.py", "from ... import core, scene", ["scene"]),
        ("formats/index.py", "def late():\n    import bpy.types", ["bpy"]),
        ("ui/a.py", "from kitbake.core import pose", ["kitbake"]),
        ("exporter/bake/a.py", "from ..plan.plan import Plan\nfrom . import b", []),
        (
            "exporter/plan/a.py",
            "from ..bake.b import c\nfrom .. import pipeline",
            ["exporter.bake", "exporter.pipeline"],
        ),
        ("exporter/pipeline.py", "import bpy", ["bpy"]),
    ],
)
def test_the_layer_check_sees_each_kind_of_import(module, line, names):
    assert list(forbidden_imports(Path(module), line)) == names


@pytest.mark.parametrize("layer", PARTS)
def test_every_part_of_a_layer_has_its_place_in_the_order(layer):
    found = {path.relative_to(ROOT / layer).parts[0].removesuffix(".py") for path in (ROOT / layer).rglob("*.py")}
    assert found - {"__init__"} == set(PARTS[layer].split()) - {"__init__"}


def test_a_sub_package_imports_nothing_by_itself():
    """The command line loads single files of them, without Blender."""
    markers = [path for path in sources() if path.name == "__init__.py" and len(path.relative_to(ROOT).parts) > 2]
    assert markers
    assert [path for path in markers if any(imports(path.relative_to(ROOT), path.read_bytes()))] == []


def test_every_package_is_listed():
    packages = {".".join(("kitbake", *path.relative_to(ROOT).parts[:-1])) for path in sources()}
    assert set(PROJECT["tool"]["setuptools"]["packages"]) == packages


def test_the_extension_has_the_same_version():
    assert tomllib.loads((ROOT / "blender_manifest.toml").read_text())["version"] == PROJECT["project"]["version"]


def test_the_mit_folders_work_alone_inside_a_game(tmp_path):
    for layer in FOR_GAMES:
        shutil.copytree(ROOT / layer, tmp_path / "game" / layer)
    script = "import sys; from game.runtime import Actor; print(sorted({'bpy', 'kitbake'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).strip() == "[]"
