"""The state of the open file as one flat dictionary, to show that something left it as it was."""

import bpy
import numpy as np

from .scenes import curves_of

# Derived from the rest, or not part of the file.
_SKIPPED = {"rna_type", "dimensions", "is_runtime_data", "tag", "use_nodes"}


def snapshot():
    bpy.context.view_layer.update()
    state = {"mode": bpy.context.mode, "scene": bpy.context.scene.name, "file": bpy.data.filepath}
    for kind in bpy.data.bl_rna.properties:
        if kind.type == "COLLECTION" and kind.identifier != "all_ids":
            state[kind.identifier] = sorted(block.name for block in getattr(bpy.data, kind.identifier))
    for label, struct in _structs():
        for described in struct.bl_rna.properties:
            name = described.identifier
            if not described.is_readonly and described.type != "COLLECTION" and name not in _SKIPPED:
                state[f"{label}.{name}"] = _plain(getattr(struct, name))
    for scene in bpy.data.scenes:
        for layer in scene.view_layers:
            state[f"{scene.name}/{layer.name}"] = (
                _plain(layer.objects.active),
                sorted((o.name, o.select_get(view_layer=layer), o.hide_get(view_layer=layer)) for o in layer.objects),
            )
    for action in bpy.data.actions:
        state[f"keys of {action.name}"] = [
            (curve.data_path, curve.array_index, curve.mute, _rows(curve.keyframe_points))
            for curve in curves_of(action)
        ]
    for mesh in bpy.data.meshes:
        state[f"shape of {mesh.name}"] = (_rows(mesh.vertices), [_plain(material) for material in mesh.materials])
    return state


def changes(before):
    """What differs now from an earlier snapshot, as {key: (before, now)}: `assert changes(before) == {}`."""
    now = snapshot()
    return {key: (before.get(key), now.get(key)) for key in before | now if not _same(before.get(key), now.get(key))}


def _same(a, b):
    if isinstance(a, list) and isinstance(b, list) and len(a) == len(b) and all(type(v) is float for v in a + b):
        return np.allclose(a, b, rtol=1e-6, atol=1e-6)
    return a == b


def _structs():
    data = bpy.data
    kinds = (data.scenes, data.collections, data.objects, data.armatures, data.meshes, data.shape_keys, data.lattices)
    for block in (b for kind in (*kinds, data.curves, data.materials, data.actions, data.node_groups) for b in kind):
        yield from _with_parts(f"{type(block).__name__} {block.name}", block)


def _with_parts(label, struct):
    yield label, struct
    for name in ("animation_data", "render", "pose", "point_cache", "layer_collection", "node_tree"):
        if (part := getattr(struct, name, None)) is not None and getattr(part, "is_embedded_data", True):
            yield from _with_parts(f"{label}.{name}", part)
    lists = ["bones", "modifiers", "constraints", "key_blocks", "nla_tracks", "strips", "drivers", "view_layers"]
    lists += ["nodes", "inputs"] + (["children"] if isinstance(struct, bpy.types.LayerCollection) else [])
    for name in lists:
        for number, part in enumerate(getattr(struct, name, ())):
            yield from _with_parts(f"{label}.{name}[{getattr(part, 'name', '')}#{number}]", part)


def _plain(value):
    if isinstance(value, bpy.types.bpy_struct):
        return getattr(value, "identifier", None) or getattr(value, "name", type(value).__name__)
    if isinstance(value, set):
        return sorted(value)
    return np.array(value).ravel().tolist() if hasattr(value, "__len__") and not isinstance(value, str) else value


def _rows(points):
    values = np.empty(len(points) * (len(points[0].co) if points else 0), np.float32)
    points.foreach_get("co", values)
    return hash(values.tobytes())
