// This applies all layers of one actor.

import { badArgument } from '../errors.js';
import { STILL } from '../pose/root-motion.js';
import { Layer } from './layer.js';

/** @import { ClipEvent } from '../../index.js' */
/** @import { ActorFiles } from '../files/actor-files.js' */
/** @import { Expression } from '../pose/expression.js' */
/** @import { Action } from './action.js' */

const MAX_LAYER = 255;

/** A mixer advances an actor's layers, and blends them from 0 upward over the rest pose. */
export class Mixer {
  /** This is the root's travel in the last step. */
  travel = STILL;
  #files;
  /** @type {Layer[]} */
  #layers = [];
  /** @type {Expression | null} */
  #expression = null;

  /** @param {ActorFiles} files */
  constructor(files) {
    this.#files = files;
  }

  /** Forgets the expression, after anything but the clips' times has changed. */
  changed() {
    this.#expression = null;
  }

  /**
   * Returns what a layer plays or holds, or null.
   * @param {number} number
   */
  action(number) {
    return this.#find(number)?.action ?? null;
  }

  /**
   * Fades a layer to an action, unless that repeats the call that is playing.
   *
   * Returns false while the layer plays something of a lower priority number.
   * @param {Action} action
   * @param {number} number
   * @param {number} seconds
   */
  start(action, number, seconds) {
    const layer = this.#find(number) ?? this.#add(number);
    const current = layer.action;
    if (current && !current.source.finished) {
      if (current.priority < action.priority) return false;
      if (current.call.every((value, at) => value === action.call[at])) return true;
    }
    this.#change(layer, action, seconds);
    return true;
  }

  /**
   * Fades a layer out. A fade-out that is under way goes on, unless `seconds` is 0.
   * @param {number} number
   * @param {number} seconds
   */
  stop(number, seconds) {
    const layer = this.#find(number);
    if (layer && (layer.action || !seconds)) this.#change(layer, null, seconds);
  }

  /**
   * Advances all layers, sets `travel`, and adds the events crossed to `events`.
   * @param {number} seconds
   * @param {ClipEvent[]} events
   */
  advance(seconds, events) {
    let travel = STILL;
    let isLowest = true;
    for (const layer of this.#layers) {
      if (layer.isFading) this.changed();
      travel = layer.advance(seconds, events, travel, isLowest);
      isLowest &&= layer.isEmpty;
    }
    this.travel = travel;
  }

  /** Returns what all layers show together. It is the same object until more than the clips' times has changed. */
  expression() {
    return (this.#expression ??= this.#blend(this.#layers));
  }

  /** @param {number} number */
  #find(number) {
    if (!Number.isInteger(number) || number < 0 || number > MAX_LAYER) {
      throw badArgument('layer', number, `Give a whole number, 0 to ${MAX_LAYER}.`);
    }
    return this.#layers.find((layer) => layer.number === number);
  }

  /** @param {number} number */
  #add(number) {
    const layer = new Layer(number, this.#files);
    this.#layers.push(layer);
    this.#layers.sort((a, b) => a.number - b.number);
    return layer;
  }

  /**
   * @param {Layer} layer
   * @param {Action | null} action
   * @param {number} seconds
   */
  #change(layer, action, seconds) {
    const beneath = this.#layers.filter(({ number }) => number < layer.number);
    layer.change(action, seconds, this.#blend(beneath), beneath.every(({ isEmpty }) => isEmpty));
    this.changed();
  }

  /** @param {Layer[]} layers */
  #blend(layers) {
    /** @type {Expression} */
    let result = this.#files.tree.rest;
    let isLowest = true;
    for (const layer of layers) {
      result = layer.expression(result, isLowest);
      isLowest &&= layer.isEmpty;
    }
    return result;
  }
}
