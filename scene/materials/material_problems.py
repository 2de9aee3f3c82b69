"""Warnings of what a material will lack."""

from collections.abc import Iterator

from bpy.types import Material

from ...core.problem import Problem, some
from ..animation.keyed_channels import KeyedChannels, driven_paths
from ..baking.cycles_bake import PaintedFaces
from ..blender.text import name_of, text_of
from ..shading.node_dependencies import GENERATED, OBJECT
from ..shading.pbr_inputs import MaterialInputs
from ..shading.shader_graph import ScopedSocket
from ..shading.shader_values import dependencies_in
from .convert_material import ConvertedMaterial
from .material_values import carried_channels
from .texture_maker import CyclesUse

_BY_HAND = "Rebuild that in the game's shader, or take it out to see in Blender what the game will show."


def input_problems(material: Material, inputs: MaterialInputs) -> Iterator[Problem]:
    """Yield the warnings that hold on any mesh."""
    name = name_of(material)
    for image in (image for image, is_lost in inputs.images.items() if is_lost):
        cause = f"The image '{text_of(image, 'filepath') or name_of(image)}' is missing or unreadable, and left out."
        yield Problem("missing-image", name, cause, "Use File > External Data > Find Missing Files.")
    if inputs.why_unread:
        cause = f"It gets its Viewport Display colour, because {inputs.why_unread}."
        yield Problem("material-failed", name, cause, "Simplify or rename its nodes.")
    if nodes := [f"'{node}'" for node in inputs.view_dependent]:
        cause = f"It will look different, because what depends on the view or the light cannot be baked: {some(nodes)}."
        yield Problem("material-nodes", name, cause, _BY_HAND)


def conversion_problems(
    faces: PaintedFaces, converted: ConvertedMaterial, cycles_use: CyclesUse, keyed: KeyedChannels
) -> Iterator[Problem]:
    """Yield warnings of what glTF has no place for on these faces, and of what needed a bake and got none."""
    name, unbaked = name_of(faces.material), some(converted.unbaked, 4)
    lost = [*converted.lost, *_lost_changes(faces, converted, keyed)]
    dependencies = dependencies_in(faces.inputs.values.values())
    if (_object_outputs(faces) or dependencies & {GENERATED, OBJECT}) and faces.surface.has_lost_instances:
        lost.append(f"what differs between the instances of '{name_of(faces.surface.object)}'")
    if lost:
        cause = f"It will look different, because glTF cannot hold {some(list(dict.fromkeys(lost)), 4)}."
        yield Problem("material-nodes", name, cause, _BY_HAND)
    if cycles_use == "nothing":
        cause = f"It will look different, because Cycles could not bake {unbaked or 'some of its values'}."
        yield Problem("material-failed", name, cause, "Check that Cycles can render it, or link an image directly.")
    elif unbaked and cycles_use == "all":
        cause = f"It will look different, because no face shows it at rest, where {unbaked} would be baked."
        yield Problem("material-nodes", name, cause, "Have a face show it on frame 1, or link an image directly.")
    elif unbaked:
        cause = f"It will look different, because glTF cannot hold {unbaked}."
        yield Problem("material-nodes", name, cause, "Export with --bake auto.", setting=("bake", "auto"))


def _lost_changes(faces: PaintedFaces, converted: ConvertedMaterial, keyed: KeyedChannels) -> Iterator[str]:
    """Yield what may change over time, and keeps its value at rest."""
    for image in faces.inputs.images:
        if image.source in ("SEQUENCE", "MOVIE"):
            yield f"more than one frame of '{name_of(image)}'"
    # Keys that no mesh could carry have a warning of their own.
    expected = carried_channels(faces.material, keyed) if converted.frozen else ()
    for datablock, path in converted.frozen:
        if (datablock, path) in expected or path in driven_paths(datablock):
            socket = datablock.path_resolve(path.removesuffix(".default_value"))
            yield f"changes of '{name_of(socket)}' on the node '{name_of(socket.node)}'"
    ob = faces.surface.object
    for source in _object_outputs(faces):
        if source.kind == "ATTRIBUTE":
            path = f'["{text_of(source.node, "attribute_name")}"]'
        else:
            path = "color" if source.socket.name in ("Color", "Alpha") else ""
        if path in keyed.paths(ob):
            yield f"changes of what '{name_of(source.node)}' reads from '{name_of(ob)}'"


def _object_outputs(faces: PaintedFaces) -> list[ScopedSocket]:
    return [source for source in faces.inputs.stand_ins if source.kind in ("OBJECT_INFO", "ATTRIBUTE")]
