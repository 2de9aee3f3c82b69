// This works out how much each clip counts in a blend, for what cannot be blended joint by joint.

import { Fixed, mixed, Sample, WithChannels } from './expression.js';

/** @import { Clip } from './clip.js' */
/** @import { Expression } from './expression.js' */

/**
 * @typedef {object} Share
 * @property {Clip} clip
 * @property {number} time
 * @property {number} whole Its weight over the whole body. These add up to 1 at most, and the rest pose has the rest.
 * @property {number} anywhere Its weight where its mask lets it in.
 */

/**
 * Returns the share of each clip at each of its times.
 * @param {Expression} expression
 * @param {Map<Expression, Share[]>} known
 * @returns {Share[]}
 */
export function sharesOf(expression, known = new Map()) {
  if (expression instanceof Fixed) return expression.shares;
  if (expression instanceof WithChannels) return sharesOf(expression.base, known);
  if (expression instanceof Sample) {
    return [{ clip: expression.clip, time: expression.clock.time, whole: 1, anywhere: 1 }];
  }
  let shares = known.get(expression);
  if (!shares) {
    const { base, other, weight, mask, reference } = expression;
    const covered = reference || mask?.includes(0) ? 0 : weight;
    shares = [];
    addShares(shares, sharesOf(base, known), 1 - covered, 1 - covered);
    addShares(shares, sharesOf(other, known), covered, weight);
    shares = shares.filter(({ anywhere }) => anywhere > 0);
    known.set(expression, shares);
  }
  return shares;
}

/**
 * @param {Share[]} totals
 * @param {Share[]} shares
 * @param {number} ofWhole
 * @param {number} ofAnywhere
 */
function addShares(totals, shares, ofWhole, ofAnywhere) {
  for (const { clip, time, whole, anywhere } of shares) {
    let total = totals.find((each) => each.clip === clip && each.time === time);
    if (!total) totals.push((total = { clip, time, whole: 0, anywhere: 0 }));
    total.whole += whole * ofWhole;
    total.anywhere += anywhere * ofAnywhere;
  }
}

/**
 * Returns what some shares weigh together over the whole body.
 * @param {Share[]} shares
 */
export function totalOf(shares) {
  return shares.reduce((sum, { whole }) => sum + whole, 0);
}

/**
 * Blends the shares of the whole body, with the rest pose for what they lack of `total`.
 * @param {Expression} rest
 * @param {Share[]} shares
 * @param {number} total
 */
export function wholeBody(rest, shares, total) {
  let result = rest;
  let soFar = Math.max(total - totalOf(shares), 0);
  for (const share of shares.filter(({ whole }) => whole > 0)) {
    soFar += share.whole;
    result = mixed(result, new Sample(share.clip, share), share.whole / soFar);
  }
  return result;
}

/**
 * Returns the shares of those playing clips that an item is bound to, or null while they are too light to show it.
 * @param {Share[]} playing
 * @param {readonly string[] | undefined} bound
 */
export function boundShares(playing, bound) {
  if (!bound || !playing.length) return playing;
  let shares = playing.filter(({ clip }) => bound.includes(clip.name));
  if (totalOf(shares) < 0.5) shares = shares.map((share) => ({ ...share, whole: share.anywhere }));
  const total = totalOf(shares);
  return total < 0.5 ? null : shares.map((share) => ({ ...share, whole: share.whole / total }));
}
