"""A digest of datablocks and of all that they point to, through whatever properties this Blender has."""

import hashlib
import marshal
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import bpy
import numpy as np
from bpy.types import ID

from ..blender import mesh_arrays
from ..blender.custom_properties import limits_of
from ..blender.text import name_of, text_of
from .rna_ignored import skipped_properties
from .uncacheable import UnreadableError

_BULK_TYPES = {"FLOAT": np.float32, "INT": np.int32, "BOOLEAN": np.bool_}
_BULK_FROM = 32  # Items. Shorter collections are not worth an array each.
_HAS_ADD_ON_SETTINGS = (
    ID,
    bpy.types.Bone,
    bpy.types.PoseBone,
    bpy.types.Node,
    bpy.types.NodeSocket,
    bpy.types.NodeTreeInterfaceSocket,
)
_OUR_PROPERTIES = ("kitbake", "kitbake_choices", "kitbake_preview")  # They count through the asset and the settings.

Masks = dict[tuple[int, type], dict[str, set[int]]]  # A struct's properties to leave out, by array index.


@dataclass(frozen=True)
class _StructLayout:
    """A layout sorts the properties that count for one type of struct by how they are read."""

    plain: tuple[str, ...]
    arrays: tuple[str, ...]
    flags: tuple[str, ...]
    files: tuple[str, ...]
    pointers: tuple[str, ...]
    collections: tuple[str, ...]
    bulk: tuple[tuple[str, Any, int], ...] | None  # Name, type and width, where all are numbers.


def _layout(struct: Any) -> _StructLayout:
    skipped = skipped_properties(struct.__class__)
    add_ons = {
        p.identifier for p in struct.bl_rna.properties if p.is_runtime and isinstance(struct, _HAS_ADD_ON_SETTINGS)
    }
    props = [p for p in struct.rna_type.properties if p.identifier not in skipped and p.identifier not in add_ons]
    kinds: dict[str, list[str]] = {kind: [] for kind in ("plain", "arrays", "flags", "files", "POINTER", "COLLECTION")}
    for prop in props:
        if prop.type in kinds:
            kind = prop.type
        elif prop.type == "STRING" and prop.subtype == "FILE_PATH":
            kind = "files"
        elif getattr(prop, "is_array", False):
            kind = "arrays"
        else:
            kind = "flags" if prop.is_enum_flag else "plain"
        kinds[kind].append(prop.identifier)
    numeric = all(prop.type in _BULK_TYPES for prop in props)
    bulk = tuple((p.identifier, _BULK_TYPES[p.type], p.array_length or 1) for p in props) if numeric else None
    plain, arrays, flags, files, pointers, collections = map(tuple, kinds.values())
    return _StructLayout(plain, arrays, flags, files, pointers, collections, bulk)


def identity(struct: Any) -> tuple[int, type]:
    """Return what tells one struct from another. The address is not enough, since a first member shares it."""
    return struct.as_pointer(), type(struct)


