// The elf runs, strikes and changes weapons. Its graph, examples/elven.graph.xml, picks and blends the clips.

import { MathUtils, Quaternion, Vector3 } from 'three';
import { Actor } from 'kitbake-three';
import { draw, scene } from './stage.js';

const WALK_SPEED = 1; // Metres a second, as in the graph.
const RUN_SPEED = 4;
const TURN_SPEED = 12; // Radians a second.
const UP = new Vector3(0, 1, 0);
// Each has the slot for every weapon that it uses.
const LOADOUTS = [
  { name: 'sword and shield', slots: { sword: 'hand_r', shield: 'hand_l' } },
  { name: 'sword', slots: { sword: 'hand_r' } },
  { name: 'shield', slots: { sword: 'back', shield: 'hand_l' } },
];

const elven = await Actor.load('elven/elven.kit.json');
elven.object.traverse((node) => (node.castShadow = true));
scene.add(elven.object);
elven.equip('tunic');
elven.equip('cape');
elven.useGraph('elven');

let loadout = -1;
function changeWeapons() {
  loadout = (loadout + 1) % LOADOUTS.length;
  elven.unequip('sword');
  elven.unequip('shield');
  for (const [item, slot] of Object.entries(LOADOUTS[loadout].slots)) elven.equip(item, slot);
}
changeWeapons();

const held = new Set();
addEventListener('keydown', ({ code, repeat }) => {
  held.add(code);
  if (code === 'Space') elven.trigger('strike');
  if (code === 'KeyE' && !repeat) changeWeapons();
});
addEventListener('keyup', ({ code }) => held.delete(code));
addEventListener('blur', () => held.clear());
const pressed = (...codes) => Number(codes.some((code) => held.has(code)));

function steer(seconds) {
  const x = pressed('KeyD', 'ArrowRight') - pressed('KeyA', 'ArrowLeft');
  const z = pressed('KeyS', 'ArrowDown') - pressed('KeyW', 'ArrowUp');
  elven.trigger(x || z ? 'forward' : 'stop');
  if (!x && !z) return;
  const speed = pressed('ShiftLeft', 'ShiftRight') ? WALK_SPEED : RUN_SPEED;
  elven.parameters.speed = MathUtils.damp(elven.parameters.speed, speed, 8, seconds);
  const heading = new Quaternion().setFromAxisAngle(UP, Math.atan2(x, z));
  elven.object.quaternion.rotateTowards(heading, TURN_SPEED * seconds);
  elven.object.translateZ(elven.parameters.speed * seconds);
}

let hits = 0;
let lastTime;
requestAnimationFrame(function frame(time) {
  const seconds = Math.min((time - (lastTime ?? time)) / 1000, 0.1); // A hidden tab gets no frames.
  lastTime = time;
  steer(seconds);
  hits += elven.update(seconds).filter(({ name }) => name === 'hit').length;
  document.querySelector('#status').textContent = `${elven.state} · ${LOADOUTS[loadout].name} · hits: ${hits}`;
  draw(elven.object);
  requestAnimationFrame(frame);
});
