import { calleesOf, callersOf, invertedOf } from "./box.js";
import { functionColumns, threadColumns, threadRows } from "./columns.js";
import { button, byId, element, part, patch, setText } from "./dom.js";
import { EDITS, editStacks } from "./edits.js";
import { FlameGraph } from "./flame.js";
import { copyText, showMenu, spotUnder } from "./menu.js";
import { Palette } from "./palette.js";
import { download, savedPage } from "./save.js";
import { matchTexts, matchedWords, matchingBoxes } from "./search.js";
import { summaryOf } from "./summary.js";
import { SortedTable } from "./table.js";
import { inThisZone } from "./times.js";
import { CallTree, functionKey } from "./tree.js";

/** @typedef {import("./box.js").Box} Box */
/** @typedef {import("./tree.js").FunctionRow} FunctionRow */

/** By their keys. */
const VIEWS = ["services", "flame", "inverted", "table", "threads", "tracks", "stalls"];
export const PROFILE_VIEWS = VIEWS.slice(1, 5);
const EDIT_FIELDS = /** @type {(keyof EDITS)[]} */ (Object.keys(EDITS));

/**
 * @param {string} title
 * @param {string} summary
 */
export function showTitle(title, summary) {
  document.title = title ? `${title} · profd` : "profd";
  setText("title", title || "profd");
  setText("summary", summary);
}

/** @param {string[]} notes */
export function showNotes(notes) {
  setText("notes", notes.map(inThisZone).join(" "));
}

/**
 * @param {string} message
 * @param {HTMLElement[]} ways out
 */
export function showNothing(message, ways) {
  patch(part("nothing"), [element("p", "", message), ...ways]);
  part("views").dataset.showing = "nothing";
}

/** Shows one profile in the way that the address asks for, and switches between the views. */
export class Viewer {
  home = "flame";
  /** @type {() => HTMLElement[]} */
  advice = () => [];
  /** @type {SortedTable<import("./columns.js").ThreadRow>} */
  threads = new SortedTable(part("threads"), (row) => `${row.pid} ${row.tid} ${row.process} ${row.thread}`);
  /** @type {PageData | null} */
  #data = null;
  /** @type {Map<string, {inputs: unknown[], value: any}>} */
  #derived = new Map();
  #search = byId("search", HTMLInputElement);
  #revealed = "";
  #match = -1;
  #graph = this.#flameGraph("graph", (box) => this.address.set({ zoom: box.path() }));
  #callers = this.#flameGraph("callers", (box) => this.#pickFunction(box.frame));
  #callees = this.#flameGraph("callees", (box) => this.#pickFunction(box.frame));
  /** @type {SortedTable<FunctionRow>} */
  #functions = new SortedTable(part("functions"), (row) => functionKey(row.frame));

