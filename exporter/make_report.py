"""What to tell people about an asset."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from ..core.problem import Problem
from ..formats.index import ClipMode, Index
from ..scene.assets import Asset, Binding, Take
from ..scene.blender.dependencies import animation_of
from ..scene.blender.text import name_of
from .cache.build_record import BuildRecord, ClipBuildRecord
from .plan.plan import Plan
from .report import AssetReport, ClipReport, ItemReport, MeshError, in_mm


def planned(asset: Asset, plan: Plan) -> AssetReport:
    rules = {item.name: item.rule for item in asset.items}
    return AssetReport(
        asset.name,
        plan.mode,
        plan.why,
        asset.rule,
        meshes=_meshes(asset),
        clips=tuple(_clip(take, plan.clip_modes[take.name]) for take in asset.takes if take.name in plan.clip_modes),
        items=tuple(ItemReport(i.name, i.kind, i.why, rules[i.name], i.slot) for i in plan.items.values()),
        slots=tuple(link.label.partition(":")[2] for link in plan.tree.links if link.kind == "slot"),
        tolerance_mm=in_mm(plan.tolerance),
    )


def written(
    asset: Asset, folder: Path, index: Index, notes: BuildRecord, clips: Container[str], baked: Container[str]
) -> AssetReport:
    sizes = {name: _size(folder / name) for name in index.files()}
    reports = []
    for take in (take for take in asset.takes if take.name in clips and take.name in index.clips):
        entry, misses = index.clips[take.name], notes.clips.get(take.name, ClipBuildRecord()).misses
        report = replace(_clip(take, entry.mode), frames=entry.frames, baked=take.name in baked)
        reports.append(measured(replace(report, bytes=sum(map(sizes.__getitem__, index.files_of(take.name)))), misses))
    rules = {item.name: item.rule for item in asset.items}
    return AssetReport(
        asset.name,
        index.mode,
        index.why or "",
        asset.rule,
        meshes=_meshes(asset),
        clips=tuple(reports),
        items=tuple(
            ItemReport(name, i.kind, i.why or "", rules.get(name, ""), i.slot) for name, i in index.items.items()
        ),
        slots=tuple(index.slots),
        tolerance_mm=index.tolerance_mm,
        folder=str(folder),
        bytes=sum(sizes.values()),
    )


def measured(report: ClipReport, misses: Iterable[MeshError]) -> ClipReport:
    worst = next(iter(misses), None)
    if worst is None:
        return replace(report, error_mm=None)
    return replace(report, error_mm=worst.mm, worst_mesh=worst.mesh, worst_frame=worst.frame)


def miss_problems(asset: str, misses: Mapping[str, Iterable[MeshError]]) -> list[Problem]:
    """One warning for each cause, which names every mesh and clip."""
    groups: dict[tuple[str, str], list[tuple[MeshError, str]]] = {}
    for clip, found in misses.items():
        for miss in (miss for miss in found if miss.cause):
            groups.setdefault((miss.cause, miss.remedy), []).append((miss, clip))
    problems = []
    for (cause, remedy), found_in in groups.items():
        found_in.sort(key=lambda pair: -pair[0].mm)
        worst, clip = found_in[0]
        text = f"'{worst.mesh}' is {_mm(worst.mm)} from Blender on frame {worst.frame:g}, because of {cause}."
        if meshes := _others((f"'{miss.mesh}'", miss.mm) for miss, _ in found_in):
            text += f" So {'are' if len({miss.mesh for miss, _ in found_in}) > 2 else 'is'} {meshes}."
        if clips := _others((name, miss.mm) for miss, name in found_in):
            text += f" Also in {clips}."
        subject = f"{asset}.{clip}"
        problems.append(Problem("past-tolerance", subject, text, remedy, object=worst.mesh, frame=worst.frame))
    return problems


def _others(ranked: Iterable[tuple[str, float]]) -> str:
    """All names but the first, each with its first distance. Neighbours that read alike share it."""
    largest: dict[str, str] = {}
    for name, distance in ranked:
        largest.setdefault(name, _mm(distance))
    runs = groupby(list(largest)[1:], largest.__getitem__)
    return ", ".join(f"{', '.join(names)} ({distance})" for distance, names in runs)


def _mm(distance: float) -> str:
    return f"{distance:.0f} mm" if distance >= 100 else f"{distance:.3g} mm"


def _clip(take: Take, mode: ClipMode) -> ClipReport:
    return ClipReport(take.name, mode, (take.start, take.end), take.rule, tuple(map(_binding, take.bindings)))


def _binding(binding: Binding) -> str:
    animation = animation_of(binding.datablock)
    played = [f"NLA track {name_of(animation.nla_tracks[number])}" for number in binding.nla_tracks if animation]
    return (
        f"{name_of(binding.datablock)}: {', '.join([name_of(binding.action), *played] if binding.action else played)}"
    )


def _meshes(asset: Asset) -> tuple[str, ...]:
    return tuple(map(name_of, asset.meshes))


def _size(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0
