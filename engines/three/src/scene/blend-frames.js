// This works out what a part's meshes are made of while mesh frames play: one shape, or a weighted sum of several.

import { blendPose } from '../pose/blend-pose.js';
import { totalOf, wholeBody } from '../pose/shares.js';
import { carried, topologyOf } from './deform.js';

/** @import { Matrix4 } from 'three' */
/** @import { Expression } from '../pose/expression.js' */
/** @import { NodeTree } from '../pose/node-tree.js' */
/** @import { Share } from '../pose/shares.js' */
/** @import { PosedMesh } from './deform.js' */
/** @import { MeshFrames } from './mesh-frames.js' */
/** @import { Part, Sliders } from './part.js' */

/**
 * @typedef {object} Moment This says what an actor is playing now.
 * @property {NodeTree} tree The actor's.
 * @property {Expression} expression
 * @property {Share[]} shares Those of the expression.
 * @property {Sliders} sliders
 * @property {boolean} inPlace
 *
 * @typedef {{weight: number, posed: PosedMesh}} Term
 * @typedef {{weight: number, meshes: Map<string, Term[]>}} Version This is the part as one clip alone would show it.
 * @typedef {{matrices: Matrix4[], meshes: Map<string, PosedMesh>}} PosedModel
 */

const NEGLIGIBLE = 1e-6;

/**
 * Returns the terms of each mesh that shows, by name, or null if no playing clip has mesh frames for the part.
 * @param {Part} part
 * @param {Share[]} shares Those that the part follows.
 * @param {Moment} moment
 */
export function blendFrames(part, shares, moment) {
  const framed = shares.filter(({ clip, whole }) => whole > 0 && part.frames.has(clip.name));
  if (!framed.length) return null;
  const remainder = 1 - totalOf(framed);
  const isOverlaid = hasOverlay(part, shares, moment);
  const follower = remainder > NEGLIGIBLE || isOverlaid ? new Follower(part, shares, framed, moment, isOverlaid) : null;
  const versions = framed.map(({ clip, time, whole }) => {
    const frames = /** @type {MeshFrames} */ (part.frames.get(clip.name));
    const meshes = frames.posed(time, moment.inPlace);
    return versionOf(whole, meshes, (posed, name) => follower?.moved(name, posed, frames) ?? alone(posed));
  });
  if (follower && remainder > NEGLIGIBLE) versions.push(versionOf(remainder, follower.live.meshes, alone));
  const heaviest = versions.reduce((found, version) => (version.weight > found.weight ? version : found));
  return new Map([...heaviest.meshes].map(([name, terms]) => [name, crossFade(name, terms[0].posed, versions)]));
}

/**
 * Tells whether masked or added layers, sliders or clips that the part ignores take the meshes away from their frames.
 * @param {Part} part
 * @param {Share[]} shares
 * @param {Moment} moment
 */
function hasOverlay(part, shares, moment) {
  const isLayered = moment.shares.some(({ whole, anywhere }, at) => anywhere > whole || whole !== shares[at]?.whole);
  return isLayered || [...moment.sliders.keys()].some((name) => part.shapeKeys.has(name));
}

/** @param {PosedMesh} posed */
function alone(posed) {
  return [{ weight: 1, posed }];
}

/**
 * @param {number} weight
 * @param {Map<string, PosedMesh>} meshes
 * @param {(posed: PosedMesh, name: string) => Term[]} termsOf
 * @returns {Version}
 */
function versionOf(weight, meshes, termsOf) {
  return { weight, meshes: new Map([...meshes].map(([name, posed]) => [name, termsOf(posed, name)])) };
}

/**
 * Mixes the versions of a mesh, but for those whose topology differs from that of the heaviest.
 * @param {string} name
 * @param {PosedMesh} heaviest
 * @param {Version[]} versions
 */
function crossFade(name, heaviest, versions) {
  const alike = versions.flatMap(({ weight, meshes }) => {
    const terms = meshes.get(name);
    return terms && topologyOf(terms[0].posed.mesh) === topologyOf(heaviest.mesh) ? [{ weight, terms }] : [];
  });
  const total = alike.reduce((sum, { weight }) => sum + weight, 0);
  /** @type {Map<PosedMesh, number>} */
  const weights = new Map();
  for (const { weight, terms } of alike) {
    for (const term of terms) weights.set(term.posed, (weights.get(term.posed) ?? 0) + (term.weight * weight) / total);
  }
  return [...weights].map(([posed, weight]) => ({ weight, posed }));
}

/** This takes mesh frames from the pose that they were baked in to the actor's, so that they stay with its slots. */
class Follower {
  #baked;
  #beneath;

  /**
   * @param {Part} part
   * @param {Share[]} shares
   * @param {Share[]} framed
   * @param {Moment} moment
   * @param {boolean} isOverlaid
   */
  constructor(part, shares, framed, moment, isOverlaid) {
    const { rest } = moment.tree;
    /** @type {(expression: Expression) => PosedModel} */
    const withoutSliders = (expression) => poseModel(part, { ...moment, expression, sliders: new Map() });
    const isDeformable = part.model.meshes.some(({ skin, weights }) => skin || weights.length);
    this.live = poseModel(part, moment);
    this.#baked = isDeformable ? withoutSliders(wholeBody(rest, framed, totalOf(framed))) : null;
    this.#beneath = isOverlaid ? withoutSliders(wholeBody(rest, shares, 1)) : null;
  }

  /**
   * Returns the terms of a recorded mesh in the actor's pose.
   * @param {string} name
   * @param {PosedMesh} posed
   * @param {MeshFrames} frames
   * @returns {Term[]}
   */
  moved(name, posed, frames) {
    const live = this.live.meshes.get(name);
    const baked = this.#baked?.meshes.get(name);
    const isDeformable = live?.skinning || live?.weights.length;
    if (this.#baked && baked && isDeformable && topologyOf(posed.mesh) === topologyOf(live.mesh)) {
      // What the frames add to the skinned mesh rides on it.
      const move = this.#move(this.#baked, live.mesh.node);
      return [...alone(live), ...alone(carried(posed, move)), { weight: -1, posed: carried(baked, move) }];
    }
    return alone(this.#beneath ? carried(posed, this.#move(this.#beneath, frames.anchor(name))) : posed);
  }

  /**
   * @param {PosedModel} before
   * @param {number} node
   */
  #move(before, node) {
    const matrix = before.matrices[node].clone();
    // No move leads on from a node that has shrunk to nothing.
    return matrix.determinant() ? matrix.invert().premultiply(this.live.matrices[node]) : matrix.identity();
  }
}

/**
 * Poses the part's own model, without any mesh frames.
 * @param {Part} part
 * @param {Moment} moment
 * @returns {PosedModel}
 */
function poseModel(part, { tree, expression, sliders, inPlace }) {
  const { model, follows } = part;
  const playing = part.playing(expression);
  let matrices = tree.matrices(blendPose(expression, tree, inPlace));
  if (model.tree !== tree) {
    matrices = model.tree.matrices(blendPose(playing.own, model.tree), follows.map((node) => matrices[node]));
  }
  const meshes = new Map(model.meshes.map((mesh, number) => {
    const { name, node, skin } = mesh;
    const weights = part.morphWeights(number, playing, sliders, []);
    const skinning = skin?.joints.map((joint, at) => matrices[joint].clone().multiply(skin.inverseBinds[at]));
    return [name, { mesh, weights, matrix: matrices[node], skinning }];
  }));
  return { matrices, meshes };
}
