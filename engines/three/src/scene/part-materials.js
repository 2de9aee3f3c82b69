// This gives one actor its own copy of each material that a clip animates. All others stay shared.

import { SAVED } from '../pose/blend-channel.js';
import { savedValue } from '../pose/channels.js';
import { ownTextures, setterOf } from './material-values.js';
import { blendBinding } from './part.js';

/** @import { Material, Mesh, MeshStandardMaterial } from 'three' */
/** @import { Setter } from './material-values.js' */
/** @import { Binding, Part, Playing } from './part.js' */

/** These are the materials of one part on one actor. */
export class PartMaterials {
  #model;
  /** @type {Map<MeshStandardMaterial, MeshStandardMaterial>} */
  #copies = new Map();
  /** @type {{binding: Binding, saved: number[], numbers: number[], set: Setter}[]} */
  #values = [];

  /** @param {Part} part */
  constructor(part) {
    this.#model = part.model;
    for (const original of /** @type {MeshStandardMaterial[]} */ (part.model.materials)) {
      const json = part.model.materialJson.get(original.name);
      for (const [pointer, binding] of part.materialBindings(original.name)) {
        const copy = this.#copies.get(original) ?? original.clone();
        const saved = savedValue(json, pointer, (binding.own ?? binding.actor)?.width ?? 1);
        this.#copies.set(original, copy);
        this.#values.push({ binding, saved, numbers: [...saved], set: setterOf(copy, original, pointer) });
      }
    }
  }

  /**
   * Returns this actor's material for a primitive. One of mesh frames gets the model's of its name, which has textures.
   * @param {Mesh} primitive
   * @returns {Material}
   */
  of(primitive) {
    const given = /** @type {Material} */ (primitive.material);
    const named = this.#model.materials.filter(({ name }) => name === given.name);
    const alike = named.find(({ vertexColors }) => vertexColors === given.vertexColors);
    const original = named.includes(given) ? given : (alike ?? named[0] ?? given);
    return this.#copies.get(/** @type {MeshStandardMaterial} */ (original)) ?? original;
  }

  /**
   * Sets the animated values.
   * @param {Playing} playing
   */
  update(playing) {
    for (const { binding, saved, numbers, set } of this.#values) {
      const value = blendBinding(binding, playing);
      const width = saved.length;
      for (let each = 0; each < width; each++) {
        numbers[each] = value ? value[each] + value[SAVED * width + each] * saved[each] : saved[each];
      }
      set(numbers);
    }
  }

  /** Frees the copies on the GPU. */
  dispose() {
    for (const [original, copy] of this.#copies) {
      for (const each of [copy, ...ownTextures(copy, original)]) each.dispose();
    }
  }
}
