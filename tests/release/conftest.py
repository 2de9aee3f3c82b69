import shutil
from pathlib import Path

import pytest

import kitbake

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.json"))


@pytest.fixture(scope="session", params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    """Give the folder of each release in turn. Tests only read it."""
    return request.param


@pytest.fixture
def stored(release, tmp_path):
    """Give a copy of the release's files, with the add-on registered."""
    kitbake.register()
    yield shutil.copytree(release, tmp_path / "stored")
    kitbake.unregister()
