// This reads one .glb file with three's loader, and keeps its nodes, meshes and tracks under the file's own names.

import { Sphere, Texture } from 'three';
import { GLTFLoader } from 'three/addons/loaders/GLTFLoader.js';
import { NodeTree } from '../pose/node-tree.js';
import { Track } from '../pose/track.js';
import { beside, fetchFile } from './fetch.js';

/** @import { BufferAttribute, Material, Matrix4, Mesh, Object3D, SkinnedMesh } from 'three' */
/** @import { MeshoptDecoder } from 'three/addons/libs/meshopt_decoder.module.js' */
/** @import { GLTFParser } from 'three/addons/loaders/GLTFLoader.js' */

/**
 * @typedef {object} Model
 * @property {{role?: string, tree?: string, unrendered?: string[], instances?: string[]}} extras
 * @property {NodeTree} tree
 * @property {Object3D[]} objects Each node with its primitives and without its children, to be cloned.
 * @property {ModelMesh[]} meshes
 * @property {Material[]} materials
 * @property {Map<string, any>} materialJson By name.
 * @property {Track[]} tracks Those of the first animation.
 *
 * @typedef {object} ModelMesh
 * @property {string} name That of its node.
 * @property {string} owner The name that an item hides it by, which for an instance is its parent's.
 * @property {number} node
 * @property {Mesh[]} primitives
 * @property {Skin | undefined} skin
 * @property {number[]} weights The saved weight of each morph target.
 * @property {string[]} targetNames
 *
 * @typedef {{joints: number[], inverseBinds: Matrix4[]}} Skin
 */

/** This fetches three's decoder when the first compressed file needs it. */
const lateDecoder = /** @type {typeof MeshoptDecoder} */ ({
  supported: true,
  async decodeGltfBufferAsync(...parameters) {
    const decoder = (await import('three/addons/libs/meshopt_decoder.module.js')).MeshoptDecoder;
    return decoder.decodeGltfBufferAsync(...parameters);
  },
});

/**
 * Fetches and parses a .glb file.
 * @param {string} url
 */
export function loadModel(url) {
  return fetchFile(url, async (response) => {
    const { parser } = await makeLoader().parseAsync(await response.arrayBuffer(), beside(url, ''));
    return readModel(parser);
  });
}

/**
 * Returns the meshes that draw a node of a model, or a clone of one.
 * @param {Object3D} object
 */
export function primitivesOf(object) {
  return /** @type {Mesh[]} */ (object.getObjectsByProperty('isMesh', true));
}

function makeLoader() {
  const loader = new GLTFLoader().setMeshoptDecoder(lateDecoder);
  if ('self' in globalThis && ('createImageBitmap' in globalThis || 'document' in globalThis)) return loader;
  // Node decodes no images. Under this name the plugin also takes the place of the loader's own for WebP.
  return loader.register(() => ({ name: 'EXT_texture_webp', loadTexture: async () => new Texture() }));
}

/**
 * @param {GLTFParser} parser
 * @returns {Promise<Model>}
 */
async function readModel(parser) {
  /** @type {Record<string, any[]>} */
  const { nodes = [], meshes = [], skins = [], materials = [] } = parser.json;
  const extras = parser.json.asset.extras?.kitbake ?? {};
  /** @type {Object3D[]} */
  const objects = await parser.getDependencies('node');
  const parents = objects.map((object) => objects.indexOf(/** @type {Object3D} */ (object.parent)));
  const tree = new NodeTree(nodes.map(({ name }) => name), parents, objects);
  for (const object of objects) object.removeFromParent();

  const skeletons = await parser.getDependencies('skin');
  const modelSkins = skins.map(({ joints }, number) => ({ joints, inverseBinds: skeletons[number].boneInverses }));
  const modelMeshes = nodes.flatMap(({ name, mesh, skin }, node) => {
    if (mesh === undefined) return [];
    const primitives = primitivesOf(objects[node]);
    primitives.forEach(preventCulling);
    objects[node].visible = !extras.unrendered?.includes(name);
    const weights = primitives[0].morphTargetInfluences ?? [];
    const targetNames = meshes[mesh].extras?.targetNames ?? [];
    const above = tree.names[parents[node]];
    const owner = extras.instances?.includes(above) ? above : name;
    return [{ name, owner, node, primitives, skin: modelSkins[skin], weights, targetNames }];
  });

  // The loader adapts a material to each primitive, so those in use come before the plain ones.
  const used = modelMeshes.flatMap(({ primitives }) => primitives.flatMap(({ material }) => material));
  return {
    extras,
    tree,
    objects,
    meshes: modelMeshes,
    materials: [...new Set([...used, ...(await parser.getDependencies('material'))])],
    materialJson: new Map(materials.map((material) => [material.name, material])),
    tracks: await readTracks(parser),
  };
}

/**
 * Keeps three.js from testing a mesh that deforms against the bounds of one pose, as it draws or casts a ray.
 * @param {Mesh} mesh
 */
function preventCulling(mesh) {
  const skinned = /** @type {SkinnedMesh} */ (mesh);
  if (skinned.isSkinnedMesh) skinned.boundingSphere = new Sphere(mesh.geometry.boundingSphere?.center, Infinity);
  if (skinned.isSkinnedMesh || mesh.morphTargetInfluences) mesh.frustumCulled = false;
}

/**
 * Reads the first animation. The loader's own clips lack the material tracks, and have rewritten names.
 * @param {GLTFParser} parser
 */
function readTracks(parser) {
  const { nodes, materials, animations } = parser.json;
  /** @type {Record<string, any[]>} */
  const { channels = [], samplers = [] } = animations?.[0] ?? {};
  return Promise.all(channels.map(async ({ sampler, target }) => {
    const { input, output, interpolation } = samplers[sampler];
    if (interpolation === 'CUBICSPLINE') throw new Error('It has a cubic track, which Kitbake does not write.');
    const times = numbersOf(await parser.getDependency('accessor', input));
    const values = numbersOf(await parser.getDependency('accessor', output));
    const isStep = interpolation === 'STEP';
    if (target.path !== 'pointer') return new Track(nodes[target.node].name, target.path, times, values, isStep);
    const [, number, pointer] = target.extensions.KHR_animation_pointer.pointer.match(/^\/materials\/(\d+)(.*)/);
    return new Track(materials[number].name, pointer, times, values, isStep);
  }));
}

/** @param {BufferAttribute} accessor */
function numbersOf(accessor) {
  const { count, itemSize } = accessor;
  const numbers = new Float64Array(count * itemSize);
  for (let at = 0; at < numbers.length; at++) {
    numbers[at] = accessor.getComponent(Math.floor(at / itemSize), at % itemSize);
  }
  return numbers;
}
