// This knows the values of a glTF material that Kitbake animates, and where three.js keeps them.

/** @import { MeshStandardMaterial, Texture } from 'three' */

/** @typedef {(numbers: number[]) => void} Setter */

/** @type {Map<string, (material: MeshStandardMaterial, numbers: number[]) => unknown>} */
const FACTORS = new Map([
  ['/pbrMetallicRoughness/baseColorFactor', (material, rgba) => {
    material.color.fromArray(rgba);
    material.opacity = rgba[3];
  }],
  ['/pbrMetallicRoughness/metallicFactor', (material, numbers) => (material.metalness = numbers[0])],
  ['/pbrMetallicRoughness/roughnessFactor', (material, numbers) => (material.roughness = numbers[0])],
  ['/alphaCutoff', (material, numbers) => (material.alphaTest = numbers[0])],
  ['/emissiveFactor', (material, rgb) => material.emissive?.fromArray(rgb)],
  ['/extensions/KHR_materials_emissive_strength/emissiveStrength', (material, numbers) => {
    material.emissiveIntensity = numbers[0];
  }],
  ['/normalTexture/scale', ({ normalScale }, [scale]) => {
    // Y is turned round for a mesh without tangents. Dividing shows that even at a scale of 0.
    normalScale?.set(scale, Math.sign(1 / (normalScale.x * normalScale.y)) * scale);
  }],
]);

/** @type {Map<string, ('map' | 'metalnessMap' | 'roughnessMap' | 'emissiveMap' | 'normalMap')[]>} */
const MAPS = new Map([
  ['baseColorTexture', ['map']],
  ['metallicRoughnessTexture', ['metalnessMap', 'roughnessMap']],
  ['emissiveTexture', ['emissiveMap']],
  ['normalTexture', ['normalMap']],
]);
const TEXTURE_TRANSFORM = /(\w+)\/extensions\/KHR_texture_transform\/(offset|rotation|scale)$/;

/**
 * Returns the function that sets a pointer's value on one actor's copy of a material.
 *
 * A texture that the pointer leads into is copied too, and the copy shares its image.
 * @param {MeshStandardMaterial} copy
 * @param {MeshStandardMaterial} original
 * @param {string} pointer
 * @returns {Setter}
 */
export function setterOf(copy, original, pointer) {
  const setFactor = FACTORS.get(pointer);
  if (setFactor) return (numbers) => setFactor(copy, numbers);
  const [, textureName = '', property = ''] = pointer.match(TEXTURE_TRANSFORM) ?? [];
  const textures = (MAPS.get(textureName) ?? []).flatMap((map) => {
    if (copy[map] === original[map]) copy[map] = original[map]?.clone() ?? null;
    return copy[map] ?? [];
  });
  return (numbers) => {
    for (const texture of textures) transformTexture(texture, property, numbers);
  };
}

/**
 * Returns the textures that a copy of a material does not share with the original.
 * @param {MeshStandardMaterial} copy
 * @param {MeshStandardMaterial} original
 */
export function ownTextures(copy, original) {
  return [...MAPS.values()].flat().flatMap((map) => (copy[map] !== original[map] && copy[map]) || []);
}

/**
 * @param {Texture} texture
 * @param {string} property
 * @param {number[]} numbers
 */
function transformTexture(texture, property, numbers) {
  const { offset, repeat } = texture;
  if (property === 'rotation') texture.rotation = numbers[0];
  else (property === 'offset' ? offset : repeat).fromArray(numbers);
  // glTF scales first and then turns, while the matrix that three.js would make does the reverse.
  const cosine = Math.cos(texture.rotation);
  const sine = Math.sin(texture.rotation);
  texture.matrixAutoUpdate = false;
  texture.matrix.set(
    cosine * repeat.x, sine * repeat.y, offset.x,
    -sine * repeat.x, cosine * repeat.y, offset.y,
    0, 0, 1,
  );
}
