"""A digest of datablocks and of all that they point to, through whatever properties this Blender has.

Every property counts unless it is listed here. One that should have been listed costs a bake, never a stale file.
"""

import hashlib
import marshal
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from operator import attrgetter
from typing import Any

import bpy
import numpy as np
from bpy.types import ID

from .names import name_of, text_of

# Results of evaluation, and other views of data that is read elsewhere. They follow the current frame.
DERIVED = {
    "Object": "bound_box dimensions matrix_world matrix_local matrix_basis is_instancer",
    "PoseBone": "matrix matrix_basis matrix_channel head tail length is_in_ik_chain bone parent child "
    "bbone_custom_handle_start bbone_custom_handle_end",
    "Bone": "children matrix head tail head_local tail_local",
    "Constraint": "error_location error_rotation is_valid enabled",
    "Modifier": "execution_time",
    "NodesModifier": "node_warnings",
    "Mesh": "vertices edges loops polygons vertex_normals polygon_normals corner_normals normals_domain loop_triangles "
    "loop_triangle_polygons uv_layers vertex_colors attributes color_attributes vertex_creases edge_creases "
    "vertex_paint_masks texspace_location texspace_size",
    "Curve": "texspace_location texspace_size",
    "MetaBall": "texspace_location texspace_size",
    "Key": "user",
    "ShapeKey": "points",
    "Image": "pixels size depth channels is_float has_data bindcode resolution frame_duration file_format filepath "
    "filepath_raw packed_file render_slots type",
    "ImagePackedFile": "filepath",
    "UDIMTile": "size channels",
    "ImageUser": "frame_current",
    "VectorFont": "filepath",
    "Material": "texture_paint_images texture_paint_slots",
    "Node": "internal_links",
    "NodeSocket": "node is_inactive is_icon_visible inferred_structure_type display_shape",
    "Collection": "all_objects collection_objects collection_children",
    "PointCache": "info is_outdated is_frame_skip is_baking point_caches",
    "ClothModifier": "solver_result hair_grid_min hair_grid_max hair_grid_resolution",
    "ParticleSystem": "particles child_particles dt_frac is_editable",
    "DecimateModifier": "face_count",
    "DriverTarget": "is_fallback_used",
    "NlaStrip": "action_suitable_slots last_slot_identifier action_slot_handle action_slot action fcurves "
    "influence strip_time frame_start_ui frame_end_ui frame_start_raw frame_end_raw",
}
# The editors' state, and bookkeeping. It reaches no file, unless a driver reads it.
_EDITORS = {
    "": "rna_type select select_head select_tail select_control_point select_left_handle select_right_handle "
    "hide_select show_expanded is_override_data",
    "ID": "name name_full session_uid is_evaluated original users use_fake_user use_extra_user is_runtime_data "
    "is_editable tag is_library_indirect library library_weak_reference asset_data override_library preview "
    "animation_data is_editmode",
    "Object": "mode active_material active_material_index active_shape_key active_shape_key_index motion_path "
    "animation_visualization lock_location lock_rotation lock_rotation_w lock_rotations_4d lock_scale display "
    "show_name show_axis show_wire show_in_front show_bounds lineart use_mesh_mirror_x use_mesh_mirror_y "
    "use_mesh_mirror_z",
    "Pose": "animation_visualization use_mirror_x use_mirror_relative",
    "PoseBone": "motion_path color hide custom_shape custom_shape_scale_xyz custom_shape_translation "
    "custom_shape_rotation_euler custom_shape_transform custom_shape_wire_width use_custom_shape_bone_size "
    "use_transform_at_custom_shape use_transform_around_custom_shape lock_location lock_rotation lock_rotation_w "
    "lock_rotations_4d lock_scale",
    "Armature": "edit_bones collections collections_all display_type show_axes axes_position relation_line_position "
    "show_names use_mirror_x show_bone_custom_shapes show_bone_colors",
    "Bone": "collections color hide show_wire display_type",
    "Constraint": "active",
    "Modifier": "is_active",
    "NodesModifier": "panels open_output_attributes_panel open_manage_panel open_bake_panel open_warnings_panel "
    "open_named_attributes_panel open_bake_data_blocks_panel",
    "Mesh": "total_vert_sel total_edge_sel total_face_sel uv_layer_clone uv_layer_clone_index uv_layer_stencil "
    "uv_layer_stencil_index use_paint_mask use_paint_mask_vertex use_paint_bone_selection",
    "VertexGroup": "lock_weight",
    "Material": "paint_active_slot paint_clone_slot preview_render_type lineart",
    "NodeTree": "view_center annotation grease_pencil",
    "Node": "location location_absolute width height dimensions parent color use_custom_color hide show_options "
    "show_preview show_texture panel_states bl_label bl_description bl_icon bl_width_default bl_width_min "
    "bl_width_max bl_height_default bl_height_min bl_height_max",
    "NodeSocket": "hide description bl_label bl_subtype_label",
    "NodeLink": "is_hidden",
    "Collection": "exporters active_exporter_index color_tag",
    "FModifier": "active",
    "NlaTrack": "active lock",
    "NlaStrip": "active",
}
_BULK_TYPES = {"FLOAT": np.float32, "INT": np.int32, "BOOLEAN": np.bool_}
_BULK_FROM = 32  # Items. Shorter collections are not worth an array each.
_HAS_ADD_ON_SETTINGS = (ID, bpy.types.Bone, bpy.types.PoseBone)

