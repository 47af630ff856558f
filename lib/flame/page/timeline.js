import { TimeAxis } from "./axis.js";
import { byId, freshContext, setText, themeValue } from "./dom.js";
import { Palette } from "./palette.js";
import { stallLength, stallWords } from "./stalls.js";
import { formatMoment, formatRange } from "./times.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { formatAverage, formatValue } from "./units.js";

const MARK_HEIGHT = 14;
const MARK_REACH = 7;
const PLOT_BOTTOM = 66;
const AXIS_HEIGHT = 18;

/** @typedef {[name: string, shade: import("./palette.js").Shade, amount: (point: TimelinePoint) => number]} Layer */

/**
 * What is drawn for a type, from the bottom. Waiting for work is left out, as it would hide all else.
 * @param {string} type
 * @param {TimelineData} data
 * @returns {{title: string, layers: Layer[], format: (value: number) => string}}
 */
function plotOf(type, data) {
  /** @type {(amount: (point: TimelinePoint) => number) => Layer[2]} */
  const average = (amount) => (point) => (point.observed_us > 0 ? amount(point) / point.observed_us : 0);
  /** @type {Layer[]} */
  const cpu = [
    ["kernel", "kernel", average((point) => point.kernel_us)],
    ["user", "user", average((point) => point.cpu_us - point.kernel_us)],
  ];
  /** @type {Layer} */
  const runnable = ["runnable", "runnable", average((point) => point.runnable_us)];
  /** @type {Layer} */
  const blocked = ["blocked", "waiting", average((point) => (point.blocked_us ?? 0) - (point.idle_us ?? 0))];
  const threads = (/** @type {number} */ value) => `${formatAverage(value)} threads`;
  switch (type) {
    case "runnable":
      return { title: "Waiting for a CPU", layers: [runnable], format: threads };
    case "blocked":
      return { title: "Blocked, and not idle", layers: [blocked], format: threads };
    case "offcpu":
      return { title: "Waiting, and not idle", layers: [runnable, blocked], format: threads };
    case "wall":
      return { title: "Running or waiting, and not idle", layers: [...cpu, runnable, blocked], format: threads };
    case "memory":
      return { title: "Memory", layers: [["memory", "jit", (point) => point.memory_bytes ?? 0]], format: (value) => formatValue(value, "bytes") };
  }
  if (data.points[0]?.value_count === undefined) return { title: "CPU", layers: cpu, format: (value) => `${formatAverage(value)} CPUs` };
  const counted = average((point) => 1e6 * (point.value_count ?? 0));
  return { title: data.measure ?? "", layers: [["count", "user", counted]], format: (value) => `${formatValue(value, "")}a second` };
}

/** The selection over time, under a mark for each stall. */
export class Timeline {
  #canvas = byId("timeline", HTMLCanvasElement);
  /** @type {TimelinePoint[]} */
  #points = [];
  #plot = plotOf("", { points: [] });
  /** @type {StallRow[]} longest first */
  #stalls = [];
  /** @type {StallRow | undefined} */
  #open;
  /** @type {[range: Stretch | null, colour: string][]} */
  #marks = [];

  /**
   * @param {(startMs: number, endMs: number, shifted: boolean) => void} onRange
   * @param {(stall: StallRow) => void} onStall
   */
  constructor(onRange, onStall) {
    this.axis = new TimeAxis(this.#canvas, {
      paint: () => this.paint(),
      describe: (event) => this.#describe(event),
      onRange,
      onClick: (event) => {
        const [stall, point] = [this.#stallAt(event), this.#pointAt(event)];
        if (stall) onStall(stall);
        else if (point) onRange(point.start_ms + 1, point.end_ms, event.shiftKey);
      },
    });
  }

  /**
   * @param {TimelineData} data
   * @param {string} type
   */
  show(data, type) {
    if (this.axis.drag) return; // the scale must not move under the pointer
    this.#points = data.points;
    this.#plot = plotOf(type, data);
    this.axis.start = data.points[0]?.start_ms ?? 0;
    this.axis.end = data.points.at(-1)?.end_ms ?? 0;
  }

