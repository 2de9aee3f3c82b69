// This is the ground, the light and the camera. Nothing in it is Kitbake's.

import * as THREE from 'three';

const SKY = 0x2f3640;
const CAMERA_OFFSET = new THREE.Vector3(0, 1.8, 4);
const SUN_OFFSET = new THREE.Vector3(-2, 4, 3);

const renderer = new THREE.WebGLRenderer({ canvas: document.querySelector('canvas'), antialias: true });
renderer.shadowMap.enabled = true;
const camera = new THREE.PerspectiveCamera(36);

const sun = new THREE.DirectionalLight(0xffffff, 2.2);
sun.castShadow = true;
Object.assign(sun.shadow.camera, { left: -2, right: 2, top: 2, bottom: -2 });

const pixels = [255, 205, 205, 255].flatMap((grey) => [grey, grey, grey, 255]);
const squares = new THREE.DataTexture(Uint8Array.from(pixels), 2, 2);
squares.wrapS = squares.wrapT = THREE.RepeatWrapping;
squares.repeat.set(30, 30);
squares.needsUpdate = true;
const ground = new THREE.Mesh(
  new THREE.PlaneGeometry(60, 60).rotateX(-Math.PI / 2),
  new THREE.MeshLambertMaterial({ color: 0x4c5764, map: squares }),
);
ground.receiveShadow = true;

export const scene = new THREE.Scene().add(ground, sun, new THREE.AmbientLight(0xffffff, 1.7));
scene.background = new THREE.Color(SKY);
scene.fog = new THREE.Fog(SKY, 5, 14);

/** Draws the scene, with the camera and the sun following an object. */
export function draw(followed) {
  const { x, z } = followed.position;
  ground.position.set(x - (x % 2), 0, z - (z % 2)); // It follows in steps of its pattern, so it has no edge to reach.
  sun.position.copy(followed.position).add(SUN_OFFSET);
  sun.target = followed;
  camera.position.copy(followed.position).add(CAMERA_OFFSET);
  camera.lookAt(x, 1, z);
  renderer.render(scene, camera);
}

function fitWindow() {
  renderer.setPixelRatio(devicePixelRatio);
  renderer.setSize(innerWidth, innerHeight);
  camera.aspect = innerWidth / innerHeight;
  camera.updateProjectionMatrix();
}

fitWindow();
addEventListener('resize', fitWindow);
