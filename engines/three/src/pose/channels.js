// This binds the tracks that belong to no joint: the weights of morph targets, and the values of materials.

import { Track } from './track.js';

/** @import { Model, ModelMesh } from '../files/model.js' */
/** @import { Correctives } from './correctives.js' */

/**
 * @typedef {object} Channel A channel is the weights of one mesh, or one value of one material.
 * @property {number} width
 * @property {Correctives} [correctives] Its last components, if the mesh has any.
 *
 * @typedef {object} ChannelTrack This is what one clip does to a channel.
 * @property {Track} track With 0 for the shape keys that it does not animate.
 * @property {number[]} saved With 1 for each shape key that it leaves as the model has it.
 * @property {number[]} animated With 1 for each component that it does something with. Only those pass a mask.
 */

const SAME = 1e-6;
// These are glTF's defaults, by a pointer's last step. All others are 1.
const DEFAULTS = new Map([['alphaCutoff', 0.5], ['emissiveFactor', 0], ['offset', 0], ['rotation', 0]]);

/** These are the channels that one set of clips animates: the actor's, or an item's own tracks. */
export class Channels {
  #model;
  /** @type {Map<string, Channel & {mesh: ModelMesh}>} */
  #weights = new Map();
  /** @type {Map<string, Map<string, Channel>>} */
  #materials = new Map();

  /** @param {Model} model */
  constructor(model) {
    this.#model = model;
  }

  /** Yields every channel. */
  *[Symbol.iterator]() {
    yield* this.#weights.values();
    for (const channels of this.#materials.values()) yield* channels.values();
  }

  /**
   * Lets clips animate a mesh's morph targets.
   * @param {ModelMesh} mesh
   * @param {Correctives} [correctives]
   */
  addMesh(mesh, correctives) {
    if (mesh.weights.length) this.#weights.set(mesh.name, { width: mesh.weights.length, correctives, mesh });
  }

  /**
   * Returns the channel of a mesh's weights, if it has one.
   * @param {ModelMesh} mesh
   * @returns {Channel | undefined}
   */
  ofMesh(mesh) {
    const channel = this.#weights.get(mesh.name);
    return channel?.width === mesh.weights.length ? channel : undefined;
  }

  /**
   * Returns the channels that the clips bound so far have for a material, by pointer.
   * @param {string} name
   * @returns {Map<string, Channel>}
   */
  ofMaterial(name) {
    return this.#materials.get(name) ?? new Map();
  }

  /**
   * Returns what these tracks of a file do to each channel.
   * @param {Track[]} tracks
   * @param {Model} file
   */
  bind(tracks, file) {
    /** @type {Map<Channel, ChannelTrack>} */
    const bound = new Map();
    for (const track of tracks) {
      if (track.isMaterial) {
        const material = this.#model.materialJson.get(track.target) ?? file.materialJson.get(track.target);
        bound.set(this.#materialChannel(track), bindMaterial(track, material));
      }
      const channel = track.path === 'weights' && this.#weights.get(track.target);
      if (channel) bound.set(channel, bindWeights(track, file, channel.mesh));
    }
    return bound;
  }

  /** @param {Track} track */
  #materialChannel({ target, path, width }) {
    const channels = this.ofMaterial(target);
    const channel = channels.get(path) ?? { width };
    this.#materials.set(target, channels.set(path, channel));
    return channel;
  }
}

/**
 * Returns the numbers that a material, as glTF has it, holds at a pointer such as '/emissiveFactor'.
 * @param {any} json
 * @param {string} pointer
 * @param {number} width
 * @returns {number[]}
 */
export function savedValue(json, pointer, width) {
  const steps = pointer.split('/').slice(1);
  const value = steps.reduce((holder, step) => holder?.[step], json);
  return value === undefined ? Array(width).fill(DEFAULTS.get(steps[steps.length - 1]) ?? 1) : [value].flat();
}

/**
 * @param {Track} track
 * @param {object} material As glTF has it.
 * @returns {ChannelTrack}
 */
function bindMaterial(track, material) {
  const { values, width } = track;
  const saved = savedValue(material, track.path, width);
  // A colour passes a mask as a whole.
  const isAnimated = values.some((value, at) => Math.abs(value - saved[at % width]) > SAME);
  return { track, saved: Array(width).fill(0), animated: Array(width).fill(Number(isAnimated)) };
}

/**
 * Binds a track to the targets of `mesh`, by name where the file's stand-in has others.
 * @param {Track} track
 * @param {Model} file
 * @param {ModelMesh} mesh
 * @returns {ChannelTrack}
 */
function bindWeights(track, file, mesh) {
  const standIn = file.meshes.find(({ name }) => name === mesh.name) ?? mesh;
  const hasNames = standIn.targetNames.length && mesh.targetNames.length;
  const width = mesh.weights.length;
  const values = new Float64Array(width * track.times.length);
  const saved = Array(width).fill(1);
  const animated = Array(width).fill(0);
  for (let target = 0; target < width; target++) {
    const column = hasNames ? standIn.targetNames.indexOf(mesh.targetNames[target]) : target;
    if (column < 0 || column >= track.width) continue;
    const keys = track.times.map((_, key) => track.values[key * track.width + column]);
    // What a clip does not animate, it holds at 0 or as its own file has it saved.
    const atRest = file.extras.role === 'clip' ? standIn.weights[column] : mesh.weights[target];
    const moves = keys.some((value) => Math.abs(value - keys[0]) > SAME);
    if (!moves && Math.abs(keys[0] - atRest) <= SAME) continue;
    saved[target] = 0;
    if (!moves && keys[0] === 0) continue;
    animated[target] = 1;
    keys.forEach((value, key) => (values[key * width + target] = value));
  }
  return { track: new Track(track.target, track.path, track.times, values, track.isStep), saved, animated };
}
