// This is the actor that a game holds. index.d.ts says what each member does.

import { Vector3 } from 'three';
import { badArgument, checkNumber, checkOptions, KitbakeError } from './errors.js';
import { ActorFiles, loadActorFiles } from './files/actor-files.js';
import { findGraph } from './files/graphs.js';
import { clipAction, graphAction } from './playback/action.js';
import { GraphPlayer } from './playback/graph-player.js';
import { Parameters } from './playback/parameters.js';
import { Playhead } from './playback/playhead.js';
import { Wearer } from './scene/wearer.js';

/** @import { Actor as PublicActor, EquipOptions, PlayOptions } from '../index.js' */
/** @import { Graph } from './files/formats.js' */

const MAX_STEP = 1e9; // Seconds in one update.

/** @implements {PublicActor} */
export class Actor {
  #files;
  #wearer;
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
    this.#wearer = new Wearer(files);
    this.#mixer = this.#wearer.mixer;
    this.#parameters = new Parameters(() => this.#mixer.changed());
    this.#pose();
  }

  get name() {
    return this.#files.index.name;
  }

  get object() {
    return this.#wearer.object;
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
    return this.#wearer.body.nodes[this.#files.joints.node(name)];
  }

  /** @param {string} name */
  getSlot(name) {
    return this.#wearer.equipment.slot(name).object;
  }

  /** @param {number} seconds */
  update(seconds) {
    const events = this.#wearer.advance(checkNumber('seconds', seconds, 0, MAX_STEP));
    this.#pose();
    return events;
  }

  dispose() {
    const { carrier, equipment, body, object } = this.#wearer;
    carrier?.equipment.remove(this.name);
    object.removeFromParent();
    equipment.dispose();
    body.dispose();
  }

  #pose() {
    this.#wearer.pose();
    this.#wearer.object.updateMatrixWorld(true);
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
    return this.#wearer.inPlace;
  }

  set inPlace(value) {
    this.#wearer.inPlace = Boolean(value);
  }

  get rootTravel() {
    return new Vector3().fromArray(this.#mixer.travel);
  }

  get rootTurn() {
    return this.#mixer.travel[3];
  }

  // Equipment

  get equipped() {
    return this.#wearer.equipment.names();
  }

  /**
   * @param {string | PublicActor} item
   * @param {string | EquipOptions | null} slot
   * @param {EquipOptions} options
   * @returns {void}
   */
  equip(item, slot = null, options = {}) {
    if (slot !== null && typeof slot === 'object') return this.equip(item, slot.slot ?? null, slot);
    checkOptions(options, ['slot', 'source']);
    const source = options.source ?? this;
    const { equipment } = this.#wearer;
    if (!(source instanceof Actor)) throw badArgument('source', source, 'Give the loaded Actor that has the item.');
    if (typeof item === 'string') equipment.addItem(item, slot ?? options.slot ?? null, source.#wearer);
    else if (item instanceof Actor) equipment.addAsset(item.#wearer, slot ?? options.slot ?? null);
    else throw badArgument('item', item, "Give an item's name, or a loaded Actor.");
    this.#pose();
  }

  /** @param {string | PublicActor} item */
  unequip(item) {
    this.#wearer.equipment.remove(item instanceof Actor ? item.name : String(item));
    this.#pose();
  }

  /**
   * @param {string} name
   * @param {number} value
   */
  setShapeKey(name, value) {
    this.#wearer.setShapeKey(name, value);
  }

  // The graph

  get parameters() {
    return this.#parameters.checked;
  }

  get state() {
    return this.#graphPlayer()?.state ?? null;
  }

  get stateTime() {
    return this.#playingGraph().time;
  }

  /**
   * @param {string | URL | object | null} [graph]
   * @param {{state?: string}} options
   */
  useGraph(graph, options = {}) {
    checkOptions(options, ['state']);
    const found = findGraph(this.#files, graph);
    if (found instanceof Promise) return found.then((fetched) => this.#startGraph(fetched, options.state));
    return this.#startGraph(found, options.state);
  }

  /** @param {string} action */
  trigger(action) {
    return this.#playingGraph().trigger(action);
  }

  /**
   * @param {Graph} graph
   * @param {string | null} state
   */
  #startGraph(graph, state = null) {
    if (state === null && this.#graphPlayer()?.graph === graph) return;
    const onChange = () => this.#mixer.changed();
    const player = new GraphPlayer(graph, state ?? graph.initial_state, this.#files, this.#parameters, onChange);
    this.#mixer.stop(0, 0);
    this.#mixer.start(graphAction(player), 0, 0);
  }

  #graphPlayer() {
    const source = this.#mixer.action(0)?.source;
    return source instanceof GraphPlayer ? source : null;
  }

  #playingGraph() {
    const player = this.#graphPlayer();
    if (player) return player;
    throw new KitbakeError('no-graph', `'${this.name}' plays no graph. Call useGraph, and leave layer 0 to it.`);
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
