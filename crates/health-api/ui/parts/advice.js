// Why something failed, and what to do about it.

/** @import { Diagnosis, Playbook } from "../api.js" */
/** @import { Child } from "../dom.js" */
import { h } from "../dom.js";
import { command } from "./command.js";
import { prose, steps } from "./prose.js";
import { fold } from "./widgets.js";

/**
 * The cause with the line that shows it, and the fix. Neither repeats the message above them.
 * @param {object} failure
 * @param {string} [failure.message]
 * @param {Diagnosis | null} [failure.diagnosis]
 * @param {string} [failure.fix_hint] The fix in one line; by default, those of the diagnosis.
 * @param {Child[]} more Further lines.
 */
export function advice({ message, diagnosis, fix_hint: hint }, ...more) {
  const known = isWellFormed(diagnosis) ? diagnosis : undefined;
  const fixes = known?.fixes ?? [];
  const commands = fixes.flatMap((fix) => fix.command ?? []);
  const todo = hint
    ? steps(hint, commands)
    : fixes.flatMap((it) =>
        it.command ? { ...it, words: it.description } : steps(it.description),
      );
  const cause = [
    known && known.cause !== message && h("p", {}, known.cause),
    known?.evidence && known.evidence !== message && h("samp", {}, known.evidence),
  ];
  const lines = [
    cause.some(Boolean) && line("Cause", ...cause),
    todo.length > 0 &&
      line(
        "Fix",
        ...todo.flatMap((step) => {
          const words = step.words.replace(/(^|(?<=[.!?]) )Run:$/, "");
          return [words && h("p", {}, ...prose(words)), step.command && command(step.command)];
        }),
      ),
    ...more,
  ];
  return lines.some(Boolean) && h("div", { class: "advice" }, ...lines);
}

/**
 * An entry of the log may have a `diagnosis` of any shape, from another writer.
 * @param {Diagnosis | null | undefined} diagnosis
 */
function isWellFormed(diagnosis) {
  if (!Array.isArray(diagnosis?.fixes)) return false;
  const texts = [diagnosis.cause, ...diagnosis.fixes.map((fix) => fix?.description)];
  return texts.every((text) => typeof text === "string");
}

/**
 * One line of {@link advice}.
 * @param {string} label
 * @param {Child[]} content
 */
export function line(label, ...content) {
  return h(
    "div",
    { class: "line", "data-key": label, tabindex: "-1" },
    h("span", { class: "label" }, label),
    h("div", { class: "stack" }, ...content),
  );
}

/** @param {Playbook} playbook */
export function playbookFold({ symptom, causes, fix_steps, auto_fixable }) {
  /** @param {string[]} lines */
  const items = (lines) => lines.map((text) => h("li", {}, ...prose(text)));
  const content = h(
    "div",
    { class: "playbook" },
    h("p", {}, ...prose(symptom)),
    causes.length > 0 && h("div", {}, h("h4", {}, "Likely causes"), h("ul", {}, ...items(causes))),
    h("div", {}, h("h4", {}, "Steps"), h("ol", {}, ...items(fix_steps))),
  );
  return fold("playbook", auto_fixable ? "Playbook (auto-fixable)" : "Playbook", content);
}
