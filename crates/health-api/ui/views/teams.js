// Teams, with each member's state, restarts, last crash, reactions and tokens.

/** @import { Member, Result } from "../api.js" */
/** @import { Page } from "./index.js" */
import { h, patch } from "../dom.js";
import { count, moment, relative, STATUS_WORDS } from "../format.js";
import { advice } from "../parts/advice.js";
import { command } from "../parts/command.js";
import { failingIn, isIssue } from "../parts/issue.js";
import {
  badge,
  empty,
  facts,
  fold,
  footnote,
  item,
  section,
  smallButton,
  tag,
} from "../parts/widgets.js";

/** Each state's tone, worst first. */
const TONES = {
  dead: "critical",
  unresponsive: "critical",
  stuck: "warning",
  stale: "warning",
  healthy: "ok",
};
/** @type {Record<string, string>} */
const REASONS = { silent: "no heartbeat", no_progress: "no progress" };
const PHASES = {
  running: "running",
  waiting: "waiting for its restart",
  gave_up: "given up on",
  stopped: "stopped by a rule",
  lost: "its supervisor is gone",
};
const MAX_TEAMS = 50;
const MAX_MEMBERS = 100;

/** @typedef {Member & {errors?: Result}} Shown A member, and the issue that its errors make. */

/** @param {Member} member */
const isOverLimit = ({ tokens }) =>
  Boolean(tokens && tokens.last_hour > (tokens.limit_per_hour ?? Infinity));
/** @param {Shown} member */
const rank = (member) =>
  Object.keys(TONES).indexOf(member.state) - (member.errors || isOverLimit(member) ? 0.5 : 0);

/** @type {import("./index.js").View} */
export const teams = {
  id: "teams",
  title: "Teams",
  topics: ["teams", "checks"],
  needs: "teams",
  failing: failingIn("team"),
  create(page) {
    const element = h("div");
    const update = async () => {
      /** @type {{team: string, members: Shown[]}[]} */
      const fetched = await page.connection.call("api/teams");
      const all = fetched.filter(({ members }) => members.length > 0);
      addErrors(
        all.flatMap(({ members }) => members),
        page.connection.checks,
      );
      for (const { members } of all) members.sort((a, b) => rank(a) - rank(b));
      all.sort((a, b) => rank(a.members[0]) - rank(b.members[0]));
      patch(
        element,
        ...all
          .slice(0, MAX_TEAMS)
          .map(({ team, members }) =>
            section(
              team,
              count(members.length, "member"),
              ...members.slice(0, MAX_MEMBERS).map((member) => row(team, member, page)),
              more(members.length - MAX_MEMBERS, "member"),
            ),
          ),
        more(all.length - MAX_TEAMS, "team"),
        all.length === 0 &&
          empty(
            "No teams yet",
            "An agent joins with its first heartbeat:",
            command("agent-health beat --member coder"),
          ),
      );
    };
    return { element, update };
  },
};

/**
 * A member whose requests are all refused is alive, so its state alone would read as healthy.
 * @param {Shown[]} members
 * @param {Result[]} checks
 */
function addErrors(members, checks) {
  const issue = checks.find((it) => it.check_id === "recent_errors" && isIssue(it));
  for (const id of issue?.members ?? []) {
    // The issue does not name the team.
    const named = members.filter((member) => member.member_id === id);
    if (named.length === 1) named[0].errors = issue;
  }
}

/**
 * @param {number} n
 * @param {string} noun
 */
function more(n, noun) {
  return n > 0 && footnote(`And ${count(n, `more ${noun}`)}, none in a worse state.`);
}

/**
 * @param {string} team
 * @param {Shown} member
 * @param {Page} page
 */
function row(team, member, page) {
  const { member_id: id, state, reason, run, tokens, errors, reactions = [] } = member;
  const now = page.connection.now();
  const trouble = errors?.status ?? (isOverLimit(member) && "warning");
  const head = {
    key: id,
    badge:
      state === "healthy" && trouble
        ? badge(trouble, STATUS_WORDS[trouble])
        : badge(TONES[state], state),
    title: [
      id,
      reason && tag(REASONS[reason] ?? reason),
      isOverLimit(member) && tag("over its token limit"),
    ],
    aside: ["last seen ", relative(now - member.seconds_since_beat * 1000, now)],
  };
  const isSupervised = run?.phase === "running" || run?.phase === "waiting";
  const foot = [
    reactions.length > 0 && reactionList(reactions),
    state !== "healthy" &&
      !isSupervised &&
      h(
        "div",
        { class: "actions" },
        smallButton("Remove…", (event) => remove(team, id, event, page)),
      ),
  ];
  return item(
    head,
    errors && h("p", {}, errors.message),
    facts({
      Activity: state !== "dead" && member.activity,
      Process: run && PHASES[run.phase],
      "Next start": run?.next_start && relative(run.next_start, now, "due"),
      Restarts: String(run?.restart_count ?? member.restart_count),
      Tokens: tokens && spending(tokens),
    }),
    run?.last_crash && lastCrash(run.last_crash, run.phase !== "running", now),
    foot.some(Boolean) && h("div", { class: "foot" }, ...foot),
  );
}

/** @param {NonNullable<Member["tokens"]>} tokens */
function spending({ total, last_hour: recent, limit_per_hour: limit }) {
  const allowed = limit === undefined ? "" : ` (limit ${limit.toLocaleString()})`;
  return `${recent.toLocaleString()} in the last hour${allowed}, ${total.toLocaleString()} in all`;
}

/**
 * @param {NonNullable<NonNullable<Member["run"]>["last_crash"]>} crash
 * @param {boolean} isDown
 * @param {number} now
 */
function lastCrash({ time, message, response, diagnosis }, isDown, now) {
  const title = h("span", {}, "Last crash, ", relative(time, now));
  const story = [h("p", {}, message), h("p", { class: "muted" }, response), advice({ diagnosis })];
  const element = fold("crash", title, h("div", { class: "stack" }, ...story));
  element.open = isDown;
  return element;
}

/** @param {NonNullable<Member["reactions"]>} reactions Oldest first. */
function reactionList(reactions) {
  const items = reactions.toReversed().map(({ time, on, action, attempt }) => {
    const what =
      action === "escalate" ? "no tries left, so a person is needed" : `${action}, try ${attempt}`;
    return h(
      "li",
      {},
      h("span", { class: "muted" }, moment(time)),
      ` ${on.replace("_", " ")}: ${what}`,
    );
  });
  return fold(
    "reactions",
    count(reactions.length, "reaction"),
    h("ul", { class: "plain" }, ...items),
  );
}

/**
 * @param {string} team
 * @param {string} id
 * @param {Event} event
 * @param {Page} page
 */
async function remove(team, id, event, page) {
  const isWanted = await page.ask({
    event,
    title: `Remove ${id} from ${team}?`,
    text: "Its failure is closed and its past is forgotten. If it beats again, it is back.",
    yes: "Remove",
    destroys: true,
  });
  const path = `api/teams/${encodeURIComponent(team)}/members/${encodeURIComponent(id)}`;
  if (isWanted) await page.attempt(() => page.connection.call(path, "DELETE"));
}
