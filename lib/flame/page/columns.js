import { element } from "./dom.js";
import { Palette, swatch } from "./palette.js";
import { formatChange, formatCount, formatDuration, formatShare, formatValue } from "./units.js";

/** @typedef {import("./tree.js").FunctionRow} FunctionRow */
/** @typedef {import("./table.js").Column<FunctionRow>} FunctionColumn */
/** @typedef {import("./table.js").Column<ThreadData>} ThreadColumn */

/**
 * @param {import("./tree.js").CallTree} tree
 * @returns {FunctionColumn[]}
 */
export function functionColumns(tree) {
  const { unit, baseline } = tree.data;
  const whole = tree.total.value[0];
  const palette = new Palette();

  /** @type {(title: string, of: (row: FunctionRow) => number) => FunctionColumn} */
  const share = (title, of) => ({
    title,
    key: of,
    cell: (row) => element("span", "", formatValue(of(row), unit), " ", element("small", "", formatShare(of(row), whole))),
    bar: (row) => of(row) / whole,
    style: "bar",
  });
  /** @type {(title: string, of: (row: FunctionRow) => number) => FunctionColumn} */
  const plain = (title, of) => ({ title, key: of, cell: (row) => formatValue(of(row), unit) });
  /** @type {(title: string, of: (row: FunctionRow) => number) => FunctionColumn} */
  const change = (title, of) => ({
    title,
    key: (row) => Math.abs(of(row)),
    cell: (row) => element("span", of(row) > 0 ? "grew" : of(row) < 0 ? "shrank" : "", formatChange(of(row), unit)),
  });

  const figures = baseline
    ? [
        change("Self change", (row) => row.self - row.selfBefore),
        change("Total change", (row) => row.total - row.before),
        plain("Total before", (row) => row.before),
        plain("Total after", (row) => row.total),
      ]
    : [share("Self", (row) => row.self), share("Total", (row) => row.total)];
  const colour = (/** @type {FrameData} */ frame) =>
    tree.total.waiting[0] === whole ? palette.waiting(frame) : palette.of(frame.kind, frame.name);
  return [
    ...figures,
    { title: "Function", key: (row) => row.frame.name, cell: (row) => swatch(colour(row.frame), row.frame.name), style: "text wide" },
    { title: "Module", key: (row) => row.frame.module ?? "", style: "text quiet" },
  ];
}

/** @type {ThreadColumn[]} */
export const THREAD_COLUMNS = [
  { title: "Running", key: (row) => row.cpu_ns, cell: (row) => formatDuration(row.cpu_ns) },
  { title: "Runnable", key: (row) => row.runnable_ns, cell: (row) => formatDuration(row.runnable_ns) },
  { title: "Blocked", key: (row) => row.blocked_ns, cell: (row) => formatDuration(row.blocked_ns) },
  { title: "Switches", key: (row) => row.switches, cell: (row) => formatCount(row.switches) },
  { title: "Migrations", key: (row) => row.migrations, cell: (row) => formatCount(row.migrations) },
  { title: "PID", key: (row) => row.pid, cell: (row) => String(row.pid || "") },
  { title: "TID", key: (row) => row.tid, cell: (row) => String(row.tid || "") },
  { title: "Waits for", key: (row) => row.reason, style: "text quiet" },
  { title: "Process", key: (row) => row.process, style: "text" },
  { title: "Thread", key: (row) => row.thread, style: "text wide" },
];
