import { AnimationClip, AnimationMixer, Group, LoopOnce, PropertyBinding } from 'three';
import { GLTFLoader } from 'three/addons/loaders/GLTFLoader.js';

export async function loadActor(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`${url}: ${response.status}`);
  const index = await response.json();
  const loader = new GLTFLoader(), files = new Map(), object = new Group();
  let mixer, shown = [];

  function load(file) {
    if (!files.has(file)) files.set(file, loader.loadAsync(new URL(encodeURIComponent(file), response.url).href));
    return files.get(file);
  }

  async function bones(modelFile, clipFile) {
    const [{ scene }, { animations: [clip] }] = await Promise.all([load(modelFile), load(clipFile)]);
    // The clip also has the shape keys of meshes that are in other files.
    const tracks = clip.tracks.filter((track) => {
      const { nodeName, propertyName } = PropertyBinding.parseTrackName(track.name);
      return scene.getObjectByName(nodeName)?.[propertyName];
    });
    return { scene, clip: new AnimationClip(clip.name, clip.duration, tracks) };
  }

  // Mesh frames show in place of the model, with its materials.
  async function frames(modelFile, clipFile) {
    const [model, { scene, animations: [clip] }] = await Promise.all([load(modelFile), load(clipFile)]);
    const materials = new Map();
    model.scene.traverse(({ material }) => material && materials.set(material.name, material));
    scene.traverse((node) => node.material &&= materials.get(node.material.name) ?? node.material);
    return { scene, clip };
  }

  async function wear(item, clipName) {
    if (item.kind === 'rigid') return { scene: (await load(item.file)).scene, slot: index.slots[item.slot].node };
    if (item.clips?.[clipName]) return frames(item.file, item.clips[clipName]);
    return bones(item.file, index.clips[clipName].file);
  }

  async function play(clipName, itemNames = []) {
    const { file, mode, loop } = index.clips[clipName];
    const items = itemNames.map((name) => index.items[name]).filter(({ bound }) => !bound || bound.includes(clipName));
    const body = (mode === 'frames' ? frames : bones)(index.model, file);
    const parts = await Promise.all([body, ...items.map((item) => wear(item, clipName))]);
    for (const { scene } of shown) scene.removeFromParent();
    shown = parts;
    mixer = new AnimationMixer(object);    // One mixer keeps all parts in step.
    for (const { scene, clip, slot } of parts) {
      (slot ? parts[0].scene.getObjectByName(PropertyBinding.sanitizeNodeName(slot)) : object).add(scene);
      if (!clip) continue;
      const action = mixer.clipAction(clip, scene).play();
      if (!loop) action.setLoop(LoopOnce).clampWhenFinished = true;
    }
  }

  return { index, object, play, update: (seconds) => mixer?.update(seconds) };
}
