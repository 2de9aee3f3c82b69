"""Each input of the exported material against a Cycles render of it, over the kinds of nodes and mesh data."""

import bpy
import numpy as np
import pytest
from PIL import Image

from kitbake.formats.gltf.materials import texture_places
from kitbake.formats.gltf.read import read_model
from support import scenes
from support.looks import assert_looks_alike
from support.shader_nodes import Nodes, add_uv_map, new_group, paint

pytestmark = pytest.mark.usefixtures("empty_scene")

COLOUR, PACKED, EMISSION, NORMAL = "colour", "metallic, roughness and alpha", "emission", "normal"
LOSSLESS, BAKED = {}, {}


def case(table, *views):
    """Registers a function that builds a scene from `Nodes`. If it adds no mesh, it gets a sheet."""

    def register(build):
        table[build.__name__] = build, views or (COLOUR,)
        return build

    return register


def lit(nodes, **inputs):
    nodes.feed(nodes.bsdf, {name.replace("_", " ").title(): value for name, value in inputs.items()})


def mix(nodes, share, first, second, blend="MIX"):
    return nodes.add("Mix", {0: share, 1: first, 2: second}, data_type="RGBA", blend_type=blend)


def coordinates(nodes, output):
    return nodes.add("TexCoord").outputs[output]


def placed(nodes, image, vector):
    return nodes.feed(image, {0: vector})


def noise(nodes, vector=None, scale=2):
    return nodes.add("TexNoise", {"Scale": scale} | ({"Vector": vector} if vector else {}))


def normal_image(nodes, seed=0):
    return nodes.noise_image(seed, low=(0.1, 0.1, 0.6, 1), high=(0.9, 0.9, 1, 1), space="Non-Color")


def ball(nodes, **placement):
    bpy.ops.mesh.primitive_uv_sphere_add(segments=16, ring_count=8, **placement)
    bpy.context.object.data.shade_smooth()
    return nodes.on(bpy.context.object)


@case(LOSSLESS, COLOUR, PACKED)
def colour_spaces_that_gltf_has_the_other_way_round(nodes):
    lit(nodes, base_color=nodes.noise_image(space="Non-Color"), roughness=nodes.noise_image(1))


@case(LOSSLESS)
def a_wide_colour_space(nodes):
    lit(nodes, base_color=nodes.noise_image(low=(0.4, 0.4, 0.4, 1), high=(0.7, 0.7, 0.7, 1), space="Rec.2020"))


@case(LOSSLESS, PACKED)
def gloss_and_a_channel_of_a_larger_image(nodes):
    red = nodes.add("SeparateColor", {0: nodes.noise_image(1, 8, space="Non-Color")})
    lit(nodes, roughness=nodes.add("Invert", {1: nodes.noise_image(space="Non-Color")}), metallic=red)


@case(LOSSLESS, COLOUR, PACKED)
def alpha_from_the_luminance_of_another_image(nodes):
    lit(nodes, base_color=nodes.noise_image(), alpha=nodes.noise_image(1))


@case(LOSSLESS, COLOUR, PACKED)
def an_alpha_channel_that_is_not_in_use(nodes):
    lit(nodes, base_color=nodes.noise_image(low=0.1), alpha=0.7)


@case(LOSSLESS, COLOUR, EMISSION)
def factors_above_one(nodes):
    brighter = nodes.add("VectorMath", {0: nodes.noise_image(), 1: (2, 3, 1)}, operation="MULTIPLY")
    lit(nodes, base_color=brighter, emission_color=nodes.noise_image(1), emission_strength=4)


@case(LOSSLESS)
def a_colour_through_a_number_socket(nodes):
    group, way_in, way_out = new_group(["Float"], ["Color"])
    group.feed(way_out, {0: way_in})
    lit(nodes, base_color=nodes.add("Group", {0: nodes.noise_image()}, node_tree=group.tree))


@case(LOSSLESS, NORMAL)
def a_directx_normal_map(nodes):
    normals = nodes.add("NormalMap")
    image = normal_image(nodes)
    if hasattr(normals, "convention"):
        normals.convention = "DIRECTX"
    else:
        image = nodes.add("VectorMath", {0: image, 1: (1, -1, 1), 2: (0, 1, 0)}, operation="MULTIPLY_ADD")
    lit(nodes, normal=nodes.feed(normals, {"Color": image}))
    ball(nodes)


