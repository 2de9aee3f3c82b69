// This fetches files, and names the one that fails.

import { KitbakeError } from '../errors.js';

const FORMAT = 1;
// A browser refuses to queue the thousands of requests that a large wardrobe makes.
const REQUESTS_AT_ONCE = 16;

/**
 * Returns a URL as absolute as the page can make it. Without a page, a relative one is left to `fetch`.
 * @param {string | URL} url
 */
export function absolute(url) {
  const page = globalThis.document?.baseURI ?? globalThis.location?.href;
  try {
    return new URL(url, page).href;
  } catch {
    return String(url);
  }
}

/**
 * Returns the URL of a file, from its plain path relative to the file at `url`.
 * @param {string} url
 * @param {string} path
 */
export function beside(url, path) {
  const folder = url.replace(/[?#].*/s, '').replace(/[^/]*$/, '');
  return folder + path.split('/').map(encodeURIComponent).join('/');
}

/**
 * Fetches a file, and returns what `read` makes of the response and of its URL after any redirect.
 * @template Result
 * @param {string} url
 * @param {(response: Response, url: string) => Promise<Result>} read
 */
export async function fetchFile(url, read) {
  const remedy = "Check the URL, and that the actor's whole folder is served.";
  let response;
  try {
    response = await fetch(url);
  } catch (cause) {
    throw new KitbakeError('fetch-failed', `${url} could not be fetched (${cause}). ${remedy}`, { cause });
  }
  if (!response.ok) {
    throw new KitbakeError('fetch-failed', `${url} could not be fetched (HTTP ${response.status}). ${remedy}`);
  }
  try {
    return await read(response, response.url || url);
  } catch (cause) {
    if (cause instanceof KitbakeError) throw cause;
    const message = `${url} could not be read (${cause}). Check that the server sends the file as it was exported.`;
    throw new KitbakeError('bad-file', message, { cause });
  }
}

/**
 * Fetches an index or a compiled graph, and returns it with its URL after any redirect.
 * @param {string} requested
 * @param {'index' | 'graph'} kind
 */
export function fetchDocument(requested, kind) {
  return fetchFile(requested, async (response, url) => {
    const document = await response.json().catch(() => null);
    if (document?.format > FORMAT) {
      const message = `${url} has format ${document.format}, and this package reads ${FORMAT}. Update kitbake-three.`;
      throw new KitbakeError('newer-format', message);
    }
    if (document?.format && document[kind === 'index' ? 'model' : 'states']) return { document, url };
    const remedy = kind === 'index' ? "Give the URL of an actor's NAME.kit.json." : 'Compile the graph again.';
    throw new KitbakeError('bad-file', `${url} is no ${kind} of Kitbake. ${remedy}`);
  });
}

/**
 * Loads each of the paths once, a few at a time, and returns the results by path.
 * @template Result
 * @param {Iterable<string>} paths
 * @param {(path: string) => Promise<Result>} load
 */
export async function loadAll(paths, load) {
  /** @type {Map<string, Result>} */
  const results = new Map();
  const queue = new Set(paths).values();
  const work = async () => {
    for (const path of queue) results.set(path, await load(path));
  };
  await Promise.all(Array.from({ length: REQUESTS_AT_ONCE }, work));
  return results;
}
