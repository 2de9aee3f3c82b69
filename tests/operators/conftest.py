import pytest

import kitbake


@pytest.fixture
def addon(empty_scene):
    kitbake.register()
    yield
    kitbake.unregister()


@pytest.fixture
def rig(addon):
    from support.panel import add_actor

    return add_actor()
