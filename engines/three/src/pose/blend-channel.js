// This works out what an expression does to one channel.
//
// A blended value has four rows, each as wide as the channel. The result is OFFSET, plus SAVED times the model's value;
// for a shape key that the game has set, it is OFFSET plus FREE times that. ANIMATED says how much passes a mask.

import { Fixed, Sample, WithChannels } from './expression.js';
import { borrow, evaluation, startEvaluation } from './scratch.js';

/** @import { Channel } from './channels.js' */
/** @import { Blend, Expression } from './expression.js' */

export const [OFFSET, SAVED, ANIMATED, FREE, ROWS] = [0, 1, 2, 3, 4];

/**
 * Returns a read-only value that holds until the next evaluation, or null if no clip has a track of the channel.
 * @param {Expression} expression
 * @param {Channel} channel
 */
export function blendChannel(expression, channel) {
  startEvaluation();
  return evaluate(expression, channel);
}

/**
 * Returns a value that leaves a channel as it is, and holds until the next evaluation.
 * @param {Channel} channel
 */
export function untouched({ width }) {
  const value = borrow(ROWS * width).fill(0, 0, ROWS * width);
  return value.fill(1, SAVED * width, (SAVED + 1) * width).fill(1, FREE * width, (FREE + 1) * width);
}

/**
 * @param {Expression} expression
 * @param {Channel} channel
 * @returns {Float64Array | null}
 */
function evaluate(expression, channel) {
  if (expression instanceof Sample) return sample(expression, channel);
  if (expression instanceof Fixed) return expression.channels.get(channel) ?? null;
  if (expression instanceof WithChannels) return withCorrectives(expression, channel);
  if (expression.evaluation === evaluation) return expression.result;
  expression.evaluation = evaluation;
  return (expression.result = blend(expression, channel));
}

/**
 * @param {Sample} expression
 * @param {Channel} channel
 */
function sample({ clip, clock }, channel) {
  const bound = clip.channels.get(channel);
  if (!bound) return null;
  const { width } = channel;
  const out = borrow(ROWS * width);
  bound.track.sample(Math.fround(clock.time), out);
  for (let each = 0; each < width; each++) {
    out[SAVED * width + each] = bound.saved[each];
    out[ANIMATED * width + each] = bound.animated[each];
    out[FREE * width + each] = 1 - bound.animated[each];
  }
  return out;
}

/**
 * @param {WithChannels} expression
 * @param {Channel} channel
 */
function withCorrectives(expression, channel) {
  const { width, correctives } = channel;
  const other = evaluate(expression.other, channel);
  if (!correctives) return other;
  const ofJoints = evaluate(expression.base, channel);
  if (!other && !ofJoints) return null;
  const out = untouched(channel);
  for (let each = 0; other && each < ROWS * width; each++) out[each] = other[each];
  for (let each = correctives.first; each < width; each++) out[each] = ofJoints ? ofJoints[each] : 0;
  return out;
}

/**
 * Blends two values. A mask lets in what is animated, and the correctives of the skin that it covers.
 * @param {Blend} expression
 * @param {Channel} channel
 */
function blend(expression, channel) {
  const { width, correctives } = channel;
  const { weight, mask, reference } = expression;
  let base = evaluate(expression.base, channel);
  let other = evaluate(expression.other, channel);
  if (!base && !other) return null;
  base ??= untouched(channel);
  other ??= untouched(channel);
  const origin = reference ? (evaluate(reference, channel) ?? untouched(channel)) : base;
  const out = borrow(ROWS * width);
  for (let each = 0; each < width; each++) {
    const animated = ANIMATED * width + each;
    const share = mask || reference ? weight * other[animated] : weight;
    for (let at = each; at < ROWS * width; at += width) out[at] = base[at] + (other[at] - origin[at]) * share;
    if (reference) out[animated] = Math.max(base[animated], other[animated]);
  }
  if (correctives) {
    const change = borrow(width);
    for (let each = correctives.first; each < width; each++) {
      out[each] = base[each];
      change[each] = (other[each] - origin[each]) * weight;
    }
    correctives.addMasked(out, change, mask);
  }
  return out;
}
