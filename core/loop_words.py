"""This tells from the words of a clip's name whether it is meant to loop."""

from typing import NamedTuple

from .names import words_of

_SAYS_LOOP = "loop looped looping loopable cycle cyclic walkcycle runcycle"
_GOES_ON = (
    "idle idling walk walking run running jog jogging sprint sprinting trot trotting canter gallop galloping "
    "strafe strafing crawl crawling sneak sneaking march marching climb climbing swim swimming fly flying "
    "glide gliding hover hovering dance dancing breathe breathing sleep sleeping"
)
_HAPPENS_ONCE = (
    "attack atk strike slash stab punch kick bite smash melee combo shoot shot fire reload throw cast "
    "hit hitreact gethit hurt damage flinch stagger knockback death die dies "
    "jump land roll dodge parry pickup interact equip unequip spawn taunt once oneshot"
)
# These often only qualify a word that goes on, as in Idle_Attacking and Walk_Bow.
_MAY_HAPPEN_ONCE = (
    "attacking punching kicking shooting firing reloading throwing casting dying jumping landing rolling dodging "
    "pick draw sheathe open opening close closing block bow nod yes no thumbs"
)
# The first row that has a word of the name decides, by the last such word.
_ROWS = (
    dict.fromkeys(_SAYS_LOOP.split(), True),
    dict.fromkeys(_GOES_ON.split(), True) | dict.fromkeys(_HAPPENS_ONCE.split(), False),
    dict.fromkeys(_MAY_HAPPEN_ONCE.split(), False),
)


class LoopWord(NamedTuple):
    """A loop word is the one in a clip's name that says whether it loops."""

    word: str
    loops: bool

    def __str__(self) -> str:
        return f"its name says '{self.word}'"


def loop_word(clip: str, actor: str) -> LoopWord | None:
    """Return the word that decides, or None. The actor's own name says nothing, as in FireAction for a fire."""
    words, own = words_of(clip), words_of(actor)
    if words[: len(own)] == own and len(words) > len(own):
        words = words[len(own) :]
    return next((LoopWord(word, row[word]) for row in _ROWS for word in reversed(words) if word in row), None)
