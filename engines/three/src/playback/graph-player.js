// This keeps one actor's state and time in an animation graph.

import { lookUp, unknown } from '../errors.js';
import { follow, STILL } from '../pose/root-motion.js';
import { MAX_LAPS, SLACK } from './playhead.js';
import { Regions } from './regions.js';
import { TreePlayer } from './tree-player.js';

/** @import { ClipEvent } from '../../index.js' */
/** @import { ActorFiles } from '../files/actor-files.js' */
/** @import { Graph, StateContent, Transition } from '../files/formats.js' */
/** @import { Parameters } from './parameters.js' */

const ANY_STATE = '*';
/** @type {Record<Transition['conditions'][0]['comparison'], (parameter: number, value: number) => boolean>} */
const COMPARISONS = {
  above: (parameter, value) => parameter > value,
  atLeast: (parameter, value) => parameter >= value,
  below: (parameter, value) => parameter < value,
  atMost: (parameter, value) => parameter <= value,
  equals: (parameter, value) => parameter === value,
};

/** A graph player takes the transitions of one graph, and plays the trees of its states. */
export class GraphPlayer {
  finished = false;
  state = '';
  #time = 0; // The seconds in the state.
  #parameters;
  #onChange;
  #states;
  #transitions;
  #actions;
  #regions;
  /** @type {Set<string>} */
  #warnedOf = new Set();
  /** @type {TreePlayer[]} */
  #players = []; // Those of the state's own trees.
  /** @type {Transition[]} */
  #leaving = [];

  /**
   * Throws if the graph does not fit the actor, or lacks the state.
   * @param {Graph} graph
   * @param {string} state
   * @param {ActorFiles} files
   * @param {Parameters} parameters
   * @param {() => void} onChange Called when more than the clips' times has changed.
   */
  constructor(graph, state, files, parameters, onChange) {
    this.graph = graph;
    this.#parameters = parameters;
    this.#onChange = onChange;
    this.#states = new Map(Object.entries(graph.states));
    this.#transitions = new Map(Object.entries(graph.transitions));
    this.#actions = new Set([...this.#transitions.values()].flat().flatMap(({ action }) => action || []));
    const contents = [...this.#states.values()].flatMap(contentsIn);
    const rootBones = [];
    for (const content of contents) {
      if (content?.type === 'splitBody') rootBones.push(content.root_bone);
      // A clip that an export has dropped since the graph was compiled must show now, and not in the midst of a game.
      else if (content) new TreePlayer(content, files, parameters);
    }
    this.#regions = new Regions(rootBones, files, parameters);
    this.#enter(state, 0);
    parameters.declare(graph.parameters);
  }

  /**
   * Takes the first transition for an action whose conditions hold, and tells whether there was one.
   * @param {string} action
   */
  trigger(action) {
    if (!this.#actions.has(action)) {
      // This is no error, since an edit to the graph must not stop a game.
      if (!this.#warnedOf.has(action)) console.warn(unknown('action', action, this.#actions).message);
      this.#warnedOf.add(action);
      return false;
    }
    const transition = this.#leaving.find((each) => each.action === action && this.#allows(each));
    if (transition) this.#enter(transition.to_state, transition.blend_time);
    return transition !== undefined;
  }

  /**
   * Advances by `step` seconds, adds the events crossed to `events` unless that is null, and returns the travel.
   *
   * A transition on conditions is taken at the start, and default ones at their moments within the step.
   * @param {number} step
   * @param {ClipEvent[] | null} events
   */
  advance(step, events) {
    const automatic = this.#nextAutomatic();
    if (automatic) this.#enter(automatic.to_state, automatic.blend_time);
    let travel = STILL;
    /** @type {string[]} */
    let passedThrough = []; // These states were left in no time, and could go round for ever.
    for (let count = 0; count < MAX_LAPS; count++) {
      const due = this.#nextDefault();
      if (!due || due.wait > step + SLACK || passedThrough.includes(this.state)) break;
      passedThrough = due.wait > SLACK ? [] : [...passedThrough, this.state];
      const wait = Math.min(due.wait, step);
      travel = follow(travel, this.#run(wait, events));
      step -= wait;
      this.#enter(due.transition.to_state, due.transition.blend_time);
    }
    return follow(travel, this.#run(step, events));
  }

  /** Returns what the graph shows now. */
  expression() {
    return this.#regions.expression();
  }

  /** @param {Transition} transition */
  #allows({ conditions }) {
    const { values } = this.#parameters;
    return conditions.every(({ parameter, comparison, value }) => COMPARISONS[comparison](values[parameter], value));
  }

  /**
   * @param {string} state
   * @param {number} seconds
   */
  #enter(state, seconds) {
    this.#players = this.#regions.show(lookUp('state', state, this.#states), seconds, state === this.state);
    this.state = state;
    this.#time = 0;
    for (const player of this.#players) player.startLap();
    // A held key, or a condition that stays true, must not start the state over and over.
    const shared = this.#transitions.get(ANY_STATE)?.filter(({ to_state }) => to_state !== state) ?? [];
    this.#leaving = [...(this.#transitions.get(state) ?? []), ...shared];
    this.#onChange();
  }

  #nextAutomatic() {
    for (const each of this.#leaving) {
      if (!each.action && !each.default && each.to_state !== this.state && this.#allows(each)) return each;
    }
    return null;
  }

  /** Returns the default transition that is due first, with the seconds until then, or null. */
  #nextDefault() {
    let soonest = null;
    for (const transition of this.#leaving) {
      if (!transition.default || !this.#allows(transition)) continue;
      const wait = Math.max(transition.after === null ? this.#secondsToEnd() : transition.after - this.#time, 0);
      if (!soonest || wait < soonest.wait) soonest = { transition, wait };
    }
    return soonest;
  }

  /** Returns the seconds until the state's clips that play once have ended, or without any, until its cycles have. */
  #secondsToEnd() {
    const ends = this.#players.flatMap((player) => player.ends());
    const once = ends.filter(({ isOnce }) => isOnce);
    return Math.max(0, ...(once.length ? once : ends).map(({ seconds }) => seconds));
  }

  /**
   * @param {number} step
   * @param {ClipEvent[] | null} events
   */
  #run(step, events) {
    this.#time += step;
    if (this.#regions.isFading) this.#onChange();
    return this.#regions.advance(step, events);
  }
}

/**
 * Returns a state's content, and then that of all halves within it.
 * @param {StateContent} content
 * @returns {StateContent[]}
 */
function contentsIn(content) {
  if (content?.type !== 'splitBody') return [content];
  return [content, ...contentsIn(content.lower), ...contentsIn(content.upper)];
}
