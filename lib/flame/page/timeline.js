import { byId, freshContext, themeValue } from "./dom.js";
import { Palette } from "./palette.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { formatClock, formatDate, formatRange } from "./units.js";

const PLOT_HEIGHT = 64;
const AXIS_HEIGHT = 18;
const TICK_SPACING = 110;
const TICK_SECONDS = [1, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400, 604800];
const CLICK_SLACK = 3;

/** Busy CPUs over the history, on which to drag out a range. */
export class Timeline {
  #canvas = byId("timeline", HTMLCanvasElement);
  /** @type {TimelinePoint[]} */
  #points = [];
  /** @type {[range: Coverage | null, colour: string][]} */
  #marks = [];
  /** @type {{from: number, to: number} | null} in pixels */
  #drag = null;

  /** @param {(startMs: number, endMs: number, shifted: boolean) => void} onRange */
  constructor(onRange) {
    const canvas = this.#canvas;
    new ResizeObserver(() => this.paint()).observe(canvas);
    canvas.addEventListener("pointerleave", hideTooltip);
    canvas.addEventListener("pointerdown", (event) => {
      if (this.#points.length === 0 || event.button !== 0) return;
      canvas.setPointerCapture(event.pointerId);
      this.#drag = { from: event.offsetX, to: event.offsetX };
    });
    canvas.addEventListener("pointermove", (event) => {
      this.#describe(event);
      if (!this.#drag) return;
      this.#drag.to = Math.min(Math.max(event.offsetX, 0), canvas.clientWidth);
      this.paint();
    });
    canvas.addEventListener("pointerup", (event) => {
      if (!this.#drag) return;
      const { from, to } = this.#drag;
      const clicked = Math.abs(to - from) < CLICK_SLACK ? this.#pointAt(from) : undefined;
      this.#drag = null;
      if (clicked) onRange(clicked.start_ms + 1, clicked.end_ms, event.shiftKey);
      else onRange(this.#timeAt(Math.min(from, to)), this.#timeAt(Math.max(from, to)), event.shiftKey);
      this.paint();
    });
  }

  /** @param {TimelineData} data */
  show(data) {
    if (this.#drag) return; // the scale must not move under the pointer
    this.#points = data.points;
    this.paint();
  }

  /**
   * Shades the ranges that the profile really covers.
   * @param {Coverage} shown
   * @param {Coverage | null} baseline
   */
  mark(shown, baseline) {
    this.#marks = [[baseline, "--shrank"], [shown, baseline ? "--grew" : "--accent"]];
    this.paint();
  }

  paint() {
    const context = freshContext(this.#canvas, this.#canvas.clientWidth, PLOT_HEIGHT + AXIS_HEIGHT);
    context.font = `11px ${themeValue("--sans")}`;
    context.fillStyle = themeValue("--quiet");
    if (this.#points.length === 0) {
      context.fillText("Nothing was recorded in this span.", 4, PLOT_HEIGHT / 2);
      return;
    }
    this.#paintAxis(context);
    this.#paintBars(context);
    for (const [range, colour] of this.#marks) {
      if (range?.start_ms) paintBand(context, this.#xOf(range.start_ms), this.#xOf(range.end_ms), colour);
    }
    if (this.#drag) paintBand(context, this.#drag.from, this.#drag.to, "--text");
  }

  /** @param {CanvasRenderingContext2D} context */
  #paintAxis(context) {
    const start = this.#timeAt(0);
    const wanted = this.#timeAt(TICK_SPACING) - start;
    const step = 1000 * (TICK_SECONDS.find((seconds) => seconds * 1000 >= wanted) ?? Math.ceil(wanted / 864e5) * 86400);
    const zone = new Date(start).getTimezoneOffset() * 60e3;
    context.fillRect(0, PLOT_HEIGHT, this.#canvas.clientWidth, 1);
    for (let at = Math.ceil((start - zone) / step) * step + zone; this.#xOf(at) < this.#canvas.clientWidth; at += step) {
      const x = Math.round(this.#xOf(at));
      context.fillRect(x, PLOT_HEIGHT, 1, 5);
      context.fillText(formatClock(at) === "00:00:00" ? formatDate(at) : formatClock(at), x + 4, PLOT_HEIGHT + 11);
    }
  }

  /** @param {CanvasRenderingContext2D} context */
  #paintBars(context) {
    const peak = Math.max(0.01, ...this.#points.map((point) => busyCpus(point, point.cpu_us)));
    context.fillText(`peak ${peak.toFixed(2)} CPUs`, 4, 7);
    const palette = new Palette();
    for (const point of this.#points) {
      const left = Math.round(this.#xOf(point.start_ms));
      const width = Math.max(1, Math.round(this.#xOf(point.end_ms)) - left);
      for (const [shade, time] of /** @type {const} */ ([["user", point.cpu_us], ["kernel", point.kernel_us]])) {
        context.fillStyle = palette.of(shade, "");
        context.fillRect(left, PLOT_HEIGHT, width, (-busyCpus(point, time) / peak) * (PLOT_HEIGHT - 14));
      }
    }
  }

  /** @param {PointerEvent} event */
  #describe(event) {
    const point = this.#pointAt(event.offsetX);
    if (!point) return hideTooltip();
    const cpus = (/** @type {number} */ time) => `${busyCpus(point, time).toFixed(2)} CPUs`;
    const figures = [["user", cpus(point.cpu_us - point.kernel_us)], ["kernel", cpus(point.kernel_us)]];
    return showTooltip(event, formatRange(point.start_ms, point.end_ms), "before any filter", figures);
  }

  /** @param {number} x */
  #pointAt(x) {
    const time = this.#points.length > 0 ? this.#timeAt(x) : 0;
    return this.#points.find((point) => point.start_ms <= time && time < point.end_ms);
  }

  #msPerPixel() {
    return Math.max(1, this.#points[this.#points.length - 1].end_ms - this.#points[0].start_ms) / this.#canvas.clientWidth;
  }

  /** @param {number} x */
  #timeAt(x) {
    return this.#points[0].start_ms + x * this.#msPerPixel();
  }

  /** @param {number} ms */
  #xOf(ms) {
    return (ms - this.#points[0].start_ms) / this.#msPerPixel();
  }
}

/**
 * @param {TimelinePoint} point
 * @param {number} microseconds
 */
function busyCpus(point, microseconds) {
  return point.observed_us > 0 ? microseconds / point.observed_us : 0;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {number} from
 * @param {number} to
 * @param {string} colour a custom property of page.css
 */
function paintBand(context, from, to, colour) {
  context.fillStyle = themeValue(colour);
  context.globalAlpha = 0.16;
  context.fillRect(from, 0, to - from, PLOT_HEIGHT);
  context.globalAlpha = 1;
  for (const edge of [from, to - 1]) context.fillRect(Math.round(edge), 0, 1, PLOT_HEIGHT);
}