  /**
   * @param {import("./address.js").Address} address
   * @param {string} template the page as it was loaded, for saving
   */
  constructor(address, template) {
    this.address = address;
    this.template = template;
    address.onChange(() => this.render());
    for (const view of VIEWS) part(`tab-${view}`).onclick = () => this.#open(view);
    this.#functions.onPick = (row) => this.#pickFunction(row.frame);
    this.#functions.onMenu = (row, spot) => this.#showMenu(row.frame, spot);
    this.#search.addEventListener("input", () => address.set({ search: this.#search.value }, "replaceState"));
    part("next").onclick = () => this.#stepMatch(1);
    part("previous").onclick = () => this.#stepMatch(-1);
    part("save").onclick = () => this.#offerToSave();
    addEventListener("keydown", (event) => this.#onKey(event));
  }

  /** @returns {string} */
  get view() {
    const named = VIEWS.find((name) => name === this.address.get("view"));
    // Links from before there were services name no view.
    return named ?? (this.address.get("zoom") || this.address.get("baseline-since") ? "flame" : this.home);
  }

  /** @param {PageData} data */
  load(data) {
    this.#data = data;
    this.render();
  }

  clear() {
    this.#data = null;
    showTitle("", "");
    for (const id of ["notes", "matched", "match", "legend"]) setText(id, "");
    part("views").dataset.showing = "";
  }

  render() {
    const { view, address } = this;
    const query = address.get("search");
    for (const name of VIEWS) part(`tab-${name}`).ariaPressed = String(name === view);
    for (const control of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-views]"))) {
      control.hidden = !control.dataset.views?.split(" ").includes(view);
    }
    this.#search.hidden = view === "tracks";
    if (this.#search.value !== query) this.#search.value = query;
    if (query !== this.#revealed || view === "table") this.#match = -1;
    if (this.#match < 0) setText("match", "");
    if (!this.#data || !PROFILE_VIEWS.includes(view)) return setText("matched", "");

    const data = this.#data;
    const whole = this.#tree(data);
    const tree = view === "table" ? this.#zoomedTree(whole) : whole;
    const matches = query && view !== "threads" ? this.#matches(data) : null;
    const split = view === "threads" && data.splits_threads ? ["Each thread shows only its time that matches the filter."] : [];
    showTitle(data.title, summaryOf(whole));
    showNotes([...split, ...data.notes]);
    patch(part("legend"), new Palette().legend(whole));
    setText("matched", matches ? matchedWords(tree, matches) : "");
    this.#showChips(whole);
    part("views").dataset.showing = view;

    if (view === "threads") return this.#showThreads(data, query);
    if (tree.total.value[0] + tree.total.before[0] === 0) return showNothing("No samples match this selection.", this.advice());
    if (view === "table") return this.#showFunctions(tree, matches);
    const subject = `${data.title} ${address.pick(["view", "by", ...EDIT_FIELDS])}`;
    this.#graph.show(this.#zoomed(whole), matches, view === "flame", subject);
    if (query !== this.#revealed) this.#graph.scrollToMatch();
    this.#revealed = query;
    return undefined;
  }

  /**
   * Works a value out again only when its inputs have changed.
   * @template T
   * @param {string} name
   * @param {unknown[]} inputs
   * @param {() => T} make
   * @returns {T}
   */
  #cached(name, inputs, make) {
    const old = this.#derived.get(name);
    if (!old?.inputs.every((input, place) => input === inputs[place])) this.#derived.set(name, { inputs, value: make() });
    return this.#derived.get(name)?.value;
  }

  /** @param {PageData} data */
  #tree(data) {
    const edits = this.address.pick(EDIT_FIELDS).join("\n");
    return this.#cached("tree", [data, edits], () => new CallTree(edits ? editStacks(data, (field) => this.address.getAll(field)) : data));
  }

  /** @param {PageData} data */
  #matches(data) {
    const query = this.address.get("search");
    return this.#cached("matches", [data, query], () => matchTexts(query, data.frames.map((frame) => frame.name)));
  }

  /** Which graph the zoom is a path in. */
  #isInverted() {
    return this.view === "inverted" || (this.view !== "flame" && this.address.get("zoom-of") === "inverted");
  }

  /** @param {CallTree} tree */
  #root(tree) {
    return this.#isInverted() ? this.#cached("inverted", [tree], () => invertedOf(tree)) : this.#cached("flame", [tree], () => calleesOf(tree, [0]));
  }

