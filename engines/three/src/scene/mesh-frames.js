// This plays a file of mesh frames, which places and deforms a model's meshes by its own tracks.

import { Box3, BufferAttribute, Vector3 } from 'three';
import { blendPose } from '../pose/blend-pose.js';
import { Clip } from '../pose/clip.js';
import { Sample } from '../pose/expression.js';
import { SCALE, STRIDE } from '../pose/node-tree.js';
import { addPosed, topologyOf } from './deform.js';

/** @import { Matrix4, MeshPhysicalMaterial } from 'three' */
/** @import { Model } from '../files/model.js' */
/** @import { PosedMesh } from './deform.js' */

const ANCHOR_MOMENTS = 7;
const ANCHOR_PAIRS = 100_000; // Of a node and a vertex.
const PINNED_SHARE = 0.05; // Of the vertices.
const PINNED_DRIFT = 0.02; // Of the mesh's size.

/** This holds the recorded shapes that one clip gives to the meshes of a model. */
export class MeshFrames {
  #tree;
  #modelTree;
  #clip;
  #duration;
  #meshes;
  /** @type {Map<string, number>} */
  #anchors = new Map();

  /**
   * @param {Model} file
   * @param {Model} model
   */
  constructor(file, model) {
    [file, model].forEach(dropTangents);
    const { tree, tracks } = file;
    this.#tree = tree;
    this.#modelTree = model.tree;
    this.#clip = new Clip('', tree, tracks);
    this.#duration = tracks.reduce((last, { times }) => Math.max(last, times[times.length - 1]), 0);
    const fades = new Map(tracks.filter(({ path }) => path === 'weights').map((track) => [track.target, track]));
    this.#meshes = file.meshes.map((mesh) => {
      // Pieces take turns to stand for their parent's mesh, and are hidden by a scale of 0.
      const parent = tree.parents[mesh.node];
      const isPiece = parent >= 0 && !model.tree.nodes.has(mesh.name);
      return { mesh, name: isPiece ? tree.names[parent] : mesh.name, isPiece, fade: fades.get(mesh.name) };
    });
  }

  /**
   * Returns the meshes at a time in seconds, by their nodes' names. `inPlace` keeps the root at rest.
   * @param {number} time
   * @param {boolean} inPlace
   */
  posed(time, inPlace) {
    const pose = this.#pose(time, inPlace);
    /** @type {Map<string, PosedMesh>} */
    const result = new Map();
    for (const { mesh, name, isPiece, fade } of this.#meshes) {
      if (isPiece && !pose[mesh.node * STRIDE + SCALE]) continue;
      const weights = Float64Array.from(mesh.weights);
      fade?.sample(Math.fround(time), weights);
      result.set(name, { mesh, weights, matrix: this.#tree.matrix(pose, mesh.node) });
    }
    return result;
  }

  /**
   * Returns the model's node that a mesh is pinned to, as a cape is to the chest, or else the root.
   * @param {string} name
   */
  anchor(name) {
    const anchor = this.#anchors.get(name) ?? this.#findAnchor(name);
    this.#anchors.set(name, anchor);
    return anchor;
  }

  /**
   * @param {number} time
   * @param {boolean} inPlace
   */
  #pose(time, inPlace) {
    return blendPose(new Sample(this.#clip, { time }), this.#tree, inPlace);
  }

  /** @param {string} name */
  #findAnchor(name) {
    const times = Array.from({ length: ANCHOR_MOMENTS }, (_, each) => (each * this.#duration) / (ANCHOR_MOMENTS - 1));
    const shapes = times.flatMap((time) => this.posed(time, false).get(name) ?? []);
    if (shapes.length < times.length || new Set(shapes.map(({ mesh }) => topologyOf(mesh))).size > 1) return 0;
    const shared = [...this.#tree.nodes].filter(([node]) => this.#modelTree.nodes.has(node));
    const matrices = times.map((time) => this.#tree.matrices(this.#pose(time, false)));
    const paths = shared.map(([, node]) => matrices.map((ofMoment) => ofMoment[node]));
    const found = stillest(paths, shapes.map(pointsOf));
    return found < 0 ? 0 : this.#modelTree.find(shared[found][0]);
  }
}

/**
 * Has three.js derive tangents as it draws, as its loader does for a file without any. It cannot morph stored ones.
 * @param {Model} model
 */
function dropTangents({ meshes }) {
  const primitives = meshes.flatMap((mesh) => mesh.primitives).filter(({ geometry }) => geometry.attributes.tangent);
  for (const { geometry } of primitives) geometry.deleteAttribute('tangent');
  for (const material of new Set(primitives.map((each) => /** @type {MeshPhysicalMaterial} */ (each.material)))) {
    for (const scale of [material.normalScale, material.clearcoatNormalScale]) scale?.setY(-scale.y);
  }
}

/** @param {PosedMesh} posed */
function pointsOf(posed) {
  return posed.mesh.primitives.flatMap(({ geometry }, primitive) => {
    const { count } = geometry.attributes.position;
    const positions = new BufferAttribute(new Float32Array(3 * count), 3);
    addPosed(posed, primitive, 'position', 1, positions);
    return Array.from({ length: count }, (_, vertex) => new Vector3().fromBufferAttribute(positions, vertex));
  });
}

/**
 * Returns the first node against which some of the vertices hardly move, or -1.
 * @param {Matrix4[][]} paths For each node, its matrix at each moment.
 * @param {Vector3[][]} shapes For each moment, the vertices.
 */
function stillest(paths, shapes) {
  const step = 1 + Math.floor((paths.length * shapes[0].length) / ANCHOR_PAIRS);
  const clouds = shapes.map((points) => points.filter((_, vertex) => vertex % step === 0));
  const [first] = clouds;
  const pinnedCount = 1 + Math.floor(PINNED_SHARE * first.length);
  const point = new Vector3();
  const drifts = paths.map((path) => {
    // Take each moment's vertices back to the first moment, as if they hung on this node.
    const back = path.map((matrix) => matrix.clone().invert().premultiply(path[0]));
    const ofVertices = Float64Array.from(first, (start, vertex) => {
      const away = clouds.map((cloud, at) => point.copy(cloud[vertex]).applyMatrix4(back[at]).distanceTo(start));
      // A node that has shrunk to nothing gives no number.
      return away.some(Number.isNaN) ? Infinity : Math.max(...away);
    });
    return ofVertices.sort().subarray(0, pinnedCount).reduce((sum, drift) => sum + drift) / pinnedCount;
  });
  const size = Math.max(...new Box3().setFromPoints(first).getSize(point));
  const least = Math.min(...drifts);
  return least < PINNED_DRIFT * size ? drifts.findIndex((drift) => drift <= 1.5 * least + 1e-4 * size) : -1;
}
