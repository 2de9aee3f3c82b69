// This is the actor that a game holds. index.d.ts says what each member does.

import { Vector3 } from 'three';
import { checkNumber, checkOptions, KitbakeError } from './errors.js';
import { ActorFiles, loadActorFiles } from './files/actor-files.js';
import { clipAction, graphAction } from './playback/action.js';
import { GraphPlayer } from './playback/graph-player.js';
import { Mixer } from './playback/mixer.js';
import { Parameters } from './playback/parameters.js';
import { Playhead } from './playback/playhead.js';
import { ActorView } from './scene/actor-view.js';

/** @import { Actor as PublicActor, ClipEvent, PlayOptions } from '../index.js' */

const MAX_STEP = 1e9; // Seconds in one update.

/** @implements {PublicActor} */
export class Actor {
  #files;
  #view;
  #mixer;
  #parameters;

  /** @param {string | URL} indexUrl */
  static async load(indexUrl) {
    return new Actor(await loadActorFiles(indexUrl));
  }

  /** @param {ActorFiles} files */
  constructor(files) {
    if (!(files instanceof ActorFiles)) throw new KitbakeError('bad-argument', 'Make an actor with Actor.load(url).');
    this.#files = files;
    this.#view = new ActorView(files);
    this.#mixer = new Mixer(files);
    this.#parameters = new Parameters(() => this.#mixer.changed());
    this.#pose();
  }

  get name() {
    return this.#files.index.name;
  }

  get object() {
    return this.#view.object;
  }

  get clips() {
    return recordOf(this.#files.clipEntries);
  }

  get items() {
    return recordOf(this.#files.itemEntries);
  }

  get slots() {
    return [...this.#files.body.slots.keys()];
  }

  /** @param {string} name */
  getJoint(name) {
    return this.#view.body.nodes[this.#files.joints.node(name)];
  }

  /** @param {string} name */
  getSlot(name) {
    return this.#view.equipment.slot(name).object;
  }

  /** @param {number} seconds */
  update(seconds) {
    /** @type {ClipEvent[]} */
    const events = [];
    this.#mixer.advance(checkNumber('seconds', seconds, 0, MAX_STEP), events);
    this.#pose();
    return events;
  }

  dispose() {
    const { equipment, body, object } = this.#view;
    object.removeFromParent();
    equipment.dispose();
    body.dispose();
  }

  #pose() {
    this.#view.pose(this.#mixer.expression());
  }

  // Playing

  /**
   * @param {string} name
   * @param {PlayOptions} options
   */
  playAction(name, options = {}) {
    const clip = this.#files.clip(name);
    const action = clipAction(this.#files, clip, options);
    const { layer = 0, blendin = 0 } = options;
    return this.#mixer.start(action, layer, checkNumber('blendin', blendin, 0) / clip.entry.fps);
  }

  /** @param {{blendout?: number}} options */
  stopAction(layer = 0, options = {}) {
    checkOptions(options, ['blendout']);
    const fps = this.#playhead(layer)?.clip.entry.fps ?? this.#files.fps;
    this.#mixer.stop(layer, checkNumber('blendout', options.blendout ?? 0, 0) / fps);
  }

  isPlayingAction(layer = 0) {
    return this.#mixer.action(layer)?.source.finished === false;
  }

  getActionName(layer = 0) {
    return this.#playhead(layer)?.clip.name ?? null;
  }

  getActionFrame(layer = 0) {
    const head = this.#playhead(layer);
    return head && head.clip.frameOf(head.time);
  }

  /** @param {number} frame */
  setActionFrame(frame, layer = 0) {
    const head = this.#playhead(layer);
    if (!head) throw new KitbakeError('empty-layer', `Layer ${layer} plays no clip. Call playAction first.`);
    head.seek(head.clip.timeOf(checkNumber('frame', frame)));
  }

  /** @param {{weight?: number, speed?: number}} options */
  adjustAction(layer = 0, options = {}) {
    checkOptions(options, ['weight', 'speed']);
    const action = this.#mixer.action(layer);
    if (!action) throw new KitbakeError('empty-layer', `Layer ${layer} plays nothing. Call playAction first.`);
    const weight = checkNumber('weight', options.weight ?? action.weight, 0, 1);
    action.speed = checkNumber('speed', options.speed ?? action.speed, 0);
    action.weight = weight;
    this.#mixer.changed();
  }

  /** @param {number} layer */
  #playhead(layer) {
    const source = this.#mixer.action(layer)?.source;
    return source instanceof Playhead ? source : null;
  }

  // Root motion

  get inPlace() {
    return this.#view.inPlace;
  }

  set inPlace(value) {
    this.#view.inPlace = Boolean(value);
  }

  get rootTravel() {
    return new Vector3().fromArray(this.#mixer.travel);
  }

  get rootTurn() {
    return this.#mixer.travel[3];
  }

  // Equipment

  get equipped() {
    return [...this.#view.equipment.worn.keys()];
  }

  /**
   * @param {string} item
   * @param {string | null} slot
   */
  equip(item, slot = null) {
    this.#view.equipment.add(item, slot);
    this.#pose();
  }

  /** @param {string} item */
  unequip(item) {
    this.#view.equipment.remove(item);
    this.#pose();
  }

  /**
   * @param {string} name
   * @param {number} value
   */
  setShapeKey(name, value) {
    this.#view.setShapeKey(name, value);
  }

  // The graph

  get parameters() {
    return this.#parameters.checked;
  }

  get state() {
    return this.#graphPlayer()?.state ?? null;
  }

  /**
   * @param {string} [name]
   * @param {{state?: string}} options
   */
  useGraph(name, options = {}) {
    checkOptions(options, ['state']);
    const graph = this.#files.graph(name);
    if (options.state === undefined && this.#graphPlayer()?.graph === graph) return;
    const state = options.state ?? graph.initial_state;
    const player = new GraphPlayer(graph, state, this.#files, this.#parameters, () => this.#mixer.changed());
    this.#mixer.stop(0, 0);
    this.#mixer.start(graphAction(player), 0, 0);
  }

  /** @param {string} action */
  trigger(action) {
    const player = this.#graphPlayer();
    if (player) return player.trigger(action);
    throw new KitbakeError('no-graph', `'${this.name}' plays no graph. Call useGraph, and leave layer 0 to it.`);
  }

  #graphPlayer() {
    const source = this.#mixer.action(0)?.source;
    return source instanceof GraphPlayer ? source : null;
  }
}

/**
 * Returns a map as an object that inherits no names.
 * @template Value
 * @param {Map<string, Value>} map
 * @returns {Readonly<Record<string, Value>>}
 */
function recordOf(map) {
  return Object.setPrototypeOf(Object.fromEntries(map), null);
}
