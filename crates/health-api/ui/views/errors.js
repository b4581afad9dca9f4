// The error log: search, repeats folded together, tracebacks, and clearing.

import { coalesced } from "../connection.js";
import { badge, empty, fold, h, patch, segments } from "../dom.js";
import { age } from "../format.js";
import { fix } from "./checks.js";

/**
 * @typedef {object} Entry
 * @property {string} id
 * @property {string} timestamp
 * @property {string} source
 * @property {string} severity
 * @property {string} message
 * @property {string} traceback
 * @property {object} context
 * @typedef {object} Group
 * @property {string} fingerprint
 * @property {number} count
 * @property {string} [first_seen]
 * @property {Entry} latest
 * @property {{cause: string, fix: string}} [diagnosis]
 */

const LIMIT = 100;
/** The least time between two reads, so that a flood of errors costs the daemon little. */
const PACE_MS = 300;

/** @type {import("./index.js").View} */
export const errors = {
  id: "errors",
  title: "Errors",
  topic: "errors",
  needs: "errors",
  create(connection) {
    let grouped = true;
    const list = h("div");
    /** @param {Error} error */
    const fail = (error) => patch(list, empty("The log could not be used", error.message));

    const read = async () => {
      const query = new URLSearchParams({ limit: String(LIMIT), search: search.value });
      /** @type {Group[]} */
      const groups = grouped
        ? await connection.call(`api/health/errors/groups?${query}`)
        : (await connection.call(`api/health/errors?${query}`)).map(alone);
      const rows = groups.map((group) => row(group, connection.now()));
      if (rows.length === LIMIT) {
        rows.push(
          h("p", { class: "row muted" }, `These are the newest ${LIMIT}. Search for others.`),
        );
      }
      const none = search.value
        ? empty("Nothing matches", "The search covers messages, sources and tracebacks.")
        : empty("No errors", "What your agents log appears here as it happens.");
      patch(list, rows.length > 0 ? h("div", { class: "card" }, ...rows) : none);
    };
    const update = coalesced(async () => {
      await read().catch(fail);
      await new Promise((resume) => setTimeout(resume, PACE_MS));
    });

    const label = "Search errors";
    const search = h("input", { type: "search", placeholder: label, "aria-label": label });
    search.oninput = update;
    const mode = segments("Repeats", ["Grouped", "All"], (choice) => {
      grouped = choice === "Grouped";
      update();
    });
    const ask = confirmation(() => connection.call("api/health/errors", "DELETE").catch(fail));
    const clear = h("button", { click: () => ask.showModal() }, "Clear…");
    const bar = h("div", { class: "toolbar" }, search, mode, clear);
    return { element: h("div", {}, bar, list, ask), update };
  },
};

/**
 * @param {Entry} entry
 * @returns {Group}
 */
function alone(entry) {
  return { fingerprint: entry.id, count: 1, latest: entry };
}

/**
 * @param {Group} group
 * @param {number} now
 * @returns {HTMLElement}
 */
function row({ fingerprint, count, first_seen, latest, diagnosis }, now) {
  const { severity, traceback, context } = latest;
  const repeats = count > 1 && h("span", { class: "count" }, `×${count.toLocaleString()}`);
  const since =
    count > 1 && first_seen && h("span", {}, "first ", age(first_seen, now), " · last ");
  const facts = Object.keys(context).length > 0 && JSON.stringify(context, null, 2);
  const more = [traceback, facts].map((text) => text && h("pre", {}, text));
  return h(
    "article",
    { class: "row issue" },
    badge(severity === "warning" ? "warning" : "critical", severity),
    h("h3", {}, latest.source, repeats),
    h("span", { class: "aside" }, since, age(latest.timestamp, now)),
    h(
      "div",
      { class: "detail" },
      h("p", { class: "message" }, latest.message),
      diagnosis && h("p", { class: "muted" }, `Likely cause: ${diagnosis.cause}`),
      diagnosis && fix({ check_id: fingerprint, fix_hint: diagnosis.fix }),
      (traceback || facts) && fold(fingerprint, traceback ? "Traceback" : "Context", ...more),
    ),
  );
}

/** @param {() => void} clear */
function confirmation(clear) {
  const confirm = () => {
    dialog.close();
    clear();
  };
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    { class: "confirm", "aria-label": "Clear the error log?" },
    h("h3", {}, "Clear the error log?"),
    h("p", {}, "Every entry is deleted for good, also those that the search hides."),
    h(
      "div",
      { class: "actions" },
      h("button", { click: () => dialog.close() }, "Cancel"),
      h("button", { class: "danger", click: confirm }, "Delete all"),
    ),
  );
  return dialog;
}
