// How statuses, counts and times are worded.

/** @import { Connection } from "./connection.js" */
import { h } from "./dom.js";

export const STATUS_WORDS = {
  ok: "OK",
  warning: "Warning",
  critical: "Critical",
  skipped: "Skipped",
};

/** @type {Record<string, ["ok" | "warning" | "critical" | "unknown", string]>} */
const VERDICTS = {
  healthy: ["ok", "Healthy"],
  degraded: ["warning", "Degraded"],
  unhealthy: ["critical", "Unhealthy"],
  checking: ["unknown", "Checking"],
  connecting: ["unknown", "Connecting"],
  lost: ["unknown", "Disconnected"],
  locked: ["unknown", "Locked"],
};

/**
 * The overall status. It is green only once a whole round has said so.
 * @param {Connection} connection
 */
export function verdict({ state, summary, about }) {
  const isUnproven = !summary || (summary.status === "healthy" && !about?.verified);
  const status = state !== "live" ? state : isUnproven ? "checking" : summary.status;
  const [tone, word] = VERDICTS[status];
  return { status, tone, word };
}

/**
 * @param {number} n
 * @param {string} noun
 */
export function count(n, noun) {
  return `${n.toLocaleString()} ${noun}${n === 1 ? "" : "s"}`;
}

/** @param {number} ms */
export function span(ms) {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  if (seconds < 120) return `${seconds}s`;
  if (seconds < 7_200) return `${Math.floor(seconds / 60)}m`;
  if (seconds < 172_800) return `${Math.floor(seconds / 3_600)}h`;
  return `${Math.floor(seconds / 86_400)}d`;
}

/**
 * An age, which {@link updateAges} keeps current.
 * @param {string | number} when
 * @param {number} now
 */
export function age(when, now) {
  const date = new Date(when);
  if (Number.isNaN(date.getTime())) return h("span", {}, String(when || "at an unknown time"));
  const attributes = { datetime: date.toISOString(), title: date.toLocaleString() };
  return h("time", attributes, `${span(now - date.getTime())} ago`);
}

/**
 * @param {HTMLElement} root
 * @param {number} now
 */
export function updateAges(root, now) {
  for (const time of root.querySelectorAll("time")) {
    const text = `${span(now - Date.parse(time.dateTime))} ago`;
    if (time.textContent !== text) time.textContent = text;
  }
}
