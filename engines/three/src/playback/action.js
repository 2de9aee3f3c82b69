// This checks a call to play something, and records it for a layer.

import { checkNumber, checkOptions, KitbakeError, unknown } from '../errors.js';
import { Sample } from '../pose/expression.js';
import { Playhead } from './playhead.js';

/** @import { PlayOptions } from '../../index.js' */
/** @import { ActorFiles } from '../files/actor-files.js' */
/** @import { ActorClip } from '../pose/clip.js' */
/** @import { Expression } from '../pose/expression.js' */
/** @import { Mask } from '../pose/joints.js' */
/** @import { GraphPlayer } from './graph-player.js' */

/**
 * @typedef {object} Action
 * @property {Playhead | GraphPlayer} source
 * @property {unknown[]} call The same values for a call that repeats this one.
 * @property {number} priority
 * @property {number} weight
 * @property {number} speed
 * @property {Mask} mask
 * @property {Expression | null} reference What an added clip is measured against.
 */

const OPTIONS = [
  'start', 'end', 'layer', 'priority', 'blendin', 'playMode', 'blendMode', 'weight', 'speed', 'mask', 'reference',
];
const PLAY_MODES = ['play', 'loop', 'ping_pong'];
const BLEND_MODES = ['blend', 'replace', 'add'];

/**
 * Returns the action that plays a clip.
 * @param {ActorFiles} files
 * @param {ActorClip} clip
 * @param {PlayOptions} options
 * @returns {Action}
 */
export function clipAction(files, clip, options) {
  checkOptions(options, OPTIONS);
  const { playMode = 'play', blendMode = 'blend', priority = 0, weight = 1, speed = 1 } = options;
  const { mask = null, reference = null } = options;
  if (!PLAY_MODES.includes(playMode)) throw unknown('play mode', playMode, PLAY_MODES);
  if (!BLEND_MODES.includes(blendMode)) throw unknown('blend mode', blendMode, BLEND_MODES);
  if (clip.hasFrames && (blendMode === 'add' || mask !== null)) throw framesLimit(clip.name);
  const start = clip.timeOf(checkNumber('start', options.start ?? clip.entry.frames[0]));
  const end = clip.timeOf(checkNumber('end', options.end ?? clip.entry.frames[1]));
  const [first, last] = checkNumber('speed', speed) < 0 ? [end, start] : [start, end];
  const given = mask === null ? null : files.joints.mask(mask);
  let origin = null;
  if (blendMode === 'add') {
    origin = reference === null ? ownReference(files, clip, first) : namedReference(files, reference);
  }
  return {
    source: new Playhead(clip, playMode, first, last),
    call: [clip, first, last, playMode, blendMode, priority, weight, Math.abs(speed), given, reference],
    priority: checkNumber('priority', priority),
    weight: checkNumber('weight', weight, 0, 1),
    speed: Math.abs(speed),
    mask: given ?? (blendMode === 'replace' ? null : clip.mask),
    reference: origin,
  };
}

/**
 * Returns the action that plays a graph.
 * @param {GraphPlayer} source
 * @returns {Action}
 */
export function graphAction(source) {
  return { source, call: [source], priority: 0, weight: 1, speed: 1, mask: null, reference: null };
}

/**
 * Returns what an added clip is measured against by default, which is the clip itself at `time`.
 *
 * A clip of one frame could never differ from that, so it gets the rest pose.
 * @param {ActorFiles} files
 * @param {ActorClip} clip
 * @param {number} time
 */
export function ownReference(files, clip, time) {
  return clip.entry.duration ? new Sample(clip, { time }) : files.tree.rest;
}

/**
 * Returns the first frame of the clip of this name.
 * @param {ActorFiles} files
 * @param {string} name
 */
export function namedReference(files, name) {
  return new Sample(files.clip(name), { time: 0 });
}

/**
 * Returns the error for mesh frames that are to be added or masked.
 * @param {string} name
 */
export function framesLimit(name) {
  const cause = `'${name}' has mesh frames, which move the whole body: they cannot be added or masked.`;
  return new KitbakeError('frames-limit', `${cause} Export the clip in bones mode.`);
}
