// Answers three.py: a line of JSON in; a line of JSON and then a block of bytes out.
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import validator from 'gltf-validator';
import { AnimationMixer, Matrix3, Matrix4, Texture, Vector3 } from 'three';
import { MeshoptDecoder } from 'three/addons/libs/meshopt_decoder.module.js';
import { GLTFLoader } from 'three/addons/loaders/GLTFLoader.js';

let warnings, blocks;
console.log = console.warn = console.error = (...words) => warnings.push(words.join(' '));

function send(array) {
  blocks.push(Buffer.from(array.buffer, array.byteOffset, array.byteLength));
  return blocks.length - 1;
}

function validate({ path }) {
  return validator.validateBytes(new Uint8Array(readFileSync(path)), {
    writeTimestamp: false,
    externalResourceFunction: async (uri) => new Uint8Array(readFileSync(join(dirname(path), decodeURIComponent(uri)))),
  });
}

async function load(path) {
  // Node decodes no images. Under this name the plugin also replaces the loader's own for WebP.
  const loader = new GLTFLoader().register(() => ({ name: 'EXT_texture_webp', loadTexture: async () => new Texture() }));
  loader.setMeshoptDecoder(MeshoptDecoder);
  const gltf = await loader.parseAsync(new Uint8Array(readFileSync(path)).buffer, '');
  const nodes = await gltf.parser.getDependencies('node');
  // The files' own names, where three.js has rewritten them.
  gltf.names = new Map(nodes.map((node, number) => [node, gltf.parser.json.nodes[number].name ?? `${number}`]));
  return gltf;
}

function primitivesOf(gltf) {
  const found = [];
  gltf.scene.traverse((mesh) => {
    if (!mesh.isMesh) return;
    let node = mesh;
    while (!gltf.names.has(node)) node = node.parent;
    const { index, attributes } = mesh.geometry;
    const corners = index ? Uint32Array.from(index.array) : Uint32Array.from(Array(attributes.position.count).keys());
    found.push({ mesh, about: { node: gltf.names.get(node), material: mesh.material.name, triangles: send(corners) } });
  });
  return found;
}

function positionsOf(mesh) {
  const values = new Float64Array(3 * mesh.geometry.attributes.position.count);
  const point = new Vector3();
  for (let i = 0; 3 * i < values.length; i++) {
    mesh.getVertexPosition(i, point).applyMatrix4(mesh.matrixWorld).toArray(values, 3 * i);
  }
  return values;
}

// three.js moves normals only in its vertex shader. These are the same steps.
function normalsOf(mesh) {
  const { attributes, morphAttributes } = mesh.geometry;
  const values = new Float64Array(3 * attributes.normal.count);
  const targets = (morphAttributes.normal ?? []).map((t, n) => [t, mesh.morphTargetInfluences[n]]).filter(([, w]) => w);
  const joints = mesh.skeleton?.bones.map((bone, n) => new Matrix3().setFromMatrix4(
    new Matrix4().copy(mesh.bindMatrixInverse).multiply(bone.matrixWorld)
      .multiply(mesh.skeleton.boneInverses[n]).multiply(mesh.bindMatrix)));
  const toWorld = new Matrix3().getNormalMatrix(mesh.matrixWorld);
  const [normal, part, morphed] = [new Vector3(), new Vector3(), new Vector3()];
  for (let i = 0; i < attributes.normal.count; i++) {
    normal.fromBufferAttribute(attributes.normal, i);
    for (const [target, weight] of targets) normal.addScaledVector(part.fromBufferAttribute(target, i), weight);
    if (joints) {
      morphed.copy(normal);
      normal.set(0, 0, 0);
      for (let k = 0; k < 4; k++) {
        part.copy(morphed).applyMatrix3(joints[attributes.skinIndex.getComponent(i, k)]);
        normal.addScaledVector(part, attributes.skinWeight.getComponent(i, k));
      }
    }
    normal.applyNormalMatrix(toWorld).toArray(values, 3 * i);
  }
  return values;
}

async function play({ model, clip, animation, times, rider, tracks, normals }) {
  const played = await load(model);
  const mixer = new AnimationMixer(played.scene);
  const actions = [];
  let shown = played;
  if (clip) {
    const { animations } = clip === model ? played : await load(clip);
    const chosen = animation === null ? animations[0] : animations.find(({ name }) => name === animation);
    if (!chosen) throw new Error(`${clip} has no animation ${animation ?? ''}`);
    actions.push(mixer.clipAction(chosen).play());
  }
  if (rider) {
    shown = await load(rider.file);
    const slot = [...played.names].find(([, name]) => name === rider.node);
    if (!slot) throw new Error(`${model} has no node ${rider.node}`);
    slot[0].add(shown.scene);
  }
  if (tracks) actions.push(mixer.clipAction((await load(tracks)).animations[0], shown.scene).play());
  const names = new Map([...shown.names, ...played.names]);
  const primitives = primitivesOf(shown);
  const frames = times.map((time) => {
    // Keys have single precision, so a frame's time meets its key only when rounded alike.
    for (const action of actions) action.time = Math.fround(time);
    mixer.update(0);
    played.scene.updateMatrixWorld(true);
    return {
      matrices: send(Float64Array.from([...names.keys()].flatMap((node) => node.matrixWorld.elements))),
      primitives: primitives.map(({ mesh }) => ({
        positions: send(positionsOf(mesh)),
        normals: normals && mesh.geometry.attributes.normal ? send(normalsOf(mesh)) : null,
        weights: [...(mesh.morphTargetInfluences ?? [])],
        mirrored: mesh.matrixWorld.determinant() < 0,
      })),
    };
  });
  return { nodes: [...names.values()], primitives: primitives.map(({ about }) => about), frames };
}

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  [warnings, blocks] = [[], []];
  let answer;
  try {
    answer = { result: await { validate, play }[request.command](request) };
  } catch (error) {
    answer = { error: String(error.stack ?? error) };
  }
  process.stdout.write(`${JSON.stringify({ ...answer, warnings, sizes: blocks.map(({ length }) => length) })}\n`);
  process.stdout.write(Buffer.concat(blocks));
}
