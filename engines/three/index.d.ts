import type { Group, Object3D, Vector3 } from 'three';

/**
 * An actor is one playing instance of an exported asset.
 *
 * Lengths are in metres and times in seconds, and joints go by their names in Blender. Bad input throws a
 * `KitbakeError`, which for an unknown name lists the known ones.
 */
export class Actor {
  private constructor();

  /**
   * Fetches an index and all files that it names, so that no later call has to wait.
   *
   * Actors of the same URL share their geometry, textures and clips, which are fetched once and kept.
   */
  static load(indexUrl: string | URL): Promise<Actor>;

  /** This is the actor's name in its index. */
  readonly name: string;
  /** This holds the actor and all that it wears. Add it to a scene, and move it as you like. */
  readonly object: Group;
  /** These are the index's entries for the clips, by name. */
  readonly clips: Readonly<Record<string, ClipEntry>>;
  /** These are the index's entries for the items, equipped or not, by name. */
  readonly items: Readonly<Record<string, ItemEntry>>;
  /** These are the names of the actor's own places for a rigid item. */
  readonly slots: readonly string[];

  /** Returns the object of the bone or object that has this name in Blender. */
  getJoint(name: string): Object3D;
  /** Returns the object of a slot, or else of a worn item's slot or empty: 'muzzle', or 'rifle/muzzle'. */
  getSlot(name: string): Object3D;

  /**
   * Advances by 0 or more seconds, poses `object`, and returns the events that were crossed, layer by layer.
   *
   * As with three's mixer, world matrices follow when the scene is next drawn, or on `object.updateMatrixWorld()`.
   */
  update(seconds: number): ClipEvent[];
  /** Takes the actor out of its scene, and frees what it alone has on the GPU. What actors share is kept. */
  dispose(): void;

  /**
   * Plays a clip on a layer. Returns false, and does nothing, while that plays something of a lower `priority` number.
   *
   * Repeating the call that is playing changes nothing. Mesh frames cannot be masked or added.
   */
  playAction(name: string, options?: PlayOptions): boolean;
  /** Takes away what a layer plays or holds, over `blendout` frames. */
  stopAction(layer?: number, options?: { blendout?: number }): void;
  /** Tells whether a layer plays something. A clip that has ended does not count, although it holds its pose. */
  isPlayingAction(layer?: number): boolean;
  /** Returns the name of the clip that a layer plays or holds, or null for a graph or nothing. */
  getActionName(layer?: number): string | null;
  /** Returns a layer's place in its clip as Blender's frame number, or null for a graph or nothing. */
  getActionFrame(layer?: number): number | null;
  /** Jumps to Blender's frame number, within the range that is playing. No events fire, and the root stays. */
  setActionFrame(frame: number, layer?: number): void;
  /** Changes a layer's weight, from 0 to 1, or its speed, of 0 or more, without starting again. */
  adjustAction(layer?: number, options?: { weight?: number; speed?: number }): void;

  /** This keeps the root at rest. Set it when the game moves the actor by `rootTravel` and `rootTurn`. */
  inPlace: boolean;
  /** This is a new vector of how far the last update moved the root, in the axes that the root had before. */
  readonly rootTravel: Vector3;
  /** These are the radians about Y that the last update turned the root. */
  readonly rootTurn: number;

  /** These are the names of what is worn, in the order in which it was put on. */
  readonly equipped: readonly string[];
  /**
   * Puts on an item, or moves one that is on.
   *
   * A rigid item goes on its own slot, or on `slot`: a slot or joint of the actor, or else a slot or empty of a worn
   * item. Other kinds take no slot.
   */
  equip(item: string, slot?: string | null): void;
  /** Takes off an item, with all that sits on it. For an item that is not on, it does nothing. */
  unequip(item: string): void;
  /** Holds a shape key on the body and all that is worn, now or later. A clip that animates it wins by its weight. */
  setShapeKey(name: string, value: number): void;

  /**
   * Plays a compiled graph on layer 0, from `state` or by default from its initial state.
   *
   * Give its name under the index's `graphs`, or that of its file. An actor with one graph needs neither. Naming the
   * graph that is playing, and no state, changes nothing.
   */
  useGraph(name?: string, options?: { state?: string }): void;
  /**
   * Takes the transition for an action, or returns false if this state has none whose conditions hold.
   *
   * An action that the graph has nowhere also gives a warning on the console. It throws if no graph is playing.
   */
  trigger(action: string): boolean;
  /** These finite numbers steer the graph. Once a graph has been used, setting an undeclared name throws. */
  readonly parameters: Record<string, number>;
  /** This is the graph's state, which is the target's as soon as a transition starts, or null without a graph. */
  readonly state: string | null;
}

/** Bad input, and files that cannot be played, throw this. */
export class KitbakeError extends Error {
  private constructor();
  /** This tells a program what went wrong, such as 'unknown-name' or 'fetch-failed'. */
  readonly code: string;
}

export type PlayMode = 'play' | 'loop' | 'ping_pong';

/** A mask names joints, or with `below` one joint and all under it. */
export type JointMask = string | Iterable<string> | { below: string };

export interface PlayOptions {
  /** These are Blender's frame numbers, by default the whole clip. `start > end` plays backwards. */
  start?: number | null;
  end?: number | null;
  /** Each layer, from the default of 0 to 255, plays one thing. Higher ones go over lower ones. */
  layer?: number;
  /** A layer refuses a call while it plays something with a lower number. The default is 0. */
  priority?: number;
  /** These are the frames of cross-fade from the layer's present pose, by default 0. */
  blendin?: number;
  /** The default, 'play', holds the last pose. */
  playMode?: PlayMode;
  /** The default, 'blend', mixes over the joints that the clip moves, and 'replace' over all. */
  blendMode?: 'blend' | 'replace' | 'add';
  /** This goes from 0 to the default of 1. */
  weight?: number;
  /** The default is 1, and a negative speed plays backwards. */
  speed?: number;
  /** This takes the place of the clip's own mask. The lowest layer that plays ignores masks. */
  mask?: JointMask | null;
  /** 'add' adds how the clip differs from the first frame of this clip, or by default from where it starts playing. */
  reference?: string | null;
}

/** An event is a marker of a clip that playing has crossed. */
export interface ClipEvent {
  readonly name: string;
  /** These are the seconds into the clip. */
  readonly time: number;
  readonly clip: string;
}

/** This is what the index says of a clip, under the file's own keys. */
export interface ClipEntry {
  readonly file: string;
  readonly mode: 'bones' | 'frames';
  readonly frames: readonly [number, number];
  readonly fps: number;
  readonly duration: number;
  readonly loop: boolean;
  readonly mask?: readonly string[];
  readonly events: readonly { readonly name: string; readonly time: number }[];
  readonly root_motion?: {
    readonly travel: readonly [number, number, number];
    readonly turn: number;
    readonly speed: number;
    readonly in_place?: boolean;
  };
  readonly extras?: Readonly<Record<string, unknown>>;
}

/** This is what the index says of an item, under the file's own keys. */
export interface ItemEntry {
  readonly file: string;
  readonly kind: 'rigid' | 'skinned' | 'baked';
  readonly slot?: string;
  readonly clips?: Readonly<Record<string, string>>;
  readonly tracks?: Readonly<Record<string, string>>;
  readonly slots?: Readonly<Record<string, { readonly node: string }>>;
  readonly correctives?: Readonly<Record<string, readonly string[]>>;
  readonly hides?: readonly string[];
  readonly bound?: readonly string[];
  readonly source?: string;
  readonly extras?: Readonly<Record<string, unknown>>;
}
