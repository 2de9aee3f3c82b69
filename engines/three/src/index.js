export { Actor } from './actor.js';
export { KitbakeError } from './errors.js';
