import pytest


@pytest.fixture
def rig(addon):
    from support.panel import add_actor

    return add_actor()
