// This plays the tracks of an item's own nodes in step with the actor's clips.

import { Channels } from '../pose/channels.js';
import { Clip, placeInPose } from '../pose/clip.js';
import { Correctives } from '../pose/correctives.js';
import { Blend, Fixed, mixed, Sample, WithChannels } from '../pose/expression.js';
import { thaw } from '../pose/freeze.js';
import { makeMask } from '../pose/joints.js';
import { anchorsOf, carriersOf } from './part.js';

/** @import { Model } from '../files/model.js' */
/** @import { Expression } from '../pose/expression.js' */
/** @import { NodeTree } from '../pose/node-tree.js' */
/** @import { Track } from '../pose/track.js' */

/** @typedef {{expression: Expression, moved: Uint8Array}} Rebound This also says which nodes an expression moves. */

const AT_REST = 1e-4; // Rotations are rounded to shorts.

/** These are an item's tracks, for each of the actor's clips in which it has any. */
export class ItemTracks {
  #follows;
  #anchors;
  /** @type {Rebound} */
  #rest;
  /** @type {Map<string, Clip>} */
  #clips = new Map();

  /**
   * @param {Model} model
   * @param {number[]} follows The actor's node for each of the model's, or -1 for an own one.
   * @param {Map<string, Model>} files By the name of the actor's clip.
   * @param {Map<string, readonly string[]>} correctives The names of those that the tracks play, by node.
   */
  constructor(model, follows, files, correctives) {
    const { tree } = model;
    this.#follows = follows;
    this.#anchors = anchorsOf(tree, follows);
    this.#rest = { expression: tree.rest, moved: new Uint8Array(follows.length) };
    this.channels = new Channels(model);
    // No mask covers a rigid item's joints, so its correctives pass one as shape keys do.
    const isRigid = follows.every((node) => node < 0);
    const carriers = carriersOf(tree, follows);
    for (const mesh of model.meshes) {
      this.channels.addMesh(mesh, isRigid ? undefined : Correctives.of(mesh, correctives, tree, carriers));
    }
    for (const [name, file] of files) {
      const tracks = file.tracks.filter(({ isMaterial, target }) => isMaterial || follows[tree.find(target)] < 0);
      const moved = new Set(tracks.filter((track) => leavesRest(track, tree)).map(({ target }) => target));
      const mask = makeMask(tree.names.map((node) => moved.has(node)));
      this.#clips.set(name, new Clip(name, tree, tracks, this.channels.bind(tracks, file), mask));
    }
  }

  /**
   * Returns the same blend of the item's tracks as an expression is of the actor's clips. It moves with their clocks.
   * @param {Expression} expression
   */
  rebind(expression) {
    return this.#rebound(expression, new Map()).expression;
  }

  /**
   * @param {Expression} expression
   * @param {Map<Expression, Rebound>} known
   * @returns {Rebound}
   */
  #rebound(expression, known) {
    if (expression instanceof Fixed) {
      return expression.shares.length ? this.#rebound(thaw(expression, this.#rest.expression), known) : this.#rest;
    }
    const rebound = known.get(expression)
      ?? (expression instanceof Sample ? this.#rebindSample(expression) : this.#rebindBlend(expression, known));
    known.set(expression, rebound);
    return rebound;
  }

  /** @param {Sample} sample */
  #rebindSample({ clip: { name }, clock }) {
    const clip = this.#clips.get(name);
    return clip?.mask ? { expression: new Sample(clip, clock), moved: clip.mask } : this.#rest;
  }

  /**
   * Rebinds a blend. Its mask lets in the own nodes that the upper tracks move.
   * @param {Blend | WithChannels} blend
   * @param {Map<Expression, Rebound>} known
   * @returns {Rebound}
   */
  #rebindBlend(blend, known) {
    const base = this.#rebound(blend.base, known);
    const other = this.#rebound(blend.other, known);
    const moved = base.moved.map((value, node) => value | other.moved[node]);
    if (blend instanceof WithChannels) {
      return { expression: new WithChannels(base.expression, other.expression), moved };
    }
    const { weight, mask: given } = blend;
    const mask = given && makeMask(this.#anchors.map((anchor, node) => {
      return this.#follows[node] < 0 ? other.moved[node] : given[anchor];
    }));
    if (!blend.reference) return { expression: mixed(base.expression, other.expression, weight, mask), moved };
    const reference = this.#rebound(blend.reference, known).expression;
    return { expression: new Blend(base.expression, other.expression, weight, mask, reference), moved };
  }
}

/**
 * Tells whether a track takes its node away from where the tree has it at rest.
 * @param {Track} track
 * @param {NodeTree} tree
 */
function leavesRest(track, tree) {
  const at = placeInPose(track, tree);
  const signs = track.isRotation ? [1, -1] : [1];
  return at >= 0 && signs.every((sign) => {
    return track.values.some((value, each) => {
      return Math.abs(value - sign * tree.rest.pose[at + (each % track.width)]) >= AT_REST;
    });
  });
}
