// This poses a mesh on the CPU, for the blends of mesh frames that no shader of three.js can make.

import { Matrix4, Vector3 } from 'three';

/** @import { BufferAttribute, BufferGeometry, InterleavedBufferAttribute } from 'three' */
/** @import { ModelMesh } from '../files/model.js' */

/**
 * @typedef {object} PosedMesh This says where a mesh's vertices are in model space, without working them out.
 * @property {ModelMesh} mesh
 * @property {ArrayLike<number>} weights Those of its morph targets.
 * @property {Matrix4} matrix It counts if there is no skinning.
 * @property {Matrix4[]} [skinning] For each joint of its skin.
 */

const point = new Vector3();
const offset = new Vector3();
const skinMatrix = new Matrix4();

/** @type {WeakMap<ModelMesh, string>} */
const topologies = new WeakMap();

/**
 * Returns a text that is the same for meshes that agree in vertex counts, materials and triangles, and so can be mixed.
 * @param {ModelMesh} mesh
 */
export function topologyOf(mesh) {
  const topology = topologies.get(mesh) ?? JSON.stringify(mesh.primitives.map(({ geometry, material }) => {
    const corners = geometry.index?.array ?? [];
    let hash = 0;
    for (const corner of corners) hash = Math.imul(hash ^ corner, 0x01000193) + 1;
    return [geometry.attributes.position.count, [material].flat()[0].name, corners.length, hash];
  }));
  topologies.set(mesh, topology);
  return topology;
}

/**
 * Returns a posed mesh moved in one piece by a matrix.
 * @param {PosedMesh} posed
 * @param {Matrix4} move
 * @returns {PosedMesh}
 */
export function carried(posed, move) {
  const skinning = posed.skinning?.map((matrix) => move.clone().multiply(matrix));
  return { ...posed, matrix: move.clone().multiply(posed.matrix), skinning };
}

/**
 * Adds the posed positions or unit normals of one primitive to `out`, each times `weight`.
 * @param {PosedMesh} posed
 * @param {number} primitive
 * @param {'position' | 'normal'} kind
 * @param {number} weight
 * @param {BufferAttribute | InterleavedBufferAttribute} out
 */
export function addPosed({ mesh, weights, matrix, skinning }, primitive, kind, weight, out) {
  const { geometry } = mesh.primitives[primitive];
  const values = geometry.attributes[kind];
  const targets = geometry.morphAttributes[kind] ?? [];
  const active = [...targets.keys()].filter((target) => weights[target]);
  for (let vertex = 0; vertex < values?.count; vertex++) {
    point.fromBufferAttribute(values, vertex);
    for (const target of active) {
      point.addScaledVector(offset.fromBufferAttribute(targets[target], vertex), weights[target]);
    }
    const transform = skinning ? blendJoints(geometry, vertex, skinning) : matrix;
    if (kind === 'position') point.applyMatrix4(transform);
    else point.transformDirection(transform);
    offset.fromBufferAttribute(out, vertex).addScaledVector(point, weight);
    out.setXYZ(vertex, offset.x, offset.y, offset.z);
  }
}

/**
 * Returns the matrix that skins one vertex, which holds until the next call.
 * @param {BufferGeometry} geometry
 * @param {number} vertex
 * @param {Matrix4[]} skinning
 */
function blendJoints({ attributes: { skinIndex, skinWeight } }, vertex, skinning) {
  const sum = skinMatrix.elements.fill(0);
  for (let influence = 0; influence < 4; influence++) {
    const weight = skinWeight.getComponent(vertex, influence);
    const { elements } = skinning[skinIndex.getComponent(vertex, influence)];
    for (let each = 0; weight && each < 16; each++) sum[each] += weight * elements[each];
  }
  return skinMatrix;
}
