import { THREAD_TIMES } from "./columns.js";
import { button, byId, isTextSelected, part, setText } from "./dom.js";
import { Feed } from "./feed.js";
import { Filters } from "./filters.js";
import { Pulse } from "./pulse.js";
import { Services } from "./services.js";
import { Stalls, stallKey } from "./stalls.js";
import { remember, tokenName } from "./storage.js";
import { Timeline } from "./timeline.js";
import { formatRange, formatRfc3339, formatZone, instantOf, rangeFields, withZone } from "./times.js";
import { Tracks } from "./tracks.js";
import { formatCount, formatDuration } from "./units.js";
import { PROFILE_VIEWS, showNothing, showNotes, showTitle } from "./viewer.js";

const REFRESH_MS = 5000;
const NO_BASELINE = { "baseline-since": "", "baseline-until": "" };
const NO_RANGE = { since: "", until: "" };

/** Feeds every part of the page from the server, as the address asks. */
export class Live {
  #redraw = () => this.render();
  /** @type {Feed<PageData>} */
  #profile = new Feed("v1/view", this.#redraw);
  /** @type {Feed<TimelineData>} */
  #history = new Feed("v1/view/timeline", this.#redraw);
  /** @type {Feed<StallsData>} over the timeline's span */
  #marks = new Feed("v1/view/stalls", this.#redraw);
  /** @type {Feed<StallsData>} over a chosen range */
  #stallsInRange = new Feed("v1/view/stalls", this.#redraw);
  /** @type {Feed<TimelineData>} */
  #series = new Feed("v1/view/timeline", this.#redraw);
  /** @type {Feed<WhyData>} */
  #why = new Feed("v1/view/why", this.#redraw);
  /** @type {Feed<TracksData>} */
  #moments = new Feed("v1/view/tracks", this.#redraw);
  /** @type {Stretch | null} what the view covers */
  #shown = null;
  #choosingBaseline = false;
  #host = "";

