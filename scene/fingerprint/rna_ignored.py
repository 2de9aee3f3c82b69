"""The properties that a fingerprint leaves out. One that is missing here costs a bake, never a stale file."""

from functools import cache
from typing import Any

# Results of evaluation, and other views of data that is read elsewhere. They follow the current frame.
_DERIVED = {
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


@cache
def skipped_properties(kind: Any) -> set[str]:
    """Return the names of the properties that do not count for a type of struct."""
    return _names_for(_DERIVED, kind.bl_rna) | _names_for(_EDITORS, kind.bl_rna)


def is_derived(struct: Any, name: str) -> bool:
    """Tell whether a property is a result of evaluation, or another view of data that is read elsewhere."""
    return name in _names_for(_DERIVED, struct.bl_rna)


def _names_for(table: dict[str, str], rna: Any) -> set[str]:
    """Return the names that the table lists for all types, for this type and for its bases."""
    names = set(table.get("", "").split())
    while rna is not None:
        names.update(table.get(rna.identifier, "").split())
        rna = rna.base
    return names
