"""Blender's materials as glTF's.

Textures and extensions come from Blender's glTF add-on. The values that clips can animate are read here, so that they
are the same at rest as in a track.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bpy.types import Material

from ...core.model import Texture
from ...core.problem import Problem
from ...formats.gltf.materials import BASE_COLOR, holder_of, set_value, texture_places
from ...formats.gltf.nodes import unique_names
from ...formats.gltf.write import Json
from ..blender.text import name_of, text_of
from .animated_values import material_values, texture_images
from .gltf_addon import AddonError, AddonMaterial, MaterialUse, export_with_addon
from .image_files import is_lost
from .pbr_inputs import MaterialInputs, material_inputs
from .shader_graph import surface_input, upstream


@dataclass(frozen=True)
class ExportedMaterials:
    """These are glTF materials, the textures that their indices refer to, and warnings of what was lost."""

    materials: tuple[Json, ...]  # One for each use, with unique names.
    textures: tuple[Texture, ...]
    problems: tuple[Problem, ...]


def export_materials(uses: Sequence[MaterialUse]) -> ExportedMaterials:
    """Convert materials to glTF's. One that the add-on fails on gives a warning, and has no textures.

    A failure of the machine, such as a full disk or an image that may not be read, raises KitbakeError.
    """
    names = unique_names([{"name": name_of(use.material)} for use in uses], "material")
    problems: list[Problem] = []
    missing = [list(_missing_images(use.material)) for use in uses]
    inputs = [_readable_inputs(use.material) for use in uses]
    with_nodes = {n: use for n, use in enumerate(uses) if inputs[n] is None or inputs[n].from_nodes}
    from_addon = _through_addon(with_nodes, problems)
    materials: list[Json] = []
    textures: list[Texture] = []
    texture_numbers: dict[tuple[object, ...], int] = {}  # By image and sampler, so that equal ones are stored once.
    for number, use in enumerate(uses):
        converted = from_addon.get(number, AddonMaterial({}, (), ()))
        material = {**converted.material, "name": names[number]}
        if number not in from_addon and not use.material.use_backface_culling:
            material["doubleSided"] = True
        problems += missing[number]
        if (found := inputs[number]) is not None:
            _set_values(material, found)
            if number in from_addon:
                problems += _left_out(material, found, converted.simplified)
        for owner, key in texture_places(material):
            texture = converted.textures[owner[key]["index"]]
            content = (texture.data, *sorted(texture.sampler.items()))
            if content not in texture_numbers:
                texture_numbers[content] = len(textures)
                textures.append(texture)
            owner[key]["index"] = texture_numbers[content]
        materials.append(material)
    return ExportedMaterials(tuple(materials), tuple(textures), tuple(dict.fromkeys(problems)))


def color_attribute(material: Material) -> str | None:
    """Return the colour attribute that tints the material: "" for the mesh's default one, None if there is none."""
    inputs = _readable_inputs(material)
    if inputs is None:
        return None
    return inputs.alpha.attribute if inputs.color.attribute is None else inputs.color.attribute


def _readable_inputs(material: Material) -> MaterialInputs | None:
    try:
        return material_inputs(material)
    except UnicodeError:
        return None


def _through_addon(uses: dict[int, MaterialUse], problems: list[Problem]) -> dict[int, AddonMaterial]:
    """Return what the add-on makes of each material that it can handle, and add a problem for each other.

    It gets all at once, which is quick. After a failure it gets halves, until the material at fault stands alone.
    """
    try:
        return dict(zip(uses, export_with_addon(list(uses.values())), strict=True)) if uses else {}
    except AddonError as error:
        reason = str(error)
    pairs = list(uses.items())
    if len(pairs) > 1:
        half = len(pairs) // 2
        return _through_addon(dict(pairs[:half]), problems) | _through_addon(dict(pairs[half:]), problems)
    cause = f"Blender's glTF add-on failed on it ({reason}), so it has no textures."
    problems.append(Problem("material-failed", name_of(pairs[0][1].material), cause, "Simplify its nodes."))
    return {}


def _set_values(material: Json, inputs: MaterialInputs) -> None:
    """Write the values that clips can animate over the add-on's, leaving glTF's defaults out."""
    if inputs.is_unlit != ("KHR_materials_unlit" in material.get("extensions", {})):
        if not inputs.is_unlit:
            return
        material.setdefault("extensions", {})["KHR_materials_unlit"] = {}
    if inputs.bump and inputs.normal_image is None:
        material.pop("normalTexture", None)  # The add-on takes a Bump node's height image for a normal map.
    material.pop("alphaCutoff", None)
    material.pop("alphaMode", None)
    for value in material_values(inputs):
        numbers = value.read(None)
        set_value(material, value.pointer, numbers)
        if value.pointer == BASE_COLOR and (round(numbers[3], 7) < 1 or not inputs.alpha.is_uniform):
            material["alphaMode"] = "BLEND"
    if inputs.cutoff:
        material["alphaMode"] = "MASK"
    _drop_empty(material)


def _drop_empty(holder: Json) -> None:
    for key, item in list(holder.items()):
        if isinstance(item, dict):
            _drop_empty(item)
            if not item and key in ("extensions", "KHR_texture_transform", "KHR_materials_emissive_strength"):
                del holder[key]


def _missing_images(material: Material) -> Iterator[Problem]:
    start = surface_input(material)
    for source in upstream(start) if start else ():
        image = source.node.image if source.kind == "TEX_IMAGE" else None
        if image is not None and is_lost(image):
            cause = (
                f"The image '{text_of(image, 'filepath') or name_of(image)}' is missing or unreadable, and left out."
            )
            remedy = "Use File > External Data > Find Missing Files."
            yield Problem("missing-image", name_of(material), cause, remedy)


def _left_out(material: Json, inputs: MaterialInputs, simplified: Sequence[str]) -> Iterator[Problem]:
    """Yield a warning if the material has nodes or images that its glTF form lacks."""
    values = {
        "colour": inputs.color,
        "alpha": inputs.alpha,
        "metallic": inputs.metallic,
        "roughness": inputs.roughness,
        "emission": inputs.emission,
    }
    lost = [f"the node '{value.skipped_node}' in its {label}" for label, value in values.items() if value.skipped_node]
    lost += [f"all the nodes in its '{name}'" for name in simplified]
    if inputs.bump:
        lost.append(f"the node '{inputs.bump}' in its normal")
    for pointer, image in texture_images(inputs).items():
        is_dark = pointer == "/emissiveTexture" and "emissiveFactor" not in material
        if holder_of(material, f"{pointer}/index") is None and not is_dark:
            lost.append(f"the image '{name_of(image.node.image)}' as it is used")
    if lost:
        cause = f"It will look different, because glTF cannot hold {', or '.join(lost)}."
        yield Problem("material-nodes", material["name"], cause, "Bake the result to an image, and link that directly.")
