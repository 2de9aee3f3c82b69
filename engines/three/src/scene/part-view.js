// This makes the objects that show the body or one item on one actor, and poses them.

import { Group, Skeleton } from 'three';
import { primitivesOf } from '../files/model.js';
import { blendPose } from '../pose/blend-pose.js';
import { applyPose } from '../pose/node-tree.js';
import { FramesView } from './frames-view.js';
import { PartMaterials } from './part-materials.js';

/** @import { Mesh, Object3D, SkinnedMesh } from 'three' */
/** @import { ModelMesh, Skin } from '../files/model.js' */
/** @import { Expression } from '../pose/expression.js' */
/** @import { Term } from './blend-frames.js' */
/** @import { Part, Playing, Sliders } from './part.js' */

/**
 * @typedef {object} MeshView
 * @property {ModelMesh} mesh
 * @property {Object3D} object
 * @property {Mesh[]} primitives
 * @property {number[]} weights The one array that all primitives have as their `morphTargetInfluences`.
 * @property {boolean} isHidden By an item, or by mesh frames.
 */

/** A view has its own objects for a part's own nodes and meshes. Its skins use the actor's objects for the others. */
export class PartView {
  /** @type {Object3D[]} */
  nodes = [];
  /** @type {{object: Object3D, parent: Object3D | null}[]} */
  #roots = []; // With no parent, one goes on the item's slot.
  /** @type {Map<Skin, Skeleton>} */
  #skeletons = new Map();
  /** @type {MeshView[]} */
  #meshes;
  #materials;
  /** @type {FramesView | undefined} */
  #frames;
  /** @type {Playing | undefined} */
  #playing;
  #isVisible = true;

  /**
   * @param {Part} part
   * @param {Object3D} actorObject
   * @param {PartView} [body] The actor's, if this is an item. Its meshes say whether the item's have shadows.
   */
  constructor(part, actorObject, body) {
    const { model, follows } = part;
    this.part = part;
    this.#materials = new PartMaterials(part);
    model.tree.parents.forEach((parent, node) => {
      this.nodes.push(body?.nodes[follows[node]] ?? model.objects[node].clone());
    });
    // The meshes come before the nodes are joined, while each object still holds only its own primitives.
    this.#meshes = model.meshes.map((mesh) => this.#addMesh(mesh, body && body.#firstPrimitive));
    model.tree.parents.forEach((parent, node) => {
      if (follows[node] >= 0) return;
      if (follows[parent] < 0) this.nodes[parent].add(this.nodes[node]);
      else this.#roots.push({ object: this.nodes[node], parent: this.nodes[parent] ?? null });
    });
    if (part.frames.size) {
      this.#frames = new FramesView((primitive) => this.#dress(primitive, this.#firstPrimitive));
      this.#roots.push({ object: this.#frames.object, parent: actorObject });
    }
  }

