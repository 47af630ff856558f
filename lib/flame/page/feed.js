/**
 * Keeps one answer of the server up to date. Only the latest request counts.
 * @template Answer
 */
export class Feed {
  #query = /** @type {string | null} */ (null);
  #request = /** @type {AbortController | null} */ (null);
  /** Why the latest request failed, or empty. */
  problem = "";

  /**
   * @param {string} path
   * @param {(answer: Answer | null, isNewQuery: boolean) => void} onDone gets null after a failure
   */
  constructor(path, onDone) {
    this.path = path;
    this.onDone = onDone;
  }

  /**
   * Asks, unless that is what was asked last.
   * @param {string[][]} parameters
   */
  follow(parameters) {
    const query = new URLSearchParams(parameters).toString();
    if (query === this.#query) return false;
    this.#query = query;
    this.#ask(true);
    return true;
  }

  /** Asks again, unless the last answer is still to come. */
  refresh() {
    if (!this.#request) this.#ask(false);
  }

  /** @param {boolean} isNewQuery */
  async #ask(isNewQuery) {
    this.#request?.abort();
    const request = (this.#request = new AbortController());
    const token = new URLSearchParams(location.search).get("token");
    let answer = null;
    let problem = "";
    try {
      // Relative to the page, for a reverse proxy, but without any user:password@, which fetch refuses.
      const url = new URL(`${this.path}?${this.#query}`, location.origin + location.pathname);
      const headers = new Headers(token ? { Authorization: `Bearer ${token}` } : {});
      const response = await fetch(url, { headers, signal: request.signal });
      if (response.ok) answer = await response.json();
      else problem = await response.text();
    } catch {
      problem = "The server does not answer. Trying again.";
    }
    if (request.signal.aborted) return;
    this.#request = null;
    this.problem = problem;
    this.onDone(answer, isNewQuery);
  }
}
