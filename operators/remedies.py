"""A problem's remedy can be applied with a button, where it is one of the export's options."""

from dataclasses import Field, dataclass
from typing import Any

from ..core.problem import KitbakeError, Problem, printable
from ..scene.edit import assets, clips, equipment
from ..scene.edit.overview import AssetView, ClipView, ItemView
from ..scene.edit.session import EditSession, pick
from . import state
from .base import EditOperator, OnProblem, why_no_problems
from .options import lasting_option, value_of


@dataclass(frozen=True)
class OptionRemedy:
    """This remedy sets one of the scene's export options. `value` is as the command line takes it."""

    option: Field[Any]
    value: str

    @property
    def label(self) -> str:
        """Return what its button says, with the unit after the value."""
        name, _, unit = self.option.metadata["label"].rstrip(")").partition(" (")
        return f"Set {name} to {self.value.title()} {unit}".strip()

    def is_applied(self, scene: Any) -> bool:
        """Tell whether the option has the value."""
        present = getattr(scene.kitbake, self.option.name)
        return value_of(self.option, present) == value_of(self.option, self._typed(scene))

    def apply(self, scene: Any, session: EditSession) -> None:
        """Give the option the value."""
        setattr(scene.kitbake, self.option.name, self._typed(scene))

    def _typed(self, scene: Any) -> Any:
        return type(getattr(scene.kitbake, self.option.name))(self.value)


@dataclass(frozen=True)
class ModeRemedy:
    """This remedy chooses a mode for its `targets` in the panel, since such a choice overrides the option."""

    asset: str
    targets: tuple[AssetView | ClipView | ItemView, ...]
    mode: str

    @property
    def label(self) -> str:
        """Return what its button says."""
        return f"Set {' and '.join(target.name for target in self.targets)} to {self.mode.title()}"

    def is_applied(self, scene: Any) -> bool:
        """Tell whether all targets have the mode."""
        return all(target.mode == self.mode for target in self.targets)

    def apply(self, scene: Any, session: EditSession) -> None:
        """Choose the mode for each target."""
        asset = pick(session.library.assets, self.asset, "asset")
        for target in self.targets:
            if isinstance(target, ItemView):
                equipment.change_item(session, asset, pick(asset.items, target.name, "item"), mode=self.mode)
                state.now.results.items.pop((asset.name, target.name), None)  # Its measured kind.
            elif isinstance(target, ClipView):
                clips.change(session, asset, pick(asset.takes, target.name, "clip"), mode=self.mode)
            else:
                assets.change(session, asset, mode=self.mode)


def remedy_for(problem: Problem) -> OptionRemedy | ModeRemedy | None:
    """Return the remedy that a button can apply, or None if there is none or its clip is gone."""
    if problem.setting is None:
        return None
    option, value = problem.setting
    if option != "mode":
        return OptionRemedy(lasting_option(option), value)
    for asset in state.now.overview.assets if state.now.overview else ():
        clip = next((clip for clip in asset.clips if problem.subject == f"{asset.name}.{clip.name}"), None)
        if clip or problem.subject == asset.name:
            items = tuple(item for item in asset.items if problem.object in dict(item.meshes))
            return ModeRemedy(asset.name, items or ((asset, clip) if clip and clip.mode else (asset,)), value)
    return None


class KITBAKE_OT_apply_remedy(OnProblem, EditOperator):
    """Change the setting as the problem's remedy says. It takes effect with the next export"""

    bl_idname = "kitbake.apply_remedy"
    bl_label = "Apply Remedy"

    @classmethod
    def why_not(cls, context: Any) -> str:
        return why_no_problems() or super().why_not(context)

    def edit(self, context: Any, session: EditSession) -> None:
        problem = self.find_problem()
        if not state.is_shown():
            state.refresh()
        remedy = remedy_for(problem)
        if remedy is None:
            raise KitbakeError("cannot-choose", problem.subject, "No setting can be changed for it.", problem.remedy)
        remedy.apply(context.scene, session)
        state.redraw()
        self.report({"INFO"}, f"{printable(remedy.label)}. Export again to see the result")


CLASSES = (KITBAKE_OT_apply_remedy,)
