import pytest

from kitbake.runtime import Actor
from support.puppet import add_items_with_tracks, build


@pytest.fixture(scope="session")
def puppet(tmp_path_factory):
    """The puppet's actor folder. Shared: build another to change it."""
    return build(tmp_path_factory.mktemp("puppet"))


@pytest.fixture(scope="session")
def archery(tmp_path_factory):
    """The same, with items that have tracks."""
    return add_items_with_tracks(build(tmp_path_factory.mktemp("archery")))


@pytest.fixture
def archer(archery):
    return Actor.load(archery)


@pytest.fixture
def actor(puppet):
    return Actor.load(puppet)