class RnaDigest:
    """This hashes structs through their RNA properties.

    Datablocks that are pointed to are only named, and queued in `datablocks`: the caller decides how to add each.
    `inspect` sees each batch of structs of one type, and `add_file` each file path with its owner.
    """

    def __init__(self, inspect: Callable[[list[Any]], None], add_file: Callable[[str, Any], object]) -> None:
        self.datablocks: list[Any] = []
        self.masks: Masks = {}
        self._inspect = inspect
        self._add_file = add_file
        self._hash = hashlib.sha256()
        self._queued: dict[Any, int] = {}
        self._seen: dict[tuple[int, type], int] = {}
        self._layouts: dict[Any, _StructLayout] = {}

    def hexdigest(self) -> str:
        """Return the hash of all that has been added."""
        return self._hash.hexdigest()

    def add(self, *values: Any) -> None:
        """Add numbers, text, None, and lists and tuples of them."""
        self._hash.update(marshal.dumps(values, 2))  # Later versions depend on which objects are shared.

    def add_array(self, array: Any) -> None:
        """Add a numpy array's shape and bytes."""
        self.add(array.shape)
        self._hash.update(np.ascontiguousarray(array).ravel().data)

    def add_bulk(self, collection: Any, name: str, dtype: Any, width: int = 1) -> None:
        """Add one numeric property of every item in a collection, which has `width` numbers an item."""
        self.add_array(mesh_arrays.read(collection, name, width, dtype).ravel())

    def reference(self, datablock: Any) -> tuple[int, str] | None:
        """Queue a datablock if it is new, and return its place in the queue and its name. None gives None."""
        if datablock is None:
            return None
        if datablock not in self._queued:
            self._queued[datablock] = len(self.datablocks)
            self.datablocks.append(datablock)
        return self._queued[datablock], name_of(datablock)

    def plain(self, value: Any) -> Any:
        """Return any value of a property, a custom one too, as `add` takes it.

        A datablock is queued, and any other struct raises `UnreadableError`.
        """
        if value is None or isinstance(value, bool | int | float | str | bytes):
            return value
        if isinstance(value, ID):
            return self.reference(value)
        if isinstance(value, bpy.types.bpy_struct):
            raise UnreadableError
        if hasattr(value, "items"):
            members = ((key, self.plain(item)) for key, item in value.items())
            return [(key, item) for key, item in members if not _is_empty(item)]
        return sorted(value) if isinstance(value, set | frozenset) else [self.plain(item) for item in value]

    def add_structs(self, structs: Iterable[Any]) -> None:
        """Add structs with all that they own. Those of one type are read together, a property at a time."""
        batches: dict[Any, list[Any]] = {}
        numbers = []
        for struct in structs:
            key = identity(struct)
            if key not in self._seen:
                self._seen[key] = len(self._seen)
                batches.setdefault(struct.rna_type, []).append(struct)
            numbers.append(self._seen[key])
        self.add(numbers)
        for batch in batches.values():
            self._inspect(batch)
            self._add_batch(batch)

    def add_collections(self, collections: Iterable[Any], bulk_from: int = _BULK_FROM) -> None:
        """Add the collections' items, as arrays where there are `bulk_from` or more and they hold only numbers."""
        items: list[Any] = []
        lengths = []
        for collection in collections:
            lengths.append(len(collection))
            bulk = self._bulk_layout(collection) if lengths[-1] >= bulk_from else None
            if bulk is not None:
                for name, dtype, width in bulk:
                    self.add_bulk(collection, name, dtype, width)
            elif lengths[-1]:
                items.extend(collection)
        self.add(lengths)
        self._add_targets(items)

    def _bulk_layout(self, collection: Any) -> tuple[tuple[str, Any, int], ...] | None:
        first = collection[0]
        # A curve's shape key may mix two types of point.
        mixed = first is None or (isinstance(first.id_data, bpy.types.Key) and first.id_data.user.id_type == "CURVE")
        return None if mixed else self._layout_of(first).bulk

    def _layout_of(self, struct: Any) -> _StructLayout:
        rna = struct.rna_type
        if rna not in self._layouts:
            self._layouts[rna] = _layout(struct)
        return self._layouts[rna]

    def _add_targets(self, targets: Sequence[Any]) -> None:
        self.add([self.reference(target) if isinstance(target, ID) else target is None for target in targets])
        if owned := [target for target in targets if target is not None and not isinstance(target, ID)]:
            self.add_structs(owned)

    def _add_batch(self, structs: list[Any]) -> None:
        layout = self._layout_of(structs[0])
        masks = [(row, mask) for row, struct in enumerate(structs) if (mask := self.masks.get(identity(struct)))]
        self.add(type(structs[0]).__name__)
        for names, read in ((layout.plain, _plain), (layout.arrays, _arrays), (layout.flags, _flags)):
            for name in names:
                column = read(structs, name)
                for row, mask in masks:
                    if name in mask:
                        column[row] = _without(column[row], mask[name])
                self.add(column)
        for name in layout.files:
            for struct in structs:
                self._add_file(getattr(struct, name), struct)
        self.add_custom_properties(structs)
        for name in layout.collections:
            self.add_collections(map(attrgetter(name), structs))
        for name in layout.pointers:
            self._add_targets(list(map(attrgetter(name), structs)))

    def add_custom_properties(self, structs: list[Any]) -> None:
        """Add the structs' custom properties, in the same way whichever add-ons are enabled.

        Blender 4 keeps add-ons' settings among them, and only a process that has the add-on can tell which they are.
        So all count, except the empty groups that appear as soon as a panel looks at them.
        """
        for row, struct in enumerate(structs):
            try:
                names = sorted(set(struct.keys()).difference(_OUR_PROPERTIES))
            except TypeError:  # This type of struct can have none.
                return
            for name in names:
                value = self.plain(struct[name])
                limits = limits_of(struct, name)
                if name.endswith("_use_attribute") and not isinstance(struct, ID):
                    value, limits = bool(value), None  # A modifier's boolean, which Blender 4 saves as an integer.
                masked = self.masks.get(identity(struct), {}).get(f"[{name}]")
                if not _is_empty(value):
                    self.add(row, name, _without(value, masked) if masked else value, limits)


def _is_empty(value: Any) -> bool:
    return value is None or value == []


def _plain(structs: list[Any], name: str) -> list[Any]:
    try:
        return list(map(attrgetter(name), structs))
    except UnicodeDecodeError:
        return [text_of(struct, name) for struct in structs]


def _arrays(structs: list[Any], name: str) -> list[Any]:
    column = [value[:] for value in map(attrgetter(name), structs)]
    if len(column[0]) and not isinstance(column[0][0], bool | int | float):
        return [[number for row in value for number in row[:]] for value in column]
    return column


def _flags(structs: list[Any], name: str) -> list[Any]:
    return [sorted(getattr(struct, name)) for struct in structs]


def _without(value: Any, indices: set[int]) -> Any:
    """Return the value with None for these components, or None if it is no array."""
    if isinstance(value, tuple | list):
        return [None if index in indices else item for index, item in enumerate(value)]
    return None
