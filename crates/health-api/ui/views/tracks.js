// Each check's past as a row of slots that show the worst of their time, beside its status now.

/** @import { Change, Incident, Result, Status } from "../api.js" */
import { h } from "../dom.js";
import { count, duration, keyOf, moment, STATUS_WORDS } from "../format.js";
import { nameInProject } from "../parts/issue.js";
import { badge, footnote } from "../parts/widgets.js";

/**
 * @typedef {{slots: number, slot: number, words: string}} Range `slot` is in milliseconds.
 * @typedef {{from: number, to: number, status: Status}} Stretch
 */

/** @type {Status[]} */
const WORST_FIRST = ["critical", "warning", "ok", "skipped"];
const MAX_ROWS = 200;
const MAX_INCIDENTS = 20;
const TICKS = 4;
const DAY_MS = 86_400_000;

function legend() {
  const keys = [...Object.entries(STATUS_WORDS), [undefined, "Not watched"]];
  const items = keys.map(([tone, word]) => h("span", {}, h("i", { "data-tone": tone }), word));
  return h("div", { class: "row legend" }, ...items);
}

/**
 * The axis, the rows and the legend. Those that passed least come first.
 * @param {Change[]} changes Newest first.
 * @param {Incident[]} incidents
 * @param {Result[]} results
 * @param {Range} range
 * @param {number} now
 */
export function tracks(changes, incidents, results, range, now) {
  // Slots begin at round times, so that they hold still and the axis reads well.
  const end = Math.ceil(now / range.slot) * range.slot;
  const start = end - range.slots * range.slot;
  const incidentsOf = Map.groupBy(incidents, keyOf);
  const resultOf = new Map(results.map((result) => [keyOf(result), result]));
  const all = [...Map.groupBy(changes, keyOf)]
    .map(([key, own]) => ({ key, check: own[0], past: stretches(own, start, now) }))
    .filter(({ past }) => past.length > 0)
    .map((it) => ({ ...it, rate: passRate(it.past) ?? Number.MAX_VALUE }))
    .sort((a, b) => a.rate - b.rate || a.check.name.localeCompare(b.check.name));
  const rows = all
    .slice(0, MAX_ROWS)
    .map(({ key, check, past }) =>
      h(
        "details",
        { class: "row", "data-key": key },
        summary(check, past, resultOf.get(key), start, range),
        periods(incidentsOf.get(key) ?? [], range, now),
      ),
    );
  const rest = all.length - MAX_ROWS;
  const note = rest > 0 && footnote(`And ${count(rest, "more check")}, none of them worse.`);
  return rows.length > 0 ? [axis(start, end), ...rows, note, legend()] : [];
}

/**
 * @param {number} start
 * @param {number} end
 */
function axis(start, end) {
  const weekday = end - start > DAY_MS ? "short" : undefined;
  const minute = weekday ? undefined : "2-digit";
  const format = new Intl.DateTimeFormat(undefined, { weekday, hour: "numeric", minute });
  const ticks = Array.from({ length: TICKS }, (_, index) =>
    h("span", {}, format.format(start + ((end - start) * index) / TICKS)),
  );
  const columns = [h("div", { class: "axis" }, ...ticks), h("span", { class: "now" }, "Now")];
  return h("div", { class: "row track scale" }, ...columns);
}

/**
 * @param {Change} check
 * @param {Stretch[]} past
 * @param {Result | undefined} result
 * @param {number} start
 * @param {Range} range
 */
function summary(check, past, result, start, { slots, slot }) {
  const cells = Array.from({ length: slots }, (_, index) => {
    const from = start + index * slot;
    const within = past.filter((it) => it.from < from + slot && it.to > from);
    return h("i", {
      "data-tone": WORST_FIRST.find((status) => within.some((it) => it.status === status)),
    });
  });
  // The row ends in the present, or a check that has just recovered would end in red.
  cells.push(h("i", { "data-tone": result?.status }));
  const rate = passRate(past);
  const remarks = [
    rate !== undefined &&
      `passed ${Math.floor(rate * 1000) / 10}% of the time that it was verified`,
    result?.status === "skipped" && result.message,
  ];
  return h(
    "summary",
    { class: "track" },
    h(
      "span",
      { class: "title" },
      h("span", { class: "name" }, ...nameInProject(check)),
      ...remarks.map((words) => words && h("span", { class: "remark" }, words)),
    ),
    h("span", { class: "slots", "aria-hidden": "true" }, ...cells),
    h(
      "span",
      { class: "now" },
      result ? badge(result.status, STATUS_WORDS[result.status]) : badge("skipped", "Gone"),
    ),
  );
}

/**
 * @param {Incident[]} incidents One check's.
 * @param {Range} range
 * @param {number} now
 */
function periods(incidents, range, now) {
  const items = incidents.slice(0, MAX_INCIDENTS).map(({ start, end, message }) => {
    const length = duration((end ? Date.parse(end) : now) - Date.parse(start));
    const when = h(
      "span",
      { class: "muted" },
      moment(start),
      " to ",
      end ? moment(end) : "now",
      ` (${length}) `,
    );
    return h("li", {}, when, message);
  });
  const rest = incidents.length - MAX_INCIDENTS;
  return h(
    "ul",
    { class: "plain" },
    ...items,
    rest > 0 && h("li", { class: "muted" }, `And ${rest} earlier, which are in the list above.`),
    items.length === 0 && h("li", { class: "muted" }, `No incident in ${range.words}.`),
  );
}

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
 * The share of its verified time in which a check passed, if it was verified at all.
 * @param {Stretch[]} past
 */
function passRate(past) {
  /** @param {Status[]} statuses */
  const timeIn = (...statuses) =>
    past.reduce((sum, it) => sum + (statuses.includes(it.status) ? it.to - it.from : 0), 0);
  const verified = timeIn("ok", "warning", "critical");
  return verified > 0 ? timeIn("ok") / verified : undefined;
}
