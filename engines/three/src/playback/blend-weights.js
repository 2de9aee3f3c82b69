// This works out how much each input of a blend node counts, given the parameters.

import { MathUtils } from 'three';

/** @import { BlendNode } from '../files/formats.js' */

/** @typedef {{input: number, weight: number}[]} Weights Each input is given by its number in the node. */

const FARTHEST = 1e12;

/**
 * Returns a node's inputs with their weights, but for some that do not show.
 *
 * The base of an additive or masked node always has weight 1.
 * @param {BlendNode} node
 * @param {Record<string, number>} parameters
 * @returns {Weights}
 */
export function weighInputs(node, parameters) {
  if (node.type === 'blend1D') return alongLine(node.points, parameters[node.parameter]);
  if (node.type === 'blend2D') {
    const [x, y] = [node.x, node.y].map((name) => MathUtils.clamp(parameters[name], -FARTHEST, FARTHEST));
    return inPlane(node.points, x, y);
  }
  const weight = typeof node.weight === 'string' ? MathUtils.clamp(parameters[node.weight], 0, 1) : node.weight;
  return [{ input: 0, weight: node.type === 'lerp' ? 1 - weight : 1 }, { input: 1, weight }];
}

/**
 * @param {number[]} points
 * @param {number} value
 */
function alongLine(points, value) {
  const low = Math.max(...points.filter((point) => point <= value));
  const high = Math.min(...points.filter((point) => point > value));
  const before = points.indexOf(low);
  const after = points.indexOf(high);
  if (before < 0 || after < 0) return [{ input: Math.max(before, after), weight: 1 }];
  const fraction = (value - low) / (high - low);
  return [{ input: before, weight: 1 - fraction }, { input: after, weight: fraction }];
}

/**
 * Weighs by gradient bands: an input fades out towards each other one, and the lowest fade is its weight.
 * @param {[number, number][]} points
 * @param {number} x
 * @param {number} y
 */
function inPlane(points, x, y) {
  const bands = points.map(([ownX, ownY], input) => {
    let weight = 1;
    for (const [otherX, otherY] of points) {
      const towardsX = otherX - ownX;
      const towardsY = otherY - ownY;
      const squaredLength = towardsX ** 2 + towardsY ** 2;
      if (squaredLength) weight = Math.min(weight, 1 - ((x - ownX) * towardsX + (y - ownY) * towardsY) / squaredLength);
    }
    return { input, weight };
  });
  const found = bands.filter(({ weight }) => weight > 1e-9);
  const total = found.reduce((sum, { weight }) => sum + weight, 0);
  return total ? found.map(({ input, weight }) => ({ input, weight: weight / total })) : [{ input: 0, weight: 1 }];
}
