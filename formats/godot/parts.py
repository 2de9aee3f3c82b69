"""Puts an actor's model, slots and items into its scene. All are there from the start, and items are hidden."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ...core.model import Mesh, Model
from ...core.names import UniqueNames
from ..index import Index, ItemEntry, SlotEntry
from .animation import Targets
from .imported import SKELETON, Imported, blend_shapes, node_name
from .scene_file import SceneFile
from .text import floats, made, transform

MODEL = "Model"
BONES = f"{MODEL}/{SKELETON}"
_OFF = {"visible": False, "process_mode": 4}  # Disabled, which takes its colliders away too.


@dataclass(frozen=True, eq=False)
class Instance:
    """An instance is an imported file in our scene."""

    imported: Imported
    path: str  # From the scene's root.
    reference: str  # A path that still holds when a game has moved the instance to another slot.

    def meshes(self) -> dict[Mesh, str]:
        """Return a reference to each of its meshes that can be named."""
        return {mesh: f"{self.reference}/{path}" for mesh, path in self.imported.mesh_paths().items()}

    def own_targets(self) -> Targets:
        """Return the targets of tracks that move its own skeleton."""
        bones = {node: f"{self.reference}/{SKELETON}:{bone}" for node, bone in self.imported.bones.items()}
        return Targets(self.imported.model, bones, self.meshes())


@dataclass(frozen=True, eq=False)
class Part:
    """A part is the body or an item."""

    instance: Instance
    targets: Targets  # Of an item, only those that the body lacks.
    nodes: list[str]  # References to all that shows while it does.
    frames: dict[str, Instance] = field(default_factory=dict)  # Its mesh frames, by clip.


class Parts:
    """This adds all parts to a scene. `read` gives the contents of one of the index's files."""

    def __init__(self, scene: SceneFile, index: Index, read: Callable[[str], Model]) -> None:
        self._scene = scene
        self._read = read
        self.slots: dict[str, str] = {}  # References, by the names that `equip` takes.
        model = read(index.model)
        is_named = bool(index.clips or index.slots or index.items) or _needs_overrides(model)
        self._model = Imported(index.model, model, as_bones=is_named)
        self._names = UniqueNames(self._model.mesh_names.values())
        self._bone_names = UniqueNames(self._model.bones.values())
        self._bone_numbers = {bone: number for number, bone in enumerate(self._model.bones.values())}
        self._slot_paths: dict[str, str] = {}

        instance = self._add_instance(self._model, MODEL, MODEL, {})
        shown = [path for mesh, path in instance.meshes().items() if not is_unrendered(model, mesh)]
        self.body = Part(instance, instance.own_targets(), shown)
        self._add_slots(index.slots, BONES, model, self._model.bones)
        self.items = {name: self._add_item(name, entry) for name, entry in index.items.items()}
        framed = {clip: entry.file for clip, entry in index.clips.items() if entry.mode == "frames"}
        self._add_frames(self.body, "body", framed)
        for name, entry in index.items.items():
            self._add_frames(self.items[name], name, entry.clips or {})

    def instances(self) -> list[Instance]:
        """Return every instance in the scene."""
        return [each for part in (self.body, *self.items.values()) for each in (part.instance, *part.frames.values())]

    def _add_instance(
        self, imported: Imported, path: str, reference: str, properties: Mapping[str, object]
    ) -> Instance:
        self._scene.add(path, properties, instance=self._scene.file("PackedScene", imported.file))
        for mesh, inner in imported.mesh_paths().items():
            # Godot's import does not read a mesh's saved weights.
            weights = zip(blend_shapes(mesh), mesh.weights, strict=False)
            own: dict[str, object] = {f"blend_shapes/{name}": weight for name, weight in weights if weight}
            own |= {"visible": False} if is_unrendered(imported.model, mesh) else {}
            if own:
                self._scene.set(f"{path}/{inner}", own)
        return Instance(imported, path, reference)

    def _add_hidden(self, imported: Imported, parent: str, wanted: str) -> Instance:
        name = self._names.claim(node_name(wanted))
        return self._add_instance(imported, f"{parent}/{name}", f"%{name}", {"unique_name_in_owner": True, **_OFF})

    def _add_slots(
        self, slots: Mapping[str, SlotEntry], skeleton: str, model: Model, bones: Mapping[int, str], item: str = ""
    ) -> list[str]:
        """Add an attachment for each slot, and return references to them."""
        references = []
        for slot, entry in slots.items():
            name = self._names.claim(node_name(slot))
            properties = {"unique_name_in_owner": True, "bone_name": bones[model.skeleton.index[entry.node]]}
            self._scene.add(f"{skeleton}/{name}", properties, type="BoneAttachment3D")
            references.append(f"%{name}")
            self.slots.setdefault(slot, references[-1])
            if item:
                self.slots[f"{item}/{slot}"] = references[-1]
            else:
                self._slot_paths[slot] = f"{skeleton}/{name}"
        return references

    def _add_item(self, name: str, entry: ItemEntry) -> Part:
        model = self._read(entry.file)
        if entry.kind == "rigid":
            is_named = bool(entry.tracks or entry.slots) or _needs_overrides(model)
            imported = Imported(entry.file, model, as_bones=is_named)
            instance = self._add_hidden(imported, self._slot_paths.get(entry.slot or "", BONES), f"{name}_item")
            self._add_slots(entry.slots or {}, f"{instance.path}/{SKELETON}", model, imported.bones, name)
            return Part(instance, instance.own_targets(), [instance.reference])
        instance = self._add_hidden(Imported(entry.file, model, as_bones=True), BONES, f"{name}_item")
        bones, own = self._add_bones(instance.imported)
        self._bind(instance, bones)
        slots = self._add_slots(entry.slots or {}, BONES, model, bones, name)
        for slot in slots:
            self._scene.set(f"{BONES}/{slot[1:]}", _OFF)
        targets = Targets(model, {node: f"{BONES}:{bones[node]}" for node in own}, instance.meshes())
        return Part(instance, targets, [instance.reference, *slots])

    def _add_bones(self, item: Imported) -> tuple[dict[int, str], list[int]]:
        """Add an item's own nodes to the body's skeleton. Return the bone of each of its nodes, and the added nodes."""
        tree, shared = item.model.skeleton, self._model.bone_nodes()
        bones = {tree.index[name]: self._model.bones[node] for name, node in shared.items() if name in tree.index}
        own = [node for node in item.bones if tree.names[node] not in self._model.model.skeleton.index]
        rests = tree.rest.matrices()
        for node in own:
            bones[node] = self._bone_names.claim(node_name(tree.names[node]))
            number = self._bone_numbers[bones[node]] = len(self._bone_numbers)
            properties = {
                "name": bones[node],
                "parent": self._bone_numbers.get(bones.get(int(tree.parents[node]), ""), -1),
                "rest": transform(rests[node]),
                "position": floats("Vector3", tree.rest.translation[node]),
                "rotation": floats("Quaternion", tree.rest.rotation[node]),
                "scale": floats("Vector3", tree.rest.scale[node]),
            }
            self._scene.set(BONES, {f"bones/{number}/{key}": value for key, value in properties.items()})
        return bones, own

    def _bind(self, instance: Instance, bones: Mapping[int, str]) -> None:
        """Make an item's meshes follow the body's skeleton, which is the item's parent, in place of its own."""
        imported = instance.imported
        skins = []
        for skin in imported.model.skins:
            binds: dict[str, object] = {"bind_count": len(skin.joints)}
            for number, (joint, matrix) in enumerate(zip(skin.joints.tolist(), skin.inverse_binds, strict=True)):
                binds |= {f"bind/{number}/name": bones[joint], f"bind/{number}/pose": transform(matrix)}
            skins.append(self._scene.resource("Skin", binds))
        skeleton = made("NodePath", "../../..")
        for mesh, path in imported.mesh_paths().items():
            if mesh.skin is not None:
                self._scene.set(f"{instance.path}/{path}", {"skin": skins[mesh.skin], "skeleton": skeleton})
        for mesh in imported.model.meshes:
            if mesh.skin is None:
                follows = {"use_external_skeleton": True, "external_skeleton": skeleton}
                bone = {"bone_name": bones[mesh.node], "bone_idx": self._bone_numbers[bones[mesh.node]]}
                self._scene.set(f"{instance.path}/{imported.attachment_path(mesh)}", follows | bone)

    def _add_frames(self, part: Part, name: str, files: Mapping[str, str]) -> None:
        for clip, file in files.items():
            imported = Imported(file, self._read(file), as_bones=True, may_use_suffixes=False)
            part.frames[clip] = self._add_hidden(imported, BONES, f"{name}_{clip}_frames")


def is_unrendered(model: Model, mesh: Mesh) -> bool:
    """Tell whether a mesh is a collider or a level of detail that Blender does not render."""
    return model.skeleton.names[mesh.node] in model.unrendered


def _needs_overrides(model: Model) -> bool:
    """Tell whether a mesh would look wrong as Godot imports it."""
    return any(is_unrendered(model, mesh) or any(mesh.weights) for mesh in model.meshes)
