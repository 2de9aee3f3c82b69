// This loads all files of an actor once, and binds them into what its instances share.

import { badArgument, KitbakeError, lookUp } from '../errors.js';
import { Channels } from '../pose/channels.js';
import { ActorClip } from '../pose/clip.js';
import { Correctives } from '../pose/correctives.js';
import { Joints } from '../pose/joints.js';
import { ItemTracks } from '../scene/item-tracks.js';
import { MeshFrames } from '../scene/mesh-frames.js';
import { anchorsOf, Part } from '../scene/part.js';
import { absolute, beside, fetchDocument, loadAll } from './fetch.js';
import { loadModel } from './model.js';

/** @import { ItemEntry } from '../../index.js' */
/** @import { Graph, Index } from './formats.js' */
/** @import { Model } from './model.js' */

const AROUND_GRAPH_NAME = /^.*\/|(\.graph)?\.(json|xml)$/gi; // The rest of the path of a graph's file.

/** @type {Map<string, Promise<ActorFiles>>} */
const loaded = new Map();

/**
 * Returns the shared files of an index. A load that failed is tried again by the next call.
 * @param {string | URL} indexUrl
 */
export function loadActorFiles(indexUrl) {
  const url = absolute(indexUrl);
  let files = loaded.get(url);
  if (!files) {
    files = fetchActorFiles(url);
    files.catch(() => loaded.delete(url));
    loaded.set(url, files);
  }
  return files;
}

/** @param {string} indexUrl */
async function fetchActorFiles(indexUrl) {
  /** @type {{document: Index, url: string}} */
  const { document: index, url } = await fetchDocument(indexUrl, 'index');
  const paths = [
    index.model,
    ...Object.values(index.clips ?? {}).map(({ file }) => file),
    ...Object.values(index.items ?? {}).flatMap(({ file, clips, tracks }) => {
      return [file, ...Object.values(clips ?? {}), ...Object.values(tracks ?? {})];
    }),
  ];
  // A graph that was compiled for Godot is XML.
  const graphPaths = Object.values(index.graphs ?? {}).filter((path) => path.endsWith('.json'));
  const [models, graphs] = await Promise.all([
    loadAll(paths, (path) => loadModel(beside(url, path))),
    loadAll(graphPaths, async (path) => (await fetchDocument(beside(url, path), 'graph')).document),
  ]);
  for (const [path, { extras }] of models) {
    if (extras.tree && index.tree && extras.tree !== index.tree) {
      const remedy = "Clear the browser's cache; if that does not help, export the actor again.";
      throw new KitbakeError('other-tree', `${beside(url, path)} is from another export than its index. ${remedy}`);
    }
  }
  return new ActorFiles(index, models, graphs);
}

/**
 * Returns an object of the index as a map, in which any name is a plain key.
 * @template Value
 * @param {Readonly<Record<string, Value>> | undefined} record
 */
function mapOf(record) {
  return new Map(Object.entries(record ?? {}));
}

/**
 * Tells whether the actor's own clip files hold the tracks of an item's shape keys and correctives.
 * @param {ItemEntry} entry
 */
function isInClips(entry) {
  return entry.kind !== 'rigid' && !entry.source;
}

/** This holds an actor's index, with its body, clips, items and graphs ready to play. */
export class ActorFiles {
  #models;
  #graphs;

  /**
   * @param {Index} index
   * @param {Map<string, Model>} models By path.
   * @param {Map<string, Graph>} graphs By path.
   */
  constructor(index, models, graphs) {
    this.#models = models;
    const playable = [...mapOf(index.graphs)].filter(([, path]) => graphs.has(path));
    this.#graphs = new Map(playable.map(([name, path]) => [name, lookUp('file', path, graphs)]));
    this.index = index;
    this.model = this.#file(index.model);
    this.tree = this.model.tree;
    this.joints = new Joints(this.tree, mapOf(index.joints), index.added_nodes && mapOf(index.added_nodes));
    this.clipEntries = mapOf(index.clips);
    this.itemEntries = mapOf(index.items);
    this.channels = this.#makeChannels();
    this.clips = new Map([...this.clipEntries].map(([name, entry]) => {
      return [name, new ActorClip(name, entry, this.#file(entry.file), this.joints, this.channels)];
    }));
    this.body = this.#makeBody();
    this.items = new Map([...this.itemEntries].map(([name, entry]) => [name, this.#makeItem(entry)]));
    /** The frame rate of the first clip serves the fades that belong to no one clip. */
    this.fps = [...this.clipEntries.values()][0]?.fps ?? 30;
  }

  /**
   * Returns a clip, and throws for an unknown name.
   * @param {string} name
   */
  clip(name) {
    return lookUp('clip', name, this.clips);
  }

  /**
   * Returns the compiled graph that has this name or file, or with none the only one. It throws if there is no such.
   * @param {string} [name]
   */
  graph(name) {
    const names = [...this.#graphs.keys()];
    if (!names.length) {
      const remedy = "Export it with --engine web, and run 'kitbake graph compile GRAPH.xml --actor FOLDER'.";
      throw new KitbakeError('no-graph', `'${this.index.name}' has no compiled graph. ${remedy}`);
    }
    if (name === undefined && names.length > 1) throw badArgument('name', name, `Give one of: ${names.join(', ')}.`);
    const given = String(name ?? names[0]);
    return lookUp('graph', names.includes(given) ? given : given.replace(AROUND_GRAPH_NAME, ''), this.#graphs);
  }

  /** @param {string} path */
  #file(path) {
    return lookUp('file', path, this.#models);
  }

  /**
   * Returns the actor's node for each of an item's, or -1 for those that it has for itself.
   * @param {ItemEntry} entry
   */
  #sharedNodes(entry) {
    return this.#file(entry.file).tree.names.map((name) => (entry.kind === 'rigid' ? -1 : this.tree.find(name)));
  }

  #makeChannels() {
    const channels = new Channels(this.model);
    const names = mapOf(this.index.correctives);
    /** @type {(model: Model, anchors: number[]) => void} */
    const addMeshes = (model, anchors) => {
      for (const mesh of model.meshes) channels.addMesh(mesh, Correctives.of(mesh, names, model.tree, anchors));
    };
    addMeshes(this.model, [...this.tree.names.keys()]);
    for (const entry of [...this.itemEntries.values()].filter(isInClips)) {
      const model = this.#file(entry.file);
      addMeshes(model, anchorsOf(model.tree, this.#sharedNodes(entry)));
    }
    return channels;
  }

  #makeBody() {
    const framed = [...this.clipEntries].filter(([, { mode }]) => mode === 'frames');
    return new Part(this.model, this.channels, {
      follows: this.tree.names.map(() => -1),
      slots: mapOf(this.index.slots),
      frames: new Map(framed.map(([name, { file }]) => [name, new MeshFrames(this.#file(file), this.model)])),
      isInClips: true,
    });
  }

  /** @param {ItemEntry} entry */
  #makeItem(entry) {
    const model = this.#file(entry.file);
    const follows = this.#sharedNodes(entry);
    const tracks = new Map([...mapOf(entry.tracks)].map(([clip, path]) => [clip, this.#file(path)]));
    return new Part(model, this.channels, {
      follows,
      slots: mapOf(entry.slots),
      frames: new Map([...mapOf(entry.clips)].map(([clip, path]) => [clip, new MeshFrames(this.#file(path), model)])),
      tracks: tracks.size ? new ItemTracks(model, follows, tracks, mapOf(entry.correctives)) : undefined,
      isInClips: isInClips(entry),
    });
  }
}
