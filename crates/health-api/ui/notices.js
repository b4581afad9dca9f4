// The one message under the header, which tells how an action went.

import { h } from "./dom.js";

export class Notices {
  element = h("div", { class: "notices", role: "status" });
  #holds = () => true;

  /**
   * @param {string} tone
   * @param {(string | Node)[]} words
   * @param {() => boolean} holds Whether the words are still true.
   */
  show(tone, words, holds = () => true) {
    this.#holds = holds;
    const dismiss = h("button", { class: "small", click: () => this.clear() }, "Dismiss");
    const notice = h("div", { class: "notice", "data-tone": tone }, h("p", {}, ...words), dismiss);
    this.element.replaceChildren(notice);
  }

  clear() {
    this.element.replaceChildren();
  }

  dropIfUntrue() {
    if (!this.#holds()) this.clear();
  }

  /**
   * Does what the reader asked for, and says so if that fails.
   * @param {() => Promise<unknown>} action
   */
  async attempt(action) {
    this.clear();
    await action().catch((/** @type {Error} */ error) => {
      // Only a refusal has a status as its cause.
      const why = error.cause ? error.message : "the daemon does not answer";
      this.show("critical", [`That did not work: ${why}.`]);
    });
  }
}
