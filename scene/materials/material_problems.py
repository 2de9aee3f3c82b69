"""Warnings of what a material will lack."""

from collections.abc import Iterator

from bpy.types import Material

from ...core.problem import Problem, some
from ..animation.keyed_channels import KeyedChannels, driven_paths
from ..baking.mesh_surface import MeshSurface
from ..blender.text import name_of, text_of
from ..shading.image_files import is_lost
from ..shading.node_dependencies import GENERATED, OBJECT
from ..shading.pbr_inputs import MaterialInputs
from ..shading.value_reader import MAX_VISITS
from .convert_material import ConvertedMaterial
from .material_values import carried_channels

_BY_HAND = "Rebuild that in the game's shader, or take it out to see in Blender what the game will show."


def input_problems(material: Material, inputs: MaterialInputs) -> Iterator[Problem]:
    """Yield the warnings that hold on any mesh. An image that cannot be had just now raises KitbakeError."""
    name = name_of(material)
    for image in filter(is_lost, inputs.images):
        cause = f"The image '{text_of(image, 'filepath') or name_of(image)}' is missing or unreadable, and left out."
        yield Problem("missing-image", name, cause, "Use File > External Data > Find Missing Files.")
    if inputs.has_too_many_nodes:
        cause = (
            f"It has over {MAX_VISITS:,} nodes, counting a group's once for each use, so it gets its viewport colour."
        )
        yield Problem("material-failed", name, cause, "Simplify its nodes.")
    if nodes := [f"'{node}'" for node in inputs.view_dependent]:
        cause = f"It will look different, because no texture can follow the view or the light, as these nodes do: {some(nodes, 3)}."
        yield Problem("material-nodes", name, cause, _BY_HAND)


def conversion_problems(
    material: Material, inputs: MaterialInputs, converted: ConvertedMaterial, surface: MeshSurface, keyed: KeyedChannels
) -> Iterator[Problem]:
    """Yield a warning of what glTF has no place for, on this mesh."""
    lost = [*converted.lost]
    lost += [f"more than one frame of '{name_of(i)}'" for i in inputs.images if i.source in ("SEQUENCE", "MOVIE")]
    # Keys that no mesh could carry have a warning of their own.
    expected = carried_channels(material, keyed) if converted.frozen else ()
    frozen = (pair for pair in converted.frozen if pair in expected or pair[1] in driven_paths(pair[0]))
    lost += [f"changes of {path.removesuffix('.default_value')}" for _, path in frozen]
    ob = surface.object
    sources = [source for source in inputs.stand_ins if source.kind in ("OBJECT_INFO", "ATTRIBUTE")]
    for source in sources:
        read = f'["{text_of(source.node, "attribute_name")}"]' if source.kind == "ATTRIBUTE" else "color"
        if read in keyed.paths(ob) and source.socket.name not in ("Location", "Random", "Object Index"):
            lost.append(f"changes of what '{name_of(source.node)}' reads from '{name_of(ob)}'")
    needs_instances = sources or any({GENERATED, OBJECT} & value.dependencies for value in inputs.values.values())
    if needs_instances and surface.has_lost_instances:
        lost.append(f"what differs between the instances of '{name_of(ob)}'")
    if lost:
        cause = f"It will look different, because glTF cannot hold {some(list(dict.fromkeys(lost)), 4)}."
        yield Problem("material-nodes", name_of(material), cause, _BY_HAND)


def unbaked_problem(material: Material, unbaked: list[str], *, has_failed: bool, has_faces: bool) -> Problem:
    """Return the warning for inputs that needed a bake, and got none."""
    name, what = name_of(material), some(unbaked, 4)
    if has_failed:
        cause = f"It will look different, because Cycles could not bake {what or 'some of its values'}."
        return Problem("material-failed", name, cause, "Check that Cycles can render it, or link an image directly.")
    if not has_faces:
        cause = f"It will look different, because no face shows it at rest, where {what} would be baked."
        return Problem("material-nodes", name, cause, "Have a face show it on frame 1, or link an image directly.")
    cause = f"It will look different, because glTF cannot hold {what}."
    return Problem("material-nodes", name, cause, "Export with --bake auto.", setting=("bake", "auto"))
