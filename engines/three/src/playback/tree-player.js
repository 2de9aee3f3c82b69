// This keeps one actor's time in a blend tree.

import { Blend, mixed } from '../pose/expression.js';
import { STILL, weighted } from '../pose/root-motion.js';
import { framesLimit, namedReference, ownReference } from './action.js';
import { weighInputs } from './blend-weights.js';
import { Playhead, SLACK } from './playhead.js';

/** @import { ClipEvent } from '../../index.js' */
/** @import { ActorFiles } from '../files/actor-files.js' */
/** @import { BlendNode, ClipNode, TreeNode } from '../files/formats.js' */
/** @import { Expression } from '../pose/expression.js' */
/** @import { Mask } from '../pose/joints.js' */
/** @import { Travel } from '../pose/root-motion.js' */
/** @import { Weights } from './blend-weights.js' */
/** @import { Parameters } from './parameters.js' */

/**
 * @typedef {object} Clock A clock keeps some clips in phase.
 * @property {Leaf[]} leaves
 * @property {number} phase The cycles played.
 * @property {number} goal The phase at which the state that plays it has come to its end.
 * @property {number} seconds Those of one cycle, at the present weights.
 *
 * @typedef {object} Leaf A leaf is a clip node as it plays.
 * @property {Playhead} head
 * @property {number} seconds Those of one cycle at its speed, or 0 if it stands still.
 * @property {Clock} clock
 * @property {Leaf[] | null} group Of the clips in a group, the heaviest fires events. With none, it only follows.
 * @property {number} weight
 * @property {boolean} fires
 * @property {Travel} travel That of the last step.
 *
 * @typedef {object} Branch A branch is a blend node as it plays.
 * @property {BlendNode} node
 * @property {(Leaf | Branch)[]} inputs
 * @property {Weights} weights
 * @property {Mask} mask
 * @property {Expression | null} reference
 */

/** A tree player advances the clips of one tree, and weighs them by the actor's parameters. */
export class TreePlayer {
  /** This is the root's travel in the last step. */
  travel = STILL;
  #files;
  #parameters;
  #output;
  /** @type {Leaf[]} */
  #leaves = [];
  /** @type {Clock[]} */
  #clocks = [];
  #weighedAt = -1;
  /** @type {Expression | null} */
  #expression = null;

  /**
   * Throws if the tree names an unknown clip or joint, or adds mesh frames.
   * @param {TreeNode} tree
   * @param {ActorFiles} files
   * @param {Parameters} parameters
   */
  constructor(tree, files, parameters) {
    this.tree = tree;
    this.#files = files;
    this.#parameters = parameters;
    this.#output = this.#build(tree, this.#addClock(), []);
    this.hasFrames = this.#leaves.some(({ head }) => head.clip.hasFrames);
  }

