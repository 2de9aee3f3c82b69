"""Fingerprints that change whenever an asset's files could. When in doubt there is none, and the asset is baked."""

import dataclasses
import hashlib
import math
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from operator import itemgetter
from typing import Any

import bpy
import numpy as np
from bpy.types import ID, Action, Scene

from ..animation.fcurves import Curves, read_curves
from ..assets import Asset, Take
from ..blender import versions
from ..blender.custom_properties import limits_of
from ..blender.data_paths import last_step, resolves
from ..blender.dependencies import animation_of
from ..blender.drivers import is_arithmetic, needs_python
from ..blender.effectors import acts_on, enabled_objects, is_effector
from ..blender.external_files import file_at, is_present, reading, tile_paths
from ..blender.image_files import pixels_of
from ..blender.text import name_of, text_of
from .rna_hash import RnaDigest, identity
from .rna_ignored import is_derived
from .uncacheable import UnreadableError, require_readable

Channels = Iterable[tuple[str, int]]
CurveReader = Callable[[Action, str | None], Curves]

_WHOLE_FILE_BYTES = 32 << 20  # Of a larger file, the start, size and time stand for the content.
_WINDOW_OPENED_AT = math.inf if bpy.app.background else time.time()
_NOT_CONTENT = {"takes", "problems", "rule", "scene", "aliases", "container"}
_NOT_THE_TAKES = {"bindings", "rule", "source", "choice"}  # Its bindings are read apart.
_EDITOR_ATTRIBUTES = (".select_", ".hide_", ".vs.", ".es.", ".pn.", ".uv_select", ".sculpt_mask", ".selection")
_CLOCK = {"frame_current", "frame_current_final", "frame_float", "frame_subframe"}
_SIMULATED = (bpy.types.PointCache, bpy.types.RigidBodyObject)
_MAY_MOVE = (bpy.types.Modifier, bpy.types.Constraint, bpy.types.RigidBodyObject)


def asset_fingerprint(asset: Asset, ignored: Mapping[ID, Channels] | None = None) -> str | None:
    """Return a hash of all that the asset's files depend on apart from its takes, or None if some cannot be read.

    `ignored` names channels whose present values do not matter, because staging sets them. A file that exists
    but cannot be read raises KitbakeError.
    """
    controlled = {binding.datablock for take in asset.takes for binding in take.bindings}.union(asset.silenced)
    fingerprinter = _Fingerprinter(asset.scene, controlled, ignored or {})
    return fingerprinter.hash_of(asset, on_current_frame=not asset.takes)


def datablock_fingerprint(datablock: ID, scene: Scene) -> str | None:
    """Return a hash of a datablock and all that it depends on, on the scene's current frame, or None as above."""
    return _Fingerprinter(scene, set(), {}).hash_of(datablock, on_current_frame=True)


def take_fingerprint(take: Take, read: CurveReader = read_curves) -> str:
    """Return a hash of the take's own settings, curves and NLA strips."""
    fingerprinter = _Fingerprinter(None, set(), {}, read)
    add = fingerprinter.digest.add
    add(repr([getattr(take, f.name) for f in dataclasses.fields(take) if f.name not in _NOT_THE_TAKES]))
    for binding in take.bindings:
        block: Any = binding.datablock
        add(block.id_type, name_of(block), _owner_name(block), binding.action_slot, binding.nla_tracks)
        add(bool(binding.action and binding.action.library))
        fingerprinter.add_action(binding.action, binding.action_slot)
        if binding.nla_tracks:
            fingerprinter.add_tracks([block.animation_data.nla_tracks[number] for number in binding.nla_tracks])
    return fingerprinter.digest.hexdigest()


def _owner_name(block: Any) -> list[str]:
    """Return the name of the datablock's library or, since all materials' node trees have one name, its material."""
    if not block.is_embedded_data:
        return [name_of(block.library)] if block.library else []
    return [name_of(material) for material in bpy.data.materials if material.node_tree == block]


