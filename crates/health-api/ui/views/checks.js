// Every check, the failures first, and the mutes.

/** @import { Mute, Result } from "../api.js" */
/** @import { Page } from "./index.js" */
import { h, patch } from "../dom.js";
import { count, keyOf, relative, STATUS_WORDS } from "../format.js";
import { command } from "../parts/command.js";
import { failingIn, isIssue, issueItem, nameInProject } from "../parts/issue.js";
import { muteList } from "../parts/mutes.js";
import { badge, empty, section, smallButton } from "../parts/widgets.js";
import { watchesNothing } from "../verdict.js";
import { failingHosts } from "./fleet.js";

const DAY_MS = 86_400_000;

/** @type {import("./index.js").View} */
export const checks = {
  id: "checks",
  title: "Checks",
  topics: ["checks"],
  failing: failingIn(),
  create(page) {
    const { connection } = page;
    const [fleetPointer, results] = [h("div"), h("div")];
    /** @type {Mute[]} */
    let mutes = [];
    let nextEnd = 0;

    const draw = () => {
      const now = connection.now();
      /**
       * @param {string} title
       * @param {(result: Result) => boolean} belongs
       */
      const group = (title, belongs) => {
        const some = connection.checks.filter(belongs);
        const rows = some.map((it) => (isIssue(it) ? issueItem(it, page) : row(it, now)));
        return rows.length > 0 && section(title, String(rows.length), ...rows);
      };
      mutes = mutes.filter(({ until }) => Date.parse(until) > now);
      patch(
        results,
        connection.about?.verified && watchesNothing(connection) && firstSteps(),
        group("Needs attention", isIssue),
        muteList(mutes, page),
        group("Passing", ({ status }) => status === "ok"),
        group("Not verified", ({ status }) => status === "skipped"),
      );
      // No news tells of the end of a mute that matched no issue.
      clearTimeout(nextEnd);
      const wait = Math.min(DAY_MS, ...mutes.map(({ until }) => Date.parse(until) - now));
      if (mutes.length > 0) nextEnd = setTimeout(draw, wait);
    };

    const update = async () => {
      draw();
      if (connection.has("alerts")) mutes = await connection.call("api/mutes");
      draw();
    };
    connection.addEventListener("change", () => patch(fleetPointer, pointToFleet(page)));
    return { element: h("div", {}, fleetPointer, results), update };
  },
};

/**
 * @param {Result} result
 * @param {number} now
 */
function row(result, now) {
  return h(
    "div",
    { class: "row check", "data-key": keyOf(result) },
    badge(result.status, STATUS_WORDS[result.status]),
    h("span", { class: "name" }, ...nameInProject(result)),
    h("span", { class: "muted" }, result.message),
    h("span", { class: "aside" }, relative(result.timestamp, now)),
  );
}

function firstSteps() {
  return empty(
    "Nothing is watched yet",
    "This finds your agents, their keys and their MCP servers, and starts watching them:",
    command("agent-health setup"),
    h("p", {}, "Or write a settings file, and add a provider or a check of your own to it:"),
    command("agent-health init"),
  );
}

/**
 * Explains a header that is worse than this host's own checks.
 * @param {Page} page
 */
function pointToFleet({ connection: { fleet }, go }) {
  const failing = failingHosts(fleet).length;
  if (!fleet || failing === 0) return false;
  const verb = failing === 1 ? "is" : "are";
  const words = `${failing} of ${count(fleet.hosts.length, "host")} in the fleet ${verb} failing. The checks below are this host's own.`;
  const tone = fleet.status === "unhealthy" ? "critical" : "warning";
  const open = smallButton("Show hosts", () => go("fleet"));
  return h("div", { class: "notice", "data-tone": tone }, h("p", {}, words), open);
}
