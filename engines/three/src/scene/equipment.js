// This keeps what an actor wears, and where.

import { KitbakeError, lookUp, unknown } from '../errors.js';
import { lend } from './lending.js';
import { PartView, resetTransform } from './part-view.js';

/** @import { Object3D } from 'three' */
/** @import { Part } from './part.js' */
/** @import { Wearer } from './wearer.js' */

/**
 * @typedef {object} Worn This is an item or another asset, as one actor has it on.
 * @property {string} name
 * @property {PartView} view
 * @property {Place} place
 * @property {readonly string[]} [bound] The clips in which it shows, if not all.
 * @property {readonly string[]} [hides]
 * @property {Wearer} [asset] The actor whose body it is.
 * @property {Wearer} [rider] The same, if that sits on `place` and plays its own clips.
 *
 * @typedef {{object: Object3D, holder?: string}} Place A place is a node of the actor, or of the worn item `holder`.
 */

/** This puts things on one actor, and takes them off. */
export class Equipment {
  /** @type {Worn[]} */
  worn = [];
  #wearer;
  /** @type {Map<Part, PartView>} */
  #views = new Map(); // They are kept when they come off, with what the game has done to them.

  /** @param {Wearer} wearer */
  constructor(wearer) {
    this.#wearer = wearer;
  }

  /**
   * Returns what is worn under a name, if anything.
   * @param {string | undefined} name
   */
  find(name) {
    return this.worn.find((worn) => worn.name === name);
  }

  /**
   * Puts on an item of `source`, which may be the actor itself.
   * @param {string} name
   * @param {string | null} slot
   * @param {Wearer} source
   */
  addItem(name, slot, { files }) {
    const entry = lookUp('item', name, files.itemEntries);
    const isOwn = files === this.#wearer.files;
    if (entry.kind !== 'rigid' && slot !== null) {
      throw new KitbakeError('item-not-rigid', `'${name}' is ${entry.kind}, so it fits no slot. Equip it without one.`);
    }
    if (entry.kind === 'baked' && !isOwn) {
      throw new KitbakeError('item-not-rigid', `'${name}' is baked, so it fits only its own actor.`);
    }
    const part = isOwn ? lookUp('item', name, files.items) : lend(files, name, this.#wearer.files);
    const place = this.#place(slot ?? entry.slot ?? null, name);
    this.#putOn({ name, view: this.#view(part), place, bound: isOwn ? entry.bound : undefined, hides: entry.hides });
  }

  /**
   * Puts another actor on a slot. With none, its meshes follow this actor's joints.
   * @param {Wearer} asset
   * @param {string | null} slot
   */
  addAsset(asset, slot) {
    const { name } = asset.files.index;
    if (asset.withRiders().includes(this.#wearer)) {
      throw new KitbakeError('bad-argument', `'${name}' is this actor, or carries it. Load it again, and equip that.`);
    }
    const place = this.#place(slot, name);
    if (slot !== null) {
      // An object has one parent, so the asset leaves any other wearer.
      if (asset.carrier !== this.#wearer) asset.carrier?.equipment.remove(name);
      this.#putOn({ name, view: asset.body, place, asset, rider: asset });
    } else if (asset.files.model.meshes.some(({ skin }) => skin)) {
      this.#putOn({ name, view: this.#view(lend(asset.files, null, this.#wearer.files)), place, asset });
    } else {
      throw new KitbakeError('bad-argument', `'${name}' has no mesh that could follow the joints. Name a slot for it.`);
    }
  }

  /**
   * Takes something off, with all that sits on it. For an own item that is not on, it does nothing.
   * @param {string} name
   */
  remove(name) {
    const { itemEntries } = this.#wearer.files;
    if (this.find(name)) this.#takeOff(this.#withAttached(name));
    else if (!itemEntries.has(name)) throw unknown('item', name, [...itemEntries.keys(), ...this.names()]);
  }

  /** Returns the names of what is worn, in the order in which it was put on. */
  names() {
    return this.worn.map(({ name }) => name);
  }

  /**
   * Returns the actor's slot of this name, or else the place on a worn item other than those in `without`.
   * @param {string} name
   * @param {string[]} without
   * @returns {Place}
   */
  slot(name, without = []) {
    const { body } = this.#wearer;
    const own = body.part.slots.get(name);
    if (own !== undefined) return { object: body.nodes[own] };
    const holders = this.worn.filter((worn) => !without.includes(worn.name));
    const found = holders.flatMap(({ name: holder, view: { part, nodes } }) => {
      const inner = String(name).startsWith(`${holder}/`) ? name.slice(holder.length + 1) : name;
      const node = part.places.get(name) ?? part.places.get(inner);
      return node === undefined ? [] : [{ object: nodes[node], holder }];
    });
    if (found.length === 1) return found[0];
    if (found.length) {
      const choices = found.map(({ holder }) => `${holder}/${name}`).join(', ');
      throw new KitbakeError('bad-argument', `Several worn items have '${name}'. Name one: ${choices}.`);
    }
    const ofItems = holders.flatMap((worn) => [...worn.view.part.slots.keys()].map((slot) => `${worn.name}/${slot}`));
    throw unknown('slot', name, [...body.part.slots.keys(), ...ofItems]);
  }

  /** Takes everything off, and frees what the items' views have on the GPU. */
  dispose() {
    this.#takeOff(this.names());
    for (const view of this.#views.values()) view.dispose();
  }

  /** @param {Part} part */
  #view(part) {
    const view = this.#views.get(part) ?? new PartView(part, this.#wearer.object, this.#wearer.body);
    this.#views.set(part, view);
    return view;
  }

  /**
   * Returns the slot, or else the joint, of this name for an item to sit on. Null means the root.
   * @param {string | null} name
   * @param {string} item
   * @returns {Place}
   */
  #place(name, item) {
    const { body, files } = this.#wearer;
    if (name === null) return { object: body.nodes[0] };
    const joint = body.part.slots.has(name) ? -1 : files.joints.find(name);
    return joint < 0 ? this.slot(name, this.#withAttached(item)) : { object: body.nodes[joint] };
  }

  /** @param {Worn} worn */
  #putOn(worn) {
    const { name, view, place, rider } = worn;
    const old = this.find(name);
    if (old && old.view !== view) {
      this.#takeOff(this.#withAttached(name).slice(1));
      detach(old);
    }
    this.worn = old ? this.worn.map((each) => (each === old ? worn : each)) : [...this.worn, worn];
    if (rider) {
      rider.carrier = this.#wearer;
      resetTransform(rider.object);
      place.object.add(rider.object);
    } else {
      view.attach(place.object);
    }
  }

  /** @param {string[]} names */
  #takeOff(names) {
    this.worn.filter(({ name }) => names.includes(name)).forEach(detach);
    this.worn = this.worn.filter(({ name }) => !names.includes(name));
  }

  /**
   * Returns an item's name, and then those of all that sit on it at any depth.
   * @param {string} name
   * @returns {string[]}
   */
  #withAttached(name) {
    const attached = this.worn.filter(({ place }) => place.holder === name);
    return [name, ...attached.flatMap((worn) => this.#withAttached(worn.name))];
  }
}

/** @param {Worn} worn */
function detach({ view, rider }) {
  if (rider) {
    rider.carrier = null;
    rider.object.removeFromParent();
  } else {
    view.detach();
  }
}
