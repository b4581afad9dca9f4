// A job's recent runs as a strip of bars, and the details of one of them.

/** @import { ErrorEntry, JobRun } from "../api.js" */
/** @import { Connection } from "../connection.js" */
import { h } from "../dom.js";
import { duration, moment } from "../format.js";
import { advice } from "../parts/advice.js";
import { fold, output } from "../parts/widgets.js";

const HEIGHTS = 5;

/**
 * The oldest run is on the left, and a longer one is taller.
 * @param {JobRun[]} runs Newest first.
 * @param {JobRun | undefined} shown
 * @param {(run: JobRun) => void} pick
 */
export function runStrip(runs, shown, pick) {
  const longest = Math.max(...runs.map((run) => run.seconds ?? 0));
  const bars = runs.toReversed().map((run) => {
    const label = `${moment(run.time).textContent}: ${run.failure ? "failed" : "succeeded"}${took(run)}`;
    const attributes = {
      "data-key": run.time,
      "data-tone": run.failure ? "critical" : "ok",
      "data-height": String(Math.ceil(((run.seconds ?? 0) / longest) * HEIGHTS) || 1),
      "aria-label": label,
      "aria-pressed": String(run === shown),
      title: label,
      click: () => pick(run),
    };
    return h("button", attributes, h("i", {}, run.failure && "×"));
  });
  const group = { class: "runs", role: "group", "aria-label": "Recent runs" };
  return bars.length > 0 && h("div", group, ...bars);
}

/**
 * @param {string} job
 * @param {JobRun} run
 * @param {JobRun | undefined} next The run after it.
 * @param {Connection} connection
 */
export function runDetails(job, run, next, connection) {
  const when = h("span", { class: "muted" }, "The run of ", moment(run.time), `${took(run)}: `);
  const isLogged = run.failure && connection.has("errors") && !job.includes(":");
  return h(
    "div",
    { class: "stack", "data-key": run.time },
    h("p", {}, when, run.failure ?? "succeeded"),
    advice(run),
    isLogged && outputFold(job, run, next, connection),
  );
}

/** @param {JobRun} run */
function took({ seconds }) {
  return seconds === undefined ? "" : ` (${duration(seconds * 1000)})`;
}

/**
 * A failed run's output is in the error log, and is fetched when the fold is opened.
 * @param {string} job
 * @param {JobRun} run
 * @param {JobRun | undefined} next
 * @param {Connection} connection
 */
function outputFold(job, run, next, connection) {
  const text = output("Reading…");
  const element = fold("output", "Output", text);
  element.dataset.keep = "";
  element.ontoggle = async () => {
    if (!element.open) return;
    const filters = { source: `job:${job}`, since: run.time, until: next?.time ?? "" };
    try {
      /** @type {ErrorEntry[]} */
      const entries = await connection.call(`api/health/errors?${new URLSearchParams(filters)}`);
      const entry = entries.at(-1);
      text.textContent = entry
        ? [entry.context.stdout, entry.traceback].filter(Boolean).join("\n") || "It wrote nothing."
        : "The error log has no output of this run.";
    } catch {
      text.textContent = "The error log could not be read.";
    }
  };
  return element;
}
