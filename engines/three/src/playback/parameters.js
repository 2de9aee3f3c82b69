// This holds the numbers that steer a graph.

import { checkNumber, KitbakeError, unknown } from '../errors.js';

/** These are finite numbers by name. Once a graph has declared its own, setting any other name is an error. */
export class Parameters {
  /** @type {Record<string, number>} */
  values = Object.create(null);
  /** This goes up with each change. */
  version = 0;
  #isClosed = false;

  /** @param {() => void} onChange */
  constructor(onChange) {
    /** This is the object that the game reads and sets. */
    this.checked = new Proxy(this.values, {
      set: (values, key, value) => {
        const name = String(key);
        if (this.#isClosed && !(name in values)) throw unknown('parameter', name, Object.keys(values));
        if (checkNumber(name, value) !== values[name]) {
          values[name] = value;
          this.version++;
          onChange();
        }
        return true;
      },
      deleteProperty: (_, key) => {
        throw new KitbakeError('bad-argument', `The parameter '${String(key)}' cannot be removed.`);
      },
    });
  }

  /**
   * Adds a graph's parameters with their defaults, but for those that have a value already.
   * @param {Record<string, number>} defaults
   */
  declare(defaults) {
    for (const [name, value] of Object.entries(defaults)) this.values[name] ??= value;
    this.#isClosed = true;
  }
}
