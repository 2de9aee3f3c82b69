"""Turns a plan or an index into what people are told about an asset."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from ..core.problem import Problem, some
from ..formats.index import ClipMode, Index
from ..scene.assets import Asset, Binding, Take
from ..scene.blender.dependencies import animation_of
from ..scene.blender.text import name_of
from .bake.loops import Looping
from .cache.build_record import BuildRecord, ImageRecord
from .plan.plan import Plan
from .report import AssetReport, ClipReport, ItemReport, MeshError, in_mm, with_correctives


def planned_report(asset: Asset, plan: Plan, loopings: Mapping[str, Looping]) -> AssetReport:
    """Report what an export would write."""
    rules = {item.name: item.rule for item in asset.items}
    takes = (take for take in asset.takes if take.name in plan.clip_modes)
    return AssetReport(
        asset.name,
        plan.mode,
        plan.why,
        asset.rule,
        meshes=tuple(map(name_of, asset.meshes)),
        clips=tuple(_clip(take, plan.clip_modes[take.name], loopings[take.name]) for take in takes),
        items=tuple(ItemReport(name, item.kind, item.why, rules[name], item.slot) for name, item in plan.items.items()),
        slots=tuple(plan.tree.shared.slots()),
        tolerance_mm=in_mm(plan.tolerance),
        unrendered=asset.unrendered,
    )


def written_report(
    asset: Asset,
    folder: Path,
    index: Index,
    record: BuildRecord,
    clips: Container[str],
    *,
    baked: Container[str] = (),
    added: Container[str] = (),
) -> AssetReport:
    """Report what the folder holds, with these of its clips. The open file has `added` items to it."""
    sizes = {name: _size(folder / name) for name in index.files()}
    reports = []
    for take in (take for take in asset.takes if take.name in clips and take.name in index.clips):
        entry = index.clips[take.name]
        size = sum(sizes[name] for name in index.files_of(take.name))
        report = _clip(take, entry.mode, Looping(entry.loop, entry.loop_why or ""))
        report = replace(report, frames=entry.frames, bytes=size, baked=take.name in baked)
        reports.append(with_error(report, record.of(take.name).misses))
    rules = {item.name: item.rule for item in asset.items}
    errors = {name: item.error_mm for name, item in (record.items or {}).items() if name in added}
    items = index.items.items()
    written = AssetReport(
        asset.name,
        index.mode,
        index.why or "",
        asset.rule,
        meshes=tuple(map(name_of, asset.meshes)),
        clips=tuple(reports),
        items=tuple(
            ItemReport(name, item.kind, item.why or "", rules.get(name, ""), item.slot, name in added, errors.get(name))
            for name, item in items
        ),
        slots=tuple(index.slots),
        tolerance_mm=index.tolerance_mm,
        folder=str(folder),
        bytes=sum(sizes.values()),
        unrendered=asset.unrendered,
    )
    return with_correctives(written, index)


def with_error(report: ClipReport, errors: Sequence[MeshError]) -> ClipReport:
    """Return the report with the first of the errors, which is the worst, or as not measured if there is none."""
    if not errors:
        return replace(report, error_mm=None)
    return replace(report, error_mm=errors[0].mm, worst_mesh=errors[0].mesh, worst_frame=errors[0].frame)


def tolerance_problems(asset: str, errors: Mapping[str, Iterable[MeshError]]) -> list[Problem]:
    """Return one warning for each cause among the clips' errors, which names every mesh and clip that has it."""
    groups: dict[tuple[str, str], list[tuple[MeshError, str]]] = {}
    for clip, of_clip in errors.items():
        for error in (error for error in of_clip if error.cause):
            groups.setdefault((error.cause, error.remedy), []).append((error, clip))
    problems = []
    for (cause, remedy), found in groups.items():
        found.sort(key=lambda pair: -pair[0].mm)
        worst, clip = found[0]
        text = f"'{worst.mesh}' is {_mm(worst.mm)} from Blender on frame {worst.frame:g}, because of {cause}."
        if meshes := _others((f"'{error.mesh}'", error.mm) for error, _ in found):
            verb = "are" if len({error.mesh for error, _ in found}) > 2 else "is"
            text += f" So {verb} {meshes}."
        if clips := _others((name, error.mm) for error, name in found):
            text += f" Also in {clips}."
        problem = Problem("past-tolerance", f"{asset}.{clip}", text, remedy)
        problems.append(replace(problem, object=worst.mesh, frame=worst.frame, setting=worst.setting))
    return problems


def _others(ranked: Iterable[tuple[str, float]]) -> str:
    """List all names but the first, each with its first distance. Neighbours that read alike share it."""
    largest: dict[str, str] = {}
    for name, distance in ranked:
        largest.setdefault(name, _mm(distance))
    runs = groupby(list(largest)[1:], largest.__getitem__)
    return ", ".join(f"{', '.join(names)} ({distance})" for distance, names in runs)


def _mm(distance: float) -> str:
    return f"{distance:.0f} mm" if distance >= 100 else f"{distance:.3g} mm"


def _clip(take: Take, mode: ClipMode, looping: Looping) -> ClipReport:
    frames, bindings = (take.start, take.end), tuple(map(_binding, take.bindings))
    return ClipReport(take.name, mode, frames, take.rule, bindings, loop=looping.loops, loop_why=looping.why)


def _binding(binding: Binding) -> str:
    played = [name_of(binding.action)] if binding.action else []
    if animation := animation_of(binding.datablock):
        played += (f"NLA track {name_of(animation.nla_tracks[number])}" for number in binding.nla_tracks)
    return f"{name_of(binding.datablock)}: {', '.join(played)}"


def _size(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0


def repeated_image_hints(images: Mapping[str, Mapping[str, ImageRecord]]) -> Iterator[str]:
    """Yield a hint where an image is stored several times. `images` has each asset's, by their hashes."""
    holders: dict[str, list[ImageRecord]] = {}
    for asset, own in images.items():
        if repeated := [(image, image.copies) for image in own.values() if image.copies > 1]:
            yield f"{_repeats(repeated)} in the files of '{asset}'. Export with --shared-textures to store each once."
        for digest, image in own.items():
            holders.setdefault(digest, []).append(image)
    if repeated := [(found[0], len(found)) for found in holders.values() if len(found) > 1]:
        cure = "If those are one thing in the game, export with --assets file."
        yield f"{_repeats(repeated)} in the folders of several assets. {cure}"


def _repeats(images: Sequence[tuple[ImageRecord, int]]) -> str:
    names = some([f"'{image.name}' {copies} times" for image, copies in images], 3)
    spare = sum(image.bytes * (copies - 1) for image, copies in images)
    return f"Images are stored more than once ({names}), which wastes {max(spare / 1e3, 1):,.0f} kB"
