import { recall, tokenName } from "./storage.js";
import { inThisZone } from "./times.js";

// An answer is asked for again only after this many times as long as it took, which bounds the daemon's work.
const REST_FACTOR = 20;

/**
 * Keeps one answer of the server up to date. Only the latest request counts.
 * @template Answer
 */
export class Feed {
  #query = /** @type {string | null} */ (null);
  #request = /** @type {AbortController | null} */ (null);
  #askedAt = 0;
  #restUntil = 0;
  #resting = true;
  /** To the present query, or null. It outlasts a failure to refresh it. */
  answer = /** @type {Answer | null} */ (null);
  /** Why the latest request failed, or empty. */
  problem = "";
  lacksToken = false;

  /**
   * @param {string} path
   * @param {() => void} onDone
   */
  constructor(path, onDone) {
    this.path = path;
    this.onDone = onDone;
  }

  /** Whether the first answer to its query is still to come. */
  get loading() {
    return this.#request !== null && !this.answer && !this.problem;
  }

  /** For how many milliseconds an answer has been due. */
  get waited() {
    return this.#request ? performance.now() - this.#askedAt : 0;
  }

  /**
   * Asks, unless that is what was asked last.
   * @param {string[][] | null} parameters null while nothing shows its answer
   */
  follow(parameters) {
    const rested = this.#resting;
    this.#resting = !parameters;
    if (!parameters) return;
    const query = new URLSearchParams(parameters).toString();
    if (query === this.#query) {
      if (rested) this.refresh();
      return;
    }
    this.#query = query;
    this.answer = null;
    this.problem = "";
    this.#ask();
  }

  /** Asks again, unless the last answer is still to come, or is fresh for what it cost. */
  refresh(atOnce = false) {
    if (!this.#resting && !this.#request && (atOnce || performance.now() >= this.#restUntil)) this.#ask();
  }

  async #ask() {
    this.#request?.abort();
    const request = (this.#request = new AbortController());
    this.#askedAt = performance.now();
    const token = recall(tokenName());
    let answer = null;
    let problem = "";
    try {
      // Relative to the page, for a reverse proxy, but without any user:password@, which fetch refuses.
      const url = new URL(`${this.path}?${this.#query}`, location.origin + location.pathname);
      const headers = new Headers(token ? { Authorization: `Bearer ${token}` } : {});
      const response = await fetch(url, { headers, signal: request.signal });
      this.lacksToken = response.status === 401;
      if (response.ok) answer = await response.json();
      else problem = inThisZone(await response.text());
    } catch {
      problem = "The server does not answer. Trying again.";
    }
    if (request.signal.aborted) return;
    this.#restUntil = problem ? 0 : performance.now() + Math.min(REST_FACTOR * this.waited, 60_000);
    this.#request = null;
    this.problem = problem;
    this.answer = answer ?? this.answer;
    this.onDone();
  }
}
