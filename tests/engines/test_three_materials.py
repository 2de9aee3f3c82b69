"""Material tracks in kitbake-three. The truth is three's own loader, on a still export that has the same values."""

import pytest

from support.deforming import add_grid
from support.exports import export_scene
from support.scenes import add_action, add_bend, add_rig, add_tube, reset
from support.shader_nodes import Nodes
from support.three_package import run_script

pytestmark = pytest.mark.once

SCRIPT = """
import { GLTFLoader } from 'three/addons/loaders/GLTFLoader.js';

const withoutImages = { name: 'EXT_texture_webp', loadTexture: async () => new THREE.Texture() };
const loader = new GLTFLoader().register(() => withoutImages);
const loadStill = async (folder) => {
  return (await loader.parseAsync(await (await fetch(`${site}${folder}/river/river.glb`)).arrayBuffer(), '')).scene;
};
function valuesOf(object) {
  const [{ material }] = meshesOf(object);
  const { color, emissive, normalScale, emissiveIntensity, metalness, roughness, alphaTest, map, normalMap } = material;
  const matrices = [map, normalMap].flatMap((texture) => {
    if (texture.matrixAutoUpdate) texture.updateMatrix();
    return texture.matrix.elements;
  });
  return [...color, ...emissive, ...normalScale, emissiveIntensity, metalness, roughness, alphaTest, ...matrices];
}
const [playing, resting] = await Promise.all([0, 1].map(() => Actor.load(`${site}moving/river/river.kit.json`)));
playing.playAction('flow');
playing.update(1);
answer([playing.object, await loadStill('end'), resting.object, await loadStill('moving')].map(valuesOf));
"""


def add_river():
    """Return a material's node tree, and for each socket that a clip can animate its first and last value."""
    reset()
    nodes = Nodes("water")
    add_grid("river", 1).data.materials.append(nodes.material)
    mapping = nodes.add("Mapping", {0: nodes.add("TexCoord").outputs["UV"]})
    colors, normals = (nodes.feed(nodes.image(name=name), {0: mapping}) for name in ("colors", "normals"))
    normal_map = nodes.add("NormalMap", {"Color": normals})
    cutoff = nodes.add("Math", {0: colors.outputs["Alpha"]}, operation="GREATER_THAN")
    nodes.feed(nodes.bsdf, {"Base Color": colors, "Alpha": cutoff, "Normal": normal_map})
    return nodes.tree, {
        mapping.inputs["Location"]: ((0, 0, 0), (1, 0.5, 0)),
        mapping.inputs["Rotation"]: ((0, 0, 0), (0, 0, 0.6)),
        mapping.inputs["Scale"]: ((1, 1, 1), (2, 3, 1)),
        normal_map.inputs["Strength"]: (1, 0.4),
        cutoff.inputs[1]: (0.5, 0.2),
        nodes.bsdf.inputs["Metallic"]: (0, 0.7),
        nodes.bsdf.inputs["Roughness"]: (0.5, 0.1),
        nodes.bsdf.inputs["Emission Color"]: ((0, 0, 0, 1), (1, 0.5, 0, 1)),
        nodes.bsdf.inputs["Emission Strength"]: (0, 4),
    }


def test_every_value_reaches_the_material_of_the_one_actor_that_plays(tmp_path):
    for folder, saved in (("end", 1), ("moving", 0)):
        tree, ends = add_river()
        for socket, values in ends.items():
            socket.default_value = values[saved]
        if folder == "moving":
            keys = {socket.path_from_id("default_value"): {1: first, 9: last} for socket, (first, last) in ends.items()}
            add_action("flow", tree, keys, assign=True)
        export_scene(tmp_path / folder, engine="web")
    playing, at_end, resting, at_start = run_script(SCRIPT, tmp_path)
    assert playing == pytest.approx(at_end, abs=0.005)
    assert resting == pytest.approx(at_start, abs=1e-6)
    assert sum(first != last for first, last in zip(at_start, at_end, strict=True)) == 20


def test_mesh_frames_get_tangents_that_are_derived_as_they_are_drawn(tmp_path):
    reset()
    nodes, rig = Nodes(), add_rig()
    nodes.feed(nodes.bsdf, {"Normal": nodes.add("NormalMap", {"Color": nodes.image(), "Strength": 0.5})})
    nodes.on(add_tube(rig=rig)).data.uv_layers.new()
    add_bend("bend", rig)
    for mode in ("bones", "frames"):
        export_scene(tmp_path / mode, mode=mode)
    script = """
        const shown = async (mode) => {
          const actor = await Actor.load(`${site}${mode}/rig/rig.kit.json`);
          actor.playAction('bend');
          actor.update(0.1);
          const [{ geometry, material }] = meshesOf(actor.object);
          return [geometry.hasAttribute('tangent'), ...material.normalScale];
        };
        answer([await shown('bones'), await shown('frames')]);
    """
    # As three's own loader sets a material up for a mesh with tangents, and for one without.
    assert run_script(script, tmp_path) == [[True, 0.5, 0.5], [False, 0.5, -0.5]]
