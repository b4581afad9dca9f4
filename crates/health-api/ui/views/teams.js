// Teams, with each member's state, activity and last beat.

import { badge, empty, h, patch, section } from "../dom.js";
import { age, count } from "../format.js";

/**
 * @typedef {object} Member
 * @property {string} member_id
 * @property {keyof typeof STATES} state
 * @property {string} activity
 * @property {string | null} reason
 * @property {number} restart_count
 * @property {number} seconds_since_beat
 */

/** Each state's tone, worst first. */
const STATES = {
  dead: "critical",
  unresponsive: "critical",
  stuck: "warning",
  stale: "warning",
  healthy: "ok",
};
const MAX_TEAMS = 50;
const MAX_MEMBERS = 100;

/** @param {Member | undefined} member */
const rank = (member) => Object.keys(STATES).indexOf(member?.state ?? "healthy");

/** @type {import("./index.js").View} */
export const teams = {
  id: "teams",
  title: "Teams",
  topic: "teams",
  needs: "teams",
  issues: (issue) => issue.category === "team",
  create(connection) {
    const element = h("div");
    const update = async () => {
      /** @type {{team: string, members: Member[]}[]} */
      const all = await connection.call("api/teams");
      for (const { members } of all) members.sort((a, b) => rank(a) - rank(b));
      all.sort((a, b) => rank(a.members[0]) - rank(b.members[0]));
      patch(
        element,
        ...all.slice(0, MAX_TEAMS).map(({ team, members }) => {
          const rest = more(members.length - MAX_MEMBERS, "member");
          return section(
            team,
            count(members.length, "member"),
            table(members, connection.now()),
            rest,
          );
        }),
        more(all.length - MAX_TEAMS, "team"),
        all.length === 0 &&
          empty(
            "No teams yet",
            "An agent joins with its first heartbeat: ",
            h("code", {}, "agent-health beat --member coder"),
          ),
      );
    };
    return { element, update };
  },
};

/**
 * @param {number} n
 * @param {string} noun
 */
function more(n, noun) {
  return (
    n > 0 &&
    h("p", { class: "row muted" }, `And ${count(n, `more ${noun}`)}, none in a worse state.`)
  );
}

/**
 * @param {Member[]} members
 * @param {number} now
 */
function table(members, now) {
  const titles = ["Member", "State", "Activity", "Restarts", "Last beat"];
  const rows = members.slice(0, MAX_MEMBERS).map((member) => {
    const reason = member.reason !== "silent" && member.reason?.replace("_", " ");
    return h(
      "tr",
      {},
      h("td", { class: "name" }, member.member_id),
      h(
        "td",
        {},
        badge(STATES[member.state], member.state),
        reason && h("span", { class: "note" }, reason),
      ),
      h("td", { class: "muted" }, member.activity),
      h("td", { class: "muted" }, String(member.restart_count)),
      h("td", { class: "muted" }, age(now - member.seconds_since_beat * 1000, now)),
    );
  });
  const head = h("tr", {}, ...titles.map((title) => h("th", { scope: "col" }, title)));
  return h("table", { class: "members" }, h("thead", {}, head), h("tbody", {}, ...rows));
}
