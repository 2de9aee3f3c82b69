// This lends arrays to one evaluation of an expression at a time, so that none is made on each frame.

/** @type {Float64Array[]} */
const arrays = [];
let used = 0;

/** This number is another for each evaluation. */
export let evaluation = 0;

/** Takes back all arrays, and with them the results of the last evaluation. */
export function startEvaluation() {
  used = 0;
  evaluation++;
}

/**
 * Returns an array of at least this length, with any content.
 * @param {number} length
 */
export function borrow(length) {
  if (used === arrays.length || arrays[used].length < length) arrays[used] = new Float64Array(length);
  return arrays[used++];
}
