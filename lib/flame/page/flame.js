import { element, freshContext, themeValue } from "./dom.js";
import { Palette } from "./palette.js";
import { hideTooltip, showBoxTooltip } from "./tooltip.js";

/** @typedef {import("./box.js").Box} Box */
/** @typedef {{box: Box | null, x: number, width: number}} Placed a null box stands for several that are too narrow */

const ROW_HEIGHT = 20;
const NARROWEST_BOX = 1;
const TEXT_PADDING = 4;

/** A flame graph on a canvas, root at the top. Only the rows that are scrolled into view are painted. */
export class FlameGraph {
  #canvas = element("canvas", "");
  #extent = element("div", "", this.#canvas);
  /** @type {Box | null} */
  #zoomed = null;
  #zoomedRow = 0;
  /** @type {Placed[][]} */
  #rows = [];
  /** @type {boolean[] | null} */
  #matches = null;
  #withSelf = true;

  /**
   * @param {HTMLElement} scroller
   * @param {(box: Box) => void} onPick
   */
  constructor(scroller, onPick) {
    this.scroller = scroller;
    scroller.append(this.#extent);
    scroller.addEventListener("scroll", () => this.#paint());
    new ResizeObserver(() => this.#layOut()).observe(scroller);
    this.#canvas.addEventListener("mouseleave", hideTooltip);
    this.#canvas.addEventListener("mousemove", (event) => {
      const box = this.#boxAt(event);
      this.#canvas.style.cursor = box ? "pointer" : "";
      if (box) showBoxTooltip(event, box, this.#withSelf);
      else hideTooltip();
    });
    this.#canvas.addEventListener("click", (event) => {
      const box = this.#boxAt(event);
      hideTooltip();
      if (box) onPick(box);
    });
  }

  /**
   * @param {Box} zoomed fills the width, under its ancestors
   * @param {boolean[] | null} matches by frame; the others are dimmed
   * @param {boolean} withSelf
   */
  show(zoomed, matches, withSelf) {
    const moved = zoomed.path() !== this.#zoomed?.path();
    this.#zoomed = zoomed;
    this.#matches = matches;
    this.#withSelf = withSelf;
    this.#layOut();
    const offset = this.#zoomedRow * ROW_HEIGHT - this.scroller.scrollTop;
    if (moved && (offset < 0 || offset > this.scroller.clientHeight * 0.75)) {
      this.scroller.scrollTop = (this.#zoomedRow - 3) * ROW_HEIGHT;
    }
  }

  #layOut() {
    const width = this.scroller.clientWidth;
    if (!this.#zoomed || width === 0) return;
    const scale = width / this.#zoomed.weight;
    this.#rows = this.#zoomed.lineage().map((box) => [{ box, x: 0, width }]);
    this.#zoomedRow = this.#rows.length - 1;
    for (let row = this.#rows[this.#zoomedRow]; (row = rowUnder(row, scale)).length > 0; ) this.#rows.push(row);
    this.#extent.style.height = `${this.#rows.length * ROW_HEIGHT}px`;
    this.#paint();
  }

  #paint() {
    const { clientWidth, clientHeight, scrollTop } = this.scroller;
    const context = freshContext(this.#canvas, clientWidth, Math.min(clientHeight, this.#rows.length * ROW_HEIGHT));
    context.font = `12px ${themeValue("--mono")}`;
    const letterWidth = context.measureText("m").width;
    const palette = new Palette();
    const last = Math.min(this.#rows.length, (scrollTop + clientHeight) / ROW_HEIGHT);
    for (let row = Math.floor(scrollTop / ROW_HEIGHT); row < last; row++) {
      const y = Math.round(row * ROW_HEIGHT - scrollTop);
      for (const placed of this.#rows[row]) {
        const dimmed = this.#matches ? !(placed.box && this.#matches[placed.box.frameId]) : row < this.#zoomedRow;
        context.globalAlpha = dimmed ? 0.3 : 1;
        paintBox(context, palette, placed, y);
        context.globalAlpha = dimmed ? 0.6 : 1;
        paintLabel(context, palette, placed, y, letterWidth);
      }
    }
  }

  /** @param {MouseEvent} event */
  #boxAt(event) {
    const row = this.#rows[Math.floor((event.offsetY + this.scroller.scrollTop) / ROW_HEIGHT)];
    return row?.find(({ x, width }) => event.offsetX >= x && event.offsetX < x + width)?.box;
  }
}

/**
 * @param {Placed[]} row
 * @param {number} scale pixels for a unit of weight
 */
function rowUnder(row, scale) {
  /** @type {Placed[]} */
  const under = [];
  for (let { box, x } of row) {
    let narrow = 0;
    for (const child of box?.children() ?? []) {
      const width = child.weight * scale;
      if (width < NARROWEST_BOX) {
        narrow += width;
      } else {
        under.push({ box: child, x, width });
        x += width;
      }
    }
    // Left blank, these would read as the parent's own time.
    if (narrow >= NARROWEST_BOX) under.push({ box: null, x, width: narrow });
  }
  return under;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Palette} palette
 * @param {Placed} placed
 * @param {number} y
 */
function paintBox(context, palette, { box, x, width }, y) {
  const left = Math.round(x);
  const inner = Math.round(x + width) - left - (width > 3 ? 1 : 0);
  /** @type {(colour: string, from: number, to: number) => void} */
  const fill = (colour, from, to) => {
    context.fillStyle = colour;
    context.fillRect(left + from, y, to - from, ROW_HEIGHT - 1);
  };
  if (!box) {
    fill(palette.narrow, 0, inner);
  } else if (box.walk.tree.data.baseline) {
    fill(palette.change(box.before, box.value), 0, inner);
  } else {
    const running = Math.round(inner * (1 - box.waiting / box.value));
    if (running > 0) fill(palette.of(box.frame.kind, box.frame.name), 0, running);
    if (running < inner) fill(palette.waiting(box.frame), running, inner);
  }
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Palette} palette
 * @param {Placed} placed
 * @param {number} y
 * @param {number} letterWidth
 */
function paintLabel(context, palette, { box, x, width }, y, letterWidth) {
  const room = width - 2 * TEXT_PADDING;
  const letters = Math.floor(room / letterWidth);
  if (letters < 3) return;
  const label = shortened(box ? box.frame.name : "(too narrow to draw)", letters);
  context.fillStyle = palette.text;
  context.fillText(label, Math.round(x) + TEXT_PADDING, y + ROW_HEIGHT / 2, room);
}

/**
 * Qualified names all start alike, so they give up their arguments and then their start, and keep the function's own.
 * @param {string} name
 * @param {number} letters
 */
function shortened(name, letters) {
  if (name.length <= letters) return name;
  let bare = name;
  if (name.includes("::")) {
    for (let longer = ""; longer !== bare; ) bare = (longer = bare).replace(/(?<=\w)(<[^<>]*>|\([^()]*\))/g, "");
    if (bare.length <= letters) return bare;
  }
  const own = bare.search(/(?<=::|\w\/)[^:/]+$/);
  if (own < 0) return `${bare.slice(0, letters - 1)}…`;
  return bare.length - own < letters ? `…${bare.slice(1 - letters)}` : `…${bare.slice(own, own + letters - 2)}…`;
}
