"""Makes each FBX file of an actor from its .glb files, for Unity or for Unreal."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ...core.instances import with_instance_nodes
from ...core.model import Model
from ..index import ClipEntry, SlotEntry
from .losses import Loss, clip_losses, mesh_losses, unreal_losses
from .rig import Rig
from .space import Space
from .stamp import Stamp
from .take import Timing
from .write import encode_fbx

Converted = tuple[bytearray, Stamp]  # A file, and the whole stamp that it holds.

_LEVEL_OF_DETAIL = re.compile(r"_LOD\d+$")  # Unity makes a LODGroup of these.
_COLLIDER = re.compile(r"U(CX|BX|SP|CP)_")  # Unreal takes these for a static mesh's collision.


@dataclass(frozen=True)
class Converter:
    """A converter makes files for one engine. Each method takes a stamp that says what the file is made from."""

    is_unreal: bool

    def at_rest(self, stamp: Stamp, file: Model, rig: Rig | None, slots: Mapping[str, SlotEntry]) -> Converted:
        """Return a model or an item. Without a `rig` it is static, and keeps its nodes."""
        if rig:
            return self._encoded(stamp, rig.with_meshes(file))
        file = with_instance_nodes(file)
        names = file.skeleton.names
        meshes = tuple(replace(mesh, name=names[mesh.node]) for mesh in file.meshes)
        sockets = {slot.node: f"SOCKET_{name}" for name, slot in slots.items() if self.is_unreal}
        skeleton = replace(file.skeleton, names=tuple(sockets.get(name, name) for name in names))
        return self._encoded(stamp, replace(file, skeleton=skeleton, meshes=meshes))

    def tracks(self, stamp: Stamp, files: Sequence[Model], rig: Rig, entry: ClipEntry) -> Converted:
        """Return the clip that some files of tracks play together on a rig."""
        return self._clip(stamp, rig.with_stand_ins(files), entry)

    def mesh_frames(self, stamp: Stamp, file: Model, rig: Rig, entry: ClipEntry, name: str) -> Converted:
        """Return a clip that holds its meshes, for the file of this name."""
        return self._clip(replace(stamp, losses=(("frames", name),)), rig.with_meshes(file, file.clips), entry)

    def _clip(self, stamp: Stamp, model: Model, entry: ClipEntry) -> Converted:
        travels = entry.root_motion and not entry.root_motion.in_place
        root = model.skeleton.names[0] if travels else ""
        stamp = replace(stamp, loop=entry.loop, events=entry.events, motion_root=root)
        return self._encoded(stamp, model, Timing(entry.fps, entry.duration))

    def _encoded(self, stamp: Stamp, model: Model, timing: Timing | None = None) -> Converted:
        model, losses = self._with_proxies(model)
        losses += [*stamp.losses, *mesh_losses(model), *(clip_losses(model, timing) if timing else ())]
        losses += unreal_losses(model, timing) if self.is_unreal and model.skins else ()
        stamp = replace(stamp, losses=tuple(dict.fromkeys(losses)))
        return encode_fbx(model, Space(is_z_up=self.is_unreal), stamp, timing), stamp

    def _with_proxies(self, model: Model) -> tuple[Model, list[Loss]]:
        """Show the unrendered meshes that the engine knows by name. Hide the others, or for Unreal leave them out."""
        if not self.is_unreal:
            hidden = [name for name in model.unrendered if _COLLIDER.match(name) or not _LEVEL_OF_DETAIL.search(name)]
            return replace(model, extras={"unrendered": hidden}), []
        lost = [name for name in model.unrendered if model.skins or not _COLLIDER.match(name)]
        meshes = tuple(mesh for mesh in model.meshes if mesh.name not in lost)
        return replace(model, meshes=meshes, extras={}), [("proxy", f"'{name}'") for name in lost]
