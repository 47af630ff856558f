import { button, element, part, patch } from "./dom.js";
import { matchTexts } from "./search.js";
import { SortedTable } from "./table.js";
import { formatDate, formatMoment, formatZone, inThisZone, rangeFields } from "./times.js";
import { formatDuration } from "./units.js";

/** @param {StallRow} stall */
export function stallKey({ start_ms, waiter }) {
  return `${Math.floor(start_ms)}-${waiter.tid}`;
}

/** @param {StallRow} stall */
export function stallLength({ length_ns, at_least }) {
  return (at_least ? "≥ " : "") + formatDuration(length_ns);
}

/** @param {ThreadAt} who */
function threadWords({ pid, tid, process, thread }) {
  if (pid === tid) return process;
  // A thread that nobody named has its program's name.
  return `${process.startsWith(thread) ? `thread ${tid}` : thread} of ${process}`;
}

/** @param {StallRow} stall */
export function stallWords({ waiter, type, reason }) {
  return `${threadWords(waiter).replace(/^thread /, "Thread ")} was ${type} (${reason})${waiter.function ? ` in ${waiter.function}` : ""}.`;
}

/** @param {ThreadAt | null} who */
function placeCell(who) {
  return who ? element("div", "", who.function, element("small", "", threadWords(who))) : "";
}

/**
 * Innermost first, from the function that matters. What that calls is in the tooltip.
 * @param {string} title
 * @param {ThreadAt | null} who
 */
function stackList(title, who) {
  if (!who?.stack.length) return [];
  const own = who.stack.lastIndexOf(who.function);
  const names = (own < 0 ? who.stack : who.stack.slice(0, own + 1)).map((name, depth) => element("li", depth === own ? "own" : "", name));
  if (own >= 0) names[own].title = who.stack.slice(own).join("\n");
  return [element("h3", "", `${title}: ${threadWords(who)}, pid ${who.pid}`), element("ol", "", ...names.reverse())];
}

/** The list of long waits, beside the one that is open. */
export class Stalls {
  /** @type {SortedTable<StallRow>} */
  #table = new SortedTable(part("stalls"), stallKey);

  /** @param {import("./address.js").Address} address */
  constructor(address) {
    this.address = address;
    this.#table.onPick = (stall) => address.set({ stall: stallKey(stall) }, "replaceState");
  }

  /**
   * @param {StallRow[]} rows
   * @param {StallRow} open
   */
  show(rows, open) {
    const texts = rows.map((row) => `${stallWords(row)} ${row.cause.join(" ")}`);
    const matches = matchTexts(this.address.get("search"), texts);
    const date = (/** @type {StallRow} */ row) => (formatDate(row.start_ms) === formatDate(Date.now()) ? "" : formatDate(row.start_ms));
    this.#table.show(
      [
        { title: "Began", key: (row) => row.start_ms, cell: (row) => element("div", "", formatMoment(row.start_ms), element("small", "", date(row))), style: "text" },
        { title: "Length", key: (row) => row.length_ns, cell: stallLength, sorts: true },
        { title: "For", key: (row) => row.reason, style: "text quiet minor" },
        { title: "Waited", key: (row) => row.waiter.function, cell: (row) => placeCell(row.waiter), style: "text name" },
        { title: "Behind", key: (row) => row.culprit?.function ?? "", cell: (row) => placeCell(row.culprit), style: "text name minor" },
      ],
      rows.filter((_, place) => matches[place]),
      stallKey(open),
    );

    const length = open.length_ns / 1e6;
    const around = rangeFields("", open.start_ms - length / 2, open.start_ms + 1.5 * length);
    const steps = element("div", "row");
    steps.append(
      button("", "Tracks around it", () => this.address.set({ ...around, view: "tracks" })),
      button("", "Flame graph of then", () => this.address.set({ ...around, view: "flame", type: "wall", threads: "1", zoom: "" })),
    );
    patch(part("stall"), [
      element("h2", "", `${stallLength(open)} at ${formatMoment(open.start_ms)} ${formatZone(open.start_ms)}`),
      element("p", "", stallWords(open)),
      ...open.cause.map((line) => element("p", "", `${inThisZone(line[0].toUpperCase() + line.slice(1))}.`)),
      steps,
      ...stackList("Meanwhile", open.culprit),
      ...stackList("Waiting", open.waiter),
    ]);
  }
}
