// This holds the body or one item, as all actors of the same files share it.

import { blendChannel, FREE, SAVED } from '../pose/blend-channel.js';

/** @import { Model } from '../files/model.js' */
/** @import { Channel, Channels } from '../pose/channels.js' */
/** @import { Expression } from '../pose/expression.js' */
/** @import { NodeTree } from '../pose/node-tree.js' */
/** @import { ItemTracks } from './item-tracks.js' */
/** @import { MeshFrames } from './mesh-frames.js' */

/**
 * @typedef {object} Playing This is what plays on a part.
 * @property {Expression} actor The blend of the actor's clips.
 * @property {Expression} own The same blend of an item's tracks.
 *
 * @typedef {{actor?: Channel, own?: Channel}} Binding This names a value's channel in each of the two.
 * @typedef {ReadonlyMap<string, number>} Sliders These are the shape keys that the game has set.
 */

const CORRECTIVE = /^corrective_\d+_[0-9a-f]{6}$/;

/** A part is a model, with all that says how it follows an actor. */
export class Part {
  #channels;

  /**
   * @param {Model} model
   * @param {Channels} channels Those of the actor's clips.
   * @param {object} how
   * @param {number[]} how.follows The actor's node for each of the model's, or -1 for one that it has for itself.
   * @param {Map<string, {node: string}>} how.slots
   * @param {Map<string, MeshFrames>} how.frames By clip.
   * @param {ItemTracks} [how.tracks]
   * @param {boolean} how.isInClips Whether the actor's clips hold the tracks of its morph targets.
   */
  constructor(model, channels, { follows, slots, frames, tracks, isInClips }) {
    this.#channels = channels;
    this.model = model;
    this.follows = follows;
    this.frames = frames;
    this.tracks = tracks;
    const slotNodes = [...slots].filter(([, { node }]) => model.tree.nodes.has(node));
    this.slots = new Map(slotNodes.map(([name, { node }]) => [name, model.tree.find(node)]));
    /** Other items can sit on these: its own nodes, and its slots. */
    this.places = new Map([...[...model.tree.nodes].filter(([, node]) => follows[node] < 0), ...this.slots]);
    const targetNames = model.meshes.flatMap((mesh) => mesh.targetNames);
    this.shapeKeys = new Set(targetNames.filter((name) => !CORRECTIVE.test(name)));
    /** @type {Binding[]} */
    this.meshBindings = model.meshes.map((mesh) => {
      return { actor: isInClips ? channels.ofMesh(mesh) : undefined, own: tracks?.channels.ofMesh(mesh) };
    });
  }

  /**
   * Returns what plays on the part while the actor plays an expression.
   * @param {Expression} expression
   * @returns {Playing}
   */
  playing(expression) {
    return { actor: expression, own: this.tracks?.rebind(expression) ?? this.model.tree.rest };
  }

  /**
   * Returns the values of a material that some clip animates, by pointer.
   * @param {string} name
   * @returns {Map<string, Binding>}
   */
  materialBindings(name) {
    const actor = this.#channels.ofMaterial(name);
    const own = this.tracks?.channels.ofMaterial(name);
    const pointers = [...actor.keys(), ...(own?.keys() ?? [])];
    return new Map(pointers.map((pointer) => [pointer, { actor: actor.get(pointer), own: own?.get(pointer) }]));
  }

  /**
   * Writes the weights of a mesh's morph targets to `out`. Sliders count for all that no clip animates.
   * @param {number} number The mesh's, in the model.
   * @param {Playing} playing
   * @param {Sliders} sliders
   * @param {number[]} out
   */
  morphWeights(number, playing, sliders, out) {
    const { weights, targetNames } = this.model.meshes[number];
    const width = weights.length;
    const value = blendBinding(this.meshBindings[number], playing);
    for (let each = 0; each < width; each++) {
      const slider = sliders.size ? sliders.get(targetNames[each]) : undefined;
      const held = slider ?? weights[each];
      out[each] = value ? value[each] + held * value[(slider === undefined ? SAVED : FREE) * width + each] : held;
    }
    return out;
  }
}

/**
 * Returns a blended value: that of the item's own tracks, or else that of the actor's clips, or else null.
 * @param {Binding} binding
 * @param {Playing} playing
 */
export function blendBinding({ actor, own }, playing) {
  return (own && blendChannel(playing.own, own)) ?? (actor && blendChannel(playing.actor, actor)) ?? null;
}

/**
 * Returns for each node of an item the nearest at or above it that follows one of the actor's, or else its root.
 * @param {NodeTree} tree
 * @param {number[]} follows
 */
export function carriersOf({ parents }, follows) {
  /** @type {number[]} */
  const carriers = [];
  parents.forEach((parent, node) => carriers.push(follows[node] < 0 && parent >= 0 ? carriers[parent] : node));
  return carriers;
}

/**
 * Returns for each node of an item the actor's node that carries it.
 * @param {NodeTree} tree
 * @param {number[]} follows
 */
export function anchorsOf(tree, follows) {
  return carriersOf(tree, follows).map((carrier) => Math.max(follows[carrier], 0));
}
