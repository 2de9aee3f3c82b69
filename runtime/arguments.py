"""This checks the names and numbers that a game passes in."""

import math
from collections.abc import Iterable
from difflib import get_close_matches

from ..core.problem import KitbakeError


def unknown(kind: str, name: object, known: Iterable[str]) -> KitbakeError:
    """Return the error for an unknown name, which lists the known ones and suggests the nearest."""
    names = list(known)
    nearest = "".join(f"Did you mean '{match}'? " for match in get_close_matches(str(name), names, 1))
    remedy = f"{nearest}The {kind}s are: {', '.join(names)}." if names else f"There are no {kind}s."
    return KitbakeError("unknown-name", str(name), f"There is no such {kind}.", remedy)


def number(name: str, value: float, lowest: float = -math.inf, highest: float = math.inf) -> float:
    """Return the argument `name` as a float. Raise KitbakeError unless it is finite and within the bounds."""
    try:
        if math.isfinite(value) and lowest <= value <= highest:
            return float(value)
    except (TypeError, OverflowError):
        pass
    if lowest == -math.inf:
        bounds = ""
    elif highest == math.inf:
        bounds = f" of {lowest:g} or more"
    else:
        bounds = f" from {lowest:g} to {highest:g}"
    remedy = f"Give a finite number{bounds}."
    raise KitbakeError("bad-argument", name, f"It is {value!r}.", remedy)
