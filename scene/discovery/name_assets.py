"""Assets get the names that they are exported under here."""

from ...core.names import unique_name
from ...core.problem import Problem
from ..blender.text import name_of
from .groups import AssetGroup


def name_groups(groups: list[AssetGroup]) -> None:
    """Give each group its chosen name, and sort them by name. Of those that want one name, all but one get a number.

    The names that they had become aliases.
    """
    wanted = set(map(_wanted_name, groups))
    given = set()
    for group in sorted(groups, key=_naming_order):
        name = _wanted_name(group)
        if name in given:
            cause = f"Another asset is called '{name}' too, so this one got a number."
            remedy = "Rename one of them, or give it an export name in the panel."
            name = unique_name(name, wanted)
            wanted.add(name)
            group.problems.append(Problem("asset-name-taken", name, cause, remedy, object=name_of(group.top)))
        given.add(name)
        group.aliases = list(dict.fromkeys(group.names))
        group.name = name
    groups.sort(key=lambda group: group.name)


def _wanted_name(group: AssetGroup) -> str:
    return (group.choice.name or "").strip() or group.name


def _naming_order(group: AssetGroup) -> tuple[bool, bool]:
    """Return a sort key that puts typed names first, and then those of containers. A switch changes no name."""
    return not group.choice.name, not group.parts