@case(LOSSLESS, COLOUR, PACKED, EMISSION)
def tiling_by_vector_math_and_mappings(nodes):
    uv = coordinates(nodes, "UV")
    scaled = nodes.add("VectorMath", {0: uv, "Scale": 3}, operation="SCALE")
    turned = nodes.add("Mapping", {0: scaled, "Rotation": (0, 0, 0.4), "Location": (0.2, 0.1, 0)})
    inverse = {0: uv, "Rotation": (0, 0, 0.5), "Scale": (0.4, 0.4, 1), "Location": (0.3, 0, 0)}
    lit(nodes, base_color=placed(nodes, nodes.noise_image(), turned), emission_strength=1)
    lit(nodes, metallic=placed(nodes, nodes.noise_image(1, extension="MIRROR"), scaled))
    mapping = nodes.add("Mapping", inverse, vector_type="TEXTURE")
    lit(nodes, emission_color=placed(nodes, nodes.noise_image(2, extension="EXTEND"), mapping))


@case(LOSSLESS, COLOUR, PACKED)
def a_uv_map_at_other_places_in_the_list(nodes):
    lit(nodes, base_color=placed(nodes, nodes.noise_image(), nodes.add("UVMap", uv_map="wanted")))
    lit(nodes, metallic=nodes.noise_image(1, extension="CLIP"))
    first = nodes.sheet("first")
    second = nodes.sheet("second", location=(2, 0, 0), parent=first)
    for number in range(5):
        add_uv_map(second, f"spare{number}", lambda uvs: uvs * 0.3)
    for sheet in (first, second):
        add_uv_map(sheet, "wanted", lambda uvs: uvs[:, ::-1] * 2)


@case(LOSSLESS, COLOUR, PACKED)
def a_layer_that_only_fades(nodes):
    lit(nodes, base_color=nodes.noise_image(), alpha=nodes.add("VertexColor", layer_name="fade").outputs["Alpha"])
    paint(nodes.sheet(), "fade")


@case(LOSSLESS, COLOUR, PACKED)
def several_layers_of_several_domains(nodes):
    skin, dirt, fade = (nodes.add("Attribute", attribute_name=name) for name in ("skin", "dirt", "fade"))
    layers = mix(nodes, 0.7, mix(nodes, 0.4, skin, nodes.add("VertexColor")), dirt, "MULTIPLY")
    lit(nodes, base_color=mix(nodes, 1, nodes.noise_image(), layers, "MULTIPLY"), alpha=fade.outputs[2])
    sheet = nodes.sheet()
    paint(sheet, "rendered", "CORNER", "BYTE_COLOR")
    paint(sheet, "skin", "POINT", seed=1)
    paint(sheet, "dirt", "FACE", seed=2)
    paint(sheet, "fade", "POINT", "FLOAT", seed=3)


@case(LOSSLESS)
def a_layer_that_the_mesh_lacks(nodes):
    lit(nodes, base_color=mix(nodes, 0.5, (1, 0.5, 0, 1), nodes.add("VertexColor", layer_name="gone")))


@case(LOSSLESS, COLOUR, PACKED)
def what_each_object_has_of_its_own(nodes):
    info, wear = nodes.add("ObjectInfo"), nodes.add("Attribute", attribute_name="wear", attribute_type="OBJECT")
    lit(nodes, base_color=mix(nodes, 1, nodes.noise_image(), info.outputs["Color"], "MULTIPLY"))
    lit(nodes, metallic=info.outputs["Random"], roughness=wear.outputs[2])
    first = nodes.sheet("first")
    second = scenes.add_object("zweite Fläche", first.data, location=(2, 0, 0), parent=first)
    first.color, second.color, first["wear"] = (1, 0.2, 0.2, 1), (0.2, 0.2, 1, 1), 0.8


@case(LOSSLESS, COLOUR, EMISSION)
def plain_values_through_nodes_that_only_cycles_knows(nodes):
    glow = nodes.add("Blackbody", {0: 2500})
    lit(nodes, base_color=nodes.add("BrightContrast", {0: (0.2, 0.4, 0.1, 1), 2: 0.5}))
    lit(nodes, emission_color=mix(nodes, 1, nodes.noise_image(), glow, "MULTIPLY"), emission_strength=1)