Masks = dict[tuple[int, type], dict[str, set[int]]]  # A struct's properties to leave out, by array index.


class UnreadableError(Exception):
    """Something that could change the files cannot be read."""


@dataclass(frozen=True)
class _Layout:
    """The properties of one type of struct that count, by how they are read."""

    plain: tuple[str, ...]
    arrays: tuple[str, ...]
    flags: tuple[str, ...]
    files: tuple[str, ...]
    pointers: tuple[str, ...]
    collections: tuple[str, ...]
    bulk: tuple[tuple[str, Any, int], ...] | None  # Name, type and width, where all are numbers.
    add_ons: frozenset[str]


def listed(table: dict[str, str], rna: Any) -> set[str]:
    names = set(table.get("", "").split())
    while rna is not None:
        names.update(table.get(rna.identifier, "").split())
        rna = rna.base
    return names


def _layout(struct: Any) -> _Layout:
    skipped = _skipped(type(struct))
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
        else:
            kind = "arrays" if getattr(prop, "is_array", False) else "flags" if prop.is_enum_flag else "plain"
        kinds[kind].append(prop.identifier)
    numeric = all(prop.type in _BULK_TYPES for prop in props)
    bulk = tuple((p.identifier, _BULK_TYPES[p.type], p.array_length or 1) for p in props) if numeric else None
    plain, arrays, flags, files, pointers, collections = map(tuple, kinds.values())
    return _Layout(plain, arrays, flags, files, pointers, collections, bulk, frozenset(add_ons))


@cache
def _skipped(kind: Any) -> set[str]:
    return listed(DERIVED, kind.bl_rna) | listed(_EDITORS, kind.bl_rna)


def identity(struct: Any) -> tuple[int, type]:
    return struct.as_pointer(), type(struct)


class RnaDigest:
    """Datablocks that are pointed to are only named, and queued in `datablocks`: the caller decides how to add each."""

    def __init__(self, inspect: Callable[[list[Any]], None], add_file: Callable[[str, Any], None]) -> None:
        """`inspect` sees each batch of structs of one type; `add_file` each file path, with its owner."""
        self.datablocks: list[Any] = []
        self.masks: Masks = {}
        self._inspect, self._add_file = inspect, add_file
        self._hash = hashlib.blake2b(digest_size=16)
        self._queued: dict[Any, int] = {}
        self._seen: dict[tuple[int, type], int] = {}
        self._layouts: dict[Any, _Layout] = {}

    def hexdigest(self) -> str:
        return self._hash.hexdigest()

    def add(self, *values: Any) -> None:
        """Numbers, text, None, and lists and tuples of them."""
        self._hash.update(marshal.dumps(values, 2))  # Later versions depend on which objects are shared.

    def add_array(self, array: Any) -> None:
        self.add(array.shape)
        self._hash.update(np.ascontiguousarray(array).ravel().data)

    def add_bulk(self, collection: Any, name: str, dtype: Any, width: int = 1) -> None:
        values = np.empty(len(collection) * width, dtype=dtype)
        collection.foreach_get(name, values)
        self.add_array(values)

    def reference(self, datablock: Any) -> tuple[int, str] | None:
        if datablock is None:
            return None
        if datablock not in self._queued:
            self._queued[datablock] = len(self.datablocks)
            self.datablocks.append(datablock)
        return self._queued[datablock], name_of(datablock)

    def plain(self, value: Any) -> Any:
        """Any value of a property, a custom one too, as `add` takes it."""
        if value is None or isinstance(value, bool | int | float | str | bytes):
            return value
        if isinstance(value, ID):
            return self.reference(value)
        if isinstance(value, bpy.types.bpy_struct):
            raise UnreadableError
        if hasattr(value, "items"):
            return [(key, self.plain(item)) for key, item in value.items()]
        return sorted(value) if isinstance(value, set | frozenset) else [self.plain(item) for item in value]

    def add_structs(self, structs: Iterable[Any]) -> None:
        """With all that they own. Structs of one type are read together, a property at a time."""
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

    def _layout_of(self, struct: Any) -> _Layout:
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
                self._add_file(text_of(struct, name), struct)
        self.add_custom_properties(structs)
        for name in layout.collections:
            self.add_collections(map(attrgetter(name), structs))
        for name in layout.pointers:
            self._add_targets(list(map(attrgetter(name), structs)))

    def add_custom_properties(self, structs: list[Any]) -> None:
        """Add-ons' settings aside, which Blender 4 keeps in the same place and creates as panels are drawn."""
        add_ons = self._layout_of(structs[0]).add_ons
        for row, struct in enumerate(structs):
            try:
                names = struct.keys()
            except TypeError:
                return
            for name in sorted(names):
                if name not in add_ons:
                    masked = self.masks.get(identity(struct), {}).get(f"[{name}]")
                    value = self.plain(struct[name])
                    if name.endswith("_use_attribute"):  # A boolean that Blender 4 saves as an integer.
                        value = bool(value)
                    self.add(row, name, _without(value, masked) if masked else value)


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
    if isinstance(value, tuple | list):
        return [None if index in indices else item for index, item in enumerate(value)]
    return None
