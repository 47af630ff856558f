import { element } from "./dom.js";
import { Palette, swatch } from "./palette.js";
import { formatChange, formatCount, formatDuration, formatShare, formatValue } from "./units.js";

/** @typedef {import("./tree.js").FunctionRow} FunctionRow */
/** @typedef {import("./table.js").Column<FunctionRow>} FunctionColumn */
/** @typedef {ThreadData & {before?: ThreadData}} ThreadRow */
/** @typedef {import("./table.js").Column<ThreadRow>} ThreadColumn */

/** @type {[title: string, type: string, field: "cpu_ns" | "runnable_ns" | "blocked_ns"][]} */
export const THREAD_TIMES = [["Running", "cpu", "cpu_ns"], ["Runnable", "runnable", "runnable_ns"], ["Blocked", "blocked", "blocked_ns"]];

/**
 * @param {number} change
 * @param {string} unit
 */
function changeCell(change, unit) {
  return element("span", change > 0 ? "grew" : change < 0 ? "shrank" : "", formatChange(change, unit));
}

/**
 * A key to sort by. As in `top`, waiting for work counts last.
 * @param {number} time
 * @param {number} idle the part of it
 */
function idleLast(time, idle) {
  return time - idle * (1 - 1e-9);
}

/**
 * @param {number} time
 * @param {number} idle the part of it
 */
function idleMark(time, idle) {
  return idle > 0 ? [" ", element("small", "", idle > 0.995 * time ? "idle" : `${formatShare(idle, time)} idle`)] : [];
}

/**
 * @param {import("./tree.js").CallTree} tree
 * @returns {FunctionColumn[]}
 */
export function functionColumns(tree) {
  const { unit, baseline } = tree.data;
  const whole = tree.total.value[0];
  const palette = new Palette();

  /** @type {(title: string, of: (row: FunctionRow) => number, idle: (row: FunctionRow) => number) => FunctionColumn} */
  const share = (title, of, idle) => ({
    title,
    key: (row) => idleLast(of(row), idle(row)),
    cell: (row) => element("span", "", formatValue(of(row), unit), " ", element("small", "", formatShare(of(row), whole))),
    bar: (row) => of(row) / whole,
    style: "bar",
  });
  /** @type {(title: string, of: (row: FunctionRow) => number) => FunctionColumn} */
  const plain = (title, of) => ({ title, key: of, cell: (row) => formatValue(of(row), unit), style: "minor" });
  /** @type {(title: string, of: (row: FunctionRow) => number) => FunctionColumn} */
  const change = (title, of) => ({ title, key: (row) => Math.abs(of(row)), cell: (row) => changeCell(of(row), unit) });

  const figures = baseline
    ? [
        change("Self change", (row) => row.self - row.selfBefore),
        change("Total change", (row) => row.total - row.before),
        plain("Total before", (row) => row.before),
        plain("Total after", (row) => row.total),
      ]
    : [share("Self", (row) => row.self, (row) => row.selfIdle), share("Total", (row) => row.total, (row) => row.idle)];
  figures[0].sorts = true;
  const nameCell = (/** @type {FunctionRow} */ { frame, self, selfIdle }) => {
    const cell = swatch(tree.total.waiting[0] === whole ? palette.waiting(frame) : palette.of(frame.kind, frame.name), frame.name);
    cell.append(...idleMark(self, selfIdle));
    return cell;
  };
  return [
    { title: "Function", key: (row) => row.frame.name, cell: nameCell, style: "text name wide" },
    ...figures,
    { title: "Module", key: (row) => row.frame.module ?? "", style: "text quiet minor" },
  ];
}

/**
 * In a comparison, threads of one name are one row, since their ids change at a restart.
 * @param {PageData} data
 * @returns {ThreadRow[]}
 */
export function threadRows({ threads, threads_before, baseline, baseline_scale }) {
  if (!baseline) return threads;
  /** @type {Map<string, ThreadData & {before: ThreadData}>} */
  const rows = new Map();
  [...threads, ...threads_before].forEach((thread, place) => {
    const name = `${thread.process}\n${thread.thread}`;
    const none = { ...thread, pid: 0, tid: 0, cpu_ns: 0, runnable_ns: 0, blocked_ns: 0 };
    const row = rows.get(name) ?? { ...none, before: none };
    rows.set(name, row);
    const [side, scale] = place < threads.length ? [row, 1] : [row.before, baseline_scale];
    for (const [, , field] of THREAD_TIMES) side[field] += thread[field] * scale;
  });
  return [...rows.values()];
}

/**
 * @param {PageData} data
 * @param {string} type whose column sorts
 * @returns {ThreadColumn[]}
 */
export function threadColumns({ baseline, splits_threads, threads }, type) {
  /** @type {ThreadColumn[]} */
  const times = THREAD_TIMES.map(([title, own, field]) => {
    const sorts = own === ({ runnable: "runnable", blocked: "blocked", offcpu: "blocked" }[type] ?? "cpu");
    const idle = (/** @type {ThreadRow} */ row) => (own === "blocked" ? row.idle_ns : 0);
    const time = (/** @type {ThreadRow} */ row) => element("span", "", formatDuration(row[field]), ...idleMark(row[field], idle(row)));
    if (!baseline) return { title, sorts, key: (row) => idleLast(row[field], idle(row)), cell: time };
    const before = (/** @type {ThreadRow} */ row) => row.before?.[field] ?? 0;
    const cell = (/** @type {ThreadRow} */ row) => {
      const sides = element("small", "minor", `${formatDuration(before(row))} → ${formatDuration(row[field])}`);
      return element("div", "", changeCell(row[field] - before(row), "nanoseconds"), sides);
    };
    return { title, sorts, key: (row) => Math.abs(row[field] - before(row)), cell };
  });
  /** @type {(title: string, field: "switches" | "migrations" | "pid" | "tid", format: (count: number) => string) => ThreadColumn} */
  const count = (title, field, format) => ({ title, key: (row) => row[field], cell: (row) => format(row[field]), style: "minor" });
  const id = (/** @type {number} */ number) => String(number || "");
  /** @type {ThreadColumn} */
  const reason = { title: "Waits for", key: (row) => row.reason, style: "text quiet minor" };
  return [
    {
      title: "Thread",
      key: (row) => `${row.process} ${row.thread}`,
      cell: (row) => element("span", "", row.thread, " ", element("small", "", row.process === row.thread ? "" : row.process)),
      style: "text name wide",
    },
    ...times,
    ...(baseline || threads.every((row) => !row.reason) ? [] : [reason]),
    ...(baseline || splits_threads ? [] : [count("Switches", "switches", formatCount), count("Migrations", "migrations", formatCount)]),
    ...(baseline ? [] : [count("PID", "pid", id), count("TID", "tid", id)]),
  ];
}
