// Every host of the fleet, the worst first, with the issues of its last report.

/** @import { Result } from "../connection.js" */
import { badge, empty, h, patch, section } from "../dom.js";
import { age, count } from "../format.js";

/**
 * @typedef {object} Host
 * @property {string} host
 * @property {keyof typeof TONES} status
 * @property {number} check_count
 * @property {number} issue_count
 * @property {Result[]} issues
 * @property {number} seconds_since_report
 * @property {boolean} name_clash
 */

/** @typedef {{fleet: string, connected: boolean, leader: string | null, hosts: Host[]}} Fleet */

/** Each status's tone, worst first. */
const TONES = {
  silent: "critical",
  unhealthy: "critical",
  degraded: "warning",
  unknown: "skipped",
  stopped: "skipped",
  healthy: "ok",
};
const MAX_HOSTS = 200;
const MAX_ISSUES = 5;

/** @param {Host} host */
const rank = (host) => Object.keys(TONES).indexOf(host.status) - (host.name_clash ? 0.5 : 0);

/** @type {import("./index.js").View} */
export const fleet = {
  id: "fleet",
  title: "Fleet",
  topic: "fleet",
  needs: "fleet",
  issues: (issue) => issue.category === "fleet",
  create(connection) {
    const element = h("div");
    const update = async () => {
      const view = /** @type {Fleet} */ (connection.fleet ?? (await connection.call("api/fleet")));
      const hosts = view.hosts.toSorted((a, b) => rank(a) - rank(b));
      const sender = view.leader ? `alerts are sent by ${view.leader}` : "no host sends alerts";
      const rest = hosts.length - MAX_HOSTS;
      patch(
        element,
        !view.connected &&
          empty("No reports are coming in", "Any hosts below are as they were last heard."),
        hosts.length > 0 &&
          section(
            view.fleet,
            `${count(hosts.length, "host")} · ${sender}`,
            ...hosts.slice(0, MAX_HOSTS).map((it) => row(it, view.connected, connection.now())),
            rest > 0 &&
              h(
                "p",
                { class: "row muted" },
                `And ${count(rest, "more host")}, none of them worse.`,
              ),
          ),
      );
    };
    return { element, update };
  },
};

/**
 * @param {Host} host
 * @param {boolean} isCurrent
 * @param {number} now
 */
function row(host, isCurrent, now) {
  const issues = host.issues.slice(0, MAX_ISSUES);
  const more = host.issue_count - issues.length;
  const details = [
    host.name_clash && h("p", {}, "Two daemons report under this name."),
    ...issues.flatMap((issue) => [
      h("p", {}, h("span", { class: "name" }, `${issue.name}: `), issue.message),
      issue.fix_hint !== "" && h("p", { class: "muted" }, `Fix: ${issue.fix_hint}`),
    ]),
    more > 0 && h("p", { class: "muted" }, `And ${count(more, "more issue")}.`),
  ].filter(Boolean);
  return h(
    "article",
    { class: "row issue" },
    // What was healthy when last heard is not known to be so now.
    badge(isCurrent || host.status !== "healthy" ? TONES[host.status] : "skipped", host.status),
    h("h3", {}, host.host),
    h(
      "span",
      { class: "aside" },
      `${count(host.check_count, "check")} · `,
      age(now - host.seconds_since_report * 1000, now),
    ),
    details.length > 0 && h("div", { class: "detail" }, ...details),
  );
}