  /**
   * Puts the objects in the actor's.
   * @param {Object3D} place Where a rigid item sits.
   */
  attach(place) {
    for (const { object, parent } of this.#roots) (parent ?? place).add(object);
  }

  /** Takes the objects out of the actor's. */
  detach() {
    for (const { object } of this.#roots) object.removeFromParent();
  }

  /**
   * Shows or hides the whole part, with all that sits on it.
   * @param {boolean} isVisible
   */
  setVisible(isVisible) {
    if (isVisible === this.#isVisible) return;
    this.#isVisible = isVisible;
    for (const { object } of this.#roots) object.visible = isVisible;
  }

  /**
   * Gives the part's own nodes the transforms of a pose.
   * @param {Float64Array} pose
   */
  applyPose(pose) {
    const { follows } = this.part;
    for (let node = 0; node < follows.length; node++) {
      if (follows[node] < 0) applyPose(this.nodes[node], pose, node);
    }
  }

  /**
   * Plays an item's own tracks, and sets the morph targets and materials.
   * @param {Expression} expression
   * @param {Sliders} sliders
   */
  update(expression, sliders) {
    const { part } = this;
    if (this.#playing?.actor !== expression) this.#playing = part.playing(expression);
    if (part.tracks) this.applyPose(blendPose(this.#playing.own, part.model.tree));
    for (let number = 0; number < this.#meshes.length; number++) {
      const { weights } = this.#meshes[number];
      if (weights.length) part.morphWeights(number, this.#playing, sliders, weights);
    }
    this.#materials.update(this.#playing);
  }

  /**
   * Shows the model's meshes, or mesh frames in their place, but for those that an item hides.
   * @param {Map<string, Term[]> | null} framed What makes up each mesh that shows, if any clip has mesh frames.
   * @param {readonly string[]} hidden
   */
  showMeshes(framed, hidden) {
    this.#frames?.hide();
    for (const view of this.#meshes) {
      const { name, owner, node } = view.mesh;
      const isReplaced = framed !== null && !isModelAlone(framed.get(name), view.mesh);
      const isHidden = isReplaced || hidden.includes(owner);
      // Only a change is written, so that a game can hide a mesh too.
      if (isHidden !== view.isHidden) view.object.visible = !isHidden && this.part.model.objects[node].visible;
      view.isHidden = isHidden;
    }
    for (const [name, terms] of framed ?? []) {
      const mesh = this.#meshes.find((view) => view.mesh.name === name)?.mesh;
      const isRendered = !this.part.model.extras.unrendered?.includes(name);
      if (isRendered && !hidden.includes(name) && !isModelAlone(terms, mesh)) this.#frames?.show(name, terms);
    }
  }

  /** Frees what the view alone has on the GPU. */
  dispose() {
    for (const skeleton of this.#skeletons.values()) skeleton.dispose();
    this.#materials.dispose();
    this.#frames?.dispose();
  }

  /** @returns {Mesh | undefined} */
  get #firstPrimitive() {
    return this.#meshes[0]?.primitives[0];
  }

  /**
   * @param {ModelMesh} mesh
   * @param {Mesh | undefined} example
   * @returns {MeshView}
   */
  #addMesh(mesh, example) {
    const { model, follows } = this.part;
    let object = this.nodes[mesh.node];
    if (follows[mesh.node] >= 0) {
      // The actor's clips move this node, so the mesh goes under the actor's.
      const holder = new Group();
      this.#roots.push({ object: holder, parent: object });
      object = model.objects[mesh.node].clone();
      object.position.set(0, 0, 0);
      object.quaternion.identity();
      object.scale.set(1, 1, 1);
      holder.add(object);
    }
    const primitives = primitivesOf(object);
    const weights = [...mesh.weights];
    for (const primitive of primitives) {
      this.#dress(primitive, example);
      if (weights.length) primitive.morphTargetInfluences = weights;
      if (mesh.skin) /** @type {SkinnedMesh} */ (primitive).skeleton = this.#skeleton(mesh.skin);
    }
    return { mesh, object, primitives, weights, isHidden: false };
  }

  /** @param {Skin} skin */
  #skeleton(skin) {
    const bones = /** @type {import('three').Bone[]} */ (skin.joints.map((joint) => this.nodes[joint]));
    const skeleton = this.#skeletons.get(skin) ?? new Skeleton(bones, skin.inverseBinds);
    this.#skeletons.set(skin, skeleton);
    return skeleton;
  }

  /**
   * Gives a new primitive this actor's material, and the shadows and layers that the game has given to `example`.
   * @param {Mesh} primitive
   * @param {Mesh | undefined} example
   */
  #dress(primitive, example) {
    primitive.material = this.#materials.of(primitive);
    if (!example) return;
    primitive.castShadow = example.castShadow;
    primitive.receiveShadow = example.receiveShadow;
    primitive.layers.mask = example.layers.mask;
  }
}

/**
 * @param {Term[] | undefined} terms
 * @param {ModelMesh | undefined} mesh
 */
function isModelAlone(terms, mesh) {
  return terms?.length === 1 && terms[0].posed.mesh === mesh;
}
