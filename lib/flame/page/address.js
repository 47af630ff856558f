/** The view, held in the URL's fragment so that reloading, Back and a copied link all show the same thing. */
export class Address {
  /** @type {(() => void)[]} */
  #listeners = [];
  #fields = new URLSearchParams(location.hash.slice(1));

  constructor() {
    addEventListener("hashchange", () => {
      this.#fields = new URLSearchParams(location.hash.slice(1));
      this.#announce();
    });
  }

  /** @param {string} name */
  get(name) {
    return this.#fields.get(name) ?? "";
  }

  /** @param {string} name */
  getAll(name) {
    return this.#fields.getAll(name);
  }

  /** @param {string[]} names */
  pick(names) {
    return [...this.#fields].filter(([name]) => names.includes(name));
  }

  /**
   * @param {Record<string, string | string[] | undefined>} changes an empty value removes its field
   * @param {"pushState" | "replaceState"} record replace for what Back should skip, such as each letter of a search
   */
  set(changes, record = "pushState") {
    const before = this.#fields.toString();
    for (const [name, value] of Object.entries(changes)) {
      const [first, ...more] = [value ?? []].flat().filter(Boolean);
      if (first) this.#fields.set(name, first);
      else this.#fields.delete(name);
      for (const another of more) this.#fields.append(name, another);
    }
    if (this.#fields.toString() === before) return;
    history[record](null, "", `#${this.#fields}`);
    this.#announce();
  }

  /**
   * @param {string} name
   * @param {string} value one of its values
   */
  drop(name, value) {
    this.set({ [name]: this.getAll(name).filter((other) => other !== value) });
  }

  /** @param {() => void} listener */
  onChange(listener) {
    this.#listeners.push(listener);
  }

  #announce() {
    for (const listener of this.#listeners) listener();
  }
}
