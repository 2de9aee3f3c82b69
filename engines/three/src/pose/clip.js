// This binds a file's tracks to a tree of nodes, ready to play.

import { OFFSETS, STRIDE } from './node-tree.js';
import { rootPathOf } from './root-motion.js';

/** @import { ClipEntry, ClipEvent } from '../../index.js' */
/** @import { Model } from '../files/model.js' */
/** @import { Channel, Channels, ChannelTrack } from './channels.js' */
/** @import { Joints, Mask } from './joints.js' */
/** @import { NodeTree } from './node-tree.js' */
/** @import { Track } from './track.js' */

/** A clip gives a tree's pose at any time. Nodes without a track stay at rest. */
export class Clip {
  #constant;
  /** @type {{track: Track, at: number}[]} */
  #moving = [];

  /**
   * @param {string} name
   * @param {NodeTree} tree
   * @param {Track[]} tracks Those of other nodes, and of anything but transforms, are ignored.
   * @param {Map<Channel, ChannelTrack>} channels
   * @param {Mask} mask The nodes that it moves.
   */
  constructor(name, tree, tracks, channels = new Map(), mask = null) {
    this.name = name;
    this.channels = channels;
    this.mask = mask;
    this.#constant = tree.rest.pose.slice();
    for (const track of tracks) {
      const at = placeInPose(track, tree);
      if (at < 0) continue;
      track.sample(0, this.#constant, at);
      if (!track.isConstant) this.#moving.push({ track, at });
    }
  }

  /**
   * Writes the pose at a time in seconds to `out`, and returns that.
   * @param {number} time
   * @param {Float64Array} out
   */
  sample(time, out) {
    // Key times have single precision. A time that rounds to a key counts as that key, or a step would come late.
    const rounded = Math.fround(time);
    out.set(this.#constant);
    for (const { track, at } of this.#moving) track.sample(rounded, out, at);
    return out;
  }
}

/**
 * Returns where a track's values go in a pose of the tree, or -1 if they have no place there.
 * @param {Track} track
 * @param {NodeTree} tree
 */
export function placeInPose(track, tree) {
  const offset = OFFSETS.get(track.path);
  const node = tree.find(track.target);
  return offset === undefined || node < 0 ? -1 : node * STRIDE + offset;
}

/** This is a clip of the actor, with what its index says of it. */
export class ActorClip extends Clip {
  /**
   * @param {string} name
   * @param {ClipEntry} entry
   * @param {Model} file
   * @param {Joints} joints
   * @param {Channels} channels
   */
  constructor(name, entry, file, joints, channels) {
    const { tree } = joints;
    const hasFrames = entry.mode === 'frames';
    // Mesh frames show the whole body, so all joints must come along. Their weights play the frames, and no shape key.
    const moved = hasFrames ? undefined : entry.mask?.map((node) => tree.find(node));
    const bound = channels.bind(file.tracks.filter((track) => !hasFrames || track.isMaterial), file);
    super(name, tree, file.tracks, bound, moved && joints.maskOf(moved));
    this.entry = entry;
    this.hasFrames = hasFrames;
    /** @type {ClipEvent[]} */
    this.events = entry.events.map((event) => Object.freeze({ name: event.name, time: event.time, clip: name }));
    this.rootPath = rootPathOf(entry, file.tracks, tree);
  }

  /**
   * Returns the seconds into the clip of Blender's frame number.
   * @param {number} frame
   */
  timeOf(frame) {
    return (frame - this.entry.frames[0]) / this.entry.fps;
  }

  /**
   * Returns Blender's frame number at so many seconds into the clip.
   * @param {number} time
   */
  frameOf(time) {
    return Number((this.entry.frames[0] + time * this.entry.fps).toFixed(9));
  }
}