def scatter(nodes):
    """Nine turned boxes as instances, each with a colour `tint` of its own."""
    tree = bpy.data.node_groups.new("scatter", "GeometryNodeTree")
    tree.interface.new_socket("Geometry", in_out="OUTPUT", socket_type="NodeSocketGeometry")
    grid, cube, paints, on_points, store, place, output = map(
        tree.nodes.new,
        [f"GeometryNode{kind}" for kind in ("MeshGrid", "MeshCube", "SetMaterial", "InstanceOnPoints")]
        + ["GeometryNodeStoreNamedAttribute", "ShaderNodeTexWhiteNoise", "NodeGroupOutput"],
    )
    cube.inputs["Size"].default_value = (0.4, 0.3, 0.2)
    paints.inputs["Material"].default_value = nodes.material
    on_points.inputs["Rotation"].default_value = (0.2, 0, 0.5)
    store.data_type, store.domain, store.inputs["Name"].default_value = "FLOAT_COLOR", "INSTANCE", "tint"
    tree.links.new(tree.nodes.new("GeometryNodeInputPosition").outputs[0], place.inputs["Vector"])
    tree.links.new(place.outputs["Color"], store.inputs["Value"])
    tree.links.new(paints.outputs[0], on_points.inputs["Instance"])
    for before, after in ((cube, paints), (grid, on_points), (on_points, store), (store, output)):
        tree.links.new(before.outputs[0], after.inputs[0])
    nodes.sheet().modifiers.new("scatter", "NODES").node_group = tree


@case(LOSSLESS)
def colours_by_instance(nodes):
    tint = nodes.add("Attribute", attribute_name="tint", attribute_type="INSTANCER")
    lit(nodes, base_color=mix(nodes, 0.5, tint, nodes.add("ValToRGB", {0: nodes.add("ObjectInfo").outputs["Random"]})))
    scatter(nodes)


@case(LOSSLESS)
def the_objects_of_an_instanced_collection(nodes):
    own = nodes.add("Attribute", attribute_name="dye", attribute_type="OBJECT")
    lit(nodes, base_color=mix(nodes, 0.3, own, nodes.add("ObjectInfo").outputs["Color"]))
    kit = bpy.data.collections.new("kit")
    for number, color in enumerate([(1, 0, 0, 1), (0, 0.5, 1, 1)]):
        sheet = nodes.sheet(f"part{number}", location=(2 * number, 0, 0))
        sheet["dye"] = color
        kit.objects.link(sheet)
        bpy.context.scene.collection.objects.unlink(sheet)
    holder = scenes.add_object("holder", location=(0, 0, 1))
    holder.instance_type, holder.instance_collection = "COLLECTION", kit
    holder.color = (0, 1, 0, 1)


@case(BAKED, COLOUR, PACKED)
def coordinates_of_each_instance(nodes):
    tint = nodes.add("Attribute", attribute_name="tint", attribute_type="INSTANCER")
    lit(nodes, base_color=coordinates(nodes, "Generated"), roughness=tint.outputs[2])
    lit(nodes, metallic=noise(nodes, coordinates(nodes, "Object"), 5))
    scatter(nodes)


@case(BAKED, COLOUR, PACKED, EMISSION)
def procedural_nodes(nodes):
    lit(nodes, base_color=noise(nodes).outputs["Color"], roughness=nodes.add("TexVoronoi"))
    lit(nodes, metallic=nodes.add("TexChecker", {"Scale": 2.3}).outputs[1])
    lit(nodes, emission_color=nodes.add("TexMagic", {"Scale": 1}), emission_strength=3)
    ball(nodes)


@case(BAKED, COLOUR, PACKED)
def object_and_world_coordinates_on_a_turned_box_without_uvs(nodes):
    lit(nodes, base_color=placed(nodes, nodes.noise_image(interpolation="Linear"), coordinates(nodes, "Object")))
    lit(nodes, roughness=noise(nodes, nodes.add("NewGeometry").outputs["Position"]))
    guide = scenes.add_object("guide", location=(0.3, 0, 0.2))
    lit(nodes, metallic=noise(nodes, nodes.add("TexCoord", object=guide).outputs["Object"]))
    box = nodes.on(scenes.add_box("box", (1, 1, 1), location=(1, 2, 3)))
    box.rotation_euler, box.scale = (0.3, 0.2, 0.1), (1, 1.5, 0.8)


