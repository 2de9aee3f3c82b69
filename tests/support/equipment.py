"""Items of every kind, for the actor of `teams` or any rig with its bones."""

import bpy

from .exports import export_scene
from .scenes import add_action, add_box, add_mesh, add_object, add_rig, add_tube, save, skin, turn
from .teams import Team, link_rig, open_file
from .three import read_index, validate
from .truth import worst_mm

BOW = {
    "grip": ((0, 0, 0), (0, 0, 0.2), None),
    "limb": ((0, 0, 0.2), (0, 0, 0.6), "grip"),
    "lower": ((0, 0, 0), (0, 0, -0.6), "grip"),  # The actor has a bone of this name too.
}


def add_outfit(name, rig, radius=0.26):
    return add_tube(f"{name}@rig", rig, radius=radius, rings=7)


def add_twisting_outfit(name, rig):
    """An outfit that needs correctives."""
    outfit = add_outfit(name, rig)
    outfit.modifiers["Armature"].use_deform_preserve_volume = True
    return outfit


def add_cape(name, rig):
    """Cloth that hangs from the top bone."""
    vertices = [(x / 10 - 0.2, 0.35, 1.9 - z / 6) for z in range(5) for x in range(5)]
    faces = [(a, a + 1, a + 6, a + 5) for a in range(19) if a % 5 < 4]
    cape = add_mesh(f"{name}@rig", vertices, faces, parent=rig)
    skin(cape, rig)
    cape.vertex_groups.new(name="pin").add(range(5), 1, "REPLACE")
    cape.modifiers.new("Cloth", "CLOTH").settings.vertex_group_mass = "pin"
    return cape


def add_bow(name, clip="bend", **placement):
    """A rigged item with a slot of its own, drawn in one clip. Returns its armature, its mesh and that action."""
    rig = add_rig(f"{name}@rig", BOW, **placement)
    mesh = add_tube(f"{name}_wood", rig, radius=0.03, height=1.2)
    for vertex in mesh.data.vertices:
        vertex.co.z -= 0.6
    add_object("slot.nock", parent=rig, bone="limb", location=(0, 0.1, 0))
    keys = {'pose.bones["limb"].rotation_quaternion': {1: turn(0), 6: turn(35), 11: turn(-10)}}
    return rig, mesh, add_action(f"rig.{clip}.{name}", rig, keys)


def add_blade(name, length=1.0, **placement):
    return add_box(f"{name}@rig", (0.05, 0.05, length), **placement)


def glb_files(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.glb")}


def changed(folder, before):
    """The names of the .glb files in `before` that are gone, or no longer have those bytes."""
    now = glb_files(folder)
    return sorted(name for name in before if now.get(name) != before[name])


class Outfitter(Team):
    """Beside hero.blend, files hold items."""

    def make(self, file, build, *, clips=True, **linking):
        """Start a file on the actor's rig, with its actions if `clips`, and call `build` with that rig."""
        path = self.path / f"{file}.blend"
        rig = link_rig(self.hero, path, **linking)
        with bpy.data.libraries.load(str(self.hero), link=linking.get("link", True), relative=True) as (found, wanted):
            wanted.actions = [name for name in found.actions if clips and name not in bpy.data.actions]
        for action in wanted.actions:
            action.use_fake_user = True
        if not clips and rig.animation_data:
            rig.animation_data.action = None
            for action in list(bpy.data.actions):
                bpy.data.actions.remove(action)
        build(rig)
        save(path)
        return rig

    def add_items(self, file, build, settings=None, **options):
        self.make(file, build, **options)
        return export_scene(self.out, add=True, **(settings or {}))

    def items(self):
        return read_index(self.folder)["items"]

    def worst(self, file, item, objects=None, clips=("bend", "sway"), actions=None):
        """How far the item is from where its file shows it. `actions` has those of further objects, by clip."""
        validate(self.folder)
        rig = open_file(self.path / f"{file}.blend")
        if lacking := [clip for clip in clips if clip not in bpy.data.actions]:
            with bpy.data.libraries.load(str(self.hero)) as (_, wanted):
                wanted.actions = lacking
        playing = {clip: {rig: clip, **(actions or {}).get(clip, {})} for clip in clips}
        objects = objects or [f"{item}@rig"]
        return max(worst_mm(self.folder, clip, objects, actions=playing[clip], item=item) for clip in clips)
