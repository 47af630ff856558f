import { calleesOf, callersOf, invertedOf } from "./box.js";
import { THREAD_COLUMNS, functionColumns } from "./columns.js";
import { byId } from "./dom.js";
import { FlameGraph } from "./flame.js";
import { Palette } from "./palette.js";
import { matchTexts } from "./search.js";
import { summaryOf } from "./summary.js";
import { SortedTable } from "./table.js";
import { CallTree, functionKey } from "./tree.js";
import { formatShare, formatValue } from "./units.js";

/** @typedef {import("./box.js").Box} Box */
/** @typedef {import("./tree.js").FunctionRow} FunctionRow */

const VIEWS = ["flame", "inverted", "table", "threads"];

/** Shows one profile in the way that the address asks for. */
export class Viewer {
  /** @type {(thread: ThreadData) => void} */
  onPickThread = () => {};
  /** @type {CallTree | null} */
  #tree = null;
  /** @type {{flame?: Box, inverted?: Box, functions?: FunctionRow[]}} worked out on first use */
  #derived = {};
  #search = byId("search", HTMLInputElement);
  #graph = new FlameGraph(byId("graph", HTMLElement), (box) => this.address.set({ zoom: box.path() }));
  #callers = new FlameGraph(byId("callers", HTMLElement), (box) => this.#pickFunction(box.frame));
  #callees = new FlameGraph(byId("callees", HTMLElement), (box) => this.#pickFunction(box.frame));
  /** @type {SortedTable<FunctionRow>} */
  #functions = new SortedTable(byId("functions", HTMLElement), (row) => this.#pickFunction(row.frame));
  /** @type {SortedTable<ThreadData>} */
  #threads = new SortedTable(byId("threads", HTMLElement), (thread) => this.onPickThread(thread));

  /** @param {import("./address.js").Address} address */
  constructor(address) {
    this.address = address;
    address.onChange(() => this.render());
    for (const view of VIEWS) byId(`tab-${view}`, HTMLElement).addEventListener("click", () => this.#open(view));
    this.#search.addEventListener("input", () => address.set({ search: this.#search.value }, "replaceState"));
    byId("reset", HTMLElement).addEventListener("click", () => address.set({ zoom: "" }));
    addEventListener("keydown", (event) => this.#onKey(event));
  }

  /** @param {PageData} data */
  load(data) {
    this.#tree = new CallTree(data);
    this.#derived = {};
    document.title = `${data.title} · profd`;
    byId("title", HTMLElement).textContent = data.title;
    byId("summary", HTMLElement).textContent = summaryOf(this.#tree);
    byId("notes", HTMLElement).textContent = data.notes.join(" ");
    this.render();
  }

  clear() {
    this.#tree = null;
    for (const id of ["title", "summary", "notes", "matched", "legend"]) byId(id, HTMLElement).textContent = "";
    byId("views", HTMLElement).dataset.showing = "";
  }

  render() {
    const tree = this.#tree;
    if (!tree) return;
    const view = VIEWS.find((name) => name === this.address.get("view")) ?? "flame";
    const query = this.address.get("search");
    const matches = query ? matchTexts(query, tree.data.frames.map((frame) => frame.name)) : null;
    const empty = view !== "threads" && tree.total.value[0] + tree.total.before[0] === 0;

    for (const name of VIEWS) byId(`tab-${name}`, HTMLElement).ariaPressed = String(name === view);
    byId("views", HTMLElement).dataset.showing = empty ? "nothing" : view;
    byId("legend", HTMLElement).replaceChildren(...new Palette().legend(tree));
    byId("matched", HTMLElement).textContent = matches && view !== "threads" ? matchedWords(tree, matches) : "";
    byId("reset", HTMLElement).hidden = !this.address.get("zoom");
    this.#search.value = query;

    if (empty) return;
    if (view === "threads") this.#showThreads(tree.data.threads, query);
    else if (view === "table") this.#showFunctions(tree, matches);
    else this.#showGraph(tree, view === "inverted", matches);
  }

  /**
   * @param {CallTree} tree
   * @param {boolean} inverted
   * @param {boolean[] | null} matches
   */
  #showGraph(tree, inverted, matches) {
    const root = inverted ? (this.#derived.inverted ??= invertedOf(tree)) : (this.#derived.flame ??= calleesOf(tree, [0]));
    this.#graph.show(root.find(this.address.get("zoom")), matches, !inverted);
  }

  /**
   * @param {CallTree} tree
   * @param {boolean[] | null} matches
   */
  #showFunctions(tree, matches) {
    const rows = (this.#derived.functions ??= tree.functions());
    const picked = rows.find((row) => functionKey(row.frame) === this.address.get("function"));
    this.#functions.show(functionColumns(tree), matches ? rows.filter((row) => matches[row.id]) : rows, picked);
    byId("neighbours", HTMLElement).hidden = !picked;
    if (!picked) return;
    const nodes = tree.outermost((frame) => tree.functionOf[frame] === picked.id);
    this.#callers.show(callersOf(tree, nodes), null, false);
    this.#callees.show(calleesOf(tree, nodes), null, true);
  }

  /**
   * @param {ThreadData[]} threads
   * @param {string} query
   */
  #showThreads(threads, query) {
    const matches = matchTexts(query, threads.map((row) => `${row.process} ${row.thread} ${row.pid} ${row.tid}`));
    const columns = THREAD_COLUMNS.filter((column) => !threads.length || threads.some((row) => column.key(row) !== ""));
    this.#threads.show(columns, threads.filter((_, index) => matches[index]));
  }

  /** @param {FrameData} frame */
  #pickFunction(frame) {
    if (this.#derived.functions?.some((row) => functionKey(row.frame) === functionKey(frame))) {
      this.address.set({ function: functionKey(frame) });
    }
  }

  /** @param {string} view */
  #open(view) {
    this.address.set({ view: view === "flame" ? "" : view, zoom: "" });
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const typing = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
    const chord = event.ctrlKey || event.metaKey || event.altKey;
    const view = VIEWS[Number(event.key) - 1];
    if (event.key === "Escape") {
      this.address.set(this.address.get("search") ? { search: "" } : { zoom: "", function: "" });
      this.#search.blur();
    } else if (typing || chord) {
      return;
    } else if (event.key === "/") {
      event.preventDefault();
      this.#search.select();
    } else if (view && !byId(`tab-${view}`, HTMLElement).hidden) {
      this.#open(view);
    }
  }
}

/**
 * The share of the whole profile that is in stacks with a match.
 * @param {CallTree} tree
 * @param {boolean[]} matches
 */
function matchedWords(tree, matches) {
  const nodes = tree.outermost((frame) => matches[frame]);
  if (nodes.length === 0) return "no match";
  const words = (/** @type {Float64Array} */ totals) => {
    const sum = nodes.reduce((soFar, node) => soFar + totals[node], 0);
    return `${formatShare(sum, totals[0])} of all, ${formatValue(sum, tree.data.unit)}`;
  };
  return tree.data.baseline ? `${words(tree.total.before)} → ${words(tree.total.value)}` : words(tree.total.value);
}
