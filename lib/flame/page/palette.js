import { hashOf } from "./box.js";
import { element, themeValue } from "./dom.js";

/** @typedef {FrameKind | "waiting" | "waiting kernel" | "waiting script" | "runnable"} Shade */

/** @type {Record<Shade, [hue: number, saturation: number, legend: string]>} svg.cc has the same hues. */
const SHADES = {
  user: [36, 1, "user"],
  kernel: [6, 0.9, "kernel"],
  jit: [110, 0.55, "JIT"],
  script: [315, 0.6, "script"],
  runnable: [345, 0.85, ""],
  waiting: [205, 0.85, "off-CPU"],
  "waiting kernel": [250, 0.7, "off-CPU, kernel"],
  "waiting script": [282, 0.6, "off-CPU, script"],
  waker: [170, 0.55, "waker"],
  task: [220, 0.12, ""],
  marker: [40, 0.08, ""],
};
const GREW_HUE = 2;
const SHRANK_HUE = 215;

/** The colours of the theme that is showing now. */
export class Palette {
  #saturation = Number(themeValue("--box-saturation"));
  #lightness = Number(themeValue("--box-lightness"));
  #unchangedLightness = Number(themeValue("--unchanged-lightness"));
  #changedLightness = Number(themeValue("--changed-lightness"));
  text = themeValue("--box-text");
  page = themeValue("--page");
  narrow = themeValue("--line");

  /**
   * @param {Shade} shade
   * @param {string} name varies the colour a little, so that neighbours stand apart
   */
  of(shade, name) {
    const [hue, saturation] = SHADES[shade];
    const hash = hashOf(name);
    const lightness = this.#lightness + ((hash >>> 8) % 9) - 4;
    return `hsl(${hue + (hash % 13) - 6} ${saturation * this.#saturation}% ${lightness}%)`;
  }

  /** @param {FrameData} frame */
  waiting(frame) {
    if (frame.kind === "kernel" || frame.kind === "script") return this.of(`waiting ${frame.kind}`, frame.name);
    return this.of(frame.kind === "user" || frame.kind === "jit" ? "waiting" : frame.kind, frame.name);
  }

  /**
   * @param {number} before
   * @param {number} after
   */
  change(before, after) {
    const strength = Math.abs(after - before) / Math.max(after, before);
    const lightness = this.#unchangedLightness + strength * (this.#changedLightness - this.#unchangedLightness);
    return `hsl(${after > before ? GREW_HUE : SHRANK_HUE} ${Math.sqrt(strength) * 85}% ${lightness}%)`;
  }

  /**
   * A key to the colours that a profile uses.
   * @param {import("./tree.js").CallTree} tree
   */
  legend(tree) {
    if (tree.data.baseline) {
      return [swatch(this.change(1, 4), "grew"), swatch(this.change(1, 1), "same"), swatch(this.change(4, 1), "shrank")];
    }
    const kinds = new Set(tree.frames.map((frame) => frame.kind));
    /** @type {Shade[]} */
    const shades = [];
    if (tree.total.waiting[0] < tree.total.value[0]) shades.push(...kinds);
    if (tree.total.waiting[0] > 0) shades.push("waiting", "waiting kernel");
    if (tree.total.waiting[0] > 0 && kinds.has("script")) shades.push("waiting script");
    if (kinds.has("waker")) shades.push("waker");
    return /** @type {Shade[]} */ (Object.keys(SHADES))
      .filter((shade) => shades.includes(shade) && SHADES[shade][2])
      .map((shade) => swatch(this.of(shade, ""), SHADES[shade][2]))
      .concat(tree.total.idle[0] > 0 ? [swatch(this.of("waiting", "").replace(")", " / 45%)"), "pale: idle")] : []);
  }
}

/**
 * @param {string} colour
 * @param {string} label
 */
export function swatch(colour, label) {
  const square = element("i", "swatch");
  square.style.background = colour;
  return element("span", "", square, label);
}
