// This makes the objects that show a part's mesh frames on one actor.

import { BufferAttribute, BufferGeometry, DynamicDrawUsage, Group, Matrix4, Mesh, Sphere } from 'three';
import { addPosed, carried, topologyOf } from './deform.js';

/** @import { ModelMesh } from '../files/model.js' */
/** @import { Term } from './blend-frames.js' */
/** @import { PosedMesh } from './deform.js' */

const KINDS = /** @type {const} */ (['position', 'normal']);
const MIRROR = new Matrix4().makeScale(-1, 1, 1);
const IDENTITY = new Matrix4();

/** A single shape shows as the file's shared geometry, morphed on the GPU. A sum gets a geometry of its own. */
export class FramesView {
  object = new Group();
  #dress;
  /** @type {Map<ModelMesh, Mesh[]>} */
  #recorded = new Map();
  /** @type {Map<string, {topology: string, primitives: Mesh[]}>} */
  #summed = new Map();
  /** @type {Set<Mesh>} */
  #shown = new Set();

  /** @param {(primitive: Mesh) => void} dress This gives a new mesh the actor's material and shadows. */
  constructor(dress) {
    this.#dress = dress;
  }

  /** Hides all that was shown. */
  hide() {
    for (const primitive of this.#shown) primitive.visible = false;
    this.#shown.clear();
  }

  /**
   * Shows one of the part's meshes.
   * @param {string} name
   * @param {Term[]} terms
   */
  show(name, terms) {
    for (const primitive of terms.length === 1 ? this.#morph(name, terms[0].posed) : this.#sum(name, terms)) {
      primitive.visible = true;
      this.#shown.add(primitive);
    }
  }

  /** Frees the geometries of the sums on the GPU. */
  dispose() {
    for (const { primitives } of this.#summed.values()) primitives.forEach(({ geometry }) => geometry.dispose());
  }

  /**
   * @param {string} name
   * @param {PosedMesh} posed
   */
  #morph(name, { mesh, weights, matrix }) {
    const primitives = this.#recorded.get(mesh) ?? this.#add(name, mesh, (geometry) => geometry);
    this.#recorded.set(mesh, primitives);
    for (const primitive of primitives) {
      primitive.matrix.copy(matrix);
      primitive.morphTargetInfluences?.forEach((_, target, influences) => (influences[target] = weights[target]));
    }
    return primitives;
  }

  /**
   * @param {string} name
   * @param {Term[]} terms
   */
  #sum(name, terms) {
    const { mesh, matrix, skinning } = terms[0].posed;
    // three.js tells a triangle's front from its object's matrix, so a mirrored mesh has to keep a mirror in that.
    const space = !skinning && matrix.determinant() < 0 ? MIRROR : IDENTITY;
    const inSpace = terms.map(({ weight, posed }) => ({ weight, posed: carried(posed, space) }));
    const primitives = this.#primitivesForSum(name, mesh);
    primitives.forEach((primitive, number) => {
      primitive.matrix.copy(space);
      for (const kind of KINDS.filter((each) => primitive.geometry.hasAttribute(each))) {
        const attribute = primitive.geometry.attributes[kind];
        attribute.array.fill(0);
        for (const { weight, posed } of inSpace) addPosed(posed, number, kind, weight, attribute);
        attribute.needsUpdate = true;
      }
    });
    return primitives;
  }

  /**
   * @param {string} name
   * @param {ModelMesh} mesh
   */
  #primitivesForSum(name, mesh) {
    const topology = topologyOf(mesh);
    const last = this.#summed.get(name);
    if (last?.topology === topology) return last.primitives;
    for (const primitive of last?.primitives ?? []) primitive.removeFromParent().geometry.dispose();
    const primitives = this.#add(name, mesh, writableCopy);
    this.#summed.set(name, { topology, primitives });
    return primitives;
  }

  /**
   * @param {string} name
   * @param {ModelMesh} mesh
   * @param {(geometry: BufferGeometry) => BufferGeometry} geometryFor
   */
  #add(name, mesh, geometryFor) {
    return mesh.primitives.map(({ geometry, material }) => {
      const primitive = new Mesh(geometryFor(geometry), material);
      primitive.userData.name = name;
      primitive.matrixAutoUpdate = false;
      primitive.frustumCulled = false;
      this.#dress(primitive);
      this.object.add(primitive);
      return primitive;
    });
  }
}

/**
 * Returns a copy of a geometry with no skin and no morph targets, whose positions and normals change on each frame.
 * @param {BufferGeometry} source
 */
function writableCopy({ index, attributes }) {
  const geometry = new BufferGeometry().setIndex(index?.clone() ?? null);
  for (const [name, attribute] of Object.entries(attributes)) {
    if (name === 'position' || name === 'normal') {
      const values = new BufferAttribute(new Float32Array(3 * attribute.count), 3);
      geometry.setAttribute(name, values.setUsage(DynamicDrawUsage));
    } else if (!name.startsWith('skin')) {
      // Disposing of a geometry frees its attributes on the GPU, so it shares none.
      geometry.setAttribute(name, attribute.clone({}));
    }
  }
  geometry.boundingSphere = new Sphere(undefined, Infinity);
  return geometry;
}
