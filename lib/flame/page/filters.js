import { button, byId, part, patch } from "./dom.js";
import { Feed } from "./feed.js";
import { instantOf, typedForm, withZone } from "./times.js";

const TIME_FIELDS = ["since", "until", "baseline-since", "baseline-until"];

/** The controls of the live page. Each is named after a field of the address, and the selectors are chips. */
export class Filters {
  #form = byId("controls", HTMLFormElement);
  #name = byId("filter-name", HTMLSelectElement);
  #value = byId("filter-value", HTMLInputElement);
  #known = byId("filter-values", HTMLDataListElement);
  #controls = /** @type {(HTMLInputElement | HTMLSelectElement)[]} */ ([...document.querySelectorAll("select[name], input[name]")]);
  /** @type {Feed<TimelineData>} */
  #values = new Feed("v1/view/timeline", () => this.#offerValues());

  /**
   * @param {LiveSetup} setup
   * @param {import("./address.js").Address} address
   * @param {{range: () => string[][], latest: () => number}} time what is shown: its fields, and where the axis ends
   */
  constructor({ selectors, groups }, address, time) {
    this.address = address;
    this.time = time;
    this.selectors = selectors.filter(({ name }) => !this.#controls.some((control) => control.name === name));
    document.querySelector("[name=by]")?.append(...groups.map((name) => new Option(name)));
    for (const control of this.#controls) control.addEventListener("change", () => this.#onControl(control));

    this.#name.append(...this.selectors.map(({ name }) => new Option(name)));
    this.#name.value = "comm";
    this.#name.addEventListener("change", () => this.#describeChoice());
    this.#value.addEventListener("focus", () => this.#askForValues());
    this.#form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#add();
    });
    address.onChange(() => this.#show());
    this.#describeChoice();
    this.#show();
  }

  /** The fields that narrow the selection. */
  get names() {
    return this.selectors.map(({ name }) => name);
  }

  /**
   * What the server is to select.
   * @param {boolean} withService the chosen service's selectors, which replace others of their names
   */
  selection(withService = true) {
    const service = [...new URLSearchParams(withService ? this.address.get("service") : "")];
    const names = [...this.names, "type", "charge"].filter((name) => !service.some(([taken]) => taken === name));
    return [...this.address.pick(names), ...service];
  }

  /** The changes to the address that remove every filter. */
  cleared() {
    return Object.fromEntries([...this.names, "service", "service-name", "killed"].map((name) => [name, ""]));
  }

  get #selector() {
    return this.selectors[this.#name.selectedIndex];
  }

  /** @param {HTMLInputElement | HTMLSelectElement} control */
  #onControl(control) {
    let value = isCheckbox(control) && !control.checked ? "" : control.value.trim();
    if (TIME_FIELDS.includes(control.name)) {
      const since = instantOf(this.address.get(control.name.replace("until", "since")));
      const ends = control.name.endsWith("until") && !Number.isNaN(since);
      value = withZone(value, ends ? since + 864e5 : this.time.latest());
    }
    this.address.set({ [control.name]: value, ...{ by: { zoom: "" }, type: { killed: "" } }[control.name] });
  }

  #add() {
    const { name, is_flag, group } = this.#selector;
    const text = is_flag ? "1" : this.#value.value.trim();
    // A comma may also be part of a pattern, or of a name.
    const isOne = (!group && name !== "tid") || [...this.#known.options].some(({ value }) => value === text);
    const values = (isOne ? [text] : text.split(",")).map((value) => value.trim()).filter(Boolean);
    if (values.length === 0) return;
    this.address.set({ [name]: [...new Set([...this.address.getAll(name), ...values])] });
    this.#value.value = "";
  }

  #describeChoice() {
    this.#value.placeholder = this.#value.title = this.#selector.help.replace(/;.*/, "");
    this.#value.disabled = this.#selector.is_flag;
    this.#known.replaceChildren();
  }

  #askForValues() {
    const { name, group } = this.#selector;
    const others = this.selection().filter(([field]) => field !== name && field !== "type");
    this.#values.follow(null);
    if (group) this.#values.follow([...this.time.range(), ...others, ["by", group], ["points", "1"], ["rows", "500"]]);
    this.#offerValues();
  }

  #offerValues() {
    const options = (this.#values.answer?.series ?? []).flatMap(({ name, selectors }) => {
      const value = new URLSearchParams(selectors).get(this.#selector.name);
      return value ? [new Option(value === name ? "" : name, value)] : [];
    });
    this.#known.replaceChildren(...options);
  }

  #show() {
    const { address } = this;
    for (const control of this.#controls) {
      const value = address.get(control.name);
      if (isCheckbox(control)) control.checked = value === control.value;
      else control.value = TIME_FIELDS.includes(control.name) ? typedForm(value) : value;
    }
    const chips = this.selectors.flatMap(({ name, is_flag }) =>
      address.getAll(name).map((value) => button("chip", is_flag ? name : `${name}: ${value}`, () => address.drop(name, value))),
    );
    if (address.get("service")) {
      chips.unshift(button("chip", address.get("service-name"), () => address.set({ service: "", "service-name": "" })));
    }
    if (address.get("killed")) chips.push(button("chip", "as it was killed", () => address.set({ killed: "" })));
    for (const chip of chips) chip.title = "Remove this filter";
    patch(part("chips"), chips);
  }
}

/**
 * @param {HTMLElement} control
 * @returns {control is HTMLInputElement & {type: "checkbox"}}
 */
function isCheckbox(control) {
  return control instanceof HTMLInputElement && control.type === "checkbox";
}
