"""Seeded random node graphs against Cycles. KITBAKE_SEEDS=200 runs more of them."""

import os
import random

import bpy
import pytest

from support.looks import assert_looks_alike
from support.shader_nodes import Nodes, add_uv_map, paint

pytestmark = pytest.mark.usefixtures("empty_scene")

MATH = ["ADD", "SUBTRACT", "MULTIPLY", "MULTIPLY", "MINIMUM", "MAXIMUM", "MULTIPLY_ADD", "ABSOLUTE", "SINE"]
BLENDS = ["MIX", "MIX", "MULTIPLY", "MULTIPLY", "ADD", "SUBTRACT", "SCREEN", "DARKEN", "LIGHTEN", "OVERLAY", "HUE"]


class RandomGraph:
    def __init__(self, seed):
        self.nodes, self.random, self.made = Nodes(), random.Random(seed), []
        self.filter = self.random.choice(["Closest", "Closest", "Cubic"])

    def vector(self):
        add, pick, number = self.nodes.add, self.random.choice, self.random.uniform
        vector = pick([lambda: add("UVMap", uv_map="second"), lambda: add("TexCoord").outputs[pick([0, 2, 2, 3])]])()
        if self.random.random() < 0.5:
            return vector
        values = {"Rotation": (0, 0, number(-3, 3)), "Scale": (number(0.7, 1.4), pick([-1, 1]), 1)}
        return add("Mapping", {0: vector, **values}, vector_type=pick(["POINT", "TEXTURE", "VECTOR"]))

    def image(self):
        pick = self.random.choice
        properties = {"extension": pick(["REPEAT", "REPEAT", "EXTEND", "CLIP", "MIRROR"]), "interpolation": self.filter}
        low, space = (0.1, 0.1, 0.1, pick([1, 0.3])), pick(["sRGB", "Non-Color"])
        image = self.nodes.noise_image(self.random.randrange(1000), 2, low=low, space=space, **properties)
        if self.random.random() < 0.4:
            self.nodes.feed(image, {0: self.vector()})
        return image.outputs[0]

    def leaf(self):
        add, pick = self.nodes.add, self.random.choice
        makers = [
            self.image,
            self.image,
            lambda: pick(add("VertexColor", layer_name=pick(["corners", "points"])).outputs),
            lambda: pick(add("Attribute", attribute_name=pick(["points", "faces"])).outputs),
            lambda: pick(add("TexNoise", {0: self.vector(), "Scale": 1.5}).outputs),
            lambda: self.constant(add("RGB")),
            lambda: self.constant(add("RGB")),
        ]
        return pick(makers)()

    def constant(self, node):
        node.outputs[0].default_value = [self.random.random() for _ in range(4)]
        return node.outputs[0]

    def value(self, depth):
        add, pick = self.nodes.add, self.random.choice
        if self.made and self.random.random() < 0.15:
            return pick(self.made)
        if not depth or self.random.random() < 0.25:
            return self.leaf()
        clamp = self.random.random() < 0.3
        node = pick(
            [
                lambda: add("Math", operation=pick(MATH), use_clamp=clamp),
                lambda: add("VectorMath", operation=pick(MATH)),
                lambda: add("Mix", data_type="RGBA", blend_type=pick(BLENDS), clamp_result=clamp),
                lambda: add("MixRGB", blend_type=pick(BLENDS), use_clamp=clamp),
                lambda: add("Mix", data_type=pick(["FLOAT", "VECTOR"]), clamp_factor=clamp),
                lambda: add(pick(["Invert", "HueSaturation", "ValToRGB", "RGBToBW", "BrightContrast", "RGBCurve"])),
                lambda: add(pick(["SeparateColor", "CombineColor"]), mode=pick(["RGB", "RGB", "HSV"])),
            ]
        )()
        for socket in (socket for socket in node.inputs if socket.enabled):
            if self.random.random() < 0.6:
                self.nodes.tree.links.new(self.value(depth - 1), socket)
            elif socket.type == "VALUE":
                socket.default_value = pick([1, self.random.random()])
            else:
                socket.default_value = [self.random.random() for _ in socket.default_value]
        # Cycles 4 and EEVEE disagree on a muted node that has nothing to pass on.
        node.mute = self.random.random() < 0.3 and all(socket.is_linked for socket in node.inputs if socket.enabled)
        self.made.append(pick([output for output in node.outputs if output.enabled]))
        return self.made[-1]

    def build(self):
        names = self.random.sample(["Base Color", "Metallic", "Roughness", "Emission Color"], 3)
        self.nodes.feed(self.nodes.bsdf, {name: self.value(3) for name in names} | {"Emission Strength": 1})
        if self.random.random() < 0.3:
            self.nodes.feed(self.nodes.bsdf, {"Alpha": self.value(2)})
        sheet = self.nodes.sheet()
        add_uv_map(sheet, "second", lambda uvs: uvs[:, ::-1] * 1.3 - 0.2)
        paint(sheet, "corners", kind="BYTE_COLOR")
        paint(sheet, "points", "POINT", seed=1)
        paint(sheet, "faces", "FACE", "FLOAT", seed=2)
        bpy.context.view_layer.update()


@pytest.mark.parametrize("seed", range(int(os.environ.get("KITBAKE_SEEDS", "10"))))
def test_a_random_graph(tmp_path, seed):
    RandomGraph(seed).build()
    assert_looks_alike(tmp_path, "colour", "metallic, roughness and alpha", "emission", bake_size=256)
