// Every check: failures first, each with its fix and its playbook.

/** @import { Playbook, Result } from "../connection.js" */
import { badge, copyButton, empty, fold, h, patch, prose, section } from "../dom.js";
import { age, STATUS_WORDS } from "../format.js";

/** @type {import("./index.js").View} */
export const checks = {
  id: "checks",
  title: "Checks",
  topic: "checks",
  issues: () => true,
  create(connection) {
    const element = h("div");
    const update = async () => {
      const all = connection.checks;
      /**
       * @param {string} title
       * @param {string[]} statuses
       * @param {(result: Result) => HTMLElement} draw
       */
      const group = (title, statuses, draw) => {
        const some = all.filter((result) => statuses.includes(result.status));
        return some.length > 0 && section(title, String(some.length), ...some.map(draw));
      };
      patch(
        element,
        group("Needs attention", ["critical", "warning"], (it) => issue(it, all, connection.now())),
        group("Passing", ["ok"], row),
        group("Not verified", ["skipped"], row),
        all.length === 0 &&
          empty(
            "Nothing to check yet",
            "Add a provider, an MCP server or a check of your own. For a settings file, run ",
            h("code", {}, "agent-health init"),
          ),
      );
    };
    return { element, update };
  },
};

/** @param {Result} result */
function row({ status, name, message }) {
  return h(
    "div",
    { class: "row check" },
    badge(status, STATUS_WORDS[status]),
    h("span", { class: "name" }, name),
    h("span", { class: "muted" }, message),
  );
}

/**
 * @param {Result} result
 * @param {Result[]} all
 * @param {number} now
 */
function issue(result, all, now) {
  const { check_id: id, status, playbook } = result;
  const cause = all.find((other) => other.check_id === result.caused_by);
  return h(
    "article",
    { class: "row issue" },
    badge(status, STATUS_WORDS[status]),
    h("h3", {}, result.name),
    h("span", { class: "aside" }, age(result.timestamp, now)),
    h(
      "div",
      { class: "detail" },
      h("p", {}, result.message),
      cause && h("p", { class: "muted" }, `Probably caused by: ${cause.name}`),
      fix(result),
      playbook &&
        fold(id, playbook.auto_fixable ? "Playbook (auto-fixable)" : "Playbook", steps(playbook)),
    ),
  );
}

/**
 * A result's fix. Where it ends in a command, as in "Run: ...", the button copies that alone.
 * @param {Pick<Result, "check_id" | "fix_hint">} result
 */
export function fix({ check_id: id, fix_hint: hint }) {
  const [, advice = hint, command] = hint.match(/^(.*?\b(?:run|often):) (.+)/i) ?? [];
  const words = h("span", {}, ...prose(advice), command && " ", command && h("code", {}, command));
  const label = h("span", { class: "label" }, "Fix");
  return hint && h("div", { class: "fix" }, label, words, copyButton(id, command ?? hint));
}

/** @param {Playbook} playbook */
function steps({ symptom, causes, fix_steps }) {
  /** @param {string[]} lines */
  const items = (lines) => lines.map((line) => h("li", {}, ...prose(line)));
  return h(
    "div",
    { class: "playbook" },
    h("p", {}, ...prose(symptom)),
    causes.length > 0 && h("div", {}, h("h4", {}, "Likely causes"), h("ul", {}, ...items(causes))),
    h("div", {}, h("h4", {}, "Steps"), h("ol", {}, ...items(fix_steps))),
  );
}
