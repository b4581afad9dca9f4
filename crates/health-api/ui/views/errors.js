// The error log, in pages. It follows the log, but holds still while somebody reads.

/** @import { ErrorEntry, ErrorGroup } from "../api.js" */
/** @import { Page } from "./index.js" */
import { h, patch } from "../dom.js";
import { coalesced } from "../pace.js";
import { empty, footnote, smallButton } from "../parts/widgets.js";
import { ErrorFilters } from "./error-filters.js";
import { errorRow } from "./error-row.js";

const PAGE = 50;
/** The least time between two reads, so that a flood of errors costs the daemon little. */
const PACE_MS = 300;

/** @type {import("./index.js").View} */
export const errors = {
  id: "errors",
  title: "Errors",
  topics: ["errors"],
  needs: "errors",
  create: (page) => new ErrorLog(page),
};

class ErrorLog {
  #page;
  #list = h("div", { tabindex: "-1" });
  #news = h("div", { class: "news", role: "status" });
  #clearButton = h("button", { click: (event) => this.#clear(event) }, "Clear…");
  #filters = new ErrorFilters(() => this.#startOver(), this.#clearButton);
  element = h(
    "div",
    {},
    h("h2", { class: "unseen" }, "Errors"),
    this.#filters.element,
    this.#news,
    this.#list,
  );

  /** @type {ErrorGroup[]} */
  #rows = [];
  #hasMore = false;
  /** The daemon's time when the first page was read. */
  #readAt = 0;
  /** Whether the log has entries that are newer than the list. */
  #isBehind = false;
  /** Counts the changes of filter, so that an answer to an earlier one is dropped. */
  #generation = 0;
  #drawnGeneration = -1;

  /** @param {Page} page */
  constructor(page) {
    this.#page = page;
  }

  update = coalesced(async () => {
    const generation = this.#generation;
    const rows = await this.#read().catch((/** @type {Error} */ error) => error);
    if (generation !== this.#generation) return;
    const isSameQuery = generation === this.#drawnGeneration;
    if (rows instanceof Error) {
      // Without a status the daemon was not reached, and the header says that.
      if (!isSameQuery || rows.cause)
        patch(this.#list, empty("The log could not be read", rows.message));
      return;
    }
    if (isSameQuery && rows.length > 0 && this.#isBeingRead()) {
      const [was, is] = [this.#rows[0], rows[0]];
      return this.#setBehind(was?.latest.id !== is.latest.id || was.count !== is.count);
    }
    this.#drawnGeneration = generation;
    this.#readAt = this.#page.connection.now();
    this.#rows = rows.slice(0, PAGE);
    this.#hasMore = rows.length > PAGE;
    this.#setBehind(false);
    this.#draw();
  }, PACE_MS);

  #startOver() {
    this.#generation++;
    return this.update();
  }

  #isBeingRead() {
    const isScrolled = this.#filters.element.getBoundingClientRect().top < 0;
    const isOpen = this.#list.querySelector("details[open]") !== null;
    const isSelected = getSelection()?.type === "Range";
    // New errors that were offered wait for the reader, wherever they scroll meanwhile.
    return isScrolled || isOpen || isSelected || this.#rows.length > PAGE || this.#isBehind;
  }

  /**
   * A page, and one row more if there is one.
   * @param {Record<string, string>} place
   * @returns {Promise<ErrorGroup[]>}
   */
  async #read(place = {}) {
    const { connection } = this.#page;
    const query = new URLSearchParams({
      ...place,
      ...this.#filters.values,
      limit: String(PAGE + 1),
    });
    if (this.#filters.isGrouped) return connection.call(`api/health/errors/groups?${query}`);
    /** @type {ErrorEntry[]} */
    const entries = await connection.call(`api/health/errors?${query}`);
    return entries.map((it) => ({
      fingerprint: it.id,
      count: 1,
      latest: it,
      diagnosis: it.diagnosis,
    }));
  }

  async #showOlder() {
    const [generation, before] = [this.#generation, this.#rows];
    /** @type {Record<string, string>} */
    const place = { offset: String(before.length) };
    // What has arrived since would shift the pages.
    if (this.#isBehind) place.until = new Date(this.#readAt).toISOString();
    const rows = await this.#read(place);
    if (generation !== this.#generation || before !== this.#rows) return;
    const known = new Set(before.map((row) => row.fingerprint));
    this.#rows = [...before, ...rows.slice(0, PAGE).filter((row) => !known.has(row.fingerprint))];
    this.#hasMore = rows.length > PAGE;
    this.#draw();
    // The button has moved to the end, and the keyboard should go on from where it was.
    this.#list.querySelectorAll("article")[before.length]?.focus({ preventScroll: true });
  }

  /** @param {boolean} isBehind */
  #setBehind(isBehind) {
    this.#isBehind = isBehind;
    const click = async () => {
      await this.#startOver();
      this.#filters.element.scrollIntoView({ block: "nearest" });
      this.#list.focus({ preventScroll: true });
    };
    patch(this.#news, isBehind && h("button", { class: "primary", click }, "Show new errors"));
  }

  #draw() {
    const rows = this.#rows.map((row) => errorRow(row, this.#filters, this.#page.connection));
    const older = smallButton("Show older", () => this.#page.attempt(() => this.#showOlder()));
    const none = Object.keys(this.#filters.values).length
      ? empty(
          "Nothing matches",
          "Every word of a search must be in the message, the source or the traceback.",
        )
      : empty("No errors", "What your agents log appears here as it happens.");
    patch(
      this.#list,
      rows[0] ? h("div", { class: "card" }, ...rows, this.#hasMore && footnote(older)) : none,
    );
  }

  /** @param {Event} event */
  async #clear(event) {
    const isWanted = await this.#page.ask({
      event,
      title: "Clear the error log?",
      text: "Every entry is deleted for good, also those that the filters hide.",
      yes: "Delete all",
      destroys: true,
    });
    if (!isWanted) return;
    await this.#page.attempt(() => this.#page.connection.call("api/health/errors", "DELETE"));
    await this.#startOver();
  }
}
