// The controls that choose which errors are listed.

import { h, patch } from "../dom.js";
import { segments, select } from "../parts/widgets.js";

const BETWEEN = "between";
const TIMES = {
  "Any time": "",
  "Last hour": "1h",
  "Last 24 hours": "24h",
  "Last 7 days": "7d",
  "Between…": BETWEEN,
};
const SEVERITIES = {
  "Any severity": "",
  Critical: "critical",
  Error: "error",
  Warning: "warning",
  Info: "info",
};

export class ErrorFilters {
  #search = h("input", {
    type: "search",
    placeholder: "Search errors",
    "aria-label": "Search errors",
  });
  #time = select("Time", TIMES);
  #severity = select("Severity", SEVERITIES);
  #from = h("input", { type: "datetime-local" });
  #to = h("input", { type: "datetime-local" });
  #between = h(
    "div",
    { class: "toolbar between", hidden: true },
    h("label", {}, "From", this.#from),
    h("label", {}, "To", this.#to),
  );
  #mode = h("div");
  #chips = h("div", { class: "actions" });
  /** @type {Map<"source" | "fingerprint", {value: string, words: string}>} */
  #narrowed = new Map();
  #grouped = true;
  #changed;

  /**
   * @param {() => void} changed
   * @param {HTMLElement} clear The button that ends the toolbar.
   */
  constructor(changed, clear) {
    this.#changed = changed;
    const bar = h(
      "div",
      { class: "toolbar" },
      this.#search,
      this.#time,
      this.#severity,
      this.#mode,
      clear,
    );
    this.element = h("div", { class: "filters", tabindex: "-1" }, bar, this.#between, this.#chips);
    this.element.oninput = () => this.#change();
    this.#draw();
  }

  /** One group is always listed entry by entry. */
  get isGrouped() {
    return this.#grouped && !this.#narrowed.has("fingerprint");
  }

  /** The query's parameters, with none that is blank. */
  get values() {
    /** @param {HTMLInputElement} input */
    const instant = ({ value }) => (Date.parse(value) ? new Date(value).toISOString() : "");
    const isBetween = this.#time.value === BETWEEN;
    const all = [
      ["search", this.#search.value.trim()],
      ["since", isBetween ? instant(this.#from) : this.#time.value],
      ["until", isBetween ? instant(this.#to) : ""],
      ["severity", this.#severity.value],
      ...[...this.#narrowed].map(([name, { value }]) => [name, value]),
    ];
    return /** @type {Record<string, string>} */ (
      Object.fromEntries(all.filter(([, value]) => value))
    );
  }

  /**
   * Lists only one source or one group, until its chip is removed.
   * @param {"source" | "fingerprint"} name
   * @param {string} value
   * @param {string} words
   */
  narrow(name, value, words) {
    this.#narrowed.set(name, { value, words });
    this.#change();
    [...this.#chips.querySelectorAll("button")].at(-1)?.focus();
  }

  #change() {
    this.#draw();
    this.#changed();
  }

  #draw() {
    this.#between.hidden = this.#time.value !== BETWEEN;
    const mode = segments(
      "Repeats",
      ["Grouped", "All"],
      this.isGrouped ? "Grouped" : "All",
      (choice) => {
        this.#grouped = choice === "Grouped";
        if (this.#grouped) this.#narrowed.delete("fingerprint");
        this.#change();
      },
    );
    patch(this.#mode, mode);
    const chips = [...this.#narrowed].map(([name, { words }]) => {
      const click = () => {
        this.#narrowed.delete(name);
        this.#change();
      };
      const attributes = {
        class: "small chip",
        "data-key": name,
        "aria-label": `Remove the filter ${words}`,
        click,
      };
      return h("button", attributes, h("span", {}, words), "×");
    });
    patch(this.#chips, ...chips);
  }
}
