import { element, floatAt, part } from "./dom.js";
import { formatChange, formatShare, formatValue } from "./units.js";

/** @type {Record<FrameKind, string>} */
const KIND_WORDS = { task: "", user: "user", kernel: "kernel", jit: "JIT", script: "script", marker: "", waker: "waker" };
const POINTER_GAP = 14;

/**
 * @param {Spot} spot
 * @param {string} title
 * @param {string} remark
 * @param {string[][]} figures each a label, a value and a share
 */
export function showTooltip(spot, title, remark, figures) {
  const tooltip = part("tooltip");
  const rows = figures.map((cells) => element("tr", "", ...cells.map((cell) => element("td", "", cell))));
  tooltip.replaceChildren(element("b", "", title), element("div", "quiet", remark), element("table", "", ...rows));
  floatAt(tooltip, spot, POINTER_GAP);
}

export function hideTooltip() {
  part("tooltip").hidden = true;
}

/**
 * @param {Spot} spot
 * @param {import("./box.js").Box} box
 * @param {boolean} withSelf false where a box's children are its callers
 */
export function showBoxTooltip(spot, box, withSelf) {
  const { data, total } = box.walk.tree;
  /** @type {(label: string, value: number, whole?: number) => string[]} */
  const figure = (label, value, whole = total.value[0]) => [label, formatValue(value, data.unit), formatShare(value, whole)];

  const figures = [];
  if (data.baseline) {
    const change = box.value - box.before;
    const relative = box.before > 0 ? `${change > 0 ? "+" : ""}${formatShare(change, box.before)}` : "new";
    figures.push(figure("before", box.before, total.before[0]), figure("after", box.value));
    figures.push(["change", formatChange(change, data.unit), relative]);
  } else {
    figures.push(figure("total", box.value));
    const self = box.children().reduce((rest, child) => rest - child.value, box.value);
    if (box.waiting > 0) figures.push(figure("off-CPU", box.waiting));
    else if (withSelf) figures.push(figure("self", self));
    if (box.idle > 0) figures.push(figure("idle", box.idle));
  }
  const { name, kind, module, inlined } = box.frame;
  const remarks = new Set([KIND_WORDS[kind], module, inlined && "inlined"].filter(Boolean));
  showTooltip(spot, name, [...remarks].join(" · "), figures);
}
