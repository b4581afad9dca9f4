// A result that fails: what was seen, why, what to do, and the actions on it.

/** @import { Result } from "../api.js" */
/** @import { Child } from "../dom.js" */
/** @import { Page } from "../views/index.js" */
import { h } from "../dom.js";
import { keyOf, relative, STATUS_WORDS } from "../format.js";
import { advice, playbookFold } from "./advice.js";
import { editLine } from "./edit.js";
import { alertButtons } from "./mutes.js";
import { badge, facts, fold, item, output, smallButton, tag } from "./widgets.js";

/** @type {Record<string, [string, string]>} The view that has more on a category, and its button. */
const MORE = { team: ["teams", "Show members"], job: ["jobs", "Show runs"] };

/** @param {{status: string}} result */
export function isIssue({ status }) {
  return status === "critical" || status === "warning";
}

/**
 * A name, and the project that it belongs to.
 * @param {{name: string, project?: string}} result
 */
export function nameInProject({ name, project }) {
  return [name, project && " ", project && h("span", { class: "project" }, `in ${project}`)];
}

/**
 * The file and line that configure a server.
 * @param {Result} result
 */
export function configPlace({ category, details: { entry, file, line } = {} }) {
  const place = entry ?? (line && file && `${file}:${line}`);
  return category === "mcp" && typeof place === "string" && h("code", {}, place);
}

/**
 * @param {Result} result
 * @param {Page} page
 * @param {Record<string, Child>} moreFacts
 */
export function issueItem(result, page, moreFacts = {}) {
  const { connection } = page;
  const { status, playbook, details: { stderr } = {} } = result;
  const cause = connection.checks.find((other) => other.check_id === result.caused_by);
  const [view, label] = MORE[result.category] ?? [];
  const head = {
    key: keyOf(result),
    badge: badge(status, STATUS_WORDS[status]),
    title: [
      ...nameInProject(result),
      result.acknowledged && tag("Acknowledged"),
      result.muted && tag("Muted"),
    ],
    aside: [relative(result.timestamp, connection.now())],
  };
  const folds = [
    typeof stderr === "string" && fold("stderr", "Stderr", output(stderr)),
    playbook && playbookFold(playbook),
  ];
  const buttons = [
    connection.has(view) && smallButton(label, () => page.go(view)),
    ...alertButtons(result, page),
  ];
  return item(
    head,
    h("p", {}, result.message),
    facts({ "Probably caused by": cause?.name, Config: configPlace(result), ...moreFacts }),
    advice(result, editLine(result, connection)),
    h("div", { class: "foot" }, ...folds, h("div", { class: "actions" }, ...buttons)),
  );
}

/**
 * For a tab's count: the status of each issue of a category, or of all.
 * @param {string} [category]
 */
export function failingIn(category) {
  return (/** @type {{checks: Result[]}} */ { checks }) =>
    checks
      .filter((it) => isIssue(it) && (!category || it.category === category))
      .map((it) => it.status);
}
