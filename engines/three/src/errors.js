// This checks the names and numbers that a game passes in.

/** Bad input and files that cannot be played raise this, with a `code` that a program can tell them by. */
export class KitbakeError extends Error {
  /**
   * @param {string} code
   * @param {string} message
   * @param {ErrorOptions} [options]
   */
  constructor(code, message, options) {
    super(message, options);
    this.name = 'KitbakeError';
    this.code = code;
  }
}

/**
 * Returns the error for an unknown name, which lists the known ones.
 * @param {string} kind
 * @param {unknown} name
 * @param {Iterable<string>} known
 */
export function unknown(kind, name, known) {
  const names = [...new Set(known)];
  const remedy = names.length ? `The ${kind}s are: ${names.join(', ')}.` : `There are no ${kind}s.`;
  return new KitbakeError('unknown-name', `There is no ${kind} '${String(name)}'. ${remedy}`);
}

/**
 * Returns what a map has under a name, and throws if that is nothing.
 * @template Value
 * @param {string} kind
 * @param {string} name
 * @param {ReadonlyMap<string, Value>} known
 */
export function lookUp(kind, name, known) {
  if (!known.has(name)) throw unknown(kind, name, known.keys());
  return /** @type {Value} */ (known.get(name));
}

/**
 * Returns the argument `name`, and throws unless it is a finite number within the bounds.
 * @param {string} name
 * @param {number} value
 */
export function checkNumber(name, value, lowest = -Infinity, highest = Infinity) {
  if (Number.isFinite(value) && lowest <= value && value <= highest) return value;
  let bounds = '';
  if (lowest > -Infinity) bounds = highest < Infinity ? ` from ${lowest} to ${highest}` : ` of ${lowest} or more`;
  throw badArgument(name, value, `Give a finite number${bounds}.`);
}

/**
 * Throws unless `options` is an object with only these keys, so that a misspelt one is not ignored.
 * @param {object} options
 * @param {readonly string[]} known
 */
export function checkOptions(options, known) {
  if (typeof options !== 'object' || options === null) {
    throw badArgument('options', options, `Give an object with any of: ${known.join(', ')}.`);
  }
  for (const key of Object.keys(options)) {
    if (!known.includes(key)) throw unknown('option', key, known);
  }
}

/**
 * Returns the error for an argument that has a wrong value.
 * @param {string} name
 * @param {unknown} value
 * @param {string} remedy
 */
export function badArgument(name, value, remedy) {
  const isObject = typeof value === 'object' && value !== null;
  const shown = typeof value === 'string' ? `the text '${value}'` : isObject ? 'an object' : String(value);
  return new KitbakeError('bad-argument', `'${name}' is ${shown}. ${remedy}`);
}