@case(BAKED)
def generated_coordinates_through_modifiers_and_a_shape_key(nodes):
    lit(nodes, base_color=noise(nodes, scale=1.5).outputs["Color"])
    box = nodes.on(scenes.add_box("box", (1, 1, 1)))
    box.data.transform(np.eye(4) + np.eye(4, k=-3) * 0.6)
    box.shape_key_add()
    key = box.shape_key_add()
    key.data[7].co, key.value = (1.5, 1, 1), 1
    box.modifiers.new("mirror", "MIRROR")
    box.modifiers.new("smooth", "SUBSURF").levels = 2
    box.modifiers.new("twist", "SIMPLE_DEFORM")


@case(BAKED)
def generated_coordinates_of_what_geometry_nodes_build(nodes):
    lit(nodes, base_color=coordinates(nodes, "Generated"))
    scatter(nodes)
    tree = bpy.data.node_groups["scatter"]
    tree.links.new(tree.nodes["Set Material"].outputs[0], tree.nodes["Group Output"].inputs[0])


@case(BAKED)
def generated_coordinates_of_text_and_a_metaball(nodes):
    lit(nodes, base_color=coordinates(nodes, "Generated"))
    bpy.ops.object.metaball_add(radius=0.5, location=(-0.5, 0, 0))
    nodes.on(bpy.context.object).data.render_resolution = bpy.context.object.data.resolution
    text = bpy.data.curves.new("text", "FONT")
    text.body, text.extrude = "B", 0.1
    nodes.on(scenes.add_object("text", text))


@case(BAKED)
def overlapping_uvs_and_two_meshes_with_one_material(nodes):
    lit(nodes, base_color=noise(nodes, nodes.add("NewGeometry").outputs["Position"]).outputs["Color"])
    first = nodes.sheet("first")
    add_uv_map(first, "UVMap", lambda uvs: np.abs(uvs - 0.5) * 2)
    nodes.sheet("second", location=(2, 0, 0), parent=first)


@case(BAKED)
def faces_that_wind_over_themselves(nodes):
    lit(nodes, base_color=coordinates(nodes, "Generated"))
    turns = np.linspace(0, 4 * np.pi, 33)
    vertices = [(r * np.cos(turn), r * np.sin(turn), turn / 12) for turn in turns for r in (0.5, 1)]
    nodes.on(scenes.add_mesh("ramp", vertices, [(n, n + 1, n + 3, n + 2) for n in range(0, 64, 2)]))


@case(BAKED, COLOUR, PACKED)
def mixes_and_ramps_of_tiled_images(nodes):
    tiled = nodes.add("Mapping", {0: coordinates(nodes, "UV"), "Scale": (2, 2, 1)})
    first, second, mask = (placed(nodes, nodes.noise_image(n, interpolation="Linear"), tiled) for n in range(3))
    ramp = nodes.add("ValToRGB", {0: mask})
    ramp.color_ramp.elements[0].position, ramp.color_ramp.elements[1].position = 0.2, 0.4
    lit(nodes, base_color=nodes.add("HueSaturation", {"Hue": 0.3, "Color": mix(nodes, ramp, first, second)}))
    lit(nodes, roughness=ramp)


@case(BAKED, COLOUR, PACKED)
def images_of_one_texture_on_different_coordinates(nodes):
    other = nodes.add("UVMap", uv_map="other")
    sheared = nodes.add("Mapping", {0: nodes.add("Mapping", {0: other, "Rotation": (0, 0, 1)}), "Scale": (1, 0.4, 1)})
    lit(nodes, base_color=nodes.noise_image(size=2), alpha=placed(nodes, nodes.noise_image(1, 2), other))
    lit(nodes, roughness=placed(nodes, nodes.noise_image(2), sheared))
    add_uv_map(nodes.sheet(), "other", lambda uvs: uvs[:, ::-1] * 0.9)


