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
  let response;
  try {
    response = await fetch(url);
  } catch (cause) {
    throw new KitbakeError('fetch-failed', `${url} could not be fetched: ${cause}`, { cause });
  }
  if (!response.ok) throw new KitbakeError('fetch-failed', `${url} could not be fetched: HTTP ${response.status}.`);
  try {
    return await read(response, response.url || url);
  } catch (cause) {
    if (cause instanceof KitbakeError) throw cause;
    throw new KitbakeError('bad-file', `${url} could not be read: ${cause}`, { cause });
  }
}

/**
 * Throws unless a parsed index or graph is of a format that this package knows, and has the key that marks its kind.
 * @param {any} document
 * @param {'index' | 'graph'} kind
 * @param {string} subject
 */
export function checkFormat(document, kind, subject) {
  if (document?.format > FORMAT) {
    const message = `${subject} has format ${document.format}, and this package reads ${FORMAT}. Update kitbake-three.`;
    throw new KitbakeError('newer-format', message);
  }
  if (!document?.format || !document[kind === 'index' ? 'model' : 'states']) {
    throw new KitbakeError('bad-file', `${subject} is no ${kind} of Kitbake.`);
  }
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
