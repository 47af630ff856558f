/** An amount for each node or stack: in all, off the CPU, waiting for work, and in the baseline. */
export class Amounts {
  /** @param {number} size */
  constructor(size) {
    this.value = new Float64Array(size);
    this.waiting = new Float64Array(size);
    this.idle = new Float64Array(size);
    this.before = new Float64Array(size);
  }
}

/** @typedef {{id: number, frame: FrameData, self: number, total: number, selfIdle: number, idle: number, selfBefore: number, before: number}} FunctionRow */

/** Every stack, as a tree in flat arrays. Nodes are in preorder, and node 0 is the root. */
export class CallTree {
  /** @param {PageData} data */
  constructor(data) {
    const stacks = data.stacks;
    let size = 1;
    let stackCount = 0;
    for (let at = 0; at < stacks.length; at += stacks[at + 1] + 7, stackCount++) size += stacks[at + 1];

    this.data = data;
    this.size = size;
    /** @type {FrameData[]} */
    this.frames = [...data.frames, { name: "all", kind: "task" }];
    this.functionOf = functionIds(this.frames);
    this.frame = new Int32Array(size).fill(data.frames.length);
    this.parent = new Int32Array(size);
    /** The first node after each one's subtree. */
    this.end = new Int32Array(size);
    this.total = new Amounts(size);
    this.ofStack = new Amounts(stackCount);
    /** The node whose self time each stack is. For a wait that is the function that asked for it, not the leaf. */
    this.selfNode = new Int32Array(stackCount);
    this.leafNode = new Int32Array(stackCount);
    this.#read(stacks);
    this.#sum();
  }

  /** @param {number[]} stacks */
  #read(stacks) {
    const path = [0];
    for (let at = 0, next = 1, stack = 0; at < stacks.length; stack++) {
      let depth = stacks[at++];
      for (let count = stacks[at++]; count > 0; count--, next++) {
        this.frame[next] = stacks[at++];
        this.parent[next] = path[depth];
        path[++depth] = next;
      }
      this.leafNode[stack] = path[depth];
      this.selfNode[stack] = path[stacks[at++]];
      this.total.value[path[depth]] += this.ofStack.value[stack] = stacks[at++];
      this.total.waiting[path[depth]] += this.ofStack.waiting[stack] = stacks[at++];
      this.total.idle[path[depth]] += this.ofStack.idle[stack] = stacks[at++];
      this.total.before[path[depth]] += this.ofStack.before[stack] = stacks[at++] * this.data.baseline_scale;
    }
  }

  #sum() {
    for (const total of [this.total.value, this.total.waiting, this.total.idle, this.total.before]) {
      for (let node = this.size - 1; node > 0; node--) total[this.parent[node]] += total[node];
    }
    for (let node = this.size - 1; node >= 0; node--) {
      this.end[node] ||= node + 1;
      this.end[this.parent[node]] ||= this.end[node];
    }
  }

  /**
   * The nodes that match and have no match above them, so that no stack counts twice.
   * @param {(frame: number) => boolean} matches
   */
  outermost(matches) {
    const nodes = [];
    for (let node = 1; node < this.size; ) {
      const found = matches(this.frame[node]);
      if (found) nodes.push(node);
      node = found ? this.end[node] : node + 1;
    }
    return nodes;
  }

  /** Self and total by function. A recursive function's total counts each stack once. */
  functions() {
    /** @type {FunctionRow[]} */
    const rows = this.frames.map((frame, id) => ({ id, frame, self: 0, total: 0, selfIdle: 0, idle: 0, selfBefore: 0, before: 0 }));
    const countedUpTo = new Int32Array(rows.length);
    for (let node = 1; node < this.size; node++) {
      const row = rows[this.functionOf[this.frame[node]]];
      if (node < countedUpTo[row.id]) continue;
      countedUpTo[row.id] = this.end[node];
      row.total += this.total.value[node];
      row.idle += this.total.idle[node];
      row.before += this.total.before[node];
    }
    this.selfNode.forEach((node, stack) => {
      const row = rows[this.functionOf[this.frame[node]]];
      row.self += this.ofStack.value[stack];
      row.selfIdle += this.ofStack.idle[stack];
      row.selfBefore += this.ofStack.before[stack];
    });
    const listed = (/** @type {FunctionRow} */ row) => row.self !== 0 || !["task", "waker"].includes(row.frame.kind);
    return rows.filter((row) => (row.total !== 0 || row.before !== 0) && listed(row));
  }
}

/**
 * Names a function, whether it was inlined or not.
 * @param {FrameData} frame
 */
export function functionKey(frame) {
  return `${frame.kind}:${frame.name}`;
}

/**
 * For each frame, the first that is of the same function.
 * @param {FrameData[]} frames
 */
function functionIds(frames) {
  /** @type {Map<string, number>} */
  const first = new Map();
  return frames.map((frame, index) => {
    const key = functionKey(frame);
    if (!first.has(key)) first.set(key, index);
    return first.get(key) ?? index;
  });
}
