// A shell command, with a button that copies it and nothing else.

import { h } from "../dom.js";

const CONFIRMATION_MS = 2_000;

/** @param {string} text */
export function command(text) {
  const code = h("code", {}, text);
  const button = h("button", { class: "small", "aria-live": "polite" }, "Copy");
  let timer = 0;
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {
      // There is no clipboard on plain HTTP from another machine.
      getSelection()?.selectAllChildren(code);
      button.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
    }
    clearTimeout(timer);
    timer = setTimeout(() => button.replaceChildren("Copy"), CONFIRMATION_MS);
  };
  return h("div", { class: "command", "data-key": text, "data-keep": true }, code, button);
}
