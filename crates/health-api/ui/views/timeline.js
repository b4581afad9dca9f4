// Each check's status over the last day or week, in slots that show the worst of their time.

/** @import { Status } from "../connection.js" */
import { empty, h, patch, segments } from "../dom.js";
import { STATUS_WORDS, span } from "../format.js";

/**
 * @typedef {{timestamp: string, check_id: string, name: string, to: Status | null}} Change
 * @typedef {{from: number, to: number, status: Status}} Stretch
 */

const HOUR = 3_600_000;
/** @type {Record<string, {slots: number, slot: number, start: string}>} */
const RANGES = {
  Day: { slots: 48, slot: HOUR / 2, start: "24 hours ago" },
  Week: { slots: 56, slot: 3 * HOUR, start: "7 days ago" },
};
/** @type {Status[]} */
const WORST_FIRST = ["critical", "warning", "ok", "skipped"];
const MAX_ROWS = 200;
const WHEN = new Intl.DateTimeFormat(undefined, {
  weekday: "short",
  hour: "numeric",
  minute: "2-digit",
});

/** @type {import("./index.js").View} */
export const timeline = {
  id: "timeline",
  title: "Timeline",
  topic: "checks",
  create(connection) {
    let range = RANGES.Day;
    /** @type {Change[]} */
    let changes = [];
    const list = h("div");

    const draw = () => {
      const now = connection.now();
      const start = now - range.slots * range.slot;
      const rows = [...Map.groupBy(changes, (change) => change.check_id).values()]
        .map((own) => ({ name: own[0].name, past: stretches(own, start, now) }))
        .filter(({ past }) => past.length > 0)
        .sort((a, b) => passRate(a.past) - passRate(b.past) || a.name.localeCompare(b.name))
        .slice(0, MAX_ROWS)
        .map(({ name, past }) => track(name, past, start, range));
      const ends = h("div", { class: "axis" }, h("span", {}, range.start), h("span", {}, "now"));
      patch(
        list,
        rows.length > 0
          ? h("div", { class: "card" }, h("div", { class: "row track" }, ends), ...rows)
          : empty("No history yet", "It grows while the daemon runs."),
      );
    };

    const choose = segments("Range", Object.keys(RANGES), (name) => {
      range = RANGES[name];
      draw();
    });
    const keys = [...Object.entries(STATUS_WORDS), [undefined, "Not watched"]];
    const legend = keys.map(([tone, word]) => h("span", {}, h("i", { "data-tone": tone }), word));
    const bar = h("div", { class: "toolbar" }, choose, h("div", { class: "legend" }, ...legend));
    const update = async () => {
      changes = await connection.call("api/health/history?limit=20000");
      draw();
    };
    return { element: h("div", {}, bar, list), update };
  },
};

/**
 * @param {Change[]} changes One check's, newest first.
 * @param {number} start
 * @param {number} now
 * @returns {Stretch[]}
 */
function stretches(changes, start, now) {
  return changes.flatMap(({ timestamp, to: status }, index) => {
    const from = Math.min(Date.parse(timestamp), now - 1);
    const to = index === 0 ? now : Date.parse(changes[index - 1].timestamp);
    return status && to > start ? { from: Math.max(from, start), to, status } : [];
  });
}

/**
 * @param {Stretch[]} past
 * @param {Status[]} statuses
 */
function timeIn(past, ...statuses) {
  return past.reduce((sum, it) => sum + (statuses.includes(it.status) ? it.to - it.from : 0), 0);
}

/**
 * The share of its verified time in which a check passed; 2, to sort last, if there is none.
 * @param {Stretch[]} past
 */
function passRate(past) {
  const verified = timeIn(past, "ok", "warning", "critical");
  return verified > 0 ? timeIn(past, "ok") / verified : 2;
}

/**
 * @param {string} name
 * @param {Stretch[]} past
 * @param {number} start
 * @param {{slots: number, slot: number}} range
 */
function track(name, past, start, { slots, slot }) {
  const cells = Array.from({ length: slots }, (_, index) => {
    const from = start + index * slot;
    const within = past.filter((it) => it.from < from + slot && it.to > from);
    const worst = WORST_FIRST.find((status) => within.some((it) => it.status === status));
    const title = `${WHEN.formatRange(from, from + slot)}: ${worst ? STATUS_WORDS[worst] : "Not watched"}`;
    return h("i", { "data-tone": worst, title });
  });
  const rate = passRate(past);
  const share = rate > 1 ? "skipped" : `${Math.floor(rate * 1000) / 10}%`;
  const label = `${name}: failing for ${span(timeIn(past, "warning", "critical"))}`;
  return h(
    "div",
    { class: "row track" },
    h("span", { class: "name" }, name),
    h("div", { class: "slots", role: "img", "aria-label": label }, ...cells),
    h("span", { class: "aside", title: "Passing, of the time verified" }, share),
  );
}
