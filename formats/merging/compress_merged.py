"""Compresses a merged file within what its inputs have left of their tolerance. There is no Blender to check it by."""

from collections.abc import Iterable
from pathlib import Path

from ...core.deform import size_at_rest
from ..compression.compress import MESH_SHARE, Precision, compress
from ..gltf.container import GltfFile
from ..gltf.read import decode_model
from ..gltf.write import Chunk
from ..index import Index, index_beside

_TOLERANCE = 0.001  # Metres, for other tools' files. As in an export, it is less for what is under a metre.
_KEY_SHARE = 0.25


def compress_merged(chunks: list[Chunk], path: Path, exported: Iterable[Path], items: Iterable[str]) -> list[Chunk]:
    """Return the merged file `path` compressed, given those of its inputs that Kitbake wrote, and the worn items."""
    indexes = _indexes_of(exported)
    if indexes is None or any(own.items[name].source for own in indexes for name in items if name in own.items):
        return compress(chunks, path, Precision(), stands_alone=True)  # No index says how far off they are already.
    if indexes:
        tolerance, spare = min(index.tolerance_mm for index in indexes) / 1000, min(map(_spare, indexes))
    else:
        size = size_at_rest(decode_model(GltfFile(path, data=b"".join(chunks))))
        tolerance = spare = _TOLERANCE * min(size, 1)
    scale = min(tolerance, spare / (MESH_SHARE + _KEY_SHARE))
    shorts = all(_keeps_shorts(index) for index in indexes)
    precision = Precision(meshes=MESH_SHARE * scale, keys=_KEY_SHARE * scale, shorts=shorts)
    return compress(chunks, path, precision, stands_alone=True)


def _keeps_shorts(index: Index) -> bool:
    """Tell whether an actor was exported with rotations as shorts."""
    settings = (index.build or {}).get("settings")
    return not (isinstance(settings, dict) and settings.get("rotations") == "float")


def _indexes_of(files: Iterable[Path]) -> list[Index] | None:
    """Return the indexes that list these files, or None if there is a file that none does."""
    indexes, listed = [], set()
    for file in files:
        if file not in listed:
            if not (found := index_beside(file)):
                return None
            indexes.append(found[1])
            listed |= {file.parent / name for name in found[1].files()}
    return indexes


def _spare(index: Index) -> float:
    """Return the metres that the actor's clips leave of its tolerance. One that is past it has nothing to keep."""
    within = [clip.error_mm for clip in index.clips.values() if clip.error_mm <= index.tolerance_mm]
    # With no clip to go by, its model may have been rounded once already.
    return (index.tolerance_mm - max(within, default=MESH_SHARE * index.tolerance_mm)) / 1000
