"""What an export, a listing or a verification found. The records' fields are the keys of the `--json` report."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from ..core.problem import Problem
from ..formats.index import ClipMode, Index, ItemEntry, ItemKind

# The share of the work that is done, from 0 to 1, and what comes next.
Progress = Callable[[float, str], None]


@dataclass(frozen=True)
class ClipReport:
    """A clip report tells of one clip. Its `frames` and `worst_frame` are Blender's frame numbers."""

    name: str
    mode: ClipMode
    frames: tuple[float, float]
    rule: str = ""
    bindings: tuple[str, ...] = ()  # Each as "datablock: action".
    bytes: int = 0  # With the files of its baked items.
    error_mm: float | None = None
    worst_mesh: str = ""
    worst_frame: float | None = None
    baked: bool = False  # False where the earlier file was still right.
    loop: bool = False
    loop_why: str = ""


@dataclass(frozen=True)
class ItemReport:
    """An item report tells of one item: `why` it has its kind, and by which `rule` it is an item."""

    name: str
    kind: ItemKind
    why: str = ""
    rule: str = ""
    slot: str | None = None
    added: bool = False  # The report's file has added it to another file's actor.
    error_mm: float | None = None  # Of an added one. The clips have that of the others.


@dataclass(frozen=True)
class AssetReport:
    """An asset report tells of one asset, with its clips and items."""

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
    correctives: int = 0  # Of all its meshes.
    corrective_bytes: int = 0  # The memory that they take in an engine.
    unrendered: tuple[str, ...] = ()  # The colliders and levels of detail that Blender does not render, the items' too.


@dataclass(frozen=True)
class Report:
    """A report tells of one .blend file."""

    file: str
    assets: tuple[AssetReport, ...] = ()
    skipped: tuple[tuple[str, str], ...] = ()  # Objects that are no asset, and why.
    problems: tuple[Problem, ...] = ()
    hints: tuple[str, ...] = ()  # Options that may suit the file better. Nothing is wrong.

    @property
    def failed(self) -> bool:
        """Tell whether any problem is an error."""
        return any(problem.severity == "error" for problem in self.problems)


@dataclass(frozen=True)
class MeshError:
    """A mesh error is a mesh's largest distance from Blender in a clip. Past the tolerance it has a cause.

    The fields are stored in the index.
    """

    mesh: str
    mm: float
    frame: float
    cause: str = ""
    remedy: str = ""
    setting: tuple[str, str] | None = None  # As a problem's.


def with_correctives(report: AssetReport, index: Index) -> AssetReport:
    """Return the report with what the index says of the actor's correctives."""
    holders: list[Index | ItemEntry] = [index, *index.items.values()]
    count = sum(len(names) for holder in holders for names in (holder.correctives or {}).values())
    return replace(report, correctives=count, corrective_bytes=sum(holder.corrective_bytes or 0 for holder in holders))


def in_mm(metres: float) -> float:
    """Return a distance in millimetres, to four digits."""
    return float(f"{metres * 1000:.4g}")


class Meter:
    """A meter turns the steps that an export has done into calls of `progress`."""

    def __init__(self, progress: Progress | None, steps: int) -> None:
        self._progress = progress
        self._steps = max(steps, 1)
        self._done = 0
        self._end = 0  # Where the asset's steps end.
        self._asset = ""

    def begin(self, asset: str, steps: int) -> None:
        """Start on an asset that takes this many steps, counting all of the one before as done."""
        self._done = self._end
        self._end += steps
        self._asset = asset
        self.say("")

    def advance(self) -> None:
        """Count one step of the asset as done."""
        self._done = min(self._done + 1, self._end)

    def say(self, doing: str) -> None:
        """Report the progress, and what comes next for the asset."""
        if self._progress:
            self._progress(self._done / self._steps, f"{self._asset}.{doing}" if doing else self._asset)
