// This fits an item or the body of one asset to another actor, which is to wear it.

import { Vector4 } from 'three';
import { KitbakeError, lookUp } from '../errors.js';
import { isInClips, mapOf } from '../files/actor-files.js';
import { ItemTracks } from './item-tracks.js';
import { Part } from './part.js';

/** @import { ItemEntry } from '../../index.js' */
/** @import { ActorFiles } from '../files/actor-files.js' */
/** @import { Model } from '../files/model.js' */

const REST_TOLERANCE = 2e-3; // Of an axis, and of a joint's distance from the origin, or else of a metre.

/** @type {WeakMap<Part, Map<ActorFiles, Part>>} */
const fitted = new WeakMap();

/**
 * Returns an item of `owner`, or its body, as `wearer` has it on. Throws if their rigs differ.
 *
 * In a clip of the wearer, it has the tracks that it has in the owner's clip of that name.
 * @param {ActorFiles} owner
 * @param {string | null} item
 * @param {ActorFiles} wearer
 */
export function lend(owner, item, wearer) {
  const part = item === null ? owner.body : lookUp('item', item, owner.items);
  const byWearer = fitted.get(part) ?? new Map();
  fitted.set(part, byWearer);
  if (!byWearer.has(wearer)) byWearer.set(wearer, fit(owner, item, part, wearer));
  return /** @type {Part} */ (byWearer.get(wearer));
}

/**
 * @param {ActorFiles} owner
 * @param {string | null} item
 * @param {Part} part
 * @param {ActorFiles} wearer
 */
function fit(owner, item, { model, places }, wearer) {
  const { index } = owner;
  /** @type {ItemEntry} */
  const ofBody = { file: index.model, kind: 'skinned', slots: index.slots };
  const entry = item === null ? ofBody : lookUp('item', item, owner.itemEntries);
  const paths = mapOf(entry.tracks);
  let correctives = mapOf(entry.correctives);
  if (isInClips(entry)) {
    for (const [clip, { file, mode }] of owner.clipEntries) {
      if (mode === 'bones' && !paths.has(clip)) paths.set(clip, file);
    }
    correctives = new Map([...mapOf(index.correctives), ...correctives]);
  }
  const shared = owner.sharedNodes(entry);
  const follows = entry.kind === 'rigid' ? shared : followedNodes(item ?? index.name, model, shared, owner, wearer);
  const files = new Map([...paths].map(([clip, path]) => [clip, owner.file(path)]));
  return new Part(model, wearer.channels, {
    follows,
    joints: places,
    slots: mapOf(entry.slots),
    frames: new Map(),
    tracks: files.size ? new ItemTracks(model, follows, files, correctives) : undefined,
    isInClips: false,
  });
}

/**
 * Returns the wearer's node for each of the model's, or -1 for one that only hangs on its parent.
 *
 * Only bones are matched, since other nodes may rest anywhere.
 * @param {string} name
 * @param {Model} model
 * @param {number[]} shared The owner's nodes, in the same form.
 * @param {ActorFiles} owner
 * @param {ActorFiles} wearer
 */
function followedNodes(name, model, shared, owner, wearer) {
  const { names, parents } = model.tree;
  const added = mapOf(owner.index.added_nodes);
  const inBlender = new Map([...owner.joints.nodes].map(([bone, node]) => [node, bone]));
  const skinned = new Set(model.meshes.flatMap(({ skin }) => skin?.joints ?? []));
  const joints = [...names.keys()].filter((node) => skinned.has(node) && shared[node] >= 0);
  const leaves = joints.filter((joint) => owner.joints.leaves.includes(shared[joint]));
  const bones = joints.filter((joint) => !leaves.includes(joint) && !added.has(names[joint]));
  /** @type {(joint: number) => string} */
  const boneName = (joint) => inBlender.get(shared[joint]) ?? names[joint];

  /** @type {number[]} */
  const follows = names.map((_, node) => (node ? -1 : 0)); // The roots may have any names.
  const known = wearer.joints.nodes;
  for (const bone of bones) follows[bone] = known.get(boneName(bone)) ?? known.get(names[bone]) ?? follows[bone];

  /** @type {(cause: string, wrong: number[]) => void} */
  const refuseAny = (cause, wrong) => {
    const message = `'${name}' does not fit. ${cause}: ${wrong.map(boneName).join(', ')}.`;
    if (wrong.length) throw new KitbakeError('other-rig', `${message} Export both with --skeleton rig.`);
  };
  const needed = carryingBones(model, bones);
  refuseAny('The wearer lacks these bones', needed.filter((bone) => follows[bone] < 0));
  refuseAny('The wearer has these bones elsewhere', restingElsewhere(model, needed, follows, wearer));
  followLeaves(follows, parents, leaves, wearer);
  return follows;
}

/**
 * Returns the nearest bone at or above each node that moves a vertex, parents first. The root is none.
 * @param {Model} model
 * @param {number[]} bones
 */
function carryingBones({ meshes, tree }, bones) {
  /** @type {Set<number>} */
  const used = new Set();
  for (const { node, skin, primitives } of meshes) {
    if (!skin) used.add(node);
    for (const { geometry: { attributes: { skinIndex, skinWeight } } } of primitives) {
      for (let at = 0; skin && at < 4 * skinIndex.count; at++) {
        if (skinWeight.getComponent(at >> 2, at % 4)) used.add(skin.joints[skinIndex.getComponent(at >> 2, at % 4)]);
      }
    }
  }
  /** @type {(node: number) => number} */
  const nearestBone = (node) => (node <= 0 || bones.includes(node) ? node : nearestBone(tree.parents[node]));
  const carrying = new Set([...used].map(nearestBone));
  return bones.filter((bone) => bone > 0 && carrying.has(bone));
}

/**
 * Returns those of `nodes` that the wearer has elsewhere. A rig may be moved and turned as a whole.
 * @param {Model} model
 * @param {number[]} nodes
 * @param {number[]} follows
 * @param {ActorFiles} wearer
 */
function restingElsewhere({ tree }, nodes, follows, wearer) {
  if (!nodes.length) return [];
  const theirs = tree.matrices(tree.rest.pose);
  const ours = wearer.tree.matrices(wearer.tree.rest.pose);
  const placement = theirs[nodes[0]].clone().invert().premultiply(ours[follows[nodes[0]]]);
  return nodes.filter((node) => {
    const wanted = ours[follows[node]].elements;
    const placed = placement.clone().multiply(theirs[node]).elements;
    /** @type {(at: number) => number} */
    const columnLength = (at) => new Vector4().fromArray(wanted, at - (at % 4)).length();
    return placed.some((value, at) => Math.abs(value - wanted[at]) > REST_TOLERANCE * columnLength(at));
  });
}

/**
 * Makes each bone's last node follow the wearer's last, which has its stretch. Either may lack leaves.
 * @param {number[]} follows
 * @param {number[]} parents
 * @param {number[]} leaves
 * @param {ActorFiles} wearer
 */
function followLeaves(follows, parents, leaves, wearer) {
  const leafOf = new Map(wearer.joints.leaves.map((leaf) => [wearer.tree.parents[leaf], leaf]));
  for (const leaf of leaves) follows[leaf] = leafOf.get(follows[parents[leaf]]) ?? -1;
  const withLeaves = new Set(leaves.map((leaf) => parents[leaf]));
  /** @type {(node: number) => number} */
  const lastOf = (node) => (leafOf.has(node) ? lastOf(/** @type {number} */ (leafOf.get(node))) : node);
  for (const node of follows.keys()) {
    if (!withLeaves.has(node)) follows[node] = lastOf(follows[node]);
  }
}