  /**
   * @param {LiveSetup} setup
   * @param {import("./address.js").Address} address
   * @param {import("./viewer.js").Viewer} viewer
   */
  constructor(setup, address, viewer) {
    this.hasHistory = setup.has_history;
    this.address = address;
    this.viewer = viewer;
    document.body.classList.add("live", ...(this.hasHistory ? ["history", "timed"] : []));
    this.pulse = this.hasHistory ? new Pulse(() => this.#showState()) : null;
    this.filters = new Filters(setup, address, { range: () => this.#range(), latest: () => (this.timeline.axis.end || Date.now()) + 60e3 });
    /** @type {Timeline} */
    this.timeline = new Timeline(this.#onDrag, (stall) => address.set({ view: "stalls", stall: stallKey(stall), search: "", ...NO_RANGE }));
    this.tracks = new Tracks(this.#onDrag, (tid) => address.set({ view: "flame", tid: String(tid), type: "wall", zoom: "" }));
    this.services = new Services(address, this.filters);
    this.stalls = new Stalls(address);
    if (this.hasHistory) viewer.home = "services";
    viewer.threads.onPick = (thread, column) => this.#openThread(thread, column);
    viewer.advice = () => this.#advice();

    const span = byId("span", HTMLSelectElement);
    span.addEventListener("change", () => address.set({ span: span.value, "span-until": "", ...NO_RANGE }));
    part("whole").onclick = () => address.set({ ...NO_RANGE, ...NO_BASELINE, ...this.#unmagnified() });
    part("magnify").onclick = () => this.#magnify();
    part("follow").onclick = () => this.#toggleFollowing();
    part("compare").onclick = () => this.#toggleComparing();
    part("swap").onclick = () => this.#swap();
    part("sign-in").onsubmit = (event) => {
      event.preventDefault();
      remember(tokenName(), byId("token", HTMLInputElement).value.trim());
      this.#refresh(true);
    };
    address.onChange(() => this.#follow());
    document.addEventListener("visibilitychange", () => this.#refresh(true));
    document.addEventListener("selectionchange", () => this.#showState());
    setInterval(() => this.#refresh(false), REFRESH_MS);
    this.#follow();
  }

  /** @param {string} field */
  #time(field) {
    return withZone(this.address.get(field), Date.now());
  }

  #span() {
    return [["since", this.#time("span") || (this.hasHistory ? "10m" : "start")], ["until", this.#time("span-until") || "now"]];
  }

  #hasRange() {
    return this.address.get("since") !== "" || this.address.get("until") !== "";
  }

  #hasBaseline() {
    return this.address.pick(Object.keys(NO_BASELINE)).length > 0;
  }

  /** The whole span, until the user chooses a part. */
  #range() {
    if (!this.#hasRange()) return this.#span();
    return [["since", this.#time("since")], ["until", this.#time("until")]].filter(([, time]) => time);
  }

  #following() {
    return this.hasHistory && this.#range().every(([field, time]) => field === "since" || time === "now");
  }

  #follow() {
    const { address } = this;
    const view = this.viewer.view;
    const selection = this.filters.selection();
    const asked = [...this.#range(), ...selection];
    /** @type {(wanted: boolean, ...parameters: string[][][]) => string[][] | null} */
    const when = (wanted, ...parameters) => (wanted ? parameters.flat() : null);
    const baseline = Object.keys(NO_BASELINE).map((field) => [field, this.#time(field)]).filter(([, time]) => time);
    const drawing = address.pick(["by", "threads", "wakers", "killed"]);
    if (view === "threads") drawing.push(["thread-table", "1"]);
    if (!this.#hasRange()) drawing.push(["whole-span", "1"]);

    this.#profile.follow(when(PROFILE_VIEWS.includes(view), asked, baseline, drawing));
    const by = [["by", address.get("by") || "service"], ["points", "60"], ["rows", "200"]];
    this.#series.follow(when(view === "services", this.#range(), this.filters.selection(false), by));
    this.#history.follow([...this.#span(), ...selection]);
    this.#marks.follow([...this.#span(), ...selection]);
    this.#why.follow(when(view === "services", asked.filter(([field]) => field !== "type")));
    this.#stallsInRange.follow(when(view === "stalls" && this.#hasRange(), asked));
    this.#moments.follow(when(view === "tracks", asked));
    this.render();
  }

  /** @param {boolean} atOnce */
  #refresh(atOnce) {
    if (document.hidden) return;
    this.pulse?.check();
    const moving = this.hasHistory && !isTextSelected();
    for (const feed of [this.#profile, this.#series, this.#why, this.#stallsInRange, this.#moments]) {
      if (feed.problem || (moving && this.#following())) feed.refresh(atOnce);
    }
    for (const feed of [this.#history, this.#marks]) {
      if (feed.problem || (moving && !this.address.get("span-until"))) feed.refresh(atOnce);
    }
  }

  /** The feed that the view is drawn from. */
  #main() {
    const stalls = this.#hasRange() ? this.#stallsInRange : this.#marks;
    return { services: this.#series, tracks: this.#moments, stalls }[this.viewer.view] ?? this.#profile;
  }

  render() {
    const main = this.#main();
    const history = this.#history.answer;
    if (history) this.timeline.show(history, this.address.get("type"));
    if (history?.points.length && history.points.length > 1) document.body.classList.add("timed");
    if (this.#history.problem && !history) this.timeline.show({ points: [] }, "");
    this.#host = this.#marks.answer?.title ?? this.#host;
    part("views").ariaBusy = String(main.loading);
    part("sign-in").hidden = !main.lacksToken;
    document.body.classList.toggle("locked", main.lacksToken);

    const since = instantOf(this.#time("since"));
    this.#shown = Number.isNaN(since) ? null : { start_ms: since, end_ms: instantOf(this.#time("until")) || this.timeline.axis.end };
    let open;
    if (!main.answer) {
      if (main.problem) this.viewer.clear(); // the old view would pass for the answer to the new query
    } else if ("stacks" in main.answer) {
      this.#shown = main.answer.coverage.start_ms ? main.answer.coverage : null;
      this.viewer.load(main.answer);
    } else if ("points" in main.answer) {
      this.#showServices(main.answer);
    } else if ("tracks" in main.answer) {
      this.#showTracks(main.answer);
    } else {
      open = this.#showStalls(main.answer);
    }
    const baseline = main === this.#profile ? this.#profile.answer?.baseline ?? null : null;
    this.timeline.mark(this.#hasRange() ? this.#shown : null, baseline, this.#marks.answer?.rows ?? [], open);
    this.#showState();
  }

  /**
   * @param {string} what
   * @param {Stretch | null} range
   * @param {string[]} notes
   */
  #announce(what, range, notes) {
    showTitle(this.#host ? `${this.#host}: ${what}` : what, range?.end_ms ? formatRange(range.start_ms, range.end_ms) : "");
    showNotes(notes);
    part("views").dataset.showing = what;
  }

  /** @param {TimelineData} data */
  #showServices(data) {
    const { points, notes = [], series_left_out } = data;
    this.#shown = points.length > 0 ? { start_ms: points[0].start_ms, end_ms: points[points.length - 1].end_ms } : null;
    const more = series_left_out ? [`${formatCount(series_left_out)} smaller ones are left out: filter to find them.`] : [];
    this.#announce("services", this.#shown, [...more, ...notes, ...(this.#why.answer?.notes ?? [])]);
    this.services.show(data);
    this.services.showFindings(this.#why);
  }

  /** @param {TracksData} data */
  #showTracks(data) {
    const notes = ["Each point shows the longest of the samples and waits that were taken there, and is blank if none was."];
    if (data.left_out) notes.push(`${formatCount(data.left_out)} less busy threads are left out: filter to find them.`);
    if (data.thinned) notes.push("Some samples and waits were too many to keep.");
    this.#announce("tracks", data, notes);
    if (data.tracks.length > 0) return this.tracks.show(data);
    const kept = this.hasHistory ? "The daemon keeps them for up to a minute or so, and a recording for good." : "";
    return showNothing(`No thread has the times of its samples in this range. ${kept}`, this.#advice(false));
  }

  /** @param {StallsData} data */
  #showStalls({ rows, left_out, notes }) {
    const { start, end } = this.timeline.axis;
    const more = left_out ? [`${formatCount(left_out)} shorter ones are left out: filter, or choose a range.`] : [];
    this.#announce("stalls", this.#shown ?? (this.#hasRange() ? null : { start_ms: start, end_ms: end }), [...more, ...notes]);
    if (rows.length === 0) return void showNothing("No thread had a long wait, other than for work.", this.#advice(false));
    const open = rows.find((row) => stallKey(row) === this.address.get("stall")) ?? rows[0];
    this.stalls.show(rows, open);
    return open;
  }

  /** Ways out of an empty view. A filter such as a reason matches only time of another type. */
  #advice(otherTypes = true) {
    const { address } = this;
    const { start_ms, end_ms } = this.#shown ?? { start_ms: 0, end_ms: Infinity };
    const points = (this.#history.answer?.points ?? []).filter((point) => point.end_ms > start_ms && point.start_ms < end_ms);
    const ways = THREAD_TIMES.flatMap(([, type]) => {
      const time = points.reduce((sum, point) => sum + (point[/** @type {UsageField} */ (`${type}_us`)] ?? 0), 0);
      const label = `Show its ${formatDuration(1000 * time)} of ${type === "cpu" ? "CPU" : type} time`;
      return otherTypes && time > 0 && type !== (address.get("type") || "cpu") ? [button("", label, () => address.set({ type: type === "cpu" ? "" : type }))] : [];
    });
    const cleared = this.filters.cleared();
    if (Object.keys(cleared).some((field) => address.get(field))) ways.push(button("", "Remove the filters", () => address.set(cleared)));
    if (this.#hasRange()) ways.push(button("", "Show the whole span", () => address.set(NO_RANGE)));
    return ways;
  }

  #showState() {
    const { address } = this;
    const comparing = this.#hasBaseline();
    this.#choosingBaseline &&= !comparing;
    const following = this.#following();
    const trouble = following ? this.pulse?.trouble() : undefined;
    const problem = this.#main().problem || this.#history.problem;
    const state = !following ? "" : trouble?.state ?? (this.#main().problem ? "Stale" : isTextSelected() ? "Held" : "Live");
    setText("problem", problem || trouble?.message || "");
    setText("follow", state || "Live");
    part("follow").ariaPressed = String(state === "Live");
    document.body.classList.toggle("stale", state === "Stale");

    setText("zone", formatZone(this.timeline.axis.end || Date.now()));
    byId("span", HTMLSelectElement).value = address.get("span-until") ? "" : address.get("span") || "10m";
    part("compare").ariaPressed = String(comparing || this.#choosingBaseline);
    part("baseline").hidden = part("after").hidden = !comparing && !this.#choosingBaseline;
    part("swap").hidden = !comparing;
    part("whole").hidden = !this.#hasRange() && !address.get("span-until");
    part("magnify").hidden = !this.#hasRange();
    part("hint").classList.toggle("asking", this.#choosingBaseline);
    setText("hint", this.#choosingBaseline ? "Now drag out or type the range to compare with." : this.#hasRange() ? "" : "Drag to choose a range");
  }

  /**
   * Opens the time that was clicked, or else the type that is showing, unless the thread has next to none of it.
   * @param {ThreadData} thread
   * @param {string} column
   */
  #openThread(thread, column) {
    const times = THREAD_TIMES.map(([title, type, field]) => ({ title, type, time: thread[field] })).sort((a, b) => b.time - a.time);
    const showing = this.address.get("type") || "cpu";
    const isSlight = times.some(({ type, time }) => type === showing && time < times[0].time / 100);
    const type = times.find(({ title, time }) => title === column && time > 0)?.type ?? (isSlight ? times[0].type : showing);
    this.address.set({
      view: "flame",
      zoom: "",
      type: type === "cpu" ? "" : type,
      ...(thread.tid ? { tid: String(thread.tid) } : { command: thread.process, thread: thread.thread }),
      ...(thread.reason === "idle kernel thread" && type !== "cpu" ? { idle: "1" } : {}),
    });
  }

  /** @type {(startMs: number, endMs: number, shifted: boolean) => void} */
  #onDrag = (startMs, endMs, shifted) => {
    const isBaseline = shifted || this.#choosingBaseline;
    this.#choosingBaseline = false;
    this.address.set(isBaseline ? { ...this.#comparable(), ...rangeFields("baseline-", startMs, endMs) } : rangeFields("", startMs, endMs));
    this.#showState();
  };

  /** A comparison needs a view that draws one, and a range that leaves room for the other. */
  #comparable() {
    const { start, end } = this.timeline.axis;
    const lastPart = this.#following() ? { since: "1m" } : rangeFields("", end - (end - start) / 4, end);
    return { ...(PROFILE_VIEWS.includes(this.viewer.view) ? {} : { view: "flame" }), ...(this.#hasRange() ? {} : lastPart) };
  }

  /** @returns {Record<string, string>} */
  #unmagnified() {
    return this.address.get("span-until") ? { span: "", "span-until": "" } : {};
  }

  #toggleFollowing() {
    const { start, end } = this.timeline.axis;
    const { start_ms, end_ms } = this.#shown ?? { start_ms: start, end_ms: end };
    if (!this.#following()) this.address.set({ ...NO_RANGE, ...NO_BASELINE, ...this.#unmagnified() });
    else if (end_ms) this.address.set(rangeFields("", start_ms + 1, end_ms));
  }

  #toggleComparing() {
    this.#choosingBaseline = !this.#choosingBaseline && !this.#hasBaseline();
    this.address.set({ ...NO_BASELINE, ...(this.#choosingBaseline ? this.#comparable() : {}) });
    this.#showState();
  }

  #swap() {
    const { coverage, baseline } = this.#profile.answer ?? {};
    if (!coverage || !baseline) return;
    this.address.set({
      ...rangeFields("", baseline.start_ms + 1, baseline.end_ms),
      ...rangeFields("baseline-", coverage.start_ms + 1, coverage.end_ms),
    });
  }

  #magnify() {
    if (!this.#shown) return;
    const { start_ms, end_ms } = this.#shown;
    const margin = (end_ms - start_ms) / 4;
    const span = { span: formatRfc3339(start_ms - margin), "span-until": formatRfc3339(end_ms + margin) };
    this.address.set({ ...span, ...(this.#following() ? rangeFields("", start_ms + 1, end_ms) : {}) });
  }
}
