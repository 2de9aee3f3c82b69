// This says what to blend, as a small expression. It stays true as time passes, until a weight changes.

/** @import { Channel } from './channels.js' */
/** @import { Clip } from './clip.js' */
/** @import { Mask } from './joints.js' */
/** @import { Share } from './shares.js' */

/** @typedef {Sample | Fixed | Blend | WithChannels} Expression */

/** This stands for a clip, at whatever time in seconds its clock has. */
export class Sample {
  /**
   * @param {Clip} clip
   * @param {{readonly time: number}} clock
   */
  constructor(clip, clock) {
    this.clip = clip;
    this.clock = clock;
  }
}

/** This stands for a result that is known already, such as the rest pose. */
export class Fixed {
  /**
   * @param {Float64Array} pose
   * @param {Map<Channel, Float64Array>} channels
   * @param {Share[]} shares
   */
  constructor(pose, channels = new Map(), shares = []) {
    this.pose = pose;
    this.channels = channels;
    this.shares = shares;
  }
}

/**
 * This goes from `base` towards `other` by `weight`, where the mask lets it.
 *
 * With a `reference`, it adds to `base` how `other` differs from that.
 */
export class Blend {
  /**
   * @param {Expression} base
   * @param {Expression} other
   * @param {number} weight
   * @param {Mask} mask
   * @param {Expression | null} reference
   */
  constructor(base, other, weight, mask, reference) {
    this.base = base;
    this.other = other;
    this.weight = weight;
    this.mask = mask;
    this.reference = reference;
    // Fading layers use what is below them several times, so an evaluation keeps its result here.
    this.evaluation = -1;
    /** @type {Float64Array | null} */
    this.result = null;
  }
}

/** This has the joints of `base`, with their correctives, and the shape keys and material values of `other`. */
export class WithChannels {
  /**
   * @param {Expression} base
   * @param {Expression} other
   */
  constructor(base, other) {
    this.base = base;
    this.other = other;
  }
}

/**
 * Returns a mix of two expressions, or just one of them if the other would not show.
 * @param {Expression} base
 * @param {Expression} other
 * @param {number} weight
 * @param {Mask} mask
 */
export function mixed(base, other, weight, mask = null) {
  if (weight <= 0 || base === other) return base;
  return weight >= 1 && !mask ? other : new Blend(base, other, weight, mask, null);
}
