import { formatShare, formatValue } from "./units.js";

/** @typedef {import("./box.js").Box} Box */

const MOST_MATCHES = 200;

/**
 * Tells which of the texts match, ignoring case. C++ names are full of a pattern's special characters, so the query is
 * plain text if any of them contains it, and a regular expression otherwise.
 * @param {string} query
 * @param {string[]} texts
 */
export function matchTexts(query, texts) {
  const lowered = query.toLowerCase();
  const plain = texts.map((text) => text.toLowerCase().includes(lowered));
  if (plain.includes(true)) return plain;
  try {
    const pattern = new RegExp(query, "i");
    return texts.map((text) => pattern.test(text));
  } catch {
    return plain; // not a pattern, or not one yet
  }
}

/**
 * The share of the whole profile that is in stacks with a match.
 * @param {import("./tree.js").CallTree} tree
 * @param {boolean[]} matches
 */
export function matchedWords(tree, matches) {
  const nodes = tree.outermost((frame) => matches[frame]);
  if (nodes.length === 0) return "no match";
  const words = (/** @type {Float64Array} */ totals) => {
    const sum = nodes.reduce((soFar, node) => soFar + totals[node], 0);
    return `${formatShare(sum, totals[0])} of all, ${formatValue(sum, tree.data.unit)}`;
  };
  return tree.data.baseline ? `${words(tree.total.before)} → ${words(tree.total.value)}` : words(tree.total.value);
}

/**
 * The heaviest boxes that match and have no match above them, however narrow. Only the ways to them are worked out.
 * @param {Box} root of the flame graph or the inverted one
 * @param {boolean[]} matches
 */
export function matchingBoxes(root, matches) {
  const { tree, amounts } = root.walk;
  /** @type {(node: number) => number[]} innermost first */
  const framesUpFrom = (node) => {
    const frames = [];
    for (; node !== 0; node = tree.parent[node]) frames.push(tree.frame[node]);
    return frames;
  };
  const hasMatch = new Uint8Array(tree.size);
  for (let node = 1; root.isOfStacks && node < tree.size; node++) hasMatch[node] = hasMatch[tree.parent[node]] || Number(matches[tree.frame[node]]);
  const sources = root.isOfStacks ? [...tree.selfNode.keys()].filter((stack) => hasMatch[tree.selfNode[stack]]) : tree.outermost((frame) => matches[frame]);
  sources.sort((a, b) => amounts.value[b] + amounts.before[b] - amounts.value[a] - amounts.before[a]);

  /** @type {Set<Box>} */
  const boxes = new Set();
  for (const source of sources) {
    if (boxes.size === MOST_MATCHES) break;
    const path = root.isOfStacks ? framesUpFrom(tree.selfNode[source]).map((frame) => tree.functionOf[frame]) : framesUpFrom(source).reverse();
    let box = root;
    for (let depth = 0; !matches[box.frameId] && depth < path.length; depth++) {
      box = box.children().find((child) => child.frameId === path[depth]) ?? box;
    }
    boxes.add(box);
  }
  return { boxes: [...boxes].sort((a, b) => b.weight - a.weight), complete: boxes.size < MOST_MATCHES };
}