  /** @param {CallTree} tree */
  #zoomed(tree) {
    return this.#root(tree).find(this.address.get("zoom"));
  }

  /** @param {CallTree} tree */
  #zoomedTree(tree) {
    const box = this.address.get("zoom") ? this.#zoomed(tree) : null;
    return box?.parent ? this.#cached("zoomed", [box], () => new CallTree(editStacks(tree.data, () => [], box.holds()))) : tree;
  }

  /** @param {CallTree} tree */
  #showChips(tree) {
    const { address } = this;
    const chips = EDIT_FIELDS.flatMap((field) =>
      address.getAll(field).map((key) => button("chip", `${EDITS[field][1]}: ${key.replace(/^\w+:/, "")}`, () => address.drop(field, key))),
    );
    const zoomed = address.get("zoom") ? this.#zoomed(tree) : null;
    if (zoomed?.parent) chips.push(button("chip", `Zoom: ${zoomed.frame.name}`, () => address.set({ zoom: "" })));
    patch(part("edits"), chips);
  }

  /**
   * @param {CallTree} tree
   * @param {boolean[] | null} matches
   */
  #showFunctions(tree, matches) {
    const rows = this.#cached("functions", [tree], () => tree.functions());
    const picked = rows.find((row) => functionKey(row.frame) === this.address.get("function"));
    this.#functions.show(functionColumns(tree), matches ? rows.filter((row) => matches[row.id]) : rows, this.address.get("function"));
    part("neighbours").hidden = !picked;
    if (!picked) return;
    const nodes = tree.outermost((frame) => tree.functionOf[frame] === picked.id);
    this.#callers.show(callersOf(tree, nodes), null, false, functionKey(picked.frame));
    this.#callees.show(calleesOf(tree, nodes), null, true, functionKey(picked.frame));
  }

  /**
   * @param {PageData} data
   * @param {string} query
   */
  #showThreads(data, query) {
    const rows = threadRows(data);
    const matches = matchTexts(query, rows.map((row) => `${row.process} ${row.thread} ${row.pid} ${row.tid}`));
    this.threads.show(threadColumns(data, this.address.get("type")), rows.filter((_, place) => matches[place]));
  }

  /**
   * @param {string} id
   * @param {(box: Box) => void} onPick
   * @returns {FlameGraph}
   */
  #flameGraph(id, onPick) {
    return new FlameGraph(part(id), onPick, (box, spot) => this.#showMenu(box.frame, spot));
  }

  /**
   * @param {FrameData} frame
   * @param {Spot} spot
   */
  #showMenu(frame, spot) {
    const { address } = this;
    const key = functionKey(frame);
    const isCode = frame.kind !== "task";
    const fields = !this.#data?.frames.includes(frame) ? [] : EDIT_FIELDS.filter((field) => isCode || field === "root" || field === "hide");
    /** @type {import("./menu.js").MenuItem[]} */
    const items = fields.map((field) => [EDITS[field][0], () => address.set({ [field]: [...new Set([...address.getAll(field), key])], zoom: "" })]);
    if (isCode && frame.kind !== "waker") items.push(["Show its callers and callees", () => address.set({ view: "table", function: key, zoom: "" })]);
    showMenu(spot, frame.name, [...items, ["Copy its name", () => copyText(frame.name)]]);
  }

  /**
   * Goes to the next or previous match, the heaviest first, and zooms as far as it takes to read it.
   * @param {number} step
   */
  #stepMatch(step) {
    if (!this.#data || !this.address.get("search") || !["flame", "inverted"].includes(this.view)) return;
    const [root, matches] = [this.#root(this.#tree(this.#data)), this.#matches(this.#data)];
    const { boxes, complete } = this.#cached("boxes", [root, matches], () => matchingBoxes(root, matches));
    if (boxes.length === 0) return;
    this.#match = (Math.max(this.#match, step < 0 ? 0 : -1) + step + boxes.length) % boxes.length;
    const box = boxes[this.#match];
    const around = box.lineage().find((ancestor) => box.weight * part("graph").clientWidth >= ancestor.weight * 60) ?? box;
    this.address.set({ zoom: around.path() }, "replaceState");
    this.#graph.point(box);
    setText("match", `${this.#match + 1} of ${boxes.length}${complete ? "" : "+"}`);
  }

  #offerToSave() {
    const data = this.#data;
    if (!data) return;
    const name = `profd-${data.title.replace(/\W+/g, "-").slice(0, 60)}`;
    const view = new URLSearchParams([["view", this.view], ...this.address.pick(["search", "zoom", "zoom-of", "function", ...EDIT_FIELDS])]);
    /** @type {import("./menu.js").MenuItem[]} */
    const items = [["As a page that needs no server", () => download(savedPage(this.template, data, view.toString()), `${name}.html`)]];
    if (["flame", "inverted"].includes(this.view)) {
      items.push(["As a picture", () => this.#graph.picture(`${data.title} · ${part("summary").textContent}`).toBlob((blob) => download(blob, `${name}.png`))]);
    }
    showMenu(spotUnder(part("save")), "", items);
  }

  /** @param {FrameData} frame */
  #pickFunction(frame) {
    if (frame.kind !== "task") this.address.set({ function: functionKey(frame) });
  }

  /** @param {string} view */
  #open(view) {
    const inverted = this.#isInverted();
    const isGraph = view === "flame" || view === "inverted";
    const zoom = isGraph && inverted !== (view === "inverted") ? "" : this.address.get("zoom");
    // Elsewhere a search is of other things than functions.
    const search = PROFILE_VIEWS.includes(view) && PROFILE_VIEWS.includes(this.view) ? this.address.get("search") : "";
    this.address.set({ view, zoom, search, "zoom-of": zoom && inverted && !isGraph ? "inverted" : "" });
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const typing = event.target instanceof HTMLSelectElement || (event.target instanceof HTMLInputElement && event.target.type !== "checkbox");
    const view = /^\d$/.test(event.key) ? VIEWS[Number(event.key)] : undefined;
    if (event.key === "Escape") {
      this.address.set(this.address.get("search") ? { search: "" } : { zoom: "", function: "", view: this.view });
      this.#search.blur();
    } else if (event.key === "Enter" && event.target === this.#search) {
      this.#stepMatch(event.shiftKey ? -1 : 1);
    } else if (typing || event.ctrlKey || event.metaKey || event.altKey) {
      return;
    } else if (event.key === "/") {
      event.preventDefault();
      this.#search.select();
    } else if (event.key === "n" || event.key === "N") {
      this.#stepMatch(event.key === "n" ? 1 : -1);
    } else if (view && part(`tab-${view}`).offsetParent) {
      this.#open(view);
    }
  }
}
