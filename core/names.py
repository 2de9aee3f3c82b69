"""This splits names into words, and makes them unique by numbering them."""

import itertools
import re
from collections.abc import Callable, Container, Hashable, Iterable, Iterator

CORRECTIVE = re.compile(r"corrective_\d+_[0-9a-f]{6}")  # The name of a morph target that an export has added.


def words_of(name: str) -> list[str]:
    """Return a name's words in small letters. All but letters part them, and so do capitals, as in IKFootL."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return re.findall(r"[^\W\d_]+", parted.casefold())


def numbered(name: str) -> Iterator[str]:
    """Yield `name`, then `name_2`, `name_3` and so on without end."""
    yield name
    yield from (f"{name}_{number}" for number in itertools.count(2))


def unique_name(name: str, taken: Container[str]) -> str:
    """Return the first of `numbered(name)` that is not taken."""
    return next(candidate for candidate in numbered(name) if candidate not in taken)


class UniqueNames:
    """This hands out each name once, in constant time however often it is asked for.

    Two names clash when `key` gives the same for both. A repeat is numbered from `first_number` on.
    """

    def __init__(
        self, taken: Iterable[str] = (), *, key: Callable[[str], Hashable] = str, first_number: int = 2
    ) -> None:
        self._key, self._first_number = key, first_number
        self._taken = set(map(key, taken))
        self._next_numbers: dict[Hashable, int] = {}

    @property
    def has_numbered(self) -> bool:
        """Tell whether some claim found its name taken."""
        return bool(self._next_numbers)

    def claim(self, stem: str, suffix: str = "") -> str:
        """Take `stem + suffix` if it is free, else the same with a number before the suffix, and return it."""
        name = stem + suffix
        wanted = self._key(name)
        while self._key(name) in self._taken:
            number = self._next_numbers.get(wanted, self._first_number)
            self._next_numbers[wanted] = number + 1
            name = f"{stem}_{number}{suffix}"
        self._taken.add(self._key(name))
        return name