  /**
   * @param {Stretch | null} shown
   * @param {Stretch | null} baseline
   * @param {StallRow[]} stalls
   * @param {StallRow} [open]
   */
  mark(shown, baseline, stalls, open) {
    this.#marks = [[baseline, "--shrank"], [shown, baseline ? "--grew" : "--accent"]];
    this.#stalls = stalls;
    this.#open = open;
    this.paint();
  }

  paint() {
    const { axis } = this;
    const { title, layers, format } = this.#plot;
    const context = freshContext(this.#canvas, this.#canvas.clientWidth, PLOT_BOTTOM + AXIS_HEIGHT);
    const peak = Math.max(0, ...this.#points.map((point) => layers.reduce((sum, [, , amount]) => sum + amount(point), 0)));
    const stalls = this.#stalls.length === 0 ? "" : " · ▼ stall";
    setText("plotted", this.#points.length === 0 ? "Nothing was recorded in this span" : `${title}, peak ${format(peak)}${stalls}`);
    const palette = new Palette();
    for (const point of this.#points) {
      const left = Math.round(axis.xOf(point.start_ms));
      const width = Math.max(1, Math.round(axis.xOf(point.end_ms)) - left);
      let bottom = PLOT_BOTTOM;
      for (const [, shade, amount] of layers) {
        const height = peak > 0 ? (amount(point) / peak) * (PLOT_BOTTOM - MARK_HEIGHT - 2) : 0;
        context.fillStyle = palette.of(shade, "");
        context.fillRect(left, (bottom -= height), width > 6 ? width - 1 : width, height);
      }
    }
    context.fillStyle = themeValue("--line");
    context.fillRect(0, PLOT_BOTTOM, this.#canvas.clientWidth, 1);
    axis.paintTicks(context, PLOT_BOTTOM);
    axis.paintBands(context, PLOT_BOTTOM, this.#marks);
    for (const stall of this.#stalls) this.#paintStall(context, stall, "--grew");
    if (this.#open) this.#paintStall(context, this.#open, "--text");
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {StallRow} stall
   * @param {string} colour
   */
  #paintStall(context, stall, colour) {
    const x = this.#xOfStall(stall);
    const half = 3 + 2.5 * Math.sqrt(stall.length_ns / (this.#stalls[0] ?? stall).length_ns);
    context.fillStyle = themeValue(colour);
    context.fill(new Path2D(`M${x} ${MARK_HEIGHT - 1}l${-half} ${-2 * half}h${2 * half}z`));
    if (stall === this.#open) context.fillRect(Math.round(x), MARK_HEIGHT, 1, PLOT_BOTTOM - MARK_HEIGHT);
  }

  /** @param {StallRow} stall */
  #xOfStall(stall) {
    return Math.min(Math.max(this.axis.xOf(stall.start_ms), 4), this.#canvas.clientWidth - 4);
  }

  /** @param {PointerEvent} event */
  #describe(event) {
    const [stall, point] = [this.axis.drag ? undefined : this.#stallAt(event), this.#pointAt(event)];
    this.#canvas.style.cursor = stall ? "pointer" : "";
    const { layers, format } = this.#plot;
    if (stall) showTooltip(event, `${stallLength(stall)} at ${formatMoment(stall.start_ms)}`, stallWords(stall), []);
    else if (!point) hideTooltip();
    else showTooltip(event, formatRange(point.start_ms, point.end_ms), "", layers.map(([name, , amount]) => [name, format(amount(point))]).reverse());
  }

  /**
   * A holder's own wait lies under the same mark as those that it held up, which tell of both.
   * @param {PointerEvent} event
   */
  #stallAt({ offsetX, offsetY }) {
    const near = this.#stalls.filter((stall) => offsetY < MARK_HEIGHT + 4 && Math.abs(this.#xOfStall(stall) - offsetX) <= MARK_REACH);
    return near.find((stall) => stall.culprit && stall.culprit.tid === near[0].waiter.tid) ?? near[0];
  }

  /** @param {PointerEvent} event */
  #pointAt(event) {
    const time = this.axis.timeAt(event.offsetX);
    return this.#points.find((point) => point.start_ms <= time && time < point.end_ms);
  }
}
