"""Build the Blender extension's zip and validate it, both with Blender's own tool."""

import argparse
import importlib.util
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def extension_tool(blender: str | None) -> list[str]:
    """The tool inside the `bpy` module if there is one, else that of a Blender executable."""
    module = importlib.util.find_spec("bpy")
    if not blender and module and module.origin:
        for script in Path(module.origin).parent.glob("*/scripts/addons_core/bl_pkg/cli/blender_ext.py"):
            return [sys.executable, str(script)]
    executable = shutil.which(blender or "blender")
    if not executable:
        sys.exit("Blender was not found. Name its executable with --blender, or install the bpy module.")
    return [executable, "--factory-startup", "--command", "extension"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "dist", metavar="DIR", help="default: dist")
    parser.add_argument("--blender", metavar="PATH", help="the executable, where the bpy module is not installed")
    arguments = parser.parse_args()

    tool = extension_tool(arguments.blender)
    manifest = tomllib.loads((ROOT / "blender_manifest.toml").read_text(encoding="utf-8"))
    arguments.output.mkdir(parents=True, exist_ok=True)
    archive = arguments.output.resolve() / f"{manifest['id']}-{manifest['version']}.zip"
    for step in (["build", "--source-dir", str(ROOT), "--output-filepath", str(archive)], ["validate", str(archive)]):
        if subprocess.run([*tool, *step], stdout=sys.stderr, check=False).returncode:
            return 1
    print(archive)
    return 0


if __name__ == "__main__":
    sys.exit(main())
