"""What the folders that an output already has say about the open file."""

import contextlib
from collections.abc import Container, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from ..core.problem import KitbakeError, Problem, some
from ..formats.index import Index, index_paths, read_sides
from ..scene.assets import Asset, AssetRule, Library
from ..scene.choices import Choices
from ..scene.discovery.actor_names import with_export_names, with_rigs_kept
from ..scene.discovery.containers import export_names
from ..scene.discovery.find_assets import find_library
from ..scene.storage.read_choices import read_choices
from .cache.build_record import record_of
from .cache.source_file import SourceFile
from .multi_file.match_rig import has_added


def left_behind(directory: Path, folders: Mapping[str, str], blend: Path | None) -> list[Problem]:
    """Warn of the folders that `blend` has exported for assets that it no longer has.

    `folders` has the folder of each present asset. Those are not read.
    """
    present = {*folders, *export_names(read_choices(), with_exporter=True)}
    old = [
        folder.name
        for folder, index in actors_in(directory, set(folders.values()))
        if index.name not in present and SourceFile(blend, folder).is_this(index.source)
    ]
    if not old:
        return []
    cause = f"It still holds {some([f'{name}/' for name in old])} from this file, which has no such asset any more."
    remedy = "After a rename, point your game at the new folder. Delete what is no longer used."
    return [Problem("old-folder", str(directory), cause, remedy)]


def has_added_to(folder: Path, blend: Path | None) -> bool:
    """Tell whether the folder holds another file's actor, with clips or items that `blend` has added."""
    index = _index_in(folder)
    return index is not None and has_added(index, SourceFile(blend, folder))


def choices_for_adding(directory: Path, blend: Path | None, *, only_again: bool) -> Choices:
    """Return the open file's choices, with the export names that other files have given to its objects.

    Choices do not travel with a linked or appended actor. With `only_again`, only those actors count that the file has
    added to before. `directory` is an output, or one actor's folder.
    """
    own = _index_in(directory)
    actors = [(directory, own)] if own else list(actors_in(directory))
    names: dict[str, list[tuple[str, Path]]] = {}
    outfitted = set()  # Its rig has to be found for the file's last item to be removed.
    for folder, index in actors:
        source, top = SourceFile(blend, folder), (index.build or {}).get("top")
        if isinstance(top, str) and not source.is_this(index.source) and (not only_again or has_added(index, source)):
            names.setdefault(top, []).append((index.name, source.path(index.source)))
            if source.added_items(index):
                outfitted.add(top)
    return with_rigs_kept(with_export_names(read_choices(), names), outfitted)


def library_as_exported(directory: Path, blend: Path | None) -> Library:
    """Return the open file's assets, each found by the rule that its folder was exported with.

    `directory` is an output, or one actor's folder. What has no folder is found as most of the others are.
    """
    own = _index_in(directory)
    indexes = [own] if own else [index for _, index in actors_in(directory)]
    kinds: dict[str, str] = {index.name: record_of(index).stored_settings().assets for index in indexes}
    choices = choices_for_adding(directory, blend, only_again=True)
    used = sorted({"objects", *kinds.values()}, reverse=True)
    libraries = {kind: find_library(choices, AssetRule.of(kind, blend)) for kind in used}

    def exported_by(kind: str) -> list[Asset]:
        return [asset for asset in libraries[kind].assets if kinds.get(asset.name) == kind]

    found = {asset.name: asset for kind in used for asset in exported_by(kind)}
    for name, collection in export_names(choices).items():  # An inner collection can be exported by itself.
        if name not in found and kinds.get(name) == "collections":
            found |= {asset.name: asset for asset in find_library(choices, AssetRule(collection=collection)).assets}
    # A file that adds to an actor need not go by that actor's rule.
    for asset in (asset for library in libraries.values() for asset in library.assets if asset.name in kinds):
        found.setdefault(asset.name, asset)
    usual = libraries[max(used, key=lambda kind: len(exported_by(kind)))]
    covered = {ob for asset in found.values() for ob in (asset.top, *asset.further_tops)}
    found = {asset.name: asset for asset in usual.assets if asset.top not in covered} | found
    return replace(usual, assets=tuple(found[name] for name in sorted(found)))


def actors_in(directory: Path, skipped: Container[str] = ()) -> Iterator[tuple[Path, Index]]:
    """Yield each folder that has a readable index and is neither hidden nor skipped, with that index."""
    try:
        folders = sorted(directory.iterdir())
    except OSError:
        return
    for folder in folders:
        if folder.name not in skipped and not folder.name.startswith(".") and (index := _index_in(folder)):
            yield folder, index


def _index_in(folder: Path) -> Index | None:
    for path in index_paths(folder):
        with contextlib.suppress(KitbakeError):
            return read_sides(path)[0]
    return None
