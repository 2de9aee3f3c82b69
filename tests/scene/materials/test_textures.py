"""Image files: which go through as they are, how they are scaled down, and where one is stored twice."""

import io

import bpy
import numpy as np
import pytest
from PIL import Image

from support import scenes
from support.exports import export_scene
from support.shader_nodes import Nodes, add_uv_map, pixel, pixels

pytestmark = pytest.mark.usefixtures("empty_scene")


def loaded(nodes, path, picture, space="sRGB", **options):
    picture.save(path, **options)
    node = nodes.add("TexImage", image=bpy.data.images.load(str(path)))
    node.image.colorspace_settings.name = space
    return node


def noise(size=(8, 8), mode="RGB"):
    return Image.fromarray(np.random.default_rng(0).integers(0, 255, (*size[::-1], 4), np.uint8)).convert(mode)


def test_files_that_gltf_holds_go_through_byte_for_byte(tmp_path):
    nodes = Nodes()
    color = loaded(nodes, tmp_path / "color.png", noise(mode="RGBA"))
    glow = loaded(nodes, tmp_path / "glow.jpg", noise())
    packed = nodes.add("SeparateColor", {0: loaded(nodes, tmp_path / "orm.png", noise(), "Non-Color")})
    grey = loaded(nodes, tmp_path / "coat.jpg", noise(mode="L"), "Non-Color")
    normal = nodes.add("NormalMap", {"Color": loaded(nodes, tmp_path / "n.png", noise((4, 4)), "Non-Color")})
    nodes.feed(glow, {0: nodes.add("UVMap", uv_map="second")})
    nodes.feed(nodes.bsdf, {"Base Color": color, "Alpha": color.outputs[1], "Coat Weight": grey, "Normal": normal})
    nodes.feed(nodes.bsdf, {"Roughness": packed.outputs[1], "Metallic": packed.outputs[2], "Emission Color": glow})
    normal.inputs["Strength"].default_value, nodes.bsdf.inputs["Emission Strength"].default_value = 0.5, 2
    add_uv_map(nodes.sheet(), "second", np.negative)
    material, textures, problems = nodes.export(max_texture=8)
    assert {(t.name, t.data) for t in textures} == {(file.stem, file.read_bytes()) for file in tmp_path.iterdir()}
    assert (material["emissiveTexture"]["texCoord"], material["normalTexture"]["scale"], problems) == (1, 0.5, [])


def test_materials_share_a_texture():
    first, second = Nodes("a"), Nodes("b")
    image = first.image()
    first.feed(first.bsdf, {"Base Color": image})
    second.feed(second.bsdf, {"Base Color": second.add("TexImage", image=image.image)})
    second.on(first.sheet()).data.polygons[0].material_index = 1
    assert len(first.export()[1]) == 1 and len(first.model.materials) == 2


@pytest.mark.parametrize("name", ["a.webp", "a.tga", "a.bmp"])
def test_other_formats_become_png_without_loss(tmp_path, name):
    nodes = Nodes()
    nodes.feed(nodes.bsdf, {0: loaded(nodes, tmp_path / name, noise(), lossless=True)})
    _, textures, _ = nodes.export()
    assert textures[0].mime_type == "image/png"
    assert np.array_equal(pixels(textures, {"index": 0})[..., :3], noise())


@pytest.mark.parametrize("is_baked", [False, True])
def test_pixels_that_are_painted_and_not_saved(tmp_path, is_baked):
    nodes = Nodes()
    node = loaded(nodes, tmp_path / "a.png", noise())
    node.image.pixels = (0, 1, 0, 1) * 64
    nodes.feed(nodes.bsdf, {0: nodes.add("RGBCurve", {1: node}) if is_baked else node})
    assert pixel(nodes.export(bake_size=8)[1], {"index": 0}) == (0, 255, 0, 255)
    assert node.image.is_dirty and node.image.pixels[:4] == (0, 1, 0, 1)


@pytest.mark.parametrize(("name", "kind"), [("a.png", "PNG"), ("a.jpg", "JPEG")])
def test_max_texture_scales_down_in_linear_light(tmp_path, name, kind):
    stripes = np.tile(np.uint8([0, 255]), (32, 32))
    nodes = Nodes()
    nodes.feed(nodes.bsdf, {0: loaded(nodes, tmp_path / name, Image.fromarray(stripes).convert("RGB"), quality=100)})
    _, (texture,), _ = nodes.export(max_texture=16)
    small = Image.open(io.BytesIO(texture.data))
    assert (small.size, small.format, texture.mime_type) == ((16, 8), kind, f"image/{kind.lower()}")
    assert np.array(small) == pytest.approx(188, abs=3)  # Half of white.


def test_an_image_that_is_stored_several_times_has_a_cure(tmp_path):
    nodes = Nodes()
    nodes.feed(nodes.bsdf, {0: nodes.image(name="atlas")})
    rig = scenes.add_rig()
    nodes.on(scenes.add_tube(rig=rig))
    nodes.on(scenes.add_box("hat@rig", parent=rig, bone="upper"))
    nodes.on(scenes.add_box("crate", location=(5, 0, 0)))
    for _ in range(2):  # The second time nothing is written.
        in_actor, in_assets = (hint for hint in export_scene(tmp_path / "a").hints if "'atlas' 2 times" in hint)
        assert "--shared-textures" in in_actor and "--assets file" in in_assets
    assert export_scene(tmp_path / "b", shared_textures=True, assets="file").hints == ()
    data = bpy.data.images["atlas"].packed_file.data
    assert sum(file.read_bytes().count(data) for file in tmp_path.glob("b/*/*")) == 1
