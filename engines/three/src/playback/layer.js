// This keeps what plays on a layer, how that joins the layers below, and what it is fading from.

import { Blend, mixed } from '../pose/expression.js';
import { freeze, MAX_FADES } from '../pose/freeze.js';
import { union } from '../pose/joints.js';
import { weighted } from '../pose/root-motion.js';

/** @import { ClipEvent } from '../../index.js' */
/** @import { ActorFiles } from '../files/actor-files.js' */
/** @import { Expression } from '../pose/expression.js' */
/** @import { Mask } from '../pose/joints.js' */
/** @import { Travel } from '../pose/root-motion.js' */
/** @import { Action } from './action.js' */

/**
 * @typedef {object} Held This is what the layer showed when it was interrupted.
 * @property {Expression | null} expression With none, it let the layers below through.
 * @property {number} fade
 * @property {Blending} blending
 *
 * @typedef {{weight: number, mask: Mask, reference: Expression | null}} Blending
 */

/** @type {Blending} */
const IN_FULL = { weight: 1, mask: null, reference: null };

/**
 * A layer plays one action, and fades to it from those that it interrupted.
 *
 * Its methods are told whether it is the lowest one that plays, since that one ignores its mask.
 */
export class Layer {
  /** @type {Action | null} */
  action = null;
  /** @type {Held[]} */
  #held = [];
  #fadeTime = 0;
  #fadeLength = 0;
  #files;

  /**
   * @param {number} number
   * @param {ActorFiles} files
   */
  constructor(number, files) {
    this.number = number;
    this.#files = files;
  }

  get isFading() {
    return this.#fadeLength > 0;
  }

  get isEmpty() {
    return !this.action && !this.isFading;
  }

  get #fade() {
    return this.isFading ? this.#fadeTime / this.#fadeLength : 1;
  }

  /**
   * Fades to an action, or to nothing, from the layer's pose at this moment.
   * @param {Action | null} action
   * @param {number} seconds
   * @param {Expression} below
   * @param {boolean} isLowest
   */
  change(action, seconds, below, isLowest) {
    const old = this.action;
    if (!seconds) this.#held = [];
    else this.#held.push({ expression: old && old.source.expression(), fade: this.#fade, blending: old ?? IN_FULL });
    if (this.#held.length > MAX_FADES) {
      const oldest = this.#held.splice(0, 2);
      const masks = oldest.filter(({ expression }) => expression).map(({ blending }) => blending.mask);
      const expression = masks.length ? freeze(faded(oldest, below, isLowest), this.#files, below) : null;
      this.#held.unshift({ expression, fade: 1, blending: { ...IN_FULL, mask: expression && masks.reduce(union) } });
    }
    this.action = action;
    this.#fadeTime = 0;
    this.#fadeLength = seconds;
  }

  /**
   * Advances by so many seconds, collects events, and returns the root's travel, given that of the layers below.
   * @param {number} seconds
   * @param {ClipEvent[]} events
   * @param {Travel} below
   * @param {boolean} isLowest
   */
  advance(seconds, events, below, isLowest) {
    if (this.isFading) {
      this.#fadeTime += seconds;
      if (this.#fadeTime >= this.#fadeLength - 1e-9) {
        this.#held = [];
        this.#fadeLength = 0;
      }
    }
    if (!this.action) return below;
    const { source, speed, weight, mask, reference } = this.action;
    const travel = source.advance(seconds * speed, weight ? events : null);
    const share = weight * this.#fade * (isLowest || !mask ? 1 : mask[0]);
    return weighted(below, reference ? 1 : 1 - share, travel, share);
  }

  /**
   * Returns what the layer shows, laid over the layers below.
   * @param {Expression} below
   * @param {boolean} isLowest
   */
  expression(below, isLowest) {
    const { action } = this;
    const result = action ? over(below, action.source.expression(), action, isLowest) : below;
    return this.isFading ? mixed(faded(this.#held, below, isLowest), result, this.#fade) : result;
  }
}

/**
 * @param {Expression} below
 * @param {Expression} expression
 * @param {Blending} blending
 * @param {boolean} isLowest
 */
function over(below, expression, { weight, mask, reference }, isLowest) {
  const reach = isLowest ? null : mask;
  return reference ? new Blend(below, expression, weight, reach, reference) : mixed(below, expression, weight, reach);
}

/**
 * @param {Held[]} history
 * @param {Expression} below
 * @param {boolean} isLowest
 */
function faded(history, below, isLowest) {
  let result = below;
  for (const { expression, fade, blending } of history) {
    result = mixed(result, expression ? over(below, expression, blending, isLowest) : below, fade);
  }
  return result;
}
