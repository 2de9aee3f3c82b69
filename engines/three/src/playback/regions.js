// This fades the trees of a graph's states into one another.
//
// The root bones of all splits cut the body into regions. Each has its own stack of trees, so keeping the previous
// state is leaving a stack alone. Shape keys and material values belong to no region, so they have one more stack, in
// which each entry is all the trees that a state shows.

import { Fixed, mixed, WithChannels } from '../pose/expression.js';
import { freeze, MAX_FADES } from '../pose/freeze.js';
import { STILL, weighted } from '../pose/root-motion.js';
import { TreePlayer } from './tree-player.js';

/** @import { ClipEvent } from '../../index.js' */
/** @import { ActorFiles } from '../files/actor-files.js' */
/** @import { StateContent, TreeNode } from '../files/formats.js' */
/** @import { Expression } from '../pose/expression.js' */
/** @import { Mask } from '../pose/joints.js' */
/** @import { Parameters } from './parameters.js' */

/**
 * @typedef {object} Entry An entry of a stack fades in over those before it, from `start` on and for `seconds`.
 * @property {(TreePlayer | Fixed)[]} sources In a region's stack there is one.
 * @property {number} start
 * @property {number} seconds
 *
 * @typedef {{root: number, mask: Mask, parent: Region | null, stack: Entry[]}} Region
 */

const WHOLE_BODY = -1;

/** These are the regions of one actor's body, with the trees that each plays. */
export class Regions {
  /** This tells whether time changes the weights of the expression. */
  isFading = false;
  #files;
  #parameters;
  #now = 0;
  /** @type {Region[]} */
  #regions;
  /** @type {Entry[]} */
  #channels;
  #ofRoot;
  #nowhere;
  /** @type {{player: TreePlayer, fires: boolean}[]} */
  #playing = [];

  /**
   * @param {string[]} rootBones
   * @param {ActorFiles} files
   * @param {Parameters} parameters
   */
  constructor(rootBones, files, parameters) {
    const { joints, tree } = files;
    const atRest = { sources: [tree.rest], start: 0, seconds: 0 };
    this.#files = files;
    this.#parameters = parameters;
    this.#regions = [{ root: WHOLE_BODY, mask: null, parent: null, stack: [atRest] }];
    this.#channels = [atRest];
    const bones = new Map(rootBones.map((bone) => [joints.node(bone), bone]));
    for (const [root, bone] of [...bones].sort(([a], [b]) => a - b)) {
      this.#regions.push({ root, mask: joints.below(bone), parent: this.#innermost(root), stack: [atRest] });
    }
    this.#ofRoot = this.#innermost(0);
    this.#nowhere = joints.maskOf([]); // It lets only animated channels through.
  }

