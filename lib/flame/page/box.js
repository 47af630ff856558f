import { functionKey } from "./tree.js";

/** @typedef {import("./tree.js").CallTree} CallTree */
/** @typedef {import("./tree.js").Amounts} Amounts */
/** @typedef {(frame: number, node: number, source: number) => void} Emit */
/**
 * Which way a graph grows. `step` emits what comes after a node; a source is the index of the amounts carried along.
 * @typedef {{tree: CallTree, amounts: Amounts, step: (node: number, source: number, emit: Emit) => void}} Walk
 */

/** One rectangle of a flame graph. Its children are worked out when first needed, so only what is seen costs time. */
export class Box {
  value = 0;
  waiting = 0;
  idle = 0;
  before = 0;
  /** @type {number[]} node, source, node, source... */
  #members = [];
  /** @type {Box[] | null} */
  #children = null;

  /**
   * @param {Walk} walk
   * @param {number} frameId
   * @param {Box | null} parent
   */
  constructor(walk, frameId, parent) {
    this.walk = walk;
    this.frameId = frameId;
    this.frame = walk.tree.frames[frameId];
    this.parent = parent;
  }

  /** A comparison is as wide as both sides together, so that code that went away is still there to see. */
  get weight() {
    return this.value + this.before;
  }

  /**
   * @param {number} node
   * @param {number} source
   */
  add(node, source) {
    this.#members.push(node, source);
    this.value += this.walk.amounts.value[source];
    this.waiting += this.walk.amounts.waiting[source];
    this.idle += this.walk.amounts.idle[source];
    this.before += this.walk.amounts.before[source];
  }

  /** Heaviest first. */
  children() {
    if (this.#children) return this.#children;
    /** @type {Map<number, Box>} */
    const byFrame = new Map();
    /** @type {Emit} */
    const emit = (frame, node, source) => {
      let child = byFrame.get(frame);
      if (!child) byFrame.set(frame, (child = new Box(this.walk, frame, this)));
      child.add(node, source);
    };
    for (let at = 0; at < this.#members.length; at += 2) this.walk.step(this.#members[at], this.#members[at + 1], emit);
    this.#children = [...byFrame.values()].sort((a, b) => b.weight - a.weight || a.frameId - b.frameId);
    return this.#children;
  }

  /** Whether its members are stacks, as in the inverted graph, and not nodes. */
  get isOfStacks() {
    return this.walk.amounts === this.walk.tree.ofStack;
  }

  /**
   * Tells the stacks that pass through it.
   * @returns {(stack: number) => boolean}
   */
  holds() {
    const { tree } = this.walk;
    const held = new Uint8Array(this.isOfStacks ? tree.leafNode.length : tree.size);
    for (let at = 1; at < this.#members.length; at += 2) {
      const source = this.#members[at];
      held.fill(1, source, this.isOfStacks ? source + 1 : tree.end[source]);
    }
    return (stack) => held[this.isOfStacks ? stack : tree.leafNode[stack]] === 1;
  }

  /** From the root to this box. */
  lineage() {
    const boxes = [];
    for (let box = /** @type {Box | null} */ (this); box; box = box.parent) boxes.push(box);
    return boxes.reverse();
  }

  /** Names this box in a URL, in a way that still finds it when the profile is fetched again. */
  path() {
    return this.lineage().slice(1).map(pathStep).join(".");
  }

  /**
   * Follows a path for as far as it exists.
   * @param {string} path
   */
  find(path) {
    /** @type {Box} */
    let box = this;
    for (const step of path.split(".")) {
      const child = box.children().find((candidate) => pathStep(candidate) === step);
      if (!child) break;
      box = child;
    }
    return box;
  }
}

/**
 * FNV-1a.
 * @param {string} text
 */
export function hashOf(text) {
  let hash = 0x811c9dc5;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  return hash >>> 0;
}

/** @param {Box} box */
function pathStep(box) {
  return hashOf(functionKey(box.frame) + (box.frame.inlined ? "i" : "")).toString(36);
}

/**
 * What the nodes call, merged. For node 0 that is the ordinary flame graph.
 * @param {CallTree} tree
 * @param {number[]} nodes at least one, all of one function
 */
export function calleesOf(tree, nodes) {
  /** @type {Walk["step"]} */
  const step = (node, _source, emit) => {
    for (let child = node + 1; child < tree.end[node]; child = tree.end[child]) emit(tree.frame[child], child, child);
  };
  const root = new Box({ tree, amounts: tree.total, step }, tree.frame[nodes[0]], null);
  for (const node of nodes) root.add(node, node);
  return root;
}

/**
 * What calls the nodes, merged.
 * @param {CallTree} tree
 * @param {number[]} nodes at least one, all of one function
 */
export function callersOf(tree, nodes) {
  /** @type {Walk["step"]} */
  const step = (node, source, emit) => {
    const caller = tree.parent[node];
    if (caller !== 0) emit(tree.frame[caller], caller, source);
  };
  const root = new Box({ tree, amounts: tree.total, step }, tree.frame[nodes[0]], null);
  for (const node of nodes) root.add(node, node);
  return root;
}

/**
 * Every stack, innermost function first.
 * @param {CallTree} tree
 */
export function invertedOf(tree) {
  // The root's members are negated, to tell them from nodes that are already drawn.
  /** @type {Walk["step"]} */
  const step = (node, source, emit) => {
    const next = node < 0 ? -node : tree.parent[node];
    if (next !== 0) emit(tree.functionOf[tree.frame[next]], next, source);
  };
  const root = new Box({ tree, amounts: tree.ofStack, step }, tree.frame[0], null);
  tree.selfNode.forEach((node, stack) => root.add(-node, stack));
  return root;
}
