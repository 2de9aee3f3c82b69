// This finds nodes by Blender's names, and works out which of them a layer or a blend reaches.

import { badArgument, unknown } from '../errors.js';
import { SCALE, STRIDE, TRANSLATION } from './node-tree.js';

/** @import { JointMask } from '../../index.js' */
/** @import { NodeTree } from './node-tree.js' */

/** @typedef {Uint8Array | null} Mask A mask has 0 or 1 for each node, and null covers all. */

const LEAF_NAME = /^(.*)_(stretch|shear)(_\d+)?$/s;

/** @type {Map<string, Uint8Array>} */
const masks = new Map();

/**
 * Returns a read-only mask of these values. Equal masks are one array, so they can be compared and be keys.
 * @param {Iterable<number | boolean>} values
 */
export function makeMask(values) {
  const mask = Uint8Array.from(values, Number);
  const key = mask.join('');
  if (!masks.has(key)) masks.set(key, mask);
  return masks.get(key) ?? mask;
}

/**
 * Returns the mask that covers all that either does.
 * @param {Mask} a
 * @param {Mask} b
 */
export function union(a, b) {
  return a && b && makeMask(a.map((value, node) => value | b[node]));
}

/** This knows an actor's nodes by their names in Blender. */
export class Joints {
  /** @type {Map<string, Uint8Array>} */
  #below = new Map();
  #leaves; // They hold a part of their parent's transform.
  #nodes;

  /**
   * @param {NodeTree} tree
   * @param {Map<string, string>} renamed The index's `joints`.
   * @param {Map<string, string>} [added] The index's `added_nodes`, which older ones lack.
   */
  constructor(tree, renamed, added) {
    const taken = new Set(renamed.values());
    this.tree = tree;
    this.#nodes = new Map([...tree.nodes].filter(([name]) => !taken.has(name)));
    for (const [name, inFile] of renamed) {
      if (tree.nodes.has(inFile)) this.#nodes.set(name, tree.find(inFile));
    }
    this.#leaves = [...tree.names.keys()].filter((node) => {
      return added ? added.get(tree.names[node]) === 'leaf' : isNamedAsLeaf(tree, node);
    });
  }

  /**
   * Returns the node that has this name in Blender, or else in the file, or -1.
   * @param {string} name
   */
  find(name) {
    return this.#nodes.get(name) ?? this.tree.find(name);
  }

  /**
   * Returns what `find` does, but throws for an unknown name.
   * @param {string} name
   */
  node(name) {
    const node = this.find(name);
    if (node < 0) throw unknown('joint', name, this.#nodes.keys());
    return node;
  }

  /**
   * Returns the mask that a game has described.
   * @param {JointMask} joints
   */
  mask(joints) {
    if (typeof joints === 'string') return this.maskOf([this.node(joints)]);
    if (typeof joints === 'object') {
      if ('below' in joints) return this.below(joints.below);
      if (Symbol.iterator in joints) return this.maskOf(Array.from(joints, (name) => this.node(name)));
    }
    throw badArgument('mask', joints, "Give joints' names, or { below: name }.");
  }

  /**
   * Returns the mask of a joint and all below it.
   * @param {string} name
   */
  below(name) {
    let mask = this.#below.get(name);
    if (!mask) {
      const inside = new Set([this.node(name)]);
      this.tree.parents.forEach((parent, node) => inside.has(parent) && inside.add(node));
      mask = this.maskOf(inside);
      this.#below.set(name, mask);
    }
    return mask;
  }

  /**
   * Returns the mask of these nodes and their leaves.
   * @param {Iterable<number>} nodes
   */
  maskOf(nodes) {
    const { parents } = this.tree;
    const inside = new Set(nodes);
    for (const leaf of this.#leaves) {
      if (inside.has(parents[leaf])) inside.add(leaf);
    }
    return makeMask(parents.map((_, node) => inside.has(node)));
  }
}

/**
 * @param {NodeTree} tree
 * @param {number} node
 */
function isNamedAsLeaf({ names, parents, rest }, node) {
  const stem = names[node].match(LEAF_NAME)?.[1];
  const isMoved = rest.pose.subarray(node * STRIDE + TRANSLATION, node * STRIDE + SCALE).some(Boolean);
  return stem !== undefined && parents[node] >= 0 && !isMoved && names[parents[node]].startsWith(stem);
}
