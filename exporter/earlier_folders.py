"""What the folders that an output already has say about the open file."""

import contextlib
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from ..core.problem import KitbakeError, Problem, some
from ..formats.index import Index, index_paths, read_sides
from ..scene.assets import Asset, AssetRule, Library
from ..scene.choices import Choices
from ..scene.discovery.actor_names import with_export_names, with_rigs_kept
from ..scene.discovery.containers import export_names
from ..scene.discovery.find_assets import find_library
from ..scene.discovery.proxies import is_proxy
from ..scene.storage.read_choices import read_choices
from .cache.build_record import record_of
from .cache.source_file import SourceFile
from .engines import engine_named
from .multi_file.match_rig import has_added
from .settings import Settings


def rule_of(settings: Settings, blend: Path | None, collection: str = "") -> AssetRule:
    """Return the rule by which these settings find the assets of a .blend."""
    return AssetRule.of(settings.assets, blend, collection, takes_proxies=engine_named(settings.engine).takes_proxies)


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


def _choices_for_adding(actors: Iterable[tuple[Path, Index]], blend: Path | None, *, only_again: bool) -> Choices:
    """Return the open file's choices, with the export names that other files have given to its objects.

    Choices do not travel with a linked or appended actor. With `only_again`, only those actors count that the file has
    added to before. Each of the `actors` is a folder with its index.
    """
    names: dict[str, list[tuple[str, Path]]] = {}
    outfitted = set()  # Its rig has to be found for the file's last item to be removed.
    for folder, index in actors:
        source, top = SourceFile(blend, folder), (index.build or {}).get("top")
        if isinstance(top, str) and _may_add_to(index, source, only_again=only_again):
            names.setdefault(top, []).append((index.name, source.path(index.source)))
            if source.added_items(index):
                outfitted.add(top)
    return with_rigs_kept(with_export_names(read_choices(), names), outfitted)


def library_for_adding(directory: Path, blend: Path | None, rule: AssetRule, *, only_again: bool) -> Library:
    """Return the open file's assets. One that is another file's actor takes proxies along if that actor's engine does.

    With `only_again`, only those actors count that the file has added to before.
    """
    actors = list(actors_in(directory))
    choices = _choices_for_adding(_own_actor(directory) or actors, blend, only_again=only_again)
    library, other_way = find_library(choices, rule), set()
    for folder, index in actors:
        differs = engine_named(index.engine).takes_proxies != rule.takes_proxies
        if differs and _may_add_to(index, SourceFile(blend, folder), only_again=only_again):
            other_way.add(index.name)
    if other_way.isdisjoint(asset.name for asset in library.assets):
        return library
    other = find_library(choices, replace(rule, takes_proxies=not rule.takes_proxies))
    return _with_assets(library, {asset.name: asset for asset in other.assets if asset.name in other_way})


def library_as_exported(directory: Path, blend: Path | None) -> Library:
    """Return the open file's assets, each found by the rule that its folder was exported with.

    `directory` is an output, or one actor's folder. What has no folder is found as most of the others are.
    """
    actors = _own_actor(directory) or list(actors_in(directory))
    rules = {index.name: rule_of(record_of(index).stored_settings(), blend) for _, index in actors}
    choices = _choices_for_adding(actors, blend, only_again=True)
    by_objects = (replace(rule, kind="objects") for rule in rules.values() or [rule_of(Settings(), blend)])
    used = sorted({*by_objects, *rules.values()}, key=lambda rule: (rule.kind, rule.takes_proxies), reverse=True)
    libraries = {rule: find_library(choices, rule) for rule in used}

    def exported_by(rule: AssetRule) -> list[Asset]:
        return [asset for asset in libraries[rule].assets if rules.get(asset.name) == rule]

    found = {asset.name: asset for rule in used for asset in exported_by(rule)}
    for name, collection in export_names(choices).items():  # An inner collection can be exported by itself.
        if name not in found and name in rules and rules[name].kind == "collections":
            alone = find_library(choices, replace(rules[name], collection=collection))
            found |= {asset.name: asset for asset in alone.assets}
    # A file that adds to an actor need not go by that actor's rule.
    for asset in (asset for library in libraries.values() for asset in library.assets if asset.name in rules):
        found.setdefault(asset.name, asset)
    return _with_assets(libraries[max(used, key=lambda rule: len(exported_by(rule)))], found)


def _with_assets(library: Library, found: Mapping[str, Asset]) -> Library:
    """Return the library with assets that another rule has found, in place of those that they contain."""
    covered = {ob for asset in found.values() for ob in (asset.top, *asset.further_tops)}
    parts = {ob for asset in found.values() for ob in (*asset.meshes, *(ob for i in asset.items for ob in i.meshes))}
    others = (asset for asset in library.assets if asset.top not in covered)
    assets = {asset.name: asset for asset in others if not (is_proxy(asset.top) and asset.top in parts)} | dict(found)
    return replace(library, assets=tuple(assets[name] for name in sorted(assets)))


def _may_add_to(index: Index, source: SourceFile, *, only_again: bool) -> bool:
    return not source.is_this(index.source) and (not only_again or has_added(index, source))


def actors_in(directory: Path, skipped: Container[str] = ()) -> Iterator[tuple[Path, Index]]:
    """Yield each folder that has a readable index and is neither hidden nor skipped, with that index."""
    try:
        folders = sorted(directory.iterdir())
    except OSError:
        return
    for folder in folders:
        if folder.name not in skipped and not folder.name.startswith(".") and (index := _index_in(folder)):
            yield folder, index


def _own_actor(directory: Path) -> list[tuple[Path, Index]]:
    """Return the directory with its index if it is one actor's folder, and else nothing."""
    index = _index_in(directory)
    return [(directory, index)] if index else []


def _index_in(folder: Path) -> Index | None:
    for path in index_paths(folder):
        with contextlib.suppress(KitbakeError):
            return read_sides(path)[0]
    return None
