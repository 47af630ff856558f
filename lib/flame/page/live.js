import { byId } from "./dom.js";
import { Feed } from "./feed.js";
import { Filters } from "./filters.js";
import { Timeline } from "./timeline.js";
import { formatRfc3339 } from "./units.js";

const REFRESH_MS = 5000;
const NO_BASELINE = { "baseline-since": "", "baseline-until": "" };

/** Feeds the viewer and the timeline from the server, as the address asks. */
export class Live {
  timeline = new Timeline((start, end, shifted) => this.#onDrag(start, end, shifted));
  /** @type {Feed<PageData>} */
  #profile = new Feed("v1/view", (data, isNewQuery) => this.#onProfile(data, isNewQuery));
  /** @type {Feed<TimelineData>} */
  #history = new Feed("v1/timeline", (data) => {
    if (data) this.timeline.show(data);
    this.#showProblem();
  });
  /** @type {Coverage | null} */
  #shown = null;
  #choosingBaseline = false;

  /**
   * @param {LiveSetup} setup
   * @param {import("./address.js").Address} address
   * @param {import("./viewer.js").Viewer} viewer
   */
  constructor(setup, address, viewer) {
    this.hasHistory = setup.has_history;
    this.address = address;
    this.viewer = viewer;
    this.filters = new Filters(setup.selectors, address);
    document.body.classList.add("live");
    document.body.classList.toggle("history", this.hasHistory);
    viewer.onPickThread = ({ tid, thread }) => address.set({ view: "", ...(tid ? { tid: String(tid) } : { thread }) });

    const span = byId("span", HTMLSelectElement);
    span.addEventListener("change", () => address.set({ span: span.value, "span-until": "" }));
    byId("magnify", HTMLElement).addEventListener("click", () => this.#magnify());
    byId("follow", HTMLElement).addEventListener("click", () => this.#toggleFollowing());
    byId("compare", HTMLElement).addEventListener("click", () => this.#toggleComparing());
    address.onChange(() => this.#follow());
    this.#follow();
    setInterval(() => this.#refresh(), REFRESH_MS);
  }

  #follow() {
    const { address } = this;
    const parameters = address.pick([...this.filters.names, ...Object.keys(NO_BASELINE)]);
    if (!this.hasHistory && !address.get("since")) parameters.push(["since", "start"]);
    if (address.get("view") === "threads") parameters.push(["thread-table", "1"]);
    if (this.#profile.follow(parameters)) byId("views", HTMLElement).ariaBusy = "true";
    if (!this.hasHistory) return;

    const span = address.get("span") || "10m";
    this.#history.follow([["since", span], ["until", address.get("span-until") || "now"]]);
    byId("span", HTMLSelectElement).value = address.get("span-until") ? "" : span;
    this.#showButtons();
  }

  #showButtons() {
    const comparing = this.#choosingBaseline || this.address.get("baseline-since") !== "";
    byId("follow", HTMLElement).ariaPressed = String(this.#following());
    byId("compare", HTMLElement).ariaPressed = String(comparing);
    byId("hint", HTMLElement).textContent = this.#choosingBaseline
      ? "Now drag out the range to compare with."
      : "Drag to choose a range, and with Shift a second to compare it with.";
  }

  #following() {
    return this.hasHistory && ["", "now"].includes(this.address.get("until"));
  }

  #refresh() {
    if (document.hidden) return;
    if (this.#following() || this.#profile.problem) this.#profile.refresh();
    if (this.hasHistory && (!this.address.get("span-until") || this.#history.problem)) this.#history.refresh();
  }

  /**
   * @param {PageData | null} data
   * @param {boolean} isNewQuery
   */
  #onProfile(data, isNewQuery) {
    const views = byId("views", HTMLElement);
    views.ariaBusy = "false";
    this.#showProblem();
    if (data) {
      this.#shown = data.coverage;
      this.viewer.load(data);
      this.timeline.mark(data.coverage, data.baseline);
    } else if (isNewQuery) {
      this.viewer.clear(); // the old profile would pass for the answer to the new query
    }
  }

  #showProblem() {
    byId("problem", HTMLElement).textContent = this.#profile.problem || this.#history.problem;
  }

  /**
   * @param {number} startMs
   * @param {number} endMs
   * @param {boolean} shifted
   */
  #onDrag(startMs, endMs, shifted) {
    const prefix = shifted || this.#choosingBaseline ? "baseline-" : "";
    this.#choosingBaseline = false;
    this.address.set(rangeFields(prefix, startMs, endMs));
    this.#showButtons();
  }

  #toggleFollowing() {
    if (!this.#following()) this.address.set({ since: "", until: "" });
    else if (this.#shown?.start_ms) this.address.set(rangeFields("", this.#shown.start_ms + 1, this.#shown.end_ms));
  }

  #toggleComparing() {
    this.#choosingBaseline = !this.#choosingBaseline && !this.address.get("baseline-since");
    this.address.set(NO_BASELINE);
    this.#showButtons();
  }

  #magnify() {
    if (!this.#shown?.start_ms) return;
    const { start_ms, end_ms } = this.#shown;
    const margin = (end_ms - start_ms) / 4;
    this.address.set({ span: formatRfc3339(start_ms - margin), "span-until": formatRfc3339(end_ms + margin) });
  }
}

/**
 * Rounded inwards to whole seconds where that leaves a range, so as not to touch the windows on either side.
 * @param {string} prefix
 * @param {number} startMs
 * @param {number} endMs
 */
function rangeFields(prefix, startMs, endMs) {
  const since = Math.ceil(startMs / 1000) * 1000;
  const until = Math.floor(endMs / 1000) * 1000;
  const [from, to] = since < until ? [since, until] : [startMs, Math.max(endMs, startMs + 1)];
  return { [`${prefix}since`]: formatRfc3339(from), [`${prefix}until`]: formatRfc3339(to) };
}
