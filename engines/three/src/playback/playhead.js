// This keeps time within one clip, for layers and graphs alike.

import { Sample } from '../pose/expression.js';
import { follow, STILL, travelBetween } from '../pose/root-motion.js';

/** @import { ClipEvent, PlayMode } from '../../index.js' */
/** @import { ActorClip } from '../pose/clip.js' */

/** One update reports the events and travel of at most this many laps. */
export const MAX_LAPS = 10_000;
/** Steps that add up to a marker's time or the clip's end reach it, whatever their rounding. */
export const SLACK = 1e-6;
// So do those that add up to a lap.
const LAP_SLACK = 1e-9;

/** A playhead moves from `start` to `end`, in seconds of the clip, and backwards if `end` is the earlier. */
export class Playhead {
  #direction;
  #period = 0; // The distance after which it repeats, if it does.
  #distance = 0; // How far it has come, laps included.
  #firedTo = -SLACK; // Events up to this distance are past.
  #marks;
  #sample;

  /**
   * @param {ActorClip} clip
   * @param {PlayMode} mode
   * @param {number} start
   * @param {number} end
   */
  constructor(clip, mode, start, end) {
    this.clip = clip;
    this.mode = mode;
    this.start = start;
    this.end = end;
    this.length = Math.abs(end - start);
    this.#direction = end < start ? -1 : 1;
    if (mode !== 'play' && this.length >= SLACK) this.#period = mode === 'loop' ? this.length : 2 * this.length;
    this.#marks = this.#findMarks();
    this.time = this.#findTime();
    this.#sample = new Sample(clip, this);
  }

  /** Tells whether it plays only once, and has reached its end. */
  get finished() {
    return this.mode === 'play' && this.#firedTo >= this.length;
  }

  /** Returns the clip at this time. It is always the same object, which moves with the playhead. */
  expression() {
    return this.#sample;
  }

  /**
   * Jumps to a time of the clip, clamped to the range, without crossing any event. A ping-pong keeps its direction.
   * @param {number} time
   */
  seek(time) {
    const period = this.#period;
    // In a loop the end stands for the last frame, and not for the next lap's first.
    const last = this.mode === 'loop' && period ? this.length - 2 * LAP_SLACK : this.length;
    const along = Math.min(Math.max((time - this.start) * this.#direction, 0), last);
    const isReturning = this.mode === 'ping_pong' && this.#distance % period > this.length;
    this.#moveTo(isReturning ? period - along : along);
  }

  /**
   * Advances by `step` seconds, adds the events crossed to `events` unless that is null, and returns the travel.
   * @param {number} step
   * @param {ClipEvent[] | null} events
   */
  advance(step, events) {
    const { time, clip } = this;
    const distance = this.#distance;
    const firedTo = this.#firedTo;
    this.#moveTo(distance + step);
    if (events && this.#marks.length) this.#collect(firedTo, events);
    const path = clip.rootPath;
    if (!path) return STILL;
    const laps = this.#lapOf(this.#distance) - this.#lapOf(distance);
    if (!laps) return travelBetween(path, time, this.time);
    const lap = travelBetween(path, this.start, this.end);
    let travel = travelBetween(path, time, this.end);
    for (let count = 1; count < Math.min(laps, MAX_LAPS); count++) travel = follow(travel, lap);
    return follow(travel, travelBetween(path, this.start, this.time));
  }

  /** @param {number} distance */
  #moveTo(distance) {
    this.#distance = distance;
    this.#firedTo = distance + SLACK;
    this.time = this.#findTime();
  }

  /**
   * Returns how often it has jumped back to its start by this distance.
   * @param {number} distance
   */
  #lapOf(distance) {
    return this.mode === 'loop' && this.#period ? Math.floor((distance + LAP_SLACK) / this.#period) : 0;
  }

  #findTime() {
    let along = this.#distance;
    if (this.#period) {
      along = ((along + LAP_SLACK) % this.#period) - LAP_SLACK;
      if (along > this.length) along = this.#period - along;
    } else if (along > this.length - SLACK) {
      return this.end;
    }
    return this.start + along * this.#direction;
  }

  /** Returns the events of one period in order, each with its distance from the start. */
  #findMarks() {
    const { length } = this;
    const marks = [];
    for (const event of this.clip.events) {
      const offset = (event.time - this.start) * this.#direction;
      if (offset < -SLACK || offset > length + SLACK) continue;
      marks.push({ offset: Math.min(Math.max(offset, 0), length), event });
      const isInside = offset > SLACK && offset < length - SLACK;
      if (this.mode === 'ping_pong' && isInside) marks.push({ offset: 2 * length - offset, event });
    }
    return marks.sort((a, b) => a.offset - b.offset);
  }

  /**
   * Adds the events that lie beyond the distance `after`, up to where the playhead is.
   * @param {number} after
   * @param {ClipEvent[]} events
   */
  #collect(after, events) {
    const period = this.#period;
    const last = period ? Math.floor(this.#firedTo / period) : 0;
    const first = period ? Math.max(Math.floor(after / period) - 1, last - MAX_LAPS, 0) : 0;
    // Laps are counted from the first, since at a huge speed adding 1 to a lap's own number would not change it.
    for (let count = 0; count <= last - first; count++) {
      for (const { offset, event } of this.#marks) {
        const distance = (first + count) * period + offset;
        if (after < distance && distance <= this.#firedTo) events.push(event);
      }
    }
  }
}
