// This holds a file's nodes, and says how a pose of them is laid out.
//
// A pose is one Float64Array with ten numbers for each node: its rotation, translation and scale against its parent.

import { Matrix4, Quaternion, Vector3 } from 'three';
import { Fixed } from './expression.js';

/** @import { Object3D } from 'three' */

export const STRIDE = 10;
export const TRANSLATION = 4;
export const SCALE = 7;
export const OFFSETS = new Map([['rotation', 0], ['translation', TRANSLATION], ['scale', SCALE]]);

const position = new Vector3();
const rotation = new Quaternion();
const scale = new Vector3();

/** A tree lists nodes, each after its parent. Node 0 is the root. */
export class NodeTree {
  /**
   * @param {string[]} names
   * @param {number[]} parents With -1 for none.
   * @param {Object3D[]} objects The nodes at rest.
   */
  constructor(names, parents, objects) {
    this.names = names;
    this.parents = parents;
    this.nodes = new Map(names.map((name, node) => [name, node]));
    const numbers = objects.flatMap((object) => [...object.quaternion, ...object.position, ...object.scale]);
    this.rest = new Fixed(Float64Array.from(numbers));
  }

  /**
   * Returns the node of this name in the file, or -1.
   * @param {string} name
   */
  find(name) {
    return this.nodes.get(name) ?? -1;
  }

  /**
   * Returns the matrix of each node in model space. Where `given` has one for a node, that counts instead.
   * @param {Float64Array} pose
   * @param {(Matrix4 | undefined)[]} given
   */
  matrices(pose, given = []) {
    /** @type {Matrix4[]} */
    const matrices = [];
    this.parents.forEach((parent, node) => {
      const matrix = given[node] ?? localMatrix(pose, node);
      matrices.push(given[node] || parent < 0 ? matrix : matrix.premultiply(matrices[parent]));
    });
    return matrices;
  }

  /**
   * Returns the matrix of one node in model space.
   * @param {Float64Array} pose
   * @param {number} node
   * @returns {Matrix4}
   */
  matrix(pose, node) {
    const parent = this.parents[node];
    return parent < 0 ? localMatrix(pose, node) : this.matrix(pose, parent).multiply(localMatrix(pose, node));
  }
}

/**
 * Gives an object the transform that a pose has for a node.
 * @param {Object3D} object
 * @param {Float64Array} pose
 * @param {number} node
 */
export function applyPose(object, pose, node) {
  const at = node * STRIDE;
  const { quaternion } = object;
  // Setting a quaternion also works out the object's Euler angles, which costs more than all the rest.
  const isSame = quaternion.x === pose[at] && quaternion.y === pose[at + 1]
    && quaternion.z === pose[at + 2] && quaternion.w === pose[at + 3];
  if (!isSame) quaternion.fromArray(pose, at);
  object.position.fromArray(pose, at + TRANSLATION);
  object.scale.fromArray(pose, at + SCALE);
}

/**
 * @param {Float64Array} pose
 * @param {number} node
 */
function localMatrix(pose, node) {
  const at = node * STRIDE;
  position.fromArray(pose, at + TRANSLATION);
  rotation.fromArray(pose, at);
  scale.fromArray(pose, at + SCALE);
  return new Matrix4().compose(position, rotation, scale);
}
