// Runs a module that needs only three.js as a page would, and prints the vertices that show after each step.
// It exports `object` and `mixer`, as the one in docs/threejs.md does, or `loadActor`, as a released one does.
import { readFileSync } from 'node:fs';
import { Vector3 } from 'three';

const { page, index, steps } = JSON.parse(readFileSync(0, 'utf8'));
const { fetch, Request } = globalThis;
const located = (url) => (typeof url === 'string' ? new URL(url, page) : url);
Object.assign(globalThis, {
  self: globalThis,
  ProgressEvent: Event,
  createImageBitmap: async () => ({}),
  fetch: (url, options) => fetch(located(url), options),
  Request: class extends Request { constructor(url, options) { super(located(url), options); } },
});

const snippet = await import('./documented.mjs');
const actor = await snippet.loadActor?.(index);
const { object } = actor ?? snippet;
const results = [];
for (const { clip, items, seconds } of steps) {
  await actor?.play(clip, items);
  (actor ?? snippet.mixer).update(seconds);
  object.updateMatrixWorld(true);
  const vertices = [], textured = [];
  object.traverseVisible((mesh) => {
    if (mesh.material?.map) textured.push(mesh.material.name);
    for (let i = 0; i < mesh.geometry?.attributes.position.count; i++) {
      vertices.push(mesh.getVertexPosition(i, new Vector3()).applyMatrix4(mesh.matrixWorld).toArray());
    }
  });
  results.push({ vertices, textured });
}
console.log(JSON.stringify(results));
