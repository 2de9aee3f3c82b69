// This holds the keys of one property, and samples them as glTF specifies.

import { Quaternion } from 'three';

/** This is three's slerp within flat arrays, whose declared type leaves out typed arrays. */
export const slerpFlat = /** @type {(...parameters: (Float64Array | number)[]) => void} */ (
  /** @type {unknown} */ (Quaternion.slerpFlat)
);

/**
 * A track keys one property of a node or a material.
 *
 * Unlike three's interpolants it remembers no place in its keys, so all actors can share it.
 */
export class Track {
  /**
   * @param {string} target A node's name, or a material's.
   * @param {string} path One of glTF's paths, or a pointer below the material such as '/emissiveFactor'.
   * @param {Float64Array} times In seconds.
   * @param {Float64Array} values
   * @param {boolean} isStep
   */
  constructor(target, path, times, values, isStep) {
    this.target = target;
    this.path = path;
    this.times = times;
    this.values = values;
    this.isStep = isStep;
    this.isRotation = path === 'rotation';
    this.isMaterial = path.startsWith('/');
    this.width = values.length / times.length;
    if (this.isRotation) normalizeRotations(values);
    this.isConstant = values.every((value, at) => value === values[at % this.width]);
  }

  /**
   * Writes the value at a time in seconds to `out`, from the index `to` on. The first and last keys hold.
   * @param {number} time
   * @param {Float64Array} out
   */
  sample(time, out, to = 0) {
    const { times, values, width } = this;
    const key = Math.max(countUpTo(times, time) - 1, 0);
    const from = key * width;
    if (this.isStep || key === times.length - 1 || time <= times[key]) {
      for (let each = 0; each < width; each++) out[to + each] = values[from + each];
      return;
    }
    const fraction = (time - times[key]) / (times[key + 1] - times[key]);
    if (this.isRotation) {
      slerpFlat(out, to, values, from, values, from + width, fraction);
      return;
    }
    for (let each = 0; each < width; each++) {
      const start = values[from + each];
      out[to + each] = start + (values[from + width + each] - start) * fraction;
    }
  }
}

/**
 * Returns how many numbers of a sorted list are no larger than `value`.
 * @param {ArrayLike<number>} sorted
 * @param {number} value
 */
function countUpTo(sorted, value) {
  let low = 0;
  let high = sorted.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] <= value) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * Gives unit length back to rotations that were stored as shorts.
 * @param {Float64Array} values
 */
function normalizeRotations(values) {
  const rotation = new Quaternion();
  for (let at = 0; at < values.length; at += 4) rotation.fromArray(values, at).normalize().toArray(values, at);
}
