// This keeps what an actor wears, and where.

import { KitbakeError, lookUp, unknown } from '../errors.js';
import { PartView } from './part-view.js';

/** @import { Object3D } from 'three' */
/** @import { ItemEntry } from '../../index.js' */
/** @import { ActorFiles } from '../files/actor-files.js' */

/**
 * @typedef {object} Worn This is an item, as one actor has it.
 * @property {string} name
 * @property {ItemEntry} entry
 * @property {PartView} view
 * @property {Worn} [holder] The item that it sits on, if any.
 *
 * @typedef {{object: Object3D, holder?: Worn}} Place A place is a node of the actor, or of the item `holder`.
 */

/** This puts items on one actor, and takes them off. */
export class Equipment {
  /** @type {Map<string, Worn>} */
  worn = new Map();
  /** @type {Map<string, Worn>} */
  #made = new Map(); // Items are kept when they come off, with what the game has done to their objects.
  #files;
  #object;
  #body;

  /**
   * @param {ActorFiles} files
   * @param {Object3D} object The actor's.
   * @param {PartView} body
   */
  constructor(files, object, body) {
    this.#files = files;
    this.#object = object;
    this.#body = body;
  }

  /**
   * Puts on an item, or moves it to another slot.
   * @param {string} name
   * @param {string | null} slot
   */
  add(name, slot) {
    const entry = lookUp('item', name, this.#files.itemEntries);
    if (entry.kind !== 'rigid' && slot !== null) {
      throw new KitbakeError('item-not-rigid', `'${name}' is ${entry.kind}, so it fits no slot. Equip it without one.`);
    }
    const { object, holder } = this.#place(slot ?? entry.slot, name);
    const part = lookUp('item', name, this.#files.items);
    const worn = this.#made.get(name) ?? { name, entry, view: new PartView(part, this.#object, this.#body) };
    worn.holder = holder;
    worn.view.attach(object);
    this.#made.set(name, worn);
    this.worn.set(name, worn);
  }

  /**
   * Takes an item off, with all that sits on it.
   * @param {string} name
   */
  remove(name) {
    lookUp('item', name, this.#files.items);
    for (const worn of this.worn.values()) {
      if (!isOrSitsOn(worn, name)) continue;
      worn.view.detach();
      this.worn.delete(worn.name);
    }
  }

  /**
   * Returns the actor's slot of this name, or else the place on a worn item.
   * @param {string} name
   * @param {string} [item] The one that is to sit there, which cannot carry itself.
   * @returns {Place}
   */
  slot(name, item) {
    const { part: { slots }, nodes } = this.#body;
    const own = slots.get(name);
    if (own !== undefined) return { object: nodes[own] };
    const holders = [...this.worn.values()].filter((worn) => !isOrSitsOn(worn, item));
    const found = holders.flatMap((holder) => {
      const { places } = holder.view.part;
      const inner = String(name).startsWith(`${holder.name}/`) ? name.slice(holder.name.length + 1) : name;
      const node = places.get(name) ?? places.get(inner);
      return node === undefined ? [] : [{ object: holder.view.nodes[node], holder }];
    });
    if (found.length === 1) return found[0];
    if (found.length) {
      const choices = found.map(({ holder }) => `${holder.name}/${name}`).join(', ');
      throw new KitbakeError('bad-argument', `Several worn items have '${name}'. Name one: ${choices}.`);
    }
    const ofItems = holders.flatMap((worn) => [...worn.view.part.slots.keys()].map((slot) => `${worn.name}/${slot}`));
    throw unknown('slot', name, [...slots.keys(), ...ofItems]);
  }

  /** Frees what the items' views have on the GPU. */
  dispose() {
    for (const { view } of this.#made.values()) view.dispose();
  }

  /**
   * Returns the slot, or else the joint, of this name for an item to sit on. With no name it is the root.
   * @param {string | undefined} name
   * @param {string} item
   * @returns {Place}
   */
  #place(name, item) {
    const { part, nodes } = this.#body;
    if (name === undefined) return { object: nodes[0] };
    const joint = part.slots.has(name) ? -1 : this.#files.joints.find(name);
    return joint < 0 ? this.slot(name, item) : { object: nodes[joint] };
  }
}

/**
 * @param {Worn | undefined} worn
 * @param {string | undefined} name
 * @returns {boolean}
 */
function isOrSitsOn(worn, name) {
  return worn !== undefined && (worn.name === name || isOrSitsOn(worn.holder, name));
}
