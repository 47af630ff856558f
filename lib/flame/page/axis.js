import { themeValue } from "./dom.js";
import { formatClock, formatDate, formatMoment } from "./times.js";
import { hideTooltip } from "./tooltip.js";

const TICK_SPACING = 100;
const NARROWEST_TICK_SPACING = 84; // a label with milliseconds fits
const TICK_SECONDS = [0.001, 0.005, 0.01, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400];
const CLICK_SLACK = 3;

/** Time across a canvas, on which to drag out a range. */
export class TimeAxis {
  start = 0;
  end = 0;
  /** @type {{from: number, to: number} | null} in pixels */
  drag = null;

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {object} owner
   * @param {() => void} owner.paint
   * @param {(event: PointerEvent) => void} owner.describe
   * @param {(event: PointerEvent) => void} owner.onClick
   * @param {(startMs: number, endMs: number, shifted: boolean) => void} owner.onRange
   */
  constructor(canvas, { paint, describe, onClick, onRange }) {
    this.canvas = canvas;
    new ResizeObserver(paint).observe(canvas);
    canvas.addEventListener("pointerleave", hideTooltip);
    canvas.addEventListener("pointercancel", () => ((this.drag = null), paint()));
    canvas.addEventListener("pointerdown", (event) => {
      if (this.end <= this.start || event.button !== 0) return;
      canvas.setPointerCapture(event.pointerId);
      this.drag = { from: event.offsetX, to: event.offsetX };
    });
    canvas.addEventListener("pointermove", (event) => {
      describe(event);
      if (!this.drag) return;
      this.drag.to = Math.min(Math.max(event.offsetX, 0), canvas.clientWidth);
      paint();
    });
    canvas.addEventListener("pointerup", (event) => {
      if (!this.drag) return;
      const { from, to } = this.drag;
      this.drag = null;
      hideTooltip();
      if (Math.abs(to - from) < CLICK_SLACK) onClick(event);
      else onRange(this.timeAt(Math.min(from, to)), this.timeAt(Math.max(from, to)), event.shiftKey);
      paint();
    });
  }

  /** @param {number} x */
  timeAt(x) {
    return this.start + (x / this.canvas.clientWidth) * (this.end - this.start);
  }

  /** @param {number} ms */
  xOf(ms) {
    return ((ms - this.start) / Math.max(1, this.end - this.start)) * this.canvas.clientWidth;
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} top
   */
  paintTicks(context, top) {
    const width = this.canvas.clientWidth;
    if (width === 0 || this.end <= this.start) return;
    const wanted = this.timeAt(Math.min(TICK_SPACING, Math.max(NARROWEST_TICK_SPACING, width / 6))) - this.start;
    const step = 1000 * (TICK_SECONDS.find((seconds) => seconds * 1000 >= wanted) ?? Math.ceil(wanted / 864e5) * 86400);
    const zone = new Date(this.start).getTimezoneOffset() * 60e3;
    context.font = `11px ${themeValue("--sans")}`;
    context.fillStyle = themeValue("--quiet");
    for (let at = Math.ceil((this.start - zone) / step) * step + zone; at < this.end; at += step) {
      const x = Math.round(this.xOf(at));
      const label = step < 1000 ? formatMoment(at) : formatClock(at) === "00:00:00" ? formatDate(at) : formatClock(at);
      context.fillRect(x, top, 1, 5);
      if (x + 4 + context.measureText(label).width < width) context.fillText(label, x + 4, top + 11);
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} height
   * @param {[range: Stretch | null, colour: string][]} marks each colour a custom property of page.css
   */
  paintBands(context, height, marks) {
    /** @type {[from: number, to: number, colour: string][]} */
    const bands = marks.flatMap(([range, colour]) => (range ? [[this.xOf(range.start_ms), this.xOf(range.end_ms), colour]] : []));
    if (this.drag) bands.push([this.drag.from, this.drag.to, "--text"]);
    for (const [from, to, colour] of bands) {
      context.fillStyle = themeValue(colour);
      context.globalAlpha = 0.14;
      context.fillRect(from, 0, to - from, height);
      context.globalAlpha = 1;
      for (const edge of [from, to - 1]) context.fillRect(Math.round(edge), 0, 1, height);
    }
  }
}
