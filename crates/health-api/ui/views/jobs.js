// Scheduled jobs, the worst first: their recent runs, the next one due, and why a run failed.

/** @import { Job, JobRun } from "../api.js" */
/** @import { Page } from "./index.js" */
import { h, patch } from "../dom.js";
import { count, duration, moment, relative } from "../format.js";
import { advice } from "../parts/advice.js";
import { command } from "../parts/command.js";
import { failingIn, isIssue, issueItem } from "../parts/issue.js";
import { alertButtons } from "../parts/mutes.js";
import { badge, empty, facts, footnote, item, section, tag } from "../parts/widgets.js";
import { runDetails, runStrip } from "./job-runs.js";

const WORST_FIRST = ["failed", "late", "overrunning", "running", "ok", "new", "paused"];
const MAX_JOBS = 100;

/** @type {import("./index.js").View} */
export const jobs = {
  id: "jobs",
  title: "Jobs",
  topics: ["checks"],
  needs: "jobs",
  failing: failingIn("job"),
  create(page) {
    const { connection } = page;
    const element = h("div");
    /** @type {Job[]} */
    let all = [];
    /** @type {Map<string, JobRun[]>} By job, newest first. */
    let runs = new Map();
    /** @type {Map<string, string>} By job, the time of the run that the reader has picked. */
    const picked = new Map();

    const draw = () => {
      const rows = all.slice(0, MAX_JOBS).map((job) => {
        /** @param {JobRun} run */
        const pick = (run) => {
          if (picked.get(job.name) === run.time) picked.delete(job.name);
          else picked.set(job.name, run.time);
          draw();
        };
        return row(job, runs.get(job.name) ?? [], picked.get(job.name), pick, page);
      });
      const rest = all.length - MAX_JOBS;
      const others = connection.checks.filter(
        (it) => it.category === "job" && isIssue(it) && !it.check_id.startsWith("job:"),
      );
      patch(
        element,
        others.length > 0 &&
          section(
            "Schedulers",
            "",
            ...others.map((it) => issueItem({ ...it, category: "" }, page)),
          ),
        rows.length > 0
          ? section(
              "Scheduled jobs",
              String(all.length),
              ...rows,
              rest > 0 && footnote(`And ${count(rest, "more job")}, none in a worse state.`),
            )
          : empty(
              "No jobs yet",
              "Put this before a scheduled command, to hear when a run fails or does not come:",
              command("agent-health job digest --every 1d -- ./digest.sh"),
            ),
      );
    };

    /**
     * @param {Job} job
     * @returns {Promise<[string, JobRun[]]>}
     */
    const runsOf = async ({ name, last_run: last }) => {
      const known = runs.get(name);
      if (known && known[0]?.time === last?.time) return [name, known];
      // Of another scheduler's job, only the last run is known.
      if (!last || name.includes(":")) return [name, last ? [last] : []];
      return [
        name,
        await connection.call(`api/jobs/${encodeURIComponent(name)}/runs`).catch(() => [last]),
      ];
    };

    const update = async () => {
      /** @type {Job[]} */
      const fetched = await connection.call("api/jobs");
      fetched.sort((a, b) => WORST_FIRST.indexOf(a.state) - WORST_FIRST.indexOf(b.state));
      runs = new Map(await Promise.all(fetched.slice(0, MAX_JOBS).map(runsOf)));
      all = fetched;
      draw();
    };
    return { element, update };
  },
};

/**
 * @param {Job} job
 * @param {JobRun[]} runs
 * @param {string | undefined} picked
 * @param {(run: JobRun) => void} pick
 * @param {Page} page
 */
function row(job, runs, picked, pick, page) {
  const { name, state, last_run: last } = job;
  const { connection } = page;
  const now = connection.now();
  const result = connection.checks.find((it) => it.check_id === `job:${name}`);
  const issue = result && isIssue(result) ? result : undefined;
  const isFailing = WORST_FIRST.indexOf(state) < WORST_FIRST.indexOf("running");
  const shown = runs.find((run) => run.time === picked) ?? (runs[0]?.failure ? runs[0] : undefined);
  const head = {
    key: name,
    badge: badge(
      result?.status ?? (isFailing ? "warning" : "skipped"),
      state === "ok" ? "OK" : state,
    ),
    title: [name, issue?.acknowledged && tag("Acknowledged"), issue?.muted && tag("Muted")],
    aside: [job.schedule ?? "no schedule"],
  };
  const times = facts({
    "Running for": job.running_since && relative(job.running_since, now, "elapsed"),
    "Last run": last && relative(last.time, now),
    Took: last?.seconds !== undefined && duration(last.seconds * 1000),
    [Date.parse(job.next_due ?? "") < now ? "Was due" : "Next due"]:
      job.next_due &&
      h("span", {}, relative(job.next_due, now, "due"), " (", moment(job.next_due), ")"),
  });
  // The details of a failed run say the same, and more.
  const needsMessage = !["ok", "running"].includes(state) && !(state === "failed" && last?.failure);
  return item(
    head,
    needsMessage && h("p", {}, job.message),
    needsMessage && issue && advice({ fix_hint: issue.fix_hint }),
    h("div", { class: "job" }, runStrip(runs, shown, pick), times),
    shown && runDetails(name, shown, runs[runs.indexOf(shown) - 1], connection),
    issue &&
      h("div", { class: "foot" }, h("div", { class: "actions" }, ...alertButtons(issue, page))),
  );
}
