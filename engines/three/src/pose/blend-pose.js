// This works out the pose of an expression.

import { Quaternion } from 'three';
import { Fixed, Sample, WithChannels } from './expression.js';
import { SCALE, STRIDE, TRANSLATION } from './node-tree.js';
import { borrow, evaluation, startEvaluation } from './scratch.js';
import { slerpFlat } from './track.js';

/** @import { Blend, Expression } from './expression.js' */
/** @import { NodeTree } from './node-tree.js' */

const IDENTITY = new Quaternion();
const turn = new Quaternion();
const difference = new Quaternion();

/**
 * Returns a read-only pose that holds until the next evaluation. `inPlace` keeps the root where it rests.
 * @param {Expression} expression
 * @param {NodeTree} tree
 */
export function blendPose(expression, tree, inPlace = false) {
  const rest = tree.rest.pose;
  startEvaluation();
  const pose = evaluate(expression, rest.length);
  if (!inPlace) return pose;
  const result = borrow(rest.length);
  for (let at = 0; at < rest.length; at++) result[at] = at < SCALE ? rest[at] : pose[at];
  return result;
}

/**
 * @param {Expression} expression
 * @param {number} length
 * @returns {Float64Array}
 */
function evaluate(expression, length) {
  if (expression instanceof Sample) return expression.clip.sample(expression.clock.time, borrow(length));
  if (expression instanceof Fixed) return expression.pose;
  if (expression instanceof WithChannels) return evaluate(expression.base, length);
  if (expression.evaluation === evaluation && expression.result) return expression.result;
  expression.evaluation = evaluation;
  return (expression.result = blend(expression, length));
}

/**
 * @param {Blend} expression
 * @param {number} length
 */
function blend(expression, length) {
  const { weight, mask } = expression;
  const base = evaluate(expression.base, length);
  const other = evaluate(expression.other, length);
  const reference = expression.reference && evaluate(expression.reference, length);
  const out = borrow(length);
  for (let node = 0, at = 0; at < length; node++, at += STRIDE) {
    if (mask && !mask[node]) copyNode(out, at, base);
    else if (reference) addNode(out, at, base, other, reference, weight);
    else if (weight === 1) copyNode(out, at, other);
    else mixNode(out, at, base, other, weight);
  }
  return out;
}

/**
 * @param {Float64Array} out
 * @param {number} at
 * @param {Float64Array} pose
 */
function copyNode(out, at, pose) {
  for (let each = at; each < at + STRIDE; each++) out[each] = pose[each];
}

/**
 * @param {Float64Array} out
 * @param {number} at
 * @param {Float64Array} base
 * @param {Float64Array} other
 * @param {number} weight
 */
function mixNode(out, at, base, other, weight) {
  slerpFlat(out, at, base, at, other, at, weight);
  for (let each = at + TRANSLATION; each < at + STRIDE; each++) {
    out[each] = base[each] + (other[each] - base[each]) * weight;
  }
}

/**
 * Changes `base`, in the joint's own axes, as `other` differs from `reference`.
 * @param {Float64Array} out
 * @param {number} at
 * @param {Float64Array} base
 * @param {Float64Array} other
 * @param {Float64Array} reference
 * @param {number} weight
 */
function addNode(out, at, base, other, reference, weight) {
  difference.fromArray(reference, at).conjugate().multiply(turn.fromArray(other, at));
  turn.slerpQuaternions(IDENTITY, difference, weight);
  turn.premultiply(difference.fromArray(base, at)).toArray(out, at);
  for (let each = at + TRANSLATION; each < at + SCALE; each++) {
    out[each] = base[each] + (other[each] - reference[each]) * weight;
  }
  for (let each = at + SCALE; each < at + STRIDE; each++) {
    const ratio = Math.abs(reference[each]) > 1e-9 ? other[each] / reference[each] : 1;
    out[each] = base[each] * (1 + (ratio - 1) * weight);
  }
}
