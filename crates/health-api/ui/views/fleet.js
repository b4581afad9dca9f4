// Every host of the fleet, the worst first, with the issues of its last report.

/** @import { Fleet, Host, Result } from "../api.js" */
/** @import { Connection } from "../connection.js" */
import { h, patch } from "../dom.js";
import { count, keyOf, relative, STATUS_WORDS } from "../format.js";
import { advice } from "../parts/advice.js";
import { nameInProject } from "../parts/issue.js";
import { badge, empty, fold, footnote, item, section } from "../parts/widgets.js";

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
const MAX_UNFOLDED_ISSUES = 3;

/** @param {Host} host */
const rank = (host) => Object.keys(TONES).indexOf(host.status) - (host.name_clash ? 0.5 : 0);

/**
 * The tone of each host that needs attention.
 * @param {Fleet | undefined} fleet
 */
export function failingHosts(fleet) {
  return (fleet?.hosts ?? []).flatMap(({ status, name_clash }) => {
    if (TONES[status] === "critical") return "critical";
    return TONES[status] === "warning" || name_clash ? "warning" : [];
  });
}

/** @type {import("./index.js").View} */
export const fleet = {
  id: "fleet",
  title: "Fleet",
  topics: ["fleet"],
  needs: "fleet",
  failing: ({ fleet }) => [
    ...failingHosts(fleet),
    ...(fleet?.connected === false ? ["warning"] : []),
  ],
  create({ connection }) {
    const element = h("div");
    const update = async () => {
      const view = connection.fleet;
      if (!view) return;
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
            ...hosts.slice(0, MAX_HOSTS).map((host) => row(host, view.connected, connection)),
            rest > 0 && footnote(`And ${count(rest, "more host")}, none of them worse.`),
          ),
      );
    };
    return { element, update };
  },
};

/**
 * @param {Host} host
 * @param {boolean} isCurrent
 * @param {Connection} connection
 */
function row(host, isCurrent, connection) {
  const reported = connection.lastReport(host.host);
  const head = {
    key: host.host,
    // What was healthy when last heard is not known to be so now.
    badge: badge(
      isCurrent || host.status !== "healthy" ? TONES[host.status] : "skipped",
      host.status,
    ),
    title: [host.host],
    aside: [
      `${count(host.check_count, "check")} · `,
      reported === undefined ? "not heard lately" : relative(reported, connection.now()),
    ],
  };
  const issues = host.issues.map(issue);
  const folded = issues.splice(MAX_UNFOLDED_ISSUES);
  const unreported = host.issue_count - host.issues.length;
  return item(
    head,
    host.name_clash && h("p", {}, "Two daemons report under this name."),
    ...issues,
    folded.length > 0 &&
      fold("more", count(folded.length, "more issue"), h("div", { class: "stack" }, ...folded)),
    unreported > 0 &&
      h(
        "p",
        { class: "muted" },
        `Its report has no room for ${count(unreported, "further issue")}. To see all, run `,
        h("code", {}, "agent-health status"),
        " there.",
      ),
  );
}

/** @param {Result} result */
function issue(result) {
  return h(
    "div",
    { class: "stack reported", "data-key": keyOf(result) },
    h("h4", {}, ...nameInProject(result), " ", badge(result.status, STATUS_WORDS[result.status])),
    h("p", {}, result.message),
    advice(result),
  );
}
