// These are the parts of an index and of a compiled graph that the package reads. See docs/format.md.

import type { ClipEntry, ItemEntry } from '../../index.js';

export interface Index {
  name: string;
  model: string;
  tree?: string;
  clips?: Record<string, ClipEntry>;
  slots?: Record<string, { node: string }>;
  items?: Record<string, ItemEntry>;
  joints?: Record<string, string>;
  added_nodes?: Record<string, string>;
  correctives?: Record<string, string[]>;
  graphs?: Record<string, string>;
}

export interface Graph {
  initial_state: string;
  parameters: Record<string, number>;
  states: Record<string, StateContent>;
  transitions: Record<string, Transition[]>;
}

/** Null keeps the previous state. */
export type StateContent = TreeNode | Split | null;

export interface Split {
  type: 'splitBody';
  root_bone: string;
  lower: StateContent;
  upper: StateContent;
}

export type TreeNode = ClipNode | BlendNode;

export interface ClipNode {
  type: 'clip';
  clip: string;
  loop: boolean | null;
  speed: number;
}

/** A weight is a number, or a parameter's name. */
export type BlendNode = { sync: boolean; inputs: TreeNode[] } & (
  | { type: 'lerp'; weight: number | string }
  | { type: 'additive'; weight: number | string; reference: string | null }
  | { type: 'masked'; weight: number | string; root_bone: string }
  | { type: 'blend1D'; parameter: string; points: number[] }
  | { type: 'blend2D'; x: string; y: string; points: [number, number][] }
);

export interface Transition {
  to_state: string;
  blend_time: number;
  action: string | null;
  conditions: { parameter: string; comparison: 'above' | 'atLeast' | 'below' | 'atMost' | 'equals'; value: number }[];
  default: boolean;
  after: number | null;
}