class _Fingerprinter:
    """This walks from an asset to all that it depends on, and adds what `RnaDigest` cannot see by itself."""

    def __init__(
        self, scene: Any, controlled: set[Any], ignored: Mapping[ID, Channels], read: CurveReader = read_curves
    ) -> None:
        self.digest = RnaDigest(self._inspect, self._add_file)
        self._scene = scene
        self._controlled = controlled  # Datablocks whose animation the takes replace.
        self._ignored = ignored
        self._read = read
        self._driver_inputs: list[tuple[Any, str]] = []
        self.may_move = False
        self._effectors: dict[Any, bool] | None = None  # Those not added yet, and whether each is enabled.
        self._weighed: set[Any] = set()  # Meshes whose weights are added.

    def hash_of(self, record: Any, *, on_current_frame: bool) -> str | None:
        """Add a record or a datablock with all that it depends on, and return the hash, or None if that fails."""
        try:
            self.add_record(record)
            self.add_scene_settings()
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # Every property is read.
                self.add_datablocks()
        except (UnreadableError, UnicodeError, RecursionError):
            return None
        if self.may_move and on_current_frame:
            self.digest.add(self._scene.frame_current)
        return self.digest.hexdigest()

    def add_record(self, record: Any) -> None:
        """Add the asset as it was found: its parts, and the artist's choices."""
        if dataclasses.is_dataclass(record):
            self.add_record([getattr(record, f.name) for f in dataclasses.fields(record) if f.name not in _NOT_CONTENT])
        elif isinstance(record, tuple | list):
            self.digest.add(len(record))
            for part in record:
                self.add_record(part)
        elif isinstance(record, dict):  # Extras, in which an empty value counts too.
            self.digest.add(repr(record))
        else:
            self.digest.add(self.digest.plain(record))

    def add_scene_settings(self) -> None:
        """Add Blender's version, the frame rate and the unit scale."""
        scene = self._scene
        self.digest.add(bpy.app.version[:], bpy.app.build_hash)
        self.digest.add(scene.render.fps, scene.render.fps_base, scene.unit_settings.scale_length)

    def add_datablocks(self) -> None:
        """Add every queued datablock, and those that they queue in turn."""
        done = 0
        while done < len(self.digest.datablocks):
            batch = self.digest.datablocks[done:]
            done += len(batch)
            for block in batch:
                self._add_animation(block)
            self.digest.add_structs([block for block in batch if self._add_special(block)])
            if done == len(self.digest.datablocks):  # Only now is it known which values animation overwrites.
                inputs, self._driver_inputs = self._driver_inputs, []
                for block, path in inputs:
                    self._add_driver_input(block, path)

    def _add_special(self, block: Any) -> bool:
        """Add what the datablock's properties do not show, and tell whether they are wanted too."""
        digest = self.digest
        if isinstance(block, Action):
            for action_slot in [slot.identifier for slot in versions.action_slots(block)] or [None]:
                self.add_action(block, action_slot)
        elif isinstance(block, bpy.types.Scene):
            digest.add_custom_properties([block])
        elif isinstance(block, bpy.types.WindowManager | bpy.types.Screen | bpy.types.WorkSpace):
            raise UnreadableError
        elif isinstance(block, bpy.types.Mesh):
            self._add_mesh(block)
        elif isinstance(block, bpy.types.Object):
            self._add_object(block)
        elif isinstance(block, bpy.types.Image):
            self._add_image(block)
        elif isinstance(block, bpy.types.VectorFont) and not block.packed_file:
            self._add_file(block.filepath, block)
        return not isinstance(block, Action | bpy.types.Scene)

    def _add_object(self, ob: Any) -> None:
        digest = self.digest
        if ob.type == "MESH" and ob.vertex_groups and ob.data not in self._weighed:
            self._weighed.add(ob.data)
            digest.add(_weights(ob.data))
        if ob.show_only_shape_key:
            digest.add(ob.active_shape_key_index)
        if ob.instance_type in ("VERTS", "FACES"):
            digest.add(digest.plain(ob.children))
        if ob.type == "META":
            digest.add(digest.plain([other for other in self._scene.objects if other.type == "META"]))

    def _add_mesh(self, mesh: Any) -> None:
        digest = self.digest
        if mesh.is_editmode:
            raise UnreadableError
        digest.add_bulk(mesh.polygons, "loop_start", np.int32)
        for attribute in sorted(mesh.attributes, key=name_of):
            if not name_of(attribute).startswith(_EDITOR_ATTRIBUTES):
                digest.add(name_of(attribute), attribute.domain, attribute.data_type)
                digest.add_collections([attribute.data], bulk_from=1)
        colors = mesh.color_attributes
        digest.add([(name_of(layer), layer.active, layer.active_render) for layer in mesh.uv_layers])
        digest.add([name_of(layer) for layer in colors], colors.active_color_index, colors.render_color_index)
        if mesh.has_custom_normals:
            digest.add_bulk(mesh.corner_normals, "vector", np.float32, 3)
        if not mesh.use_auto_texspace:
            digest.add(mesh.texspace_location[:], mesh.texspace_size[:])

    def _add_image(self, image: Any) -> None:
        if image.source == "GENERATED" or image.packed_files:
            self.digest.add(file_at(image.filepath_raw, image).name)  # The texture is named after it.
            return
        for path in tile_paths(image):
            saved_at = self._add_file(path, image)
            if image.has_data and saved_at > _WINDOW_OPENED_AT:  # Until it is reloaded, Blender has the old pixels.
                self.digest.add_array(pixels_of(image))

    def _add_file(self, path: str, owner: Any) -> float:
        """Add a file by content, so that a project can move. Return when it was last written, or 0 if it is missing."""
        file = file_at(path, owner)
        with reading(file):
            if not path or not is_present(file):
                self.digest.add(path)  # A warning names it.
                return 0
            status = file.stat()
            with file.open("rb") as stream:
                start = stream.read(min(status.st_size, _WHOLE_FILE_BYTES))
        self.digest.add(file.name, hashlib.sha256(start).digest())
        if status.st_size > _WHOLE_FILE_BYTES:
            self.digest.add(status.st_size, status.st_mtime_ns)
        return status.st_mtime

    def _inspect(self, structs: list[Any]) -> None:
        """Refuse structs with hidden state, and add what structs of this type read without pointing to it."""
        require_readable(structs)
        self.may_move |= isinstance(structs[0], _MAY_MOVE)
        if isinstance(structs[0], _SIMULATED):
            self._add_surroundings([struct.id_data for struct in structs])
        if type(structs[0]).__name__ in ("GeometryNodeInputActiveCamera", "UVProjectModifier"):
            self.digest.add(self.digest.reference(self._scene.camera))

    def _add_surroundings(self, simulated: list[Any]) -> None:
        """Add what the simulations of these datablocks feel though nothing points to it: the scene and effectors."""
        scene, digest = self._scene, self.digest
        if self._effectors is None:
            enabled = enabled_objects(scene)
            self._effectors = {ob: ob in enabled for ob in sorted(filter(is_effector, scene.objects), key=name_of)}
            digest.add(digest.reference(scene), scene.frame_start, scene.frame_end)
            self._driver_inputs += [(scene, "gravity"), (scene, "use_gravity")]
            if scene.rigidbody_world:
                digest.add_structs([scene.rigidbody_world])
        objects = [block for block in simulated if isinstance(block, bpy.types.Object)]
        for effector in list(self._effectors):
            if any(acts_on(effector, ob) for ob in objects):
                digest.add(digest.reference(effector), self._effectors.pop(effector))

    def _add_animation(self, block: Any) -> None:
        """Add what plays on the datablock whatever the take.

        The values that it overwrites follow the current frame, so they are masked.
        """
        overwritten = set(self._ignored.get(block, ()))
        self.digest.add(sorted(overwritten), block in self._controlled)
        animation = animation_of(block)
        if animation is not None:
            self.may_move = True
            overwritten.update(self._add_drivers(animation.drivers))
            if block not in self._controlled and (animation.action or animation.nla_tracks):
                overwritten.update(self._add_playing(animation))
        for path, index in overwritten:
            if place := _resolve(block, path, whole=True):
                owner, name = place
                self.digest.masks.setdefault(identity(owner), {}).setdefault(name, set()).add(index)

    def _add_playing(self, animation: Any) -> Channels:
        """Add the datablock's own action and NLA, and return the channels that the action is sure to overwrite."""
        blending = (animation.action_influence, animation.action_blend_type, animation.action_extrapolation)
        self.digest.add(*blending, animation.use_nla, animation.use_tweak_mode)
        self.add_tracks(animation.nla_tracks)
        action_slot = versions.assigned_slot(animation)
        channels = self.add_action(animation.action, action_slot)
        silenced = animation.use_tweak_mode or any(track.is_solo for track in animation.nla_tracks)
        return () if silenced or (versions.HAS_ACTION_SLOTS and action_slot is None) else channels

    def add_action(self, action: Any, action_slot: str | None) -> Channels:
        """Add the curves of one action slot, and return their channels, or none if a curve is broken."""
        if action is None:
            self.digest.add(None)
            return ()
        curves = self._read(action, action_slot)
        manual_range = (action.frame_start, action.frame_end, action.use_cyclic) if action.use_frame_range else None
        self.digest.add(action_slot, curves.digest, manual_range)
        return curves.channels if curves.all_valid else ()

    def add_tracks(self, tracks: Iterable[Any]) -> None:
        """Add NLA tracks with their strips, and the actions that those play."""
        self.digest.add_structs(tracks)
        strips = [strip for track in tracks for strip in track.strips]
        for strip in strips:
            strips.extend(strip.strips)
            controls = Curves(strip.fcurves)
            self.digest.add(controls.digest)
            for name, manual in (("influence", strip.use_animated_influence), ("strip_time", strip.use_animated_time)):
                self.digest.add(getattr(strip, name) if manual and (name, 0) not in controls.channels else None)
            self.add_action(strip.action, versions.assigned_slot(strip))

    def _add_drivers(self, fcurves: Iterable[Any]) -> Channels:
        """Add the unmuted drivers, and return the channels that the valid ones overwrite."""
        live = [curve for curve in fcurves if not curve.mute]
        if not live:
            return ()
        channels = [(text_of(curve, "data_path"), curve.array_index) for curve in live]
        drivers = [curve.driver for curve in live]
        self.digest.add(channels, Curves(live).digest, [curve.is_empty for curve in live])
        self.digest.add_structs(drivers)
        for driver in drivers:
            if needs_python(driver):
                if not is_arithmetic(driver):
                    raise UnreadableError
                self.digest.add(bpy.app.autoexec_fail)
            for variable in driver.variables:
                if variable.type in ("SINGLE_PROP", "CONTEXT_PROP"):
                    self._queue_driver_input(variable)
        return [channel for channel, c in zip(channels, live, strict=True) if c.is_valid and c.driver.is_valid]

    def _queue_driver_input(self, variable: Any) -> None:
        target = variable.targets[0]
        if variable.type == "CONTEXT_PROP" and target.context_property != "ACTIVE_SCENE":
            raise UnreadableError
        block = target.id if variable.type == "SINGLE_PROP" else self._scene
        self.digest.add(self.digest.reference(block))
        self._driver_inputs.append((block, text_of(target, "data_path")))

    def _add_driver_input(self, block: Any, path: str) -> None:
        """Add the value that a driver reads. That can be anything, even what counts for nothing otherwise."""
        place = _resolve(block, path) if block else None
        if place is None:
            self.digest.add(None)
            return
        owner, name = place
        self.digest.add(self.digest.reference(owner.id_data))
        is_clock = name in _CLOCK and owner == self._scene
        if is_clock or (is_derived(owner, name) and not isinstance(owner, bpy.types.NlaStrip)):
            return
        is_custom = name.startswith("[")
        value = self.digest.plain(owner[name[1:-1]] if is_custom else getattr(owner, name))
        self.digest.add(is_custom and limits_of(owner, name[1:-1]))
        masked = self.digest.masks.get(identity(owner), {}).get(name, ())
        values = value if isinstance(value, list) else [value]
        self.digest.add([item for index, item in enumerate(values) if index not in masked])


def _weights(mesh: Any) -> list[Any]:
    """Return each vertex's weights through BMesh, which lists them twice as fast as the mesh's own vertices do."""
    import bmesh  # It exists only once bpy is loaded.

    copy = bmesh.new()
    try:
        copy.from_mesh(mesh, face_normals=False, vertex_normals=False)
        layer = copy.verts.layers.deform.active
        return list(map(bmesh.types.BMDeformVert.items, map(itemgetter(layer), copy.verts))) if layer else []
    finally:
        copy.free()


def _resolve(block: Any, path: str, *, whole: bool = False) -> tuple[Any, str] | None:
    """Return the last struct on a data path and its property's name, which is in brackets for a custom one.

    None means that the path leads nowhere or, with `whole`, that it goes on into the property, as `scale.y` does.
    """
    if not resolves(block, path):
        return None
    step = last_step(path)
    if step is None:
        raise UnreadableError
    owner = block.path_resolve(step.owner_path) if step.owner_path else block
    if not isinstance(owner, bpy.types.bpy_struct):
        return None if whole else _resolve(block, step.owner_path)
    return owner, f"[{step.name}]" if step.is_custom else step.name
