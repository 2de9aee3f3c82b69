"""An order in which to work through a graph, found without recursion, since chains of nodes can be very long."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

Step = TypeVar("Step", bound=Hashable)


def inputs_first(last: Step, inputs_of: Callable[[Step], Iterable[Step]]) -> list[Step]:
    """Return `last` and all that leads to it, each once and after its inputs. `inputs_of` is asked once for each."""
    order = []
    seen = {last}
    stack = [(last, iter(inputs_of(last)))]
    while stack:
        step, inputs = stack[-1]
        unseen = next((each for each in inputs if each not in seen), None)
        if unseen is None:
            order.append(step)
            stack.pop()
        else:
            seen.add(unseen)
            stack.append((unseen, iter(inputs_of(unseen))))
    return order