  /**
   * Fades each region to a state's tree for it, and returns the players of those trees.
   *
   * Unless the state is to `restart`, a tree that another state has kept running goes on.
   * @param {StateContent} content
   * @param {number} seconds
   * @param {boolean} restart
   */
  show(content, seconds, restart) {
    const running = restart ? [] : this.#tops().filter((top) => top instanceof TreePlayer);
    /** @type {Map<TreeNode, TreePlayer>} */
    const own = new Map();
    for (const { root, stack } of this.#regions) {
      const tree = this.#treeFor(content, root);
      if (!tree) continue;
      const player = own.get(tree) ?? running.find((each) => each.tree === tree)
        ?? new TreePlayer(tree, this.#files, this.#parameters);
      own.set(tree, player);
      this.#fadeTo(stack, [player], seconds);
    }
    this.#fadeTo(this.#channels, this.#tops(), seconds);
    this.#trim();
    return [...own.values()];
  }

  /**
   * Advances all trees by `step` seconds, collects the events of those that are not fading out, and returns the travel.
   * @param {number} step
   * @param {ClipEvent[] | null} events
   */
  advance(step, events) {
    this.#now += step;
    for (const { player, fires } of this.#playing) player.advance(step, fires ? events : null);
    let travel = STILL;
    for (const entry of this.#ofRoot.stack) {
      const source = entry.sources[0];
      const fade = fadeOf(entry, this.#now - step / 2);
      travel = weighted(travel, 1 - fade, source instanceof TreePlayer ? source.travel : STILL, fade);
    }
    if (this.isFading) this.#trim();
    return travel;
  }

  /** Returns what the regions show together. */
  expression() {
    let result = this.#blend(this.#regions[0].stack);
    for (const { parent, stack, mask } of this.#regions) {
      if (!parent || isSameStack(stack, parent.stack)) continue;
      const hasFrames = stack.some(({ sources: [source] }) => source instanceof TreePlayer && source.hasFrames);
      result = mixed(result, this.#blend(stack), 1, hasFrames ? null : mask);
    }
    return this.#regions.length > 1 ? new WithChannels(result, this.#blend(this.#channels)) : result;
  }

  /** @param {number} node */
  #innermost(node) {
    return /** @type {Region} */ (this.#regions.findLast(({ mask }) => !mask || mask[node]));
  }

  /** Returns what the regions are fading to, each once. */
  #tops() {
    return [...new Set(this.#regions.flatMap(({ stack }) => stack[stack.length - 1].sources))];
  }

  /**
   * Returns a state's tree for the region that starts at `root`, or null to keep the previous state.
   * @param {StateContent} content
   * @param {number} root
   * @returns {TreeNode | null}
   */
  #treeFor(content, root) {
    if (content?.type !== 'splitBody') return content;
    const isUpper = root !== WHOLE_BODY && this.#files.joints.below(content.root_bone)[root];
    return this.#treeFor(isUpper ? content.upper : content.lower, root);
  }

  /**
   * @param {Entry[]} stack
   * @param {Entry['sources']} sources
   * @param {number} seconds
   */
  #fadeTo(stack, sources, seconds) {
    if (!isSameList(stack[stack.length - 1].sources, sources)) stack.push({ sources, start: this.#now, seconds });
  }

  /** Drops the entries that a finished fade covers, and freezes the oldest where too many fades overlap. */
  #trim() {
    const stacks = [...this.#regions.map(({ stack }) => stack), this.#channels];
    /** @type {{oldest: Entry[], entry: Entry}[]} */
    const frozen = []; // Stacks that are equal stay so.
    for (const stack of stacks) {
      stack.splice(0, stack.findLastIndex((entry, number) => !number || fadeOf(entry, this.#now) === 1));
      if (stack[0].seconds) stack[0] = { sources: stack[0].sources, start: 0, seconds: 0 };
      if (stack.length <= MAX_FADES + 1) continue;
      const oldest = stack.splice(0, 2);
      const entry = frozen.find((each) => isSameStack(each.oldest, oldest))?.entry
        ?? { sources: [freeze(this.#blend(oldest), this.#files)], start: 0, seconds: 0 };
      frozen.push({ oldest, entry });
      stack.unshift(entry);
    }
    this.isFading = stacks.some(({ length }) => length > 1);
    const tops = this.#tops();
    const sources = new Set(this.#regions.flatMap(({ stack }) => stack.flatMap((entry) => entry.sources)));
    const players = [...sources].filter((source) => source instanceof TreePlayer);
    this.#playing = players.map((player) => ({ player, fires: tops.includes(player) }));
  }

  /** @param {Entry[]} stack */
  #blend(stack) {
    /** @type {Expression} */
    let result = this.#files.tree.rest;
    for (const entry of stack) {
      const each = entry.sources.map((source) => (source instanceof Fixed ? source : source.expression()));
      const shown = each.reduce((base, other) => mixed(base, other, 1, this.#nowhere));
      result = mixed(result, shown, fadeOf(entry, this.#now));
    }
    return result;
  }
}

/**
 * @param {Entry} entry
 * @param {number} now
 */
function fadeOf({ start, seconds }, now) {
  return now - start >= seconds - 1e-9 ? 1 : (now - start) / seconds;
}

/**
 * @param {unknown[]} a
 * @param {unknown[]} b
 */
function isSameList(a, b) {
  return a.length === b.length && a.every((each, at) => each === b[at]);
}

/**
 * @param {Entry[]} a
 * @param {Entry[]} b
 */
function isSameStack(a, b) {
  return a.length === b.length && a.every(({ sources, start, seconds }, at) => {
    return start === b[at].start && seconds === b[at].seconds && isSameList(sources, b[at].sources);
  });
}
