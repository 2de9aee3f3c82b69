"""Export with Blender alone; the add-on need not be installed.

blender -b FILE.blend --python batch.py -- -o DIR [export options]
"""

import importlib
import importlib.util
import sys
from pathlib import Path


def _package() -> str:
    """Return the module name of the package around this file, whatever its folder is called, and load it if need be."""
    entry = Path(__file__).absolute().with_name("__init__.py")
    for name, module in sys.modules.copy().items():
        # The enabled add-on has registered its classes, which a second copy could not.
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and Path(file).parent.name == entry.parent.name and Path(file) == entry:
            return name
    name = "kitbake_batch" if "kitbake" in sys.modules else "kitbake"
    spec = importlib.util.spec_from_file_location(name, entry)
    if spec is None or spec.loader is None or not entry.is_file():
        sys.exit("batch.py works only in Kitbake's folder. Run it from there instead of copying it.")
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
    return name


def _run() -> None:
    bpy = sys.modules.get("bpy")
    if bpy and bpy.app.version < (4, 2):
        sys.exit(f"Kitbake needs Blender 4.2 or later, and this is {bpy.app.version_string}.")
    if "--" in sys.argv:
        words = sys.argv[sys.argv.index("--") + 1 :]
    elif bpy:
        words = []  # The words before `--` are Blender's own.
    else:
        words = sys.argv[1:]
    if words[:1] == ["--serve"]:
        importlib.import_module(f"{_package()}.exporter.jobs.worker_main").serve(*words[1:])
    importlib.import_module(f"{_package()}.cli").console(["export", *words])


if __name__ == "__main__":
    _run()
