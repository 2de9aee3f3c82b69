"""What an actor's files hold of textures: baked ones, which the next export takes back, and repeated ones."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property

from ...core.model import Model
from ...core.problem import KitbakeError
from ...formats.gltf.container import GltfFile
from ...formats.gltf.read import decode_model
from ...scene.samples import EncodedTexture
from ..digest import digest_of
from .build_record import BakeRecord, ImageRecord
from .input_hashes import our_code
from .previous_export import PreviousExport


class EarlierBakes:
    """These are the baked textures in an actor's folder. The files are read when the first one is asked for."""

    def __init__(self, previous: PreviousExport) -> None:
        self._folder = previous.folder
        items = [*previous.index.items.values(), *(item.entry for item in previous.added.values())]
        self._models = [previous.index.model, *(item.file for item in items)]
        self._shared = previous.index.textures or ()
        records = [previous.record.bakes, *(item.record.bakes for item in previous.added.values())]
        self._records = {key: record for table in records for key, record in (table or {}).items()}

    def __call__(self, key: str) -> EncodedTexture | None:
        """Return the texture that was baked with this key, or None if there is none, or it has been changed."""
        record = self._records.get(_stored_key(key))
        data = self._images.get(record.image) if record else None
        return EncodedTexture(data, record.gain) if record and data else None

    @cached_property
    def _images(self) -> dict[str, bytes]:
        return {_image_digest(data): data for data in self._files()}

    def _files(self) -> Iterator[bytes]:
        for name in self._models:
            with suppress(KitbakeError):
                model = decode_model(GltfFile(self._folder.path_of(name)), meshes=False)
                yield from (texture.data for texture in model.textures)
        for name in self._shared:
            with suppress(OSError):
                yield self._folder.path_of(name).read_bytes()


def bake_records(baked: Mapping[str, EncodedTexture]) -> dict[str, BakeRecord] | None:
    """Return what lets `EarlierBakes` find these textures again."""
    return {_stored_key(key): BakeRecord(_image_digest(made.data), made.gain) for key, made in baked.items()} or None


def image_records(files: Iterable[Model], *, are_shared: bool) -> dict[str, ImageRecord] | None:
    """Return each image that these files hold, by its hash, and how often it is stored unless they `are_shared`."""
    held = [{texture.data: texture.name for texture in file.textures if texture.data} for file in files]
    copies = Counter(data for images in held for data in images)
    names = {data: name for images in held for data, name in images.items()}
    return {
        _image_digest(data): ImageRecord(names[data], len(data), 1 if are_shared else count)
        for data, count in copies.items()
    } or None


def _stored_key(key: str) -> str:
    return digest_of(our_code(), key)


def _image_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]
