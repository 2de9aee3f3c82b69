"""Progress through an export."""

from .report import Progress


class Meter:
    def __init__(self, progress: Progress | None, steps: int) -> None:
        self._progress, self._steps = progress, max(steps, 1)
        self._done = self._end = 0
        self._asset = ""

    def begin(self, asset: str, steps: int) -> None:
        self._done, self._end, self._asset = self._end, self._end + steps, asset
        self.say("")

    def advance(self, steps: int = 1) -> None:
        self._done = min(self._done + steps, self._end)

    def say(self, doing: str) -> None:
        if self._progress:
            self._progress(self._done / self._steps, f"{self._asset}.{doing}" if doing else self._asset)
