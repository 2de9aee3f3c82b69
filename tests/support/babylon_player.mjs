// Plays exported files in Babylon.js, with the functions of docs/engines.md.
// It reads a JSON list of [folder, earlier clip, clip, seconds, items], and prints the vertices that show for each.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { NullEngine } from '@babylonjs/core/Engines/nullEngine.js';
import { LoadAssetContainerAsync } from '@babylonjs/core/Loading/sceneLoader.js';
import { Vector3 } from '@babylonjs/core/Maths/math.vector.js';
import { Logger } from '@babylonjs/core/Misc/logger.js';
import { Scene } from '@babylonjs/core/scene.js';
import '@babylonjs/loaders/glTF/2.0/index.js';

const [, documented] = readFileSync(new URL('../../docs/engines.md', import.meta.url), 'utf8').match(/```js\n(.*?)```/s);
const { clipFor, nodeOf } = await import(`data:text/javascript,${encodeURIComponent(documented)}`);

Logger.LogLevels = Logger.ErrorLogLevel;
const engine = new NullEngine();

async function load(path, scene) {
  const pluginOptions = { gltf: { animationStartMode: 0, skipMaterials: true } };
  return LoadAssetContainerAsync(new Uint8Array(readFileSync(path)), scene, { pluginExtension: '.glb', pluginOptions });
}

async function pose(path, part, seconds, scene) {
  const group = clipFor(part, await load(path, scene));
  group.start();
  group.goToFrame(seconds * group.targetedAnimations[0].animation.framePerSecond);
  group.stop();
}

function verticesOf(part, hidden) {
  for (const node of part.rootNodes[0].getDescendants()) node.computeWorldMatrix(true);
  for (const skeleton of part.skeletons) skeleton.prepare(true);
  const nodes = [...part.transformNodes, ...part.meshes];
  for (const node of nodes) if (hidden.includes(node.name)) node.setEnabled(false);
  const shown = part.meshes.filter((mesh) => mesh.getTotalVertices() && mesh.isEnabled());
  return shown.flatMap((mesh) => {
    const points = mesh.getPositionData(true, true);
    const placed = (_, i) => Vector3.TransformCoordinates(Vector3.FromArray(points, 3 * i), mesh.getWorldMatrix());
    return Array.from({ length: points.length / 3 }, placed).map((point) => point.asArray());
  });
}

async function play([folder, earlier, clip, seconds, items]) {
  const indexName = readdirSync(folder).find((name) => name.endsWith('.kit.json'));
  const index = JSON.parse(readFileSync(join(folder, indexName)));
  const scene = new Scene(engine);
  scene.useRightHandedSystem = true;
  const body = await load(join(folder, index.model), scene);
  const entries = items.map((name) => index.items[name]);
  const worn = await Promise.all(entries.map(async (item) => [item, await load(join(folder, item.file), scene)]));
  for (const part of [body, ...worn.map(([, own]) => own)]) part.addAllToScene();
  for (const [item, part] of worn) {
    if (item.kind === 'rigid') part.rootNodes[0].parent = nodeOf(body, index.slots[item.slot].node);
  }
  for (const name of [earlier, clip]) {
    await pose(join(folder, index.clips[name].file), body, seconds, scene);
    for (const [item, part] of worn) {
      if (item.kind === 'skinned') await pose(join(folder, index.clips[name].file), part, seconds, scene);
      // In a clip without such a file, the item's own nodes are at rest.
      if (item.tracks?.[name] && item.tracks[clip]) await pose(join(folder, item.tracks[name]), part, seconds, scene);
    }
  }
  const hidden = worn.flatMap(([item]) => item.hides ?? []);
  return [...verticesOf(body, hidden), ...worn.flatMap(([, part]) => verticesOf(part, []))];
}

const answers = [];
for (const request of JSON.parse(readFileSync(0, 'utf8'))) answers.push(await play(request));
console.log(JSON.stringify(answers));
