// This works out how far the root moves.

import { Quaternion } from 'three';
import { Track } from './track.js';

/** @import { ClipEntry } from '../../index.js' */
/** @import { NodeTree } from './node-tree.js' */

/**
 * A travel is metres along x, y and z in the root's own axes where the move began, and radians about Y.
 * @typedef {readonly [number, number, number, number]} Travel
 */

/** @type {Travel} */
export const STILL = [0, 0, 0, 0];

const from = new Float64Array(4);
const to = new Float64Array(4);

/**
 * Returns a track of the root's place and heading through a clip, or null if it goes nowhere.
 * @param {ClipEntry} entry
 * @param {Track[]} tracks
 * @param {NodeTree} tree
 */
export function rootPathOf({ root_motion: motion, duration, fps }, tracks, tree) {
  if (motion?.in_place && duration > 0) return makePath([0, duration], [...STILL, ...motion.travel, motion.turn]);
  const ofRoot = tracks.filter(({ target }) => target === tree.names[0]);
  const moves = ofRoot.find(({ path, isConstant }) => path === 'translation' && !isConstant);
  const turns = ofRoot.find(({ path }) => path === 'rotation');
  if (!moves && (!turns || turns.isConstant)) return null;

  // The even times keep a step within its frame.
  const frames = Math.max(Math.round(duration * fps), 1);
  const even = Array.from({ length: frames + 1 }, (_, frame) => (frame * duration) / frames);
  const times = [...new Set([...even, ...(moves?.times ?? []), ...(turns?.times ?? [])])].sort((a, b) => a - b);
  const fromRest = new Quaternion().fromArray(tree.rest.pose).conjugate();
  const place = new Float64Array(3);
  const rotation = tree.rest.pose.slice(0, 4);
  let heading = 0;
  return makePath(times, times.flatMap((time) => {
    moves?.sample(time, place);
    turns?.sample(time, rotation);
    // The heading is the part of the turn that is about Y. It counts on past a full turn.
    const { y, w } = new Quaternion().fromArray(rotation).multiply(fromRest);
    const change = 2 * Math.atan2(y, w) - heading;
    heading += change - 2 * Math.PI * Math.round(change / (2 * Math.PI));
    return [...place, heading];
  }));
}

/**
 * @param {number[]} times
 * @param {number[]} values
 */
function makePath(times, values) {
  return new Track('', 'travel', Float64Array.from(times), Float64Array.from(values), false);
}

/**
 * Returns the root's travel from one time of its path to another, in seconds.
 * @param {Track} path
 * @param {number} start
 * @param {number} end
 */
export function travelBetween(path, start, end) {
  path.sample(start, from);
  path.sample(end, to);
  return follow([0, 0, 0, -from[3]], [to[0] - from[0], to[1] - from[1], to[2] - from[2], to[3]]);
}

/**
 * Returns the travel of one move after another.
 * @param {Travel} first
 * @param {Travel} second
 * @returns {Travel}
 */
export function follow(first, second) {
  if (first === STILL) return second;
  const [x, y, z, turn] = first;
  const [aheadX, aheadY, aheadZ, more] = second;
  const cosine = Math.cos(turn);
  const sine = Math.sin(turn);
  return [x + cosine * aheadX + sine * aheadZ, y + aheadY, z - sine * aheadX + cosine * aheadZ, turn + more];
}

/**
 * Returns the sum of two travels, each times its weight.
 * @param {Travel} a
 * @param {number} ofA
 * @param {Travel} b
 * @param {number} ofB
 * @returns {Travel}
 */
export function weighted(a, ofA, b, ofB) {
  if (a === STILL && b === STILL) return STILL;
  return [a[0] * ofA + b[0] * ofB, a[1] * ofA + b[1] * ofB, a[2] * ofA + b[2] * ofB, a[3] * ofA + b[3] * ofB];
}
