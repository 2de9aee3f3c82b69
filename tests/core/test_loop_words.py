import pytest

from kitbake.core.loop_words import loop_word

LOOPS = "Idle Robot_Running walk-loop WALK.001 Jump_Idle Idle_Attacking Attack_Loop Walk_Bow WalkCycle run2"
ONCE = "Dagger_Attack PickUp RecieveHit Run_swordAttack Robot_WalkJump FireWBullet Punching Idle_HitReact door.open"
NEITHER = "Action.003 White Skyrunner Firefly Landscape spin Wave 走る"


@pytest.mark.parametrize(("names", "loops"), [(LOOPS, True), (ONCE, False), (NEITHER, None)])
def test_whole_words_decide(names, loops):
    found = {name: getattr(loop_word(name, "actor"), "loops", None) for name in names.split()}
    assert found == dict.fromkeys(names.split(), loops)


def test_the_actors_own_name_says_nothing():
    assert loop_word("FireAction", "Fire") is None
    assert loop_word("FireAction", "Rifle") == ("fire", False)
