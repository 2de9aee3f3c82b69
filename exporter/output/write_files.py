"""Encodes core data and stages it. The .glb files are the master, and every other target is derived from them."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace

from ...core.model import Model, Texture
from ...core.problem import Problem
from ...formats.compression.compress import Precision, compress
from ...formats.compression.quantize_keys import Reach
from ...formats.gltf.write import encode_glb
from ...formats.index import Index
from ...formats.merging.merge import merged_actor
from ..settings import Settings
from .actor_folder import ActorFolder
from .file_names import FileNames

IMAGE_SUFFIXES = {"image/png": ".png", "image/jpeg": ".jpg", "image/webp": ".webp"}


def precision_for(
    settings: Settings, meshes: float = 0.0, keys: float = 0.0, reach: Reach | None = None
) -> Precision | None:
    """Return how to compress a file whose rounding may cost these metres, or None if the settings compress nothing."""
    if not settings.compress:
        return None
    return Precision(meshes=meshes, keys=keys, reach=reach, shorts=settings.rotations == "short")


def write_glb(folder: ActorFolder, name: str, model: Model, precision: Precision | None = None) -> None:
    """Stage one .glb file, compressed if it has a `precision`. Every model, item and clip is encoded here."""
    if precision is None:
        folder.stage(name, encode_glb(model))
        return
    # Compact meshes would be rounded twice.
    model = replace(model, meshes=tuple(replace(mesh, quantized=False) for mesh in model.meshes))
    folder.stage(name, compress(encode_glb(model), folder.path / name, precision))


def write_models(
    folder: ActorFolder,
    files: Mapping[str, Model],
    actor: str,
    names: FileNames,
    *,
    shares_textures: bool,
    precision_of: Callable[[str], Precision | None] = lambda _: None,
) -> tuple[str, ...] | None:
    """Stage the model and the items, and return the file names of the textures that they share, if any."""
    images: dict[str, bytes] = {}
    if shares_textures:
        files, images = _share_textures(files, actor, names)
    for name, data in images.items():
        folder.stage(name, [data])
    for name, model in files.items():
        write_glb(folder, name, model, precision_of(name))
    return tuple(images) or None


def write_targets(folder: ActorFolder, index: Index, settings: Settings) -> list[Problem]:
    """Stage the further files that a finished index names, and return warnings that have those as their subjects.

    Each target is one function of the index and its .glb files.
    """
    if not index.merged:
        return []
    chunks, problems = merged_actor(index, folder.path_of)
    if exact := precision_for(settings):
        chunks = compress(chunks, folder.path / index.merged, exact, stands_alone=True)
    folder.stage(index.merged, chunks)
    return problems


def _share_textures(
    files: Mapping[str, Model], actor: str, names: FileNames
) -> tuple[dict[str, Model], dict[str, bytes]]:
    """Return the files without the images that several of them hold, and those images by file name."""
    uses = Counter(data for model in files.values() for data in {texture.data for texture in model.textures})
    shared: dict[bytes, str] = {}

    def placed(texture: Texture) -> Texture:
        if uses[texture.data] < 2:
            return texture
        if texture.data not in shared:
            shared[texture.data] = names.claim(f"{actor}.{texture.name}", IMAGE_SUFFIXES[texture.mime_type])
        return replace(texture, data=b"", uri=shared[texture.data])

    bare = {name: replace(model, textures=tuple(map(placed, model.textures))) for name, model in files.items()}
    return bare, {name: data for data, name in shared.items()}
