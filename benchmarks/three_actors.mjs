// This is the part of three_actors.py that runs under Node. It times the updates alone, without world matrices.
import { readFileSync } from 'node:fs';
import { AnimationMixer, Texture } from 'three';
import { GLTFLoader } from 'three/addons/loaders/GLTFLoader.js';
import { clone } from 'three/addons/utils/SkeletonUtils.js';
import { Actor } from 'kitbake-three';

const STEP = 1 / 60;
const FRAMES_A_ROUND = 60;
const ROUNDS = 15;
const WEIGHT = 0.6;
const FADE_SECONDS = 0.25;

const { url, clips, count } = JSON.parse(readFileSync(0, 'utf8'));
globalThis.fetch = async (file) => new Response(readFileSync(new URL(file)));
const index = await (await fetch(url)).json();
const loader = new GLTFLoader().register(() => ({ name: 'EXT_texture_webp', loadTexture: async () => new Texture() }));
const load = async (file) => {
  return loader.parseAsync(await (await fetch(new URL(encodeURIComponent(file), url))).arrayBuffer(), '');
};
const { scene } = await load(index.model);
const animations = await Promise.all(clips.map(async (name) => (await load(index.clips[name].file)).animations[0]));
// The clips also have tracks for the items, which the bare mixer does not wear.
for (const each of animations) {
  each.tracks = each.tracks.filter(({ name }) => scene.getObjectByName(name.split('.')[0]));
}

const loop = { playMode: 'loop' };
const blendin = FADE_SECONDS * index.clips[clips[0]].fps;
const sway = (frame) => 0.5 + 0.4 * Math.sin(frame / 10);
const turnAt = (frame) => (frame % 30 ? -1 : (frame / 30) % 2); // The clip to fade to, or -1 for none.

function twoLayers(actor) {
  actor.playAction(clips[0], loop);
  actor.playAction(clips[1], { ...loop, layer: 1, blendMode: 'replace', weight: WEIGHT });
}

function twoActions(actions, weight = WEIGHT) {
  actions[0].setEffectiveWeight(1 - weight).play();
  actions[1].setEffectiveWeight(weight).play();
}

// Each side sets one actor up, and may return what a game does before each of its updates.
const CASES = {
  'One clip': {
    ours: (actor) => void actor.playAction(clips[0], loop),
    bare: (actions) => void actions[0].play(),
  },
  'Two layers': { ours: twoLayers, bare: twoActions },
  'A fade twice a second': {
    ours: (actor) => (frame) => {
      if (turnAt(frame) >= 0) actor.playAction(clips[turnAt(frame)], { ...loop, blendin });
    },
    bare: (actions) => (frame) => {
      const turn = turnAt(frame);
      if (turn >= 0) actions[turn].reset().crossFadeFrom(actions[1 - turn], FADE_SECONDS).play();
    },
  },
  'A graph, steered on each frame': {
    ours: (actor) => {
      actor.useGraph('blend');
      return (frame) => (actor.parameters.speed = sway(frame));
    },
    bare: (actions) => (frame) => twoActions(actions, sway(frame)),
  },
  'Two layers and all items, against none': {
    ours: (actor) => {
      twoLayers(actor);
      for (const item of Object.keys(actor.items)) actor.equip(item);
    },
    bare: twoActions,
  },
};

async function makeCrowds({ ours, bare }) {
  const crowds = { ours: [], bare: [] };
  for (let number = 0; number < count; number++) {
    const actor = await Actor.load(url);
    const mixer = new AnimationMixer(clone(scene));
    crowds.ours.push({ player: actor, steer: ours(actor) });
    crowds.bare.push({ player: mixer, steer: bare(animations.map((each) => mixer.clipAction(each))) });
    for (const player of [actor, mixer]) player.update(number * 0.013);
  }
  return crowds;
}

// The process's CPU time counts the threads that collect garbage too.
function millisecondsAFrame(crowd) {
  const started = process.cpuUsage();
  for (let frame = 0; frame < FRAMES_A_ROUND; frame++) {
    for (const { player, steer } of crowd) {
      steer?.(frame);
      player.update(STEP);
    }
  }
  const { user, system } = process.cpuUsage(started);
  return (user + system) / 1000 / FRAMES_A_ROUND;
}

const median = (numbers) => numbers.sort((a, b) => a - b)[numbers.length >> 1];
const results = [];
for (const [name, sides] of Object.entries(CASES)) {
  const { ours, bare } = await makeCrowds(sides);
  const rounds = Array.from({ length: ROUNDS }, () => [ours, bare].map(millisecondsAFrame));
  results.push({ name, ours: median(rounds.map(([time]) => time)), bare: median(rounds.map(([, time]) => time)) });
}
console.log(JSON.stringify(results));
