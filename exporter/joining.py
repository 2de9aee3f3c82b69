"""`--add`: the clips of one .blend, put beside those of an actor that came from another."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..core.model import Model
from ..core.problem import KitbakeError, Problem, some
from ..formats.gltf_read import read_model
from ..formats.gltf_write import encode_glb
from ..formats.index import Index
from .actor import Exported, clash, commit
from .conform import BUDGET, StoredTree, conformed_clip, conformed_entry, conformed_model, stored_links
from .draft import with_clips_of
from .filenames import FileNames
from .folder import ActorFolder
from .notes import Notes, as_bits, notes_of
from .sources import Source
from .space import gaps
from .summary import files_of
from .tree import SHAPE_KINDS, Tree


def join(folder: ActorFolder, guest: Exported, scratch: Path, source: Source, keep_own: bool) -> Exported:
    """`guest` is this file's own export, in `scratch`. Without `keep_own`, clips that it added before are dropped."""
    host = folder.previous
    assert host is not None
    notes, model = notes_of(host), read_model(folder.path_of(host.model))
    old, theirs = StoredTree.of(notes), StoredTree.of(guest.notes)
    _refuse_other_rig(host, notes, model, guest, read_model(scratch / guest.index.model))
    own = {clip for clip, entry in host.clips.items() if source.is_this(entry.source or host.source)}
    kept = [clip for clip in host.clips if clip not in own or (keep_own and clip not in guest.clips)]
    added = [clip for clip in guest.clips if clip not in kept]
    facts = {clip: notes.facts_of(clip) for clip in kept}
    facts |= {c: frozenset(f for f in guest.notes.facts_of(c) if f.partition(":")[0] in SHAPE_KINDS) for c in added}
    table = tuple(sorted(set(notes.facts).union(*facts.values())))
    tree = Tree(old.links, old.rest_worlds(model.skeleton), table)
    is_same_tree = np.array_equal(tree.inner, old.inner) and np.array_equal(
        tree.skeleton.parents, model.skeleton.parents
    )
    if is_same_tree:
        tree.adopt(model.skeleton, host.tree)
    items = {item.file: read_model(folder.path_of(item.file)) for item in host.items.values() if item.kind != "rigid"}
    models = {host.model: model, **items}
    if not is_same_tree or not model.clips:
        models = {name: conformed_model(file, old, tree) for name, file in models.items()}
        for name, file in models.items():
            folder.stage(name, encode_glb(file))
    morphing = [mesh for file in models.values() for mesh in file.meshes if mesh.weights]

    def convert(path: Path, name: str, written_on: StoredTree) -> None:
        file = conformed_clip(read_model(path), written_on, tree, old.reach, host.tolerance_mm / 1000, morphing)
        folder.stage(name, encode_glb(file))

    bare = replace(host, clips={}, items={name: replace(item, clips=None) for name, item in host.items.items()})
    index, slack = with_clips_of(bare, host, kept), BUDGET * host.tolerance_mm
    for clip in kept if not is_same_tree else ():
        index.clips[clip] = conformed_entry(index.clips[clip], tree.skeleton.index, slack)
        for name in files_of(index, clip):
            convert(folder.path_of(name), name, old)
    renamed = _renamed(guest.index, added, index, FileNames([*folder.foreign_names(), *index.files()]))
    for clip in added:
        is_ready = guest.index.tree == tree.digest and guest.notes.plan == notes.plan
        entry = replace(renamed.clips[clip], source=source.text)
        renamed.clips[clip] = entry if is_ready else conformed_entry(entry, tree.skeleton.index, slack)
        wanted = replace(guest.index, items={name: guest.index.items[name] for name in renamed.items})
        for written, name in zip(files_of(wanted, clip), files_of(renamed, clip), strict=True):
            if is_ready:
                folder.stage(name, [(scratch / written).read_bytes()])
            else:
                convert(scratch / written, name, theirs)
    index = replace(with_clips_of(index, renamed, added), tree=tree.digest)
    clips = {clip: notes.clips[clip] for clip in kept if clip in notes.clips}
    clips |= {clip: replace(guest.notes.clips[clip], inputs="") for clip in added}
    clips = {clip: replace(clips[clip], facts=as_bits(facts[clip], table)) for clip in sorted(clips)}
    notes = replace(notes, links=stored_links(tree, old.reach), facts=table, clips=clips)
    if not is_same_tree:  # The actor's own file can do better than a conversion.
        notes = replace(notes, inputs="", plan="")
    index, notes = commit(folder, folder.previous_name or "", index, notes)
    problems = [clash(host.name, clip, host.clips[clip].source) for clip in guest.clips if clip not in added]
    problems += [*guest.problems, *guest.notes.problems, *_lacking_frames(index, added)]
    return Exported(index, replace(notes, problems=()), tuple(added), tuple(added), tuple(problems))


def _renamed(guest: Index, clips: list[str], host: Index, names: FileNames) -> Index:
    """The guest's clips with file names that are free in the host's folder, and only the items that it has."""
    entries = {clip: replace(guest.clips[clip], file=names.claim(f"{host.name}.{clip}", ".glb")) for clip in clips}
    items = {
        name: replace(
            item, clips={c: names.claim(f"{name}@{host.name}.{c}", ".glb") for c in clips if c in (item.clips or {})}
        )
        for name, item in guest.items.items()
        if name in host.items and host.items[name].kind != "rigid"
    }
    return replace(guest, clips=entries, items=items)


def _refuse_other_rig(host: Index, notes: Notes, model: Model, guest: Exported, guest_model: Model) -> None:
    remedy = "Link the actor's rig into this file, or export to another folder."
    if not notes.links or notes.files.get(host.model) is None:
        raise KitbakeError(
            "cannot-convert", host.name, "Its index has lost its notes.", f"Export {host.source} again first."
        )
    ours, theirs = StoredTree.of(notes), StoredTree.of(guest.notes)
    rests = dict(zip((link.label for link in theirs.links), theirs.rest_worlds(guest_model.skeleton), strict=True))
    missing = sorted(set(notes.bones) - set(guest.notes.bones))
    moved = []
    for link, rest, reach in zip(ours.links, ours.rest_worlds(model.skeleton), ours.reach, strict=True):
        if link.kind == "bone" and link.label not in rests:
            missing += [link.name] * (link.name not in missing)
        elif link.kind == "bone" and gaps(rest, rests[link.label], reach * np.eye(4, 3)) > host.tolerance_mm / 10_000:
            moved.append(link.name)
    extra = sorted(set(guest.notes.bones) - set(notes.bones))
    faults = {
        "This file lacks the bones": missing,
        "Only this file has the bones": extra,
        "The rest pose differs in": moved,
    }
    if missing or extra or moved:
        cause = " ".join(f"{fault} {some(names)}." for fault, names in faults.items() if names)
        raise KitbakeError("other-rig", host.name, f"Its rig is not that of {host.source}. {cause}", remedy)


def _lacking_frames(index: Index, clips: list[str]) -> list[Problem]:
    problems = []
    for name, item in index.items.items():
        lacking = [c for c in clips if c not in (item.clips or {}) and (item.bound is None or c in item.bound)]
        if item.kind == "baked" and lacking:
            cause = f"This file does not have it, so it has no mesh frames for {some(lacking)}."
            problems.append(
                Problem("item-not-added", f"{name}@{index.name}", cause, "Link the item into this file too.")
            )
    return problems
