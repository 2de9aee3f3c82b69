import pytest

from kitbake.runtime import Actor
from support.puppet import build


@pytest.fixture(scope="session")
def puppet(tmp_path_factory):
    """The puppet's actor folder. Shared: build another to change it."""
    return build(tmp_path_factory.mktemp("puppet"))


@pytest.fixture
def actor(puppet):
    return Actor.load(puppet)
