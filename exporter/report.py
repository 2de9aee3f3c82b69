"""What an export, a listing or a verification found. Plain records that travel as JSON."""

from collections.abc import Callable
from dataclasses import dataclass

from ..core.problem import Problem
from ..formats.index import ClipMode, ItemKind

# The share of the work that is done, from 0 to 1, and what comes next.
Progress = Callable[[float, str], None]


@dataclass(frozen=True)
class ClipReport:
    name: str
    mode: ClipMode
    frames: tuple[float, float]
    rule: str = ""
    bindings: tuple[str, ...] = ()  # "datablock: action", for people.
    bytes: int = 0  # With the files of its baked items.
    error_mm: float | None = None
    worst_mesh: str = ""
    worst_frame: float | None = None
    baked: bool = False  # False where the earlier file was still right.


@dataclass(frozen=True)
class ItemReport:
    name: str
    kind: ItemKind
    why: str = ""
    rule: str = ""
    slot: str | None = None


@dataclass(frozen=True)
class AssetReport:
    name: str
    mode: ClipMode
    why: str = ""  # Why this mode.
    rule: str = ""  # Why it is an asset.
    meshes: tuple[str, ...] = ()
    clips: tuple[ClipReport, ...] = ()
    items: tuple[ItemReport, ...] = ()
    slots: tuple[str, ...] = ()
    tolerance_mm: float = 1.0
    folder: str = ""
    bytes: int = 0


@dataclass(frozen=True)
class Report:
    file: str
    assets: tuple[AssetReport, ...] = ()
    skipped: tuple[tuple[str, str], ...] = ()  # Objects that are no asset, and why.
    problems: tuple[Problem, ...] = ()

    @property
    def failed(self) -> bool:
        return any(problem.severity == "error" for problem in self.problems)


@dataclass(frozen=True)
class MeshError:
    mesh: str
    mm: float
    frame: float
    cause: str = ""
    remedy: str = ""


def in_mm(metres: float) -> float:
    return float(f"{metres * 1000:.4g}")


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
