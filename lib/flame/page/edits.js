import { functionKey } from "./tree.js";

/** The fields of the address that edit stacks, with their words in the menu and on a chip. Each names functions. */
export const EDITS = {
  root: ["Focus on this function", "Focus"],
  merge: ["Hide it, and give its time to its callers", "Hidden"],
  hide: ["Hide the stacks that contain it", "Without"],
  fold: ["Collapse its recursion", "Collapsed"],
};

/**
 * @param {PageData} data
 * @param {(field: keyof EDITS) => string[]} functionsOf
 * @param {(stack: number) => boolean} keeps
 * @returns {PageData}
 */
export function editStacks(data, functionsOf, keeps = () => true) {
  const keys = data.frames.map(functionKey);
  const among = (/** @type {string[]} */ wanted) => keys.map((key) => wanted.includes(key));
  const [merged, hidden] = [among(functionsOf("merge")), among(functionsOf("hide"))];
  const roots = functionsOf("root").map((key) => among([key]));
  const folds = functionsOf("fold").map((key) => among([key]));

  /** @type {number[]} */
  const stacks = [];
  /** @type {number[]} */
  const path = [];
  /** @type {number[]} */
  let previous = [];
  for (let at = 0, stack = 0; at < data.stacks.length; stack++) {
    path.length = data.stacks[at++];
    for (let count = data.stacks[at++]; count > 0; count--) path.push(data.stacks[at++]);
    const [selfDepth, ...amounts] = data.stacks.slice(at, (at += 5));
    if (!keeps(stack) || path.some((frame) => hidden[frame])) continue;

    let kept = path.map((_, depth) => depth);
    for (const root of roots) {
      const first = kept.findIndex((depth) => root[path[depth]]);
      kept = first < 0 ? [] : kept.slice(first);
    }
    for (const fold of folds) {
      const calls = kept.filter((depth) => fold[path[depth]]);
      if (calls.length > 1) kept = kept.filter((depth) => depth <= calls[0] || depth > calls[calls.length - 1]);
    }
    if (kept.length === 0) continue;
    const unmerged = kept.filter((depth) => !merged[path[depth]]);
    kept = unmerged.length > 0 ? unmerged : kept.slice(0, 1);

    const frames = kept.map((depth) => path[depth]);
    let shared = 0;
    while (shared < frames.length && frames[shared] === previous[shared]) shared++;
    stacks.push(shared, frames.length - shared);
    for (let depth = shared; depth < frames.length; depth++) stacks.push(frames[depth]);
    stacks.push(Math.max(1, kept.filter((depth) => depth < selfDepth).length), ...amounts);
    previous = frames;
  }
  return { ...data, stacks };
}
