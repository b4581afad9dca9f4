// How statuses, counts and times are worded.

import { h } from "./dom.js";

export const STATUS_WORDS = {
  ok: "OK",
  warning: "Warning",
  critical: "Critical",
  skipped: "Skipped",
};

const DATE_AND_TIME = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
  second: "2-digit",
});
/** @type {[string, number][]} */
const UNITS = [
  ["d", 86_400],
  ["h", 3_600],
  ["m", 60],
  ["s", 1],
];

/**
 * @param {number} n
 * @param {string} noun
 */
export function count(n, noun) {
  return `${n.toLocaleString()} ${noun}${n === 1 ? "" : "s"}`;
}

/**
 * What tells a check from all others: its id, and its project if it has one.
 * @param {{check_id: string, project?: string}} result
 */
export function keyOf({ check_id: id, project }) {
  return project ? `${id} in ${project}` : id;
}

/**
 * A length of time in its two largest units, such as `3m 20s`.
 * @param {number} ms
 */
export function duration(ms) {
  if (ms < 1_000) return `${Math.max(0, Math.round(ms))} ms`;
  const seconds = Math.floor(ms / 1000);
  const at = UNITS.findIndex(([, size]) => seconds >= size);
  const [[unit, size], smaller] = UNITS.slice(at);
  const rest = smaller && Math.floor((seconds % size) / smaller[1]);
  return `${Math.floor(seconds / size)}${unit}${rest ? ` ${rest}${smaller[0]}` : ""}`;
}

/**
 * A date and time in the reader's zone.
 * @param {string | number} when
 */
export function moment(when) {
  const date = new Date(when);
  if (Number.isNaN(date.getTime())) return h("span", {}, String(when || "at an unknown time"));
  return h("time", { datetime: date.toISOString() }, DATE_AND_TIME.format(date));
}

/** The wordings of a time that move with the clock. Each is given how long ago it was. */
const RELATIVE = {
  /** @param {number} ms */
  age: (ms) => `${rounded(ms)} ago`,
  /** @param {number} ms */
  due: (ms) => (ms <= -1_000 ? `in ${duration(-ms)}` : `${rounded(ms)} ago`),
  /** @param {number} ms */
  elapsed: (ms) => (ms < 1_000 ? "0s" : duration(ms)),
};

/**
 * A time such as `5m ago`, which {@link updateTimes} keeps current.
 * @param {string | number} when
 * @param {number} now
 * @param {keyof typeof RELATIVE} wording
 */
export function relative(when, now, wording = "age") {
  const element = moment(when);
  if (!(element instanceof HTMLTimeElement)) return element;
  element.title = element.textContent ?? "";
  element.dataset.wording = wording;
  element.textContent = RELATIVE[wording](now - Date.parse(element.dateTime));
  return element;
}

/**
 * @param {HTMLElement} root
 * @param {number} now
 */
export function updateTimes(root, now) {
  for (const time of root.querySelectorAll("time")) {
    const wording = /** @type {keyof typeof RELATIVE | undefined} */ (time.dataset.wording);
    const text = wording && RELATIVE[wording](now - Date.parse(time.dateTime));
    if (text && time.textContent !== text) time.textContent = text;
  }
}

/** @param {number} ms */
function rounded(ms) {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const [unit, size] = UNITS.find(([, size]) => seconds >= 2 * size) ?? ["s", 1];
  return `${Math.floor(seconds / size)}${unit}`;
}
