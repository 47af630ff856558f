import { byId, element } from "./dom.js";

/** The controls of the live page. Each is named after a field of the address, and the selectors are chips. */
export class Filters {
  #form = byId("controls", HTMLFormElement);
  #name = byId("filter-name", HTMLSelectElement);
  #value = byId("filter-value", HTMLInputElement);
  #controls = /** @type {(HTMLInputElement | HTMLSelectElement)[]} */ ([...this.#form.querySelectorAll("[name]")]);

  /**
   * @param {LiveSetup["selectors"]} selectors
   * @param {import("./address.js").Address} address
   */
  constructor(selectors, address) {
    this.address = address;
    this.selectors = selectors.filter(({ name }) => !this.#controls.some((control) => control.name === name));
    /** The fields that are sent to the server. */
    this.names = [...this.#controls, ...this.selectors].map(({ name }) => name);

    for (const control of this.#controls) {
      control.addEventListener("change", () => {
        const unticked = isCheckbox(control) && !control.checked;
        address.set({ [control.name]: unticked ? "" : control.value.trim() });
      });
    }
    this.#name.append(...this.selectors.map(({ name }) => new Option(name)));
    this.#name.value = "comm";
    this.#name.addEventListener("change", () => this.#describeChoice());
    this.#form.addEventListener("submit", (event) => {
      event.preventDefault();
      if (!this.#value.disabled && !this.#value.value) return;
      address.set({ [this.#name.value]: this.#value.disabled ? "1" : this.#value.value });
      this.#value.value = "";
    });
    address.onChange(() => this.#show());
    this.#describeChoice();
    this.#show();
  }

  #describeChoice() {
    const selector = this.selectors[this.#name.selectedIndex];
    this.#value.placeholder = this.#value.title = selector.help;
    this.#value.disabled = selector.is_flag;
  }

  #show() {
    for (const control of this.#controls) {
      if (isCheckbox(control)) control.checked = this.address.get(control.name) === control.value;
      else control.value = this.address.get(control.name);
    }
    const chips = this.selectors.flatMap(({ name, is_flag }) => {
      const values = this.address.pick([name]).map(([, value]) => value);
      if (values.length === 0) return [];
      const chip = element("button", "chip", is_flag ? name : `${name}: ${values.join(", ")}`);
      chip.type = "button";
      chip.title = "Remove this filter";
      chip.addEventListener("click", () => this.address.set({ [name]: "" }));
      return [chip];
    });
    byId("chips", HTMLElement).replaceChildren(...chips);
  }
}

/**
 * @param {HTMLElement} control
 * @returns {control is HTMLInputElement & {type: "checkbox"}}
 */
function isCheckbox(control) {
  return control instanceof HTMLInputElement && control.type === "checkbox";
}
