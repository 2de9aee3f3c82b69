// What the scripts of three_package.py have at hand. It changes no global, so they run in plain Node.
import { readFileSync } from 'node:fs';
import { Vector3 } from 'three';

export const { site, given } = JSON.parse(readFileSync(0, 'utf8'));

export function answer(result) {
  console.log(JSON.stringify(result));
}

export function meshesOf(object) {
  const meshes = [];
  object.traverseVisible((each) => each.isMesh && meshes.push(each));
  return meshes;
}

// The vertices that a renderer would draw, as the bytes of their numbers.
export function verticesOf(object) {
  const numbers = [];
  const point = new Vector3();
  object.updateMatrixWorld();
  for (const mesh of meshesOf(object)) {
    for (let vertex = 0; vertex < mesh.geometry.attributes.position.count; vertex++) {
      mesh.getVertexPosition(vertex, point).applyMatrix4(mesh.matrixWorld).toArray(numbers, numbers.length);
    }
  }
  return { vertices: Buffer.from(Float64Array.from(numbers).buffer).toString('base64') };
}

export async function errorOf(call) {
  try {
    await call();
  } catch ({ name, code, message }) {
    return `${name} ${code}: ${message}`;
  }
  return null;
}
