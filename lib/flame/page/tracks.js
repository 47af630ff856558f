import { TimeAxis } from "./axis.js";
import { button, byId, freshContext, part, patch, themeValue } from "./dom.js";
import { paintLabel } from "./flame.js";
import { Palette, swatch } from "./palette.js";
import { formatMoment } from "./times.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { formatDuration } from "./units.js";

const TRACK_HEIGHT = 24; // as in page.css

/** @param {TrackState} state */
function stateWords({ type, reason, idle }) {
  return type === "cpu" || type === "event" ? "running" : `${idle ? "idle" : type}: ${reason}`;
}

/** What each thread did, in the order of time. */
export class Tracks {
  #canvas = byId("track-plot", HTMLCanvasElement);
  /** @type {TracksData} */
  #data = { start_ms: 0, end_ms: 0, cells: 1, states: [], tracks: [], left_out: 0, thinned: false };

  /**
   * @param {(startMs: number, endMs: number, shifted: boolean) => void} onRange
   * @param {(tid: number) => void} onThread
   */
  constructor(onRange, onThread) {
    this.onThread = onThread;
    this.axis = new TimeAxis(this.#canvas, {
      paint: () => this.#paint(),
      describe: (event) => this.#describe(event),
      onRange,
      onClick: (event) => {
        const run = this.#runAt(event);
        if (run) onRange(run.start - (run.end - run.start) / 2, run.end + (run.end - run.start) / 2, false);
      },
    });
  }

  /** @param {TracksData} data */
  show(data) {
    if (this.axis.drag) return;
    this.#data = data;
    this.axis.start = data.start_ms;
    this.axis.end = data.end_ms;
    const names = data.tracks.map(({ process, thread, pid, tid }) => {
      const name = button("plain", pid === tid && !thread.startsWith(process) ? process : thread, () => this.onThread(tid));
      name.classList.toggle("inner", pid !== tid && data.tracks.some((track) => track.tid === pid));
      name.title = `${thread} (tid ${tid}) of ${process} (pid ${pid})`;
      name.dataset.key = String(tid);
      return name;
    });
    patch(part("track-names"), names);
    const palette = new Palette();
    const key = [swatch(palette.of("user", ""), "running"), swatch(palette.of("runnable", ""), "runnable")];
    patch(part("legend"), [...key, swatch(palette.of("waiting", ""), "blocked"), swatch(palette.narrow, "idle")]);
    this.#paint();
  }

  #paint() {
    const { cells, states, tracks } = this.#data;
    const width = this.#canvas.clientWidth;
    this.axis.paintTicks(freshContext(byId("track-axis", HTMLCanvasElement), width, 20), 0);
    const context = freshContext(this.#canvas, width, tracks.length * TRACK_HEIGHT);
    context.font = `11px ${themeValue("--mono")}`;
    const letterWidth = context.measureText("m").width;
    const palette = new Palette();
    tracks.forEach(({ runs }, row) => {
      for (let at = 0; at < runs.length; at += 3) {
        const [x, length] = [(runs[at] / cells) * width, (runs[at + 1] / cells) * width];
        const { type, idle, function: name } = states[runs[at + 2]];
        const inset = idle ? 11 : 2;
        context.fillStyle = idle ? palette.narrow : palette.of(type === "blocked" ? "waiting" : type === "runnable" ? type : "user", name);
        context.fillRect(Math.floor(x), row * TRACK_HEIGHT + inset, Math.ceil(length), TRACK_HEIGHT - 2 * inset);
        if (!idle) paintLabel(context, palette, name, x, length, row * TRACK_HEIGHT + 2, letterWidth);
      }
    });
    this.axis.paintBands(context, tracks.length * TRACK_HEIGHT, []);
  }

  /** @param {PointerEvent} event */
  #runAt({ offsetX, offsetY }) {
    const { cells, states, tracks } = this.#data;
    const track = tracks[Math.floor(offsetY / TRACK_HEIGHT)];
    const cell = (offsetX / this.#canvas.clientWidth) * cells;
    const timeOf = (/** @type {number} */ place) => this.axis.timeAt((place / cells) * this.#canvas.clientWidth);
    for (let at = 0; at < (track?.runs.length ?? 0); at += 3) {
      const [first, count, state] = track.runs.slice(at, at + 3);
      if (first <= cell && cell < first + count) return { track, state: states[state], start: timeOf(first), end: timeOf(first + count) };
    }
    return null;
  }

  /** @param {PointerEvent} event */
  #describe(event) {
    const run = this.#runAt(event);
    if (!run) return hideTooltip();
    const figures = [["from", formatMoment(run.start)], ["for about", formatDuration(1e6 * (run.end - run.start))]];
    return showTooltip(event, run.state.function, `${run.track.thread} (tid ${run.track.tid}) · ${stateWords(run.state)}`, figures);
  }
}
