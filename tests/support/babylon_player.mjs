// Plays exported files in Babylon.js, as docs/engines.md says to.
// It reads a JSON list of [folder, earlier clip, clip, seconds, items], and prints the vertices that show for each.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { NullEngine } from '@babylonjs/core/Engines/nullEngine.js';
import { LoadAssetContainerAsync } from '@babylonjs/core/Loading/sceneLoader.js';
import { Vector3 } from '@babylonjs/core/Maths/math.vector.js';
import { Logger } from '@babylonjs/core/Misc/logger.js';
import { Scene } from '@babylonjs/core/scene.js';
import '@babylonjs/loaders/glTF/2.0/index.js';

Logger.LogLevels = Logger.ErrorLogLevel;
const engine = new NullEngine();

async function load(path, scene) {
  const pluginOptions = { gltf: { animationStartMode: 0, skipMaterials: true } };
  return LoadAssetContainerAsync(new Uint8Array(readFileSync(path)), scene, { pluginExtension: '.glb', pluginOptions });
}

const nodeOf = (part, name) => [...part.transformNodes, ...part.meshes].find((node) => node.name === name);

// A morph target has no name of its own node, so it goes by its mesh's name and its own.
function counterpart(target, file, part) {
  if (target.getClassName() !== 'MorphTarget') return nodeOf(part, target.name);
  const owner = file.meshes.find((mesh) => mesh.morphTargetManager?.getTargetByName(target.name) === target);
  return part.meshes.find((mesh) => mesh.name === owner.name)?.morphTargetManager?.getTargetByName(target.name);
}

async function pose(path, part, seconds, scene) {
  const file = await load(path, scene);
  const group = file.animationGroups[0].clone('played', (target) => counterpart(target, file, part) ?? target);
  group.start();
  group.goToFrame(seconds * group.targetedAnimations[0].animation.framePerSecond);
  group.stop();
}

function verticesOf(part, hidden) {
  for (const node of part.rootNodes[0].getDescendants()) node.computeWorldMatrix(true);
  for (const skeleton of part.skeletons) skeleton.prepare(true);
  const shown = part.meshes.filter((mesh) => mesh.getTotalVertices() && !hidden.includes(mesh.name.replace(/_primitive\d+$/, '')));
  return shown.flatMap((mesh) => {
    const points = mesh.getPositionData(true, true);
    const placed = (_, i) => Vector3.TransformCoordinates(Vector3.FromArray(points, 3 * i), mesh.getWorldMatrix());
    return Array.from({ length: points.length / 3 }, placed).map((point) => point.asArray());
  });
}

async function play([folder, earlier, clip, seconds, items]) {
  const index = JSON.parse(readFileSync(join(folder, readdirSync(folder).find((name) => name.endsWith('.kit.json')))));
  const scene = new Scene(engine);
  scene.useRightHandedSystem = true;
  const body = await load(join(folder, index.model), scene);
  const worn = await Promise.all(items.map(async (name) => [index.items[name], await load(join(folder, index.items[name].file), scene)]));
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
