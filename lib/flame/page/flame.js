import { element, freshContext, themeValue } from "./dom.js";
import { Palette } from "./palette.js";
import { hideTooltip, showBoxTooltip } from "./tooltip.js";

/** @typedef {import("./box.js").Box} Box */
/** @typedef {{box: Box | null, x: number, width: number}} Placed a null box stands for several that are too narrow */

const ROW_HEIGHT = 20;
const NARROWEST_BOX = 1;
const TEXT_PADDING = 4;
const TRUNK_SHARE = 0.8; // of the width
const MOST_PICTURE_ROWS = 400; // browsers refuse a taller canvas

/** A flame graph on a canvas, root at the top. Only the rows that are scrolled into view are painted. */
export class FlameGraph {
  #canvas = element("canvas", "");
  #extent = element("div", "", this.#canvas);
  /** @type {Box | null} */
  #zoomed = null;
  #zoomedRow = 0;
  /** @type {Box | null} where the keyboard or the search is */
  #cursor = null;
  /** @type {Placed[][]} */
  #rows = [];
  /** @type {boolean[] | null} */
  #matches = null;
  #withSelf = true;
  #subject = "";

  /**
   * @param {HTMLElement} scroller
   * @param {(box: Box) => void} onPick
   * @param {(box: Box, spot: Spot) => void} onMenu
   */
  constructor(scroller, onPick, onMenu) {
    this.scroller = scroller;
    this.onPick = onPick;
    this.onMenu = onMenu;
    scroller.append(this.#extent);
    scroller.addEventListener("scroll", () => this.#paint());
    scroller.addEventListener("keydown", (event) => this.#onKey(event));
    scroller.addEventListener("focus", () => scroller.matches(":focus-visible") && this.#visit(this.#cursor ?? this.#zoomed));
    scroller.addEventListener("blur", hideTooltip);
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
      this.#cursor = null;
      hideTooltip();
      if (box) onPick(box);
    });
    this.#canvas.addEventListener("contextmenu", (event) => {
      const box = this.#boxAt(event);
      if (!box) return;
      event.preventDefault();
      onMenu(box, event);
    });
  }

  /**
   * @param {Box} zoomed fills the width, under its ancestors
   * @param {boolean[] | null} matches by frame; the others are dimmed
   * @param {boolean} withSelf
   * @param {string} subject the same for as long as new data is only a refresh, which must not scroll
   */
  show(zoomed, matches, withSelf, subject) {
    const moved = zoomed.path() !== this.#zoomed?.path() || subject !== this.#subject;
    this.#subject = subject;
    if (this.#matches && !matches) this.#cursor = null;
    this.#cursor &&= zoomed.lineage()[0].find(this.#cursor.path());
    this.#zoomed = zoomed;
    this.#matches = matches;
    this.#withSelf = withSelf;
    this.#layOut();
    if (moved && withSelf && zoomed.frame.kind === "task") this.#scrollPastTrunk();
    else if (moved) this.#scrollTo(this.#zoomedRow);
  }

  /** A service's stacks often start with a screenful of frames that they all share. */
  #scrollPastTrunk() {
    const { clientWidth, clientHeight } = this.scroller;
    const trunk = this.#rows.filter((row) => row.some(({ box, width }) => box && width > TRUNK_SHARE * clientWidth)).length;
    const inView = Math.floor(clientHeight / ROW_HEIGHT);
    this.scroller.scrollTop = trunk > 0.6 * inView ? (trunk - Math.ceil(inView / 4)) * ROW_HEIGHT : 0;
  }

  /** Scrolls to the widest match. */
  scrollToMatch() {
    const widths = this.#rows.map((row) => Math.max(0, ...row.filter((placed) => this.#isMatch(placed)).map(({ width }) => width)));
    const widest = widths.reduce((best, width, row) => (width > widths[best] ? row : best), 0);
    if (widths[widest] > 0) this.#scrollTo(widest);
  }

  /**
   * Outlines a box and scrolls to it.
   * @param {Box} box
   */
  point(box) {
    this.#cursor = box;
    this.#scrollTo(box.lineage().length - 1);
    this.#paint();
  }

  /**
   * All rows, not only those in view.
   * @param {string} caption
   */
  picture(caption) {
    const canvas = element("canvas", "");
    const rows = Math.min(this.#rows.length, MOST_PICTURE_ROWS);
    const context = freshContext(canvas, this.scroller.clientWidth, (rows + 2) * ROW_HEIGHT);
    context.fillStyle = themeValue("--page");
    context.fillRect(0, 0, canvas.width, canvas.height);
    context.fillStyle = themeValue("--text");
    context.font = `13px ${themeValue("--sans")}`;
    context.fillText(caption, TEXT_PADDING, ROW_HEIGHT, this.scroller.clientWidth - 2 * TEXT_PADDING);
    this.#paintRows(context, 0, rows, -2 * ROW_HEIGHT);
    return canvas;
  }

  /** @param {number} row */
  #scrollTo(row) {
    const offset = row * ROW_HEIGHT - this.scroller.scrollTop;
    const height = this.scroller.clientHeight;
    if (offset < 0 || offset > height - 3 * ROW_HEIGHT) this.scroller.scrollTop = row * ROW_HEIGHT - height / 3;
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

  /** @param {Placed} placed */
  #isMatch({ box }) {
    return box !== null && this.#matches?.[box.frameId] === true;
  }

