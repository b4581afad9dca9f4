// One entry of the error log, or one group of repeats.

/** @import { ErrorEntry, ErrorGroup } from "../api.js" */
/** @import { Connection } from "../connection.js" */
/** @import { ErrorFilters } from "./error-filters.js" */
import { h, patch } from "../dom.js";
import { moment, relative } from "../format.js";
import { advice } from "../parts/advice.js";
import { badge, fold, item, output, smallButton } from "../parts/widgets.js";

/** Other writers have words of their own, and any not listed here is taken for an error. */
const TONES = new Map([
  ["warning", "warning"],
  ["warn", "warning"],
  ["info", "info"],
  ["notice", "info"],
  ["debug", "info"],
  ["trace", "info"],
]);

/**
 * @param {ErrorGroup} group
 * @param {ErrorFilters} filters
 * @param {Connection} connection
 */
export function errorRow(group, filters, connection) {
  const { fingerprint, count, first_seen: first, latest } = group;
  const { source, severity, message, timestamp } = latest;
  const bySource = () => filters.narrow("source", source, `Source: ${source}`);
  const head = {
    key: fingerprint,
    badge: badge(TONES.get(severity.toLowerCase()) ?? "critical", severity),
    title: [
      h("button", { class: "link", title: "Show only this source", click: bySource }, source),
      count > 1 && h("span", { class: "count" }, `×${count.toLocaleString()}`),
    ],
    aside: [
      moment(timestamp),
      Date.parse(timestamp) > 0 && h("span", {}, " · ", relative(timestamp, connection.now())),
    ],
  };
  const open = () => filters.narrow("fingerprint", fingerprint, `Like: ${message.slice(0, 80)}`);
  const foot = [
    details(group, filters, connection),
    count > 1 &&
      h(
        "div",
        { class: "actions" },
        first && h("span", { class: "aside" }, "first seen ", moment(first)),
        smallButton(`Show all ${count.toLocaleString()}`, open),
      ),
  ];
  return item(
    head,
    h("p", { class: "message", tabindex: message.length > 400 && "0" }, message),
    advice({ message, diagnosis: group.diagnosis }),
    foot.some(Boolean) && h("div", { class: "foot" }, ...foot),
  );
}

/**
 * The traceback and the context. A group has them cut, so opening it fetches the whole entry.
 * @param {ErrorGroup} group
 * @param {ErrorFilters} filters
 * @param {Connection} connection
 */
function details({ fingerprint, latest }, filters, connection) {
  /** @param {ErrorEntry} entry */
  const texts = ({ message, traceback, context }) => [
    message !== latest.message && output(message),
    traceback && output(traceback),
    Object.keys(context).length > 0 && output(JSON.stringify(context, null, 2)),
  ];
  const content = h("div", { class: "stack" }, ...texts(latest));
  if (!content.firstChild && !latest.message.endsWith(" bytes cut]")) return undefined;
  const element = fold(latest.id, latest.traceback ? "Traceback" : "Details", content);
  element.dataset.keep = "";
  if (!filters.isGrouped) return element;
  const query = new URLSearchParams({ ...filters.values, fingerprint, since: latest.timestamp });
  if (!Date.parse(latest.timestamp)) query.delete("since");
  element.ontoggle = async () => {
    element.ontoggle = null;
    /** @type {ErrorEntry[]} */
    const entries = await connection.call(`api/health/errors?${query}&limit=1000`).catch(() => []);
    const whole = entries.find(({ id }) => id === latest.id);
    if (whole) patch(content, ...texts(whole));
  };
  return element;
}