@case(BAKED, COLOUR, PACKED)
def a_clipped_decal(nodes):
    small = nodes.add("Mapping", {0: coordinates(nodes, "UV"), "Scale": (2, 2, 1), "Location": (-0.5, -0.5, 0)})
    decal = placed(nodes, nodes.noise_image(size=2, low=0.3, extension="CLIP"), small)
    lit(
        nodes, base_color=mix(nodes, decal.outputs["Alpha"], (0.2, 0.6, 0.1, 1), decal), metallic=decal.outputs["Alpha"]
    )


@case(BAKED)
def a_box_projection(nodes):
    image = nodes.noise_image(interpolation="Linear", projection="BOX", projection_blend=0.3)
    lit(nodes, base_color=placed(nodes, image, coordinates(nodes, "Generated")))
    ball(nodes)


@case(BAKED, COLOUR, PACKED, EMISSION)
def layers_that_vertex_colours_cannot_hold(nodes):
    layer = nodes.add("VertexColor")
    lit(nodes, base_color=mix(nodes, layer.outputs["Alpha"], nodes.noise_image(size=2), (0, 0, 1, 1)))
    lit(nodes, roughness=layer, emission_color=layer, emission_strength=1)
    paint(nodes.sheet(), "paint")


@case(BAKED, COLOUR, PACKED, EMISSION, NORMAL)
def shaders_mixed_by_a_mask_inside_a_group(nodes):
    group, way_in, way_out = new_group(["Float"], ["Shader"])
    normals = group.add("NormalMap", {"Color": normal_image(group)})
    rust = group.add("BsdfPrincipled", {"Base Color": noise(group).outputs["Color"], "Normal": normals})
    steel = group.add("BsdfPrincipled", {"Metallic": 1, "Roughness": 0.1, "Emission Strength": 0.5, "Alpha": 0.6})
    group.feed(way_out, {0: group.add("MixShader", {0: way_in, 1: rust, 2: steel})})
    mask = nodes.add("Math", {0: nodes.add("TexGradient"), 1: 0.45}, operation="GREATER_THAN")
    nodes.surface(nodes.add("Group", {0: mask}, node_tree=group.tree))


@case(BAKED, PACKED, EMISSION)
def an_unlit_colour_with_holes(nodes):
    holes = nodes.add("Math", {0: noise(nodes), 1: 0.5}, operation="LESS_THAN")
    nodes.surface(nodes.add("MixShader", {0: holes, 1: noise(nodes).outputs["Color"], 2: nodes.add("BsdfTransparent")}))


@case(BAKED, NORMAL)
def a_bump_over_a_normal_map(nodes):
    normals = nodes.add("NormalMap", {"Color": nodes.feed(normal_image(nodes), {}), "Strength": 0.5})
    normals.inputs["Color"].links[0].from_node.interpolation = "Linear"
    height = nodes.add("TexNoise", {"Scale": 2, "Detail": 0})
    lit(nodes, normal=nodes.add("Bump", {"Height": height, "Distance": 0.3, "Normal": normals}))
    ball(nodes, rotation=(0.3, 0.5, 0)).scale = (-2, 2, 2)


@case(BAKED, NORMAL)
def bumps_from_a_displacement_on_faces_without_uvs(nodes):
    height = nodes.add("TexNoise", {"Scale": 2, "Detail": 0})
    nodes.feed(nodes.output, {"Displacement": nodes.add("Displacement", {"Height": height, "Scale": 0.2})})
    bpy.ops.mesh.primitive_cylinder_add(vertices=7, calc_uvs=False)
    nodes.on(bpy.context.object)


@case(BAKED, NORMAL)
def a_normal_map_in_object_space(nodes):
    image = nodes.noise_image(size=2, low=(0.3, 0.3, 0.8, 1), high=(0.7, 0.7, 1, 1), space="Non-Color")
    lit(nodes, normal=nodes.add("NormalMap", {"Color": image}, space="OBJECT"))
    sheet = nodes.sheet()
    sheet.rotation_euler = (0.2, 0.1, 1)
    add_uv_map(sheet, "UVMap", lambda uvs: uvs[:, ::-1])


