"""The options that the panel has saved in the open file become settings here."""

from collections.abc import Container
from dataclasses import Field, fields
from typing import Any

from ...core.problem import KitbakeError
from ...scene.storage.saved_options import stored_options
from ..settings import Settings, lines_of


def with_saved_options(settings: Settings, overrides: Container[str]) -> Settings:
    """Return the settings with the open file's options, but for those named in `overrides`.

    An option that is in neither takes its default from the engine that results.

    Raises KitbakeError for a saved value that is not allowed.
    """
    stored = stored_options()
    kept = [option.name for option in fields(Settings) if option.name in overrides or option.metadata.get("per_run")]
    saved = [option for option in fields(Settings) if option.name in stored and option.name not in kept]
    given = {name: getattr(settings, name) for name in kept}
    try:
        return Settings.of(**given, **{option.name: _value(option, stored[option.name]) for option in saved})
    except KitbakeError as error:
        problem = error.problem
        cause = f"As saved in the Kitbake panel: {problem.cause}"
        raise KitbakeError("bad-option", problem.subject, cause, problem.remedy) from None


def _value(option: Field[Any], stored: Any) -> Any:
    choices = list(option.metadata.get("choices", ()))
    if choices and stored in range(len(choices)):
        return choices[int(stored)]
    kind: Any = type(option.default)
    if kind is tuple and isinstance(stored, str):
        return lines_of(stored)
    if not choices and isinstance(stored, str if kind is str else int | float):
        # Blender holds 32 bits: 0.1 there must be the command line's 0.1.
        return float(f"{stored:.6g}") if kind is float else kind(stored)
    remedy = "Choose it again in the panel, give it on the command line, or update Kitbake."
    raise KitbakeError("bad-option", option.name, "This Kitbake does not know its value.", remedy)
