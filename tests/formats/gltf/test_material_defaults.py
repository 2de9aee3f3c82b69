"""What a material value is where the file leaves it out. The truth is the schemas of glTF 2.0 and its extensions."""

import numpy as np
import pytest

from kitbake.formats import merge
from kitbake.formats.gltf.materials import default_value, material_value, prepare_for_tracks
from kitbake.formats.gltf.read import read_model
from kitbake.runtime import Actor
from support.puppet import body, slide, track, write

pytestmark = pytest.mark.once

KHR = "/extensions/KHR_materials_"
ADOBE = "/extensions/ADOBE_materials_"
TRANSFORM = "/normalTexture/extensions/KHR_texture_transform"
DISTANCE = f"{KHR}volume/attenuationDistance"
SCHEMA_DEFAULTS = {
    "/alphaCutoff": 0.5,
    "/emissiveFactor": [0, 0, 0],
    "/normalTexture/scale": 1,
    "/normalTexture/texCoord": 0,
    "/occlusionTexture/strength": 1,
    "/pbrMetallicRoughness/baseColorFactor": [1, 1, 1, 1],
    "/pbrMetallicRoughness/metallicFactor": 1,
    "/pbrMetallicRoughness/roughnessFactor": 1,
    f"{TRANSFORM}/offset": [0, 0],
    f"{TRANSFORM}/rotation": 0,
    f"{TRANSFORM}/scale": [1, 1],
    f"{KHR}anisotropy/anisotropyRotation": 0,
    f"{KHR}anisotropy/anisotropyStrength": 0,
    f"{KHR}clearcoat/clearcoatFactor": 0,
    f"{KHR}clearcoat/clearcoatNormalTexture/scale": 1,
    f"{KHR}clearcoat/clearcoatRoughnessFactor": 0,
    f"{KHR}diffuse_transmission/diffuseTransmissionColorFactor": [1, 1, 1],
    f"{KHR}diffuse_transmission/diffuseTransmissionFactor": 0,
    f"{KHR}dispersion/dispersion": 0,
    f"{KHR}emissive_strength/emissiveStrength": 1,
    f"{KHR}ior/ior": 1.5,
    f"{KHR}iridescence/iridescenceFactor": 0,
    f"{KHR}iridescence/iridescenceIor": 1.3,
    f"{KHR}iridescence/iridescenceThicknessMaximum": 400,
    f"{KHR}iridescence/iridescenceThicknessMinimum": 100,
    f"{KHR}sheen/sheenColorFactor": [0, 0, 0],
    f"{KHR}sheen/sheenRoughnessFactor": 0,
    f"{KHR}specular/specularColorFactor": [1, 1, 1],
    f"{KHR}specular/specularFactor": 1,
    f"{KHR}transmission/transmissionFactor": 0,
    f"{KHR}volume/attenuationColor": [1, 1, 1],
    f"{KHR}volume/thicknessFactor": 0,
    f"{ADOBE}clearcoat_specular/clearcoatIor": 1.5,
    f"{ADOBE}clearcoat_specular/clearcoatSpecularFactor": 1,
    f"{ADOBE}clearcoat_tint/clearcoatTintFactor": [1, 1, 1],
}


def clip_that_holds(path, pointer, value):
    """Write the puppet with one clip, "shine", which holds a value that its material leaves out."""
    write(path, [body()], [track("skin", pointer, [0, 1], [[value], [value]])], name="shine")
    return path


@pytest.mark.parametrize(("pointer", "expected"), SCHEMA_DEFAULTS.items())
def test_a_missing_value_is_the_schemas_default(pointer, expected):
    assert default_value(pointer) == expected
    assert material_value({}, pointer, np.size(expected)).tolist() == np.ravel(expected).tolist()


def test_without_an_attenuation_distance_a_volume_absorbs_nothing_visible():
    distance = np.float32(default_value(DISTANCE))
    assert np.isfinite(distance)
    # Beer's law, for 100 metres of a medium whose attenuation colour is nearly black.
    assert 0.01 ** (100 / distance) > 254.5 / 255


@pytest.mark.parametrize(
    ("stored", "expected"), [([0.1, 0.2, 0.3], [0.1, 0.2, 0.3]), ([1, 1], [0, 0, 0]), ("red", [0, 0, 0])]
)
def test_a_stored_value_counts_if_it_fits(stored, expected):
    assert material_value({"emissiveFactor": stored}, "/emissiveFactor", 3).tolist() == expected


def test_an_animated_colour_is_given_three_components():
    prepared = prepare_for_tracks({}, {f"{KHR}specular/specularColorFactor": np.zeros((1, 3))})
    assert prepared == {"extensions": {"KHR_materials_specular": {"specularColorFactor": [1, 1, 1]}}}


@pytest.mark.parametrize(
    ("key", "value", "halfway"),
    [("iridescenceIor", 2, 1.65), ("iridescenceThicknessMinimum", 200, 150), ("iridescenceThicknessMaximum", 800, 600)],
)
def test_the_runtime_fades_in_from_the_default(tmp_path, key, value, halfway):
    pointer = f"{KHR}iridescence/{key}"
    actor = Actor.load(clip_that_holds(tmp_path / "puppet.glb", pointer, value))
    actor.play_action("shine", blendin=30)
    actor.update(0.5)
    assert actor.material_values()["skin"][pointer] == pytest.approx([halfway])


@pytest.mark.parametrize("pointer", [f"{KHR}dispersion/dispersion", f"{KHR}iridescence/iridescenceIor"])
def test_a_timeline_returns_to_the_default_in_a_clip_that_leaves_the_value_alone(tmp_path, pointer):
    model = clip_that_holds(tmp_path / "puppet.glb", pointer, 2)
    walk = tmp_path / write(tmp_path / "walk.glb", [body()], [slide("leg", 0, 1)], name="walk")
    merged = merge(model, walk, tmp_path / "merged.glb", timeline=True)
    (timeline,) = read_model(tmp_path / "merged.glb").clips
    (values,) = (each for each in timeline.tracks if each.path == pointer)
    shown = {clip.name: values.sample(np.array([clip.start + 0.5])).item() for clip in merged.clips}
    assert shown == pytest.approx({"shine": 2, "walk": SCHEMA_DEFAULTS[pointer]})
