// This poses the objects of one actor, with all that it wears.

import { Group } from 'three';
import { checkNumber, unknown } from '../errors.js';
import { blendPose } from '../pose/blend-pose.js';
import { boundShares, sharesOf } from '../pose/shares.js';
import { blendFrames } from './blend-frames.js';
import { Equipment } from './equipment.js';
import { PartView } from './part-view.js';

/** @import { ActorFiles } from '../files/actor-files.js' */
/** @import { Expression } from '../pose/expression.js' */
/** @import { Share } from '../pose/shares.js' */
/** @import { Worn } from './equipment.js' */

/** @type {readonly string[]} */
const NOTHING = [];

/** This has the views of an actor's body and items, under one object. */
export class ActorView {
  object = new Group();
  inPlace = false;
  #files;
  /** @type {Map<string, number>} */
  #sliders = new Map();
  /** @type {Expression} */
  #expression;
  /** @type {Share[] | null} */
  #shares = null; // Those of the expression, once something has needed them.

  /** @param {ActorFiles} files */
  constructor(files) {
    this.#files = files;
    this.#expression = files.tree.rest;
    this.body = new PartView(files.body, this.object);
    this.body.attach(this.object);
    this.equipment = new Equipment(files, this.object, this.body);
  }

  /**
   * Holds a shape key, and throws unless the body or an item has it.
   * @param {string} name
   * @param {number} value
   */
  setShapeKey(name, value) {
    if (!this.#sliders.has(name)) {
      const known = [this.#files.body, ...this.#files.items.values()].flatMap(({ shapeKeys }) => [...shapeKeys]);
      if (!known.includes(name)) throw unknown('shape key', name, known);
    }
    this.#sliders.set(name, checkNumber('value', value));
  }

  /**
   * Makes the objects show an expression.
   * @param {Expression} expression
   */
  pose(expression) {
    let hidden = NOTHING;
    this.#expression = expression;
    this.#shares = null;
    this.body.applyPose(blendPose(expression, this.#files.tree, this.inPlace));
    for (const worn of this.equipment.worn.values()) {
      const { bound, hides } = worn.entry;
      const isVisible = this.#isVisible(worn);
      worn.view.setVisible(isVisible);
      this.#show(worn.view, bound, NOTHING);
      if (isVisible && hides) hidden = [...hidden, ...hides];
    }
    this.#show(this.body, undefined, hidden);
  }

  #playingShares() {
    return (this.#shares ??= sharesOf(this.#expression));
  }

  /**
   * Tells whether an item shows. One that is bound to some clips shows in those, and one on another item with that.
   * @param {Worn} worn
   * @returns {boolean}
   */
  #isVisible({ entry: { bound }, holder }) {
    if (holder && !this.#isVisible(holder)) return false;
    return !bound || boundShares(this.#playingShares(), bound) !== null;
  }

  /**
   * @param {PartView} view
   * @param {readonly string[] | undefined} bound
   * @param {readonly string[]} hidden
   */
  #show(view, bound, hidden) {
    const expression = this.#expression;
    let framed = null;
    if (view.part.frames.size) {
      const shares = this.#playingShares();
      const moment = { tree: this.#files.tree, expression, shares, sliders: this.#sliders, inPlace: this.inPlace };
      framed = blendFrames(view.part, boundShares(shares, bound) ?? [], moment);
    }
    view.update(expression, this.#sliders);
    view.showMeshes(framed, hidden);
  }
}
