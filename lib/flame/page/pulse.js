import { Feed } from "./feed.js";
import { formatClock } from "./times.js";

const PATIENCE_MS = 3000;

/** Tells whether the daemon answers and collects, by a question that costs it nothing. */
export class Pulse {
  /** @type {Feed<TimelineData>} */
  #feed = new Feed("v1/timeline", () => this.#onAnswer());
  #answeredAt = Date.now();
  #collectedUntil = -1;
  #movedAt = 0;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.onChange = onChange;
    this.#feed.follow([["since", "1m"], ["points", "1"]]);
  }

  check() {
    this.#feed.refresh(true);
    setTimeout(this.onChange, PATIENCE_MS + 100);
  }

  /** Why what is shown is not the present, if it is not. */
  trouble() {
    if (this.#feed.problem || this.#feed.waited > PATIENCE_MS) {
      return { state: "Stale", message: `The daemon has not answered since ${formatClock(this.#answeredAt)}, so this is old.` };
    }
    const paused = this.#collectedUntil === 0 || this.#answeredAt - this.#movedAt > 4 * PATIENCE_MS;
    return paused && this.#collectedUntil >= 0 ? { state: "Paused", message: "" } : undefined;
  }

  #onAnswer() {
    if (!this.#feed.problem) {
      const until = this.#feed.answer?.points.at(-1)?.end_ms ?? 0;
      this.#answeredAt = Date.now();
      if (until !== this.#collectedUntil) this.#movedAt = this.#answeredAt;
      this.#collectedUntil = until;
    }
    this.onChange();
  }
}
