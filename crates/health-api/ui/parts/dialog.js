// Asks a question in a modal dialog.

import { h } from "../dom.js";

/**
 * @typedef {object} Question
 * @property {Event} event The click that raised it.
 * @property {string} title
 * @property {string} text
 * @property {string} yes The label of the button that goes ahead.
 * @property {boolean} [destroys] Whether a yes cannot be taken back.
 * @property {HTMLElement[]} [fields]
 */

/** Longer than a double tap. */
const GUARD_MS = 600;

/**
 * @param {HTMLElement} parent
 * @param {Question} question
 * @returns {Promise<boolean>}
 */
export function ask(parent, { event, title, text, yes, destroys = false, fields = [] }) {
  const opener = /** @type {HTMLElement} */ (event.currentTarget);
  const confirm = h("button", { class: destroys ? "danger" : "primary", disabled: destroys }, yes);
  const cancel = h("button", { type: "button", click: () => dialog.close() }, "Cancel");
  /** @param {Event} submitted */
  const submit = (submitted) => {
    submitted.preventDefault();
    dialog.close("yes");
  };
  // It opens in the other half of the screen, where a second tap cannot answer it.
  const side = opener.getBoundingClientRect().top < innerHeight / 2 ? "bottom" : "top";
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    { class: "question", "aria-label": title, "data-side": destroys && side },
    h(
      "form",
      { submit },
      h("h2", {}, title),
      h("p", { class: "muted" }, text),
      ...fields,
      h("div", { class: "actions" }, cancel, confirm),
    ),
  );
  parent.replaceChildren(dialog);
  dialog.showModal();
  setTimeout(() => confirm.removeAttribute("disabled"), GUARD_MS);
  return new Promise((answer) => {
    dialog.onclose = () => {
      dialog.remove();
      if (!parent.firstChild) opener.focus({ preventScroll: true });
      answer(dialog.returnValue === "yes");
    };
  });
}
