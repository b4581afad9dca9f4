// Acknowledging and muting an issue, and the list of mutes.

/** @import { Mute, Result } from "../api.js" */
/** @import { Page } from "../views/index.js" */
import { h } from "../dom.js";
import { moment, relative } from "../format.js";
import { badge, item, section, select, smallButton } from "./widgets.js";

const LENGTHS = { "1 hour": "1h", "4 hours": "4h", "1 day": "1d", "1 week": "7d" };

/**
 * @param {Result} issue
 * @param {Page} page
 */
export function alertButtons(issue, page) {
  if (!page.connection.has("alerts")) return [];
  const path = `api/health/checks/${encodeURIComponent(issue.check_id)}/ack`;
  const acknowledge = smallButton("Acknowledge", () =>
    page.attempt(() => page.connection.call(path, "POST")),
  );
  acknowledge.title = "Stop the reminders until it recovers or gets worse";
  return [
    !issue.acknowledged && acknowledge,
    issue.muted
      ? smallButton("Unmute", (event) => unmute(issue, event, page))
      : smallButton("Mute…", (event) => mute(issue, event, page)),
  ];
}

/**
 * @param {Mute[]} mutes
 * @param {Page} page
 */
export function muteList(mutes, page) {
  const rows = mutes.map(({ id, pattern, reason, until }) => {
    const head = {
      key: id,
      badge: badge("skipped", "Muted"),
      title: [h("code", {}, pattern)],
      aside: ["ends ", relative(until, page.connection.now(), "due")],
    };
    const unmute = smallButton("Unmute", () => page.attempt(() => end(id, page)));
    const words = h("p", { class: "muted" }, "Until ", moment(until), reason && `: ${reason}`);
    return item(head, h("div", { class: "foot" }, words, unmute));
  });
  return rows.length > 0 && section("Mutes", String(rows.length), ...rows);
}

/**
 * A pattern that matches this check and no other.
 * @param {Result} issue
 */
function patternOf(issue) {
  return issue.check_id.replace(/[*?[]/g, "[$&]");
}

/**
 * @param {Result} issue
 * @param {Event} event
 * @param {Page} page
 */
async function mute(issue, event, page) {
  const length = select("For", LENGTHS);
  const reason = h("input", { maxlength: "200", placeholder: "Optional" });
  const where = issue.project ? ", in any project" : "";
  const isWanted = await page.ask({
    event,
    title: `Mute ${issue.name}?`,
    text: `No alert is sent for it${where}. It still counts in the status.`,
    fields: [h("label", {}, "For", length), h("label", {}, "Reason", reason)],
    yes: "Mute",
  });
  const wanted = { pattern: patternOf(issue), for: length.value, reason: reason.value };
  if (isWanted) await page.attempt(() => page.connection.call("api/mutes", "POST", wanted));
}

/**
 * Ends the mutes that cover an issue. It asks first if one of them may cover other checks too.
 * @param {Result} issue
 * @param {Event} event
 * @param {Page} page
 */
async function unmute(issue, event, page) {
  const mutes = issue.muted_by ?? [];
  const own = [issue.check_id, patternOf(issue)];
  const wider = mutes.map(({ pattern }) => pattern).filter((pattern) => !own.includes(pattern));
  const question = {
    event,
    title: `End the mute of ${wider.join(" and ")}?`,
    text: `It covers ${issue.name}, and every other check that matches.`,
    yes: "End the mute",
  };
  if (wider.length > 0 && !(await page.ask(question))) return;
  await page.attempt(() => Promise.all(mutes.map(({ id }) => end(id, page))));
}

/**
 * @param {string} id
 * @param {Page} page
 */
function end(id, page) {
  return page.connection.call(`api/mutes/${encodeURIComponent(id)}`, "DELETE");
}
