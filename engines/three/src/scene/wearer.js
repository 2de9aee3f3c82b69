// This advances one actor with all that it wears, and poses their objects.

import { Group } from 'three';
import { checkNumber, unknown } from '../errors.js';
import { Mixer } from '../playback/mixer.js';
import { blendPose } from '../pose/blend-pose.js';
import { boundShares, sharesOf } from '../pose/shares.js';
import { blendFrames } from './blend-frames.js';
import { Equipment } from './equipment.js';
import { PartView } from './part-view.js';

/** @import { ClipEvent } from '../../index.js' */
/** @import { ActorFiles } from '../files/actor-files.js' */
/** @import { Share } from '../pose/shares.js' */
/** @import { Worn } from './equipment.js' */
/** @import { Sliders } from './part.js' */

/** @type {Sliders} */
const NO_SLIDERS = new Map();
/** @type {readonly string[]} */
const NOTHING = [];

/** A wearer is the inside of an `Actor`, and what other actors see of it. */
export class Wearer {
  object = new Group();
  inPlace = false;
  /** @type {Map<string, number>} */
  sliders = new Map();
  /** @type {Wearer | null} */
  carrier = null; // The actor on whose slot it sits.
  /** @type {Share[] | null} */
  #shares = null; // Those of the pose under way, once something has needed them.

  /** @param {ActorFiles} files */
  constructor(files) {
    this.files = files;
    this.mixer = new Mixer(files);
    this.body = new PartView(files.body, this.object);
    this.body.attach(this.object);
    /** @type {Equipment} */
    this.equipment = new Equipment(this);
  }

  /**
   * Returns this actor, and all that sit on it at any depth.
   * @returns {Wearer[]}
   */
  withRiders() {
    return [this, ...this.equipment.worn.flatMap(({ rider }) => rider?.withRiders() ?? [])];
  }

  /**
   * Holds a shape key, and throws unless the body, an item of the actor or something that it wears has it.
   * @param {string} name
   * @param {number} value
   */
  setShapeKey(name, value) {
    if (!this.sliders.has(name)) {
      const worn = this.withRiders().flatMap(({ equipment }) => equipment.worn);
      const parts = [this.files.body, ...worn.map(({ view }) => view.part), ...this.files.items.values()];
      const known = parts.flatMap(({ shapeKeys }) => [...shapeKeys]);
      if (!known.includes(name)) throw unknown('shape key', name, known);
    }
    this.sliders.set(name, checkNumber('value', value));
  }

  /**
   * Advances by so many seconds, and returns the events crossed. Those of actors on its slots come last.
   * @param {number} seconds
   */
  advance(seconds) {
    /** @type {ClipEvent[]} */
    const events = [];
    this.mixer.advance(seconds, events);
    for (const { name, rider } of this.equipment.worn) {
      if (!rider) continue;
      for (const event of rider.advance(seconds)) events.push({ ...event, item: name });
    }
    return events;
  }

  /**
   * Makes the objects show what is playing.
   * @param {Sliders} ofCarrier These win over the actor's own.
   */
  pose(ofCarrier = NO_SLIDERS) {
    const { worn } = this.equipment;
    const sliders = merged(this.sliders, ofCarrier);
    let hidden = NOTHING;
    this.#shares = null;
    this.body.applyPose(blendPose(this.mixer.expression(), this.files.tree, this.inPlace));
    for (const each of worn) {
      const { view, bound, hides, asset, rider } = each;
      if (rider) {
        rider.pose(sliders);
        continue;
      }
      const isVisible = this.#isVisible(each);
      view.setVisible(isVisible);
      this.#show(view, merged(asset?.sliders ?? NO_SLIDERS, sliders), bound, NOTHING);
      if (isVisible && hides) hidden = hidden.length ? [...hidden, ...hides] : hides;
    }
    this.#show(this.body, sliders, undefined, hidden);
  }

  #playingShares() {
    return (this.#shares ??= sharesOf(this.mixer.expression()));
  }

  /**
   * Tells whether an item shows. One that is bound to some clips shows in those, and one on another item with that.
   * @param {Worn} worn
   * @returns {boolean}
   */
  #isVisible({ bound, place }) {
    const holder = place.holder === undefined ? undefined : this.equipment.find(place.holder);
    if (holder && !this.#isVisible(holder)) return false;
    return !bound || boundShares(this.#playingShares(), bound) !== null;
  }

  /**
   * @param {PartView} view
   * @param {Sliders} sliders
   * @param {readonly string[] | undefined} bound
   * @param {readonly string[]} hidden
   */
  #show(view, sliders, bound, hidden) {
    const expression = this.mixer.expression();
    let framed = null;
    if (view.part.frames.size) {
      const shares = this.#playingShares();
      const moment = { tree: this.files.tree, expression, shares, sliders, inPlace: this.inPlace };
      framed = blendFrames(view.part, boundShares(shares, bound) ?? [], moment);
    }
    view.update(expression, sliders);
    view.showMeshes(framed, hidden);
  }
}

/**
 * @param {Sliders} below
 * @param {Sliders} above
 */
function merged(below, above) {
  if (below.size && above.size) return new Map([...below, ...above]);
  return below.size ? below : above;
}
