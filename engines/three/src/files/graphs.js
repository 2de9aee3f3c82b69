// This finds the compiled graph that a game asks for.

import { KitbakeError, unknown } from '../errors.js';
import { absolute, checkFormat, fetchFile } from './fetch.js';

/** @import { ActorFiles } from './actor-files.js' */
/** @import { Graph } from './formats.js' */

const XML_NAME = /([^/\\]+?)(\.graph)?\.xml$/i;
const JSON_URL = /\.json([?#]|$)|^\w+:\/\//i;

/**
 * Fetches a compiled graph.
 * @param {string} url
 * @returns {Promise<Graph>}
 */
export function loadGraph(url) {
  return fetchFile(url, async (response) => {
    const graph = await response.json().catch(() => null);
    checkFormat(graph, 'graph', url);
    return graph;
  });
}

/**
 * Returns the graph that `Actor.useGraph` was given, or for a URL a promise of it.
 * @param {ActorFiles} files
 * @param {string | URL | object | null | undefined} wanted
 * @returns {Graph | Promise<Graph>}
 */
export function findGraph(files, wanted) {
  if (wanted instanceof URL) return loadGraph(wanted.href);
  if (wanted && typeof wanted === 'object') {
    checkFormat(wanted, 'graph', 'The object that useGraph was given');
    return /** @type {Graph} */ (wanted);
  }
  const listed = Object.entries(files.index.graphs ?? {});
  const names = listed.map(([name]) => name);
  const text = String(wanted ?? (names.length === 1 ? names[0] : ''));
  const xmlName = text.match(XML_NAME)?.[1];
  const found = listed.find(([name]) => name === text)
    ?? listed.find(([name, path]) => path === text || name === xmlName);
  if (found) return /** @type {Graph} */ (files.graphs.get(found[1]));
  if (!xmlName && JSON_URL.test(text)) return loadGraph(absolute(text));
  const { name } = files.index;
  if (!names.length) throw new KitbakeError('no-graph', `'${name}' has no graph. Run 'kitbake graph compile' for it.`);
  if (text) throw unknown('graph', text, names);
  throw new KitbakeError('bad-argument', `'${name}' has several graphs. Name one: ${names.join(', ')}.`);
}