  /** Lets `ends` count to the end of the cycles that are playing now. */
  startLap() {
    for (const clock of this.#clocks) clock.goal = Math.floor(clock.phase + SLACK) + 1;
  }

  /** Returns for each clock that shows whether it has a clip that plays once, and the seconds to its end. */
  ends() {
    this.#weigh();
    return this.#clocks.filter(({ leaves }) => leaves.some(({ weight }) => weight)).map((clock) => {
      const isOnce = clock.leaves.some(({ head, seconds, weight }) => head.mode === 'play' && seconds && weight);
      return { isOnce, seconds: ((isOnce ? 1 : clock.goal) - clock.phase) * clock.seconds };
    });
  }

  /**
   * Advances by `step` seconds, sets `travel`, and adds the events crossed to `events` unless that is null.
   * @param {number} step
   * @param {ClipEvent[] | null} events
   */
  advance(step, events) {
    this.#weigh();
    for (const clock of this.#clocks) clock.phase += clock.seconds ? step / clock.seconds : 0;
    for (const leaf of this.#leaves) {
      const distance = leaf.seconds ? (step / leaf.clock.seconds) * leaf.head.length : 0;
      leaf.travel = leaf.head.advance(distance, leaf.fires ? events : null);
    }
    this.travel = travelOf(this.#output);
  }

  /** Returns what the tree blends now. */
  expression() {
    this.#weigh();
    return (this.#expression ??= this.#expressionOf(this.#output, false));
  }

  #addClock() {
    /** @type {Clock} */
    const clock = { leaves: [], phase: 0, goal: 1, seconds: 0 };
    this.#clocks.push(clock);
    return clock;
  }

  /**
   * Sets a node up to play. Clocks and groups are handed down from the output.
   * @param {TreeNode} node
   * @param {Clock} clock
   * @param {Leaf[] | null} group
   * @returns {Leaf | Branch}
   */
  #build(node, clock, group) {
    if (node.type === 'clip') return this.#addLeaf(node, clock, group);
    if (node.type !== 'additive' && node.type !== 'masked') {
      const inputs = node.inputs.map((input) => this.#build(input, node.sync ? clock : this.#addClock(), group));
      return { node, inputs, weights: [], mask: null, reference: null };
    }
    const base = this.#build(node.inputs[0], clock, group);
    const firstOfOverlay = this.#leaves.length;
    const overlay = this.#build(node.inputs[1], node.sync ? clock : this.#addClock(), node.sync ? null : []);
    const framed = this.#leaves.slice(firstOfOverlay).find(({ head }) => head.clip.hasFrames);
    if (framed && node.type === 'additive') throw framesLimit(framed.head.clip.name);
    const mask = node.type === 'masked' && !framed ? this.#files.joints.below(node.root_bone) : null;
    const reference = node.type === 'additive' && node.reference ? namedReference(this.#files, node.reference) : null;
    return { node, inputs: [base, overlay], weights: [], mask, reference };
  }

  /**
   * @param {ClipNode} node
   * @param {Clock} clock
   * @param {Leaf[] | null} group
   */
  #addLeaf({ clip: name, loop, speed }, clock, group) {
    const clip = this.#files.clip(name);
    const [start, end] = speed < 0 ? [clip.entry.duration, 0] : [0, clip.entry.duration];
    const head = new Playhead(clip, (loop ?? clip.entry.loop) ? 'loop' : 'play', start, end);
    const seconds = speed ? head.length / Math.abs(speed) : 0;
    /** @type {Leaf} */
    const leaf = { head, seconds, clock, group, weight: 0, fires: false, travel: STILL };
    for (const list of [this.#leaves, clock.leaves, group]) list?.push(leaf);
    return leaf;
  }

  /** Works out the clips' weights, the clocks' cycles and which clips fire events, if the parameters have changed. */
  #weigh() {
    if (this.#weighedAt === this.#parameters.version) return;
    this.#weighedAt = this.#parameters.version;
    this.#expression = null;
    for (const leaf of this.#leaves) leaf.weight = 0;
    this.#handDown(this.#output, 1);
    for (const clock of this.#clocks) clock.seconds = cycleOf(clock.leaves);
    for (const leaf of this.#leaves) leaf.fires = leaf.group !== null && leaderOf(leaf.group) === leaf;
  }

  /**
   * @param {Leaf | Branch} playing
   * @param {number} total
   */
  #handDown(playing, total) {
    if ('head' in playing) {
      playing.weight = total;
      return;
    }
    playing.weights = weighInputs(playing.node, this.#parameters.values);
    for (const { input, weight } of playing.weights) this.#handDown(playing.inputs[input], total * weight);
  }

  /**
   * Returns what a node blends. With `atStart` its clips are at their starts, as an additive node's reference.
   * @param {Leaf | Branch} playing
   * @param {boolean} atStart
   * @returns {Expression}
   */
  #expressionOf(playing, atStart) {
    if ('head' in playing) {
      const { head } = playing;
      return atStart ? ownReference(this.#files, head.clip, head.start) : head.expression();
    }
    const shown = playing.weights.filter(({ weight }) => weight > 1e-12).map(({ input, weight }) => {
      return { input, weight, expression: this.#expressionOf(playing.inputs[input], atStart) };
    });
    if (shown.length !== 2) return mixedInPairs(shown);
    const [base, other] = shown;
    if (playing.node.type !== 'additive') return mixed(base.expression, other.expression, other.weight, playing.mask);
    const reference = playing.reference ?? this.#expressionOf(playing.inputs[1], true);
    return new Blend(base.expression, other.expression, other.weight, null, reference);
  }
}

/**
 * Returns the seconds of the cycle that some clips share.
 * @param {Leaf[]} leaves
 */
function cycleOf(leaves) {
  let sum = 0;
  let total = 0;
  for (const { seconds, group, weight } of leaves) {
    // The small share keeps a clock going while none of its clips is shown.
    const share = seconds ? (group ? weight : 0) + 1e-15 : 0;
    sum += share * seconds;
    total += share;
  }
  return total ? sum / total : 0;
}

/**
 * Returns the heaviest clip of a group, or null if the group has less than half the weight.
 * @param {Leaf[]} group
 */
function leaderOf(group) {
  const total = group.reduce((sum, { weight }) => sum + weight, 0);
  return total < 0.5 ? null : group.reduce((heaviest, leaf) => (leaf.weight > heaviest.weight ? leaf : heaviest));
}

/**
 * Blends the clips' travels, as the root's pose is blended.
 * @param {Leaf | Branch} playing
 * @returns {Travel}
 */
function travelOf(playing) {
  if ('head' in playing) return playing.travel;
  const { node, inputs, weights, mask } = playing;
  if (node.type === 'masked') {
    const share = weights[1].weight * (mask ? mask[0] : 1);
    return weighted(travelOf(inputs[0]), 1 - share, travelOf(inputs[1]), share);
  }
  let travel = STILL;
  for (const { input, weight } of weights) travel = weighted(travel, 1, travelOf(inputs[input]), weight);
  return travel;
}

/**
 * Mixes neighbours by their fixed numbers, so that the result is shallow and does not jump as inputs change.
 * @param {{input: number, weight: number, expression: Expression}[]} shown
 * @returns {Expression}
 */
function mixedInPairs(shown) {
  if (shown.length === 1) return shown[0].expression;
  /** @type {typeof shown} */
  const pairs = [];
  for (const { input, weight, expression } of shown) {
    const pair = pairs.at(-1);
    if (pair?.input === input >> 1) {
      pair.weight += weight;
      pair.expression = mixed(pair.expression, expression, weight / pair.weight);
    } else {
      pairs.push({ input: input >> 1, weight, expression });
    }
  }
  return mixedInPairs(pairs);
}