@case(BAKED, "Coat Weight", "Coat Roughness", "Transmission Weight", "Specular Tint", "Sheen Roughness")
def the_inputs_of_extensions(nodes):
    lit(
        nodes,
        coat_weight=noise(nodes),
        coat_roughness=nodes.noise_image(),
        transmission_weight=nodes.add("TexGradient"),
    )
    lit(nodes, specular_tint=noise(nodes).outputs["Color"], sheen_weight=1, sheen_roughness=noise(nodes, scale=3))


def build(table, name):
    make, views = table[name]
    nodes = Nodes()
    make(nodes)
    if not any(ob.type in ("MESH", "FONT") for ob in bpy.data.objects):
        nodes.sheet()
    return views


@pytest.mark.parametrize("name", LOSSLESS)
def test_without_a_bake(tmp_path, name):
    assert_looks_alike(tmp_path, *build(LOSSLESS, name), bake="off")
    for file in tmp_path.glob("out/*/*.glb"):
        assert all(len(texture.data) < 1000 for texture in read_model(file).textures)


@pytest.mark.parametrize("name", BAKED)
def test_baked(tmp_path, name):
    assert_looks_alike(tmp_path, *build(BAKED, name), bake_size=256)


def test_more_islands_than_the_usual_size_has_room_for(tmp_path):
    nodes, random = Nodes(), np.random.default_rng(0)
    lit(nodes, base_color=coordinates(nodes, "Generated"))
    leaves = random.uniform(0, 0.01, (3000, 1, 3)) + random.normal(0, 0.0003, (3000, 3, 3))
    nodes.on(scenes.add_mesh("bush", leaves.reshape(-1, 3), np.arange(9000).reshape(-1, 3).tolist()))
    assert_looks_alike(tmp_path, COLOUR)


def test_an_image_that_is_brighter_than_white(tmp_path):
    image = bpy.data.images.new("sky", 4, 4, float_buffer=True)
    image.pixels = np.random.default_rng(0).uniform((0, 0, 0, 1), (3, 3, 3, 1), (16, 4)).ravel()
    image.file_format = "OPEN_EXR"
    image.save(filepath=str(tmp_path / "sky.exr"))
    nodes = Nodes()
    sky = nodes.add("TexImage", image=bpy.data.images.load(str(tmp_path / "sky.exr")), interpolation="Closest")
    lit(nodes, base_color=mix(nodes, 1, sky, (0.3, 0.3, 0.3, 1), "MULTIPLY"), emission_color=sky, emission_strength=1)
    nodes.sheet()
    assert_looks_alike(tmp_path, COLOUR, EMISSION, bake="off")


def test_udim_tiles(tmp_path):
    for number in (1001, 1002, 1011):
        pixels = np.random.default_rng(number).integers(0, 255, (2, 2, 3), np.uint8)
        Image.fromarray(pixels).resize((32, 32), Image.NEAREST).save(tmp_path / f"skin.{number}.png")
    nodes = Nodes()
    bpy.ops.image.open(filepath=str(tmp_path / "skin.1001.png"), use_udim_detecting=True, directory=str(tmp_path))
    (image,) = bpy.data.images
    assert len(image.tiles) == 3
    lit(nodes, base_color=nodes.add("TexImage", image=image))
    add_uv_map(nodes.sheet(), "UVMap", lambda uvs: uvs * (2, 1))
    assert_looks_alike(tmp_path, COLOUR, bake_size=256)


def test_for_godot_all_textures_lie_on_the_same_uvs(tmp_path):
    nodes = Nodes()
    tiled = nodes.add("Mapping", {0: coordinates(nodes, "UV"), "Scale": (2, 2, 1)})
    normals = nodes.add("NormalMap", {"Color": placed(nodes, normal_image(nodes), tiled)})
    lit(nodes, base_color=nodes.noise_image(size=2), roughness=noise(nodes), normal=normals)
    add_uv_map(nodes.sheet(), "UVMap", lambda uvs: np.abs(uvs - 0.5))
    assert_looks_alike(tmp_path, engine="godot", bake_size=256)
    (material,) = read_model(tmp_path / "out/sheet/sheet.glb").materials
    assert [owner[key] for owner, key in texture_places(material)] == [{"index": number} for number in range(3)]
