"""An update of Kitbake bakes everything again, whichever of its files changed."""

import json
import os
import shutil
from pathlib import Path

import pytest

import kitbake as package
from support.commands import kitbake, save_rig

pytestmark = pytest.mark.once


def test_a_change_in_a_sub_package_bakes_again(tmp_path):
    root, copy = Path(package.__file__).parent, tmp_path / "site" / "kitbake"
    for marker in root.glob("*/__init__.py"):
        shutil.copytree(marker.parent, copy / marker.parent.name)
    for module in root.glob("*.py"):
        shutil.copy(module, copy)
    nested = copy / "exporter" / "further" / "step.py"
    nested.parent.mkdir()
    blend, environment = save_rig(tmp_path / "rig.blend"), {**os.environ, "PYTHONPATH": str(copy.parent)}

    def is_baked_with(code):
        nested.write_text(code)
        done = kitbake("export", blend, "-o", "out", "--json", cwd=tmp_path, env=environment)
        return json.loads(done.stdout)["files"][0]["assets"][0]["clips"][0]["baked"]

    assert [is_baked_with(code) for code in ("LIMIT = 1", "LIMIT = 1", "LIMIT = 2")] == [True, False, True]
