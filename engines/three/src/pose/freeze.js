// This turns fades that were interrupted too often into one pose, so that their cost stops growing.

import { ANIMATED, blendChannel, OFFSET, ROWS, SAVED, untouched } from './blend-channel.js';
import { blendPose } from './blend-pose.js';
import { Fixed, mixed, Sample } from './expression.js';
import { sharesOf, wholeBody } from './shares.js';

/** @import { ActorFiles } from '../files/actor-files.js' */
/** @import { Channel } from './channels.js' */
/** @import { Expression } from './expression.js' */

/** Fades that are interrupted more deeply than this are frozen. */
export const MAX_FADES = 4;
const MAX_SHARES = 16;

/**
 * Returns the same result as a fixed one. Laid over `below`, its channels pass a mask wherever they differ from that.
 * @param {Expression} expression
 * @param {ActorFiles} files
 * @param {Expression} [below]
 */
export function freeze(expression, files, below) {
  const { tree } = files;
  /** @type {Map<Channel, Float64Array>} */
  const values = new Map();
  for (const channel of files.channels) {
    const value = blendChannel(expression, channel)?.slice(0, ROWS * channel.width);
    if (value && below) markDifferences(value, blendChannel(below, channel) ?? untouched(channel), channel.width);
    if (value) values.set(channel, value);
  }
  const heaviest = [...sharesOf(expression)].sort((a, b) => b.anywhere - a.anywhere).slice(0, MAX_SHARES);
  return new Fixed(blendPose(expression, tree).slice(0, tree.rest.pose.length), values, heaviest);
}

/**
 * @param {Float64Array} value
 * @param {Float64Array} below
 * @param {number} width
 */
function markDifferences(value, below, width) {
  for (let each = 0; each < width; each++) {
    const differs = [OFFSET, SAVED].some((row) => value[row * width + each] !== below[row * width + each]);
    value[ANIMATED * width + each] = Number(differs);
  }
}

/**
 * Returns a blend of a frozen result's clips. It is only close to that result where layers were masked or added.
 * @param {Fixed} frozen
 * @param {Expression} rest
 */
export function thaw({ shares }, rest) {
  let result = wholeBody(rest, shares, 1);
  for (const share of shares) {
    const weight = Math.min(share.anywhere - share.whole, 1);
    result = mixed(result, new Sample(share.clip, share), weight, share.clip.mask);
  }
  return result;
}
