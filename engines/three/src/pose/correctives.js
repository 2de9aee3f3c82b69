// This lets a mask pass the correctives of the skin that it covers.

/** @import { BufferGeometry } from 'three' */
/** @import { ModelMesh } from '../files/model.js' */
/** @import { Mask } from './joints.js' */
/** @import { NodeTree } from './node-tree.js' */

// This share of the largest overlap keeps the equations solvable where correctives repeat one another.
const DAMPING = 1e-10;

/** These are the last morph targets of one mesh, from `first` on. They follow the joints, unlike its shape keys. */
export class Correctives {
  #mesh;
  #tree;
  #places;
  /** @type {number[]} */
  #depths = [];
  /** @type {Map<Uint8Array, Float64Array[]>} */
  #filters = new Map();

  /**
   * Returns the correctives that `names` lists for a mesh's node, if any.
   * @param {ModelMesh} mesh
   * @param {Map<string, readonly string[]>} names
   * @param {NodeTree} tree That of the mesh's file.
   * @param {number[]} places For each node of that tree, its place in a mask.
   */
  static of(mesh, names, tree, places) {
    const count = names.get(mesh.name)?.length;
    return count ? new Correctives(mesh, count, tree, places) : undefined;
  }

  /**
   * @param {ModelMesh} mesh
   * @param {number} count
   * @param {NodeTree} tree
   * @param {number[]} places
   */
  constructor(mesh, count, tree, places) {
    this.#mesh = mesh;
    this.#tree = tree;
    this.#places = places;
    this.count = count;
    this.first = mesh.weights.length - count;
    for (const parent of tree.parents) this.#depths.push(parent < 0 ? 0 : this.#depths[parent] + 1);
  }

  /**
   * Adds to a mesh's `weights` what comes closest to `change` where the mask is, and to no change elsewhere.
   *
   * That is exact for a mask of whole limbs, since each corrective moves one limb alone.
   * @param {Float64Array} weights
   * @param {Float64Array} change
   * @param {Mask} mask
   */
  addMasked(weights, change, mask) {
    const { first, count } = this;
    const filter = mask && this.#filter(mask);
    for (let row = 0; row < count; row++) {
      let sum = filter ? 0 : change[first + row];
      for (let column = 0; filter && column < count; column++) sum += filter[row][column] * change[first + column];
      weights[first + row] += sum;
    }
  }

  /**
   * Returns the matrix of that least-squares fit, and works it out on a mask's first use.
   * @param {Uint8Array} mask
   */
  #filter(mask) {
    let filter = this.#filters.get(mask);
    if (!filter) {
      const square = () => Array.from({ length: this.count }, () => new Float64Array(this.count));
      const whole = square();
      const covered = square();
      for (const { geometry } of this.#mesh.primitives) this.#addOverlaps(geometry, mask, whole, covered);
      filter = solve(whole, covered);
      this.#filters.set(mask, filter);
    }
    return filter;
  }

  /**
   * Adds the dot product of each two correctives' offsets to `whole`, and the part under the mask to `covered`.
   * @param {BufferGeometry} geometry
   * @param {Uint8Array} mask
   * @param {Float64Array[]} whole
   * @param {Float64Array[]} covered
   */
  #addOverlaps(geometry, mask, whole, covered) {
    const targets = geometry.morphAttributes.position?.slice(this.first) ?? [];
    for (let vertex = 0; vertex < geometry.attributes.position.count; vertex++) {
      const offsets = [];
      for (let number = 0; number < targets.length; number++) {
        const x = targets[number].getX(vertex);
        const y = targets[number].getY(vertex);
        const z = targets[number].getZ(vertex);
        if (x || y || z) offsets.push({ number, x, y, z });
      }
      const coverage = offsets.length && this.#coverage(geometry, vertex, mask);
      for (const a of offsets) {
        for (const b of offsets) {
          const overlap = a.x * b.x + a.y * b.y + a.z * b.z;
          whole[a.number][b.number] += overlap;
          covered[a.number][b.number] += overlap * coverage;
        }
      }
    }
  }

  /**
   * Returns how much of what bends a vertex lies under a mask, from 0 to 1.
   * @param {BufferGeometry} geometry
   * @param {number} vertex
   * @param {Uint8Array} mask
   */
  #coverage({ attributes: { skinIndex, skinWeight } }, vertex, mask) {
    const { node, skin } = this.#mesh;
    /** @type {(joint: number) => number} */
    const under = (joint) => mask[this.#places[joint]];
    // A mesh with no skin goes with what it hangs on, or with its own node.
    if (!skin || !skinIndex) return under(node) || under(Math.max(this.#tree.parents[node], 0));
    const influences = [0, 1, 2, 3].flatMap((each) => {
      const weight = skinWeight.getComponent(vertex, each);
      return weight > 0 ? [{ weight, joint: skin.joints[skinIndex.getComponent(vertex, each)] }] : [];
    });
    // The topmost joint only carries the vertex along. It is the others whose turning bends the skin there.
    const top = Math.min(...influences.map(({ joint }) => this.#depths[joint]));
    const lower = influences.filter(({ joint }) => this.#depths[joint] > top);
    const driving = lower.length ? lower : influences;
    const total = driving.reduce((sum, { weight }) => sum + weight, 0);
    return driving.reduce((sum, { weight, joint }) => sum + weight * under(joint), 0) / total;
  }
}

/**
 * Returns the inverse of `left` times `right`, by elimination within both. `left` is symmetric and not negative.
 * @param {Float64Array[]} left
 * @param {Float64Array[]} right
 */
function solve(left, right) {
  const largest = Math.max(...left.map((row, number) => row[number])) || 1;
  left.forEach((row, number) => (row[number] += DAMPING * largest));
  for (const pivot of left.keys()) {
    for (const row of left.keys()) {
      const factor = row === pivot ? 0 : left[row][pivot] / left[pivot][pivot];
      for (let column = 0; factor && column < left.length; column++) {
        left[row][column] -= factor * left[pivot][column];
        right[row][column] -= factor * right[pivot][column];
      }
    }
  }
  return right.map((row, number) => row.map((value) => value / left[number][number]));
}