  #paint() {
    const { clientWidth, clientHeight, scrollTop } = this.scroller;
    const context = freshContext(this.#canvas, clientWidth, Math.min(clientHeight, this.#rows.length * ROW_HEIGHT));
    const end = Math.min(this.#rows.length, Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT));
    const first = Math.floor(scrollTop / ROW_HEIGHT);
    this.#paintRows(context, first, end, scrollTop);

    // A bar along the bottom edge, over each match that is further down.
    const below = this.#matches ? this.#rows.slice(end).flatMap((row) => row.filter((placed) => this.#isMatch(placed))) : [];
    context.fillStyle = themeValue("--accent");
    for (const { x, width } of below) context.fillRect(x, clientHeight - 5, Math.max(2, width), 5);
    this.scroller.dataset.below = String(below.length);
    if (below.length > 0) paintBadge(context, `↓ ${below.length} more below`, clientWidth, clientHeight - ROW_HEIGHT - 8);
    if (first > 1) paintBadge(context, `↑ ${first} rows above`, clientWidth, 0);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} first
   * @param {number} end
   * @param {number} top what is scrolled out of view
   */
  #paintRows(context, first, end, top) {
    context.font = `12px ${themeValue("--mono")}`;
    const letterWidth = context.measureText("m").width;
    const palette = new Palette();
    for (let row = first; row < end; row++) {
      const y = Math.round(row * ROW_HEIGHT - top);
      for (const placed of this.#rows[row]) {
        const { box, x, width } = placed;
        const dimmed = this.#matches ? !this.#isMatch(placed) : row < this.#zoomedRow;
        context.globalAlpha = dimmed ? 0.3 : 1;
        paintBox(context, palette, placed, y);
        context.globalAlpha = dimmed ? 0.6 : 1;
        paintLabel(context, palette, box ? box.frame.name : "(too narrow to draw)", x, width, y, letterWidth);
        context.globalAlpha = 1;
        if (!box || box !== this.#cursor) continue;
        context.strokeStyle = palette.text;
        context.lineWidth = 2;
        context.strokeRect(Math.round(x) + 1, y + 1, Math.max(1, width - 3), ROW_HEIGHT - 3);
      }
    }
  }

  /**
   * Moves the keyboard's cursor.
   * @param {Box | null | undefined} box
   */
  #visit(box) {
    if (!box) return;
    this.point(box);
    showBoxTooltip(this.#spotOf(box), box, this.#withSelf);
  }

  /** @param {Box} box */
  #spotOf(box) {
    const row = box.lineage().length - 1;
    const { left, top } = this.scroller.getBoundingClientRect();
    const x = this.#rows[row]?.find((placed) => placed.box === box)?.x ?? 0;
    return { clientX: left + x, clientY: top + (row + 0.5) * ROW_HEIGHT - this.scroller.scrollTop };
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const box = this.#cursor ?? this.#zoomed;
    if (!box || event.ctrlKey || event.metaKey || event.altKey) return;
    const depth = box.lineage().length - 1;
    const [row, under] = [depth, depth + 1].map((at) => (this.#rows[at] ?? []).flatMap((placed) => placed.box ?? []));
    const place = row.indexOf(box);
    const moves = { ArrowUp: box.parent, ArrowDown: under.find((child) => child.parent === box), ArrowLeft: row[place - 1], ArrowRight: row[place + 1] };
    if (event.key in moves) this.#visit(moves[/** @type {keyof moves} */ (event.key)]);
    else if (event.key === "Enter") this.onPick(box);
    else if (event.key === "m" || event.key === "ContextMenu") this.onMenu(box, this.#spotOf(box));
    else return;
    event.preventDefault();
  }

  /** @param {MouseEvent} event */
  #boxAt(event) {
    const row = this.#rows[Math.floor((event.offsetY + this.scroller.scrollTop) / ROW_HEIGHT)];
    return row?.find(({ x, width }) => event.offsetX >= x && event.offsetX < x + width)?.box;
  }
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} words
 * @param {number} right
 * @param {number} top
 */
function paintBadge(context, words, right, top) {
  const width = context.measureText(words).width + 4 * TEXT_PADDING;
  context.fillStyle = themeValue("--accent");
  context.fillRect(right - width, top, width, ROW_HEIGHT - 1);
  context.fillStyle = themeValue("--page");
  context.fillText(words, right - width + 2 * TEXT_PADDING, top + ROW_HEIGHT / 2);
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
    if (box.idle === 0) return;
    context.globalAlpha *= 0.55;
    fill(palette.page, Math.round(inner * (1 - box.idle / box.value)), inner);
  }
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Palette} palette
 * @param {string} name
 * @param {number} x
 * @param {number} width
 * @param {number} y
 * @param {number} letterWidth
 */
export function paintLabel(context, palette, name, x, width, y, letterWidth) {
  const room = width - 2 * TEXT_PADDING;
  const letters = Math.floor(room / letterWidth);
  if (letters < 3) return;
  const label = shortened(name, letters);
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
