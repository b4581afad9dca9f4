// <agent-health-dot>: the status in a host's page, which opens the panel in a modal.

import { Connection } from "./connection.js";
import { h, styledRoot } from "./dom.js";
import { Panel } from "./panel.js";
import { verdict } from "./verdict.js";

const LEAVING = ["pagehide", "popstate"];

class AgentHealthDot extends HTMLElement {
  static observedAttributes = ["settings-url", "token"];

  #connection = new Connection();
  #panel = new Panel(this.#connection);
  #modal = h("dialog", { class: "modal", "aria-label": "Health" });
  /** A modal that outlives its page comes back from the history open, and no longer modal. */
  #close = () => this.#modal.close();

  constructor() {
    super();
    const modal = this.#modal;
    const word = h("span", { part: "label" });
    const close = h("button", { class: "close", "aria-label": "Close", click: this.#close }, "×");
    modal.append(close, h("div", { class: "scroller" }, this.#panel.element));
    const button = h(
      "button",
      { class: "launcher", part: "button", "aria-haspopup": "dialog" },
      h("span", { class: "dot" }),
      word,
    );
    styledRoot(this).append(button, modal);

    button.onclick = () => {
      if (!modal.open) modal.showModal();
      this.#panel.show("checks");
    };
    modal.onclick = (event) => {
      if (event.target === modal) modal.close();
    };
    modal.onclose = () => {
      // The event comes a moment late, perhaps after the next opening.
      if (modal.open) return;
      this.#panel.hide();
      button.focus({ preventScroll: true });
    };

    this.#connection.addEventListener("change", () => {
      const now = verdict(this.#connection);
      button.dataset.tone = now.tone;
      button.ariaLabel = `Health: ${now.word}`;
      word.textContent = now.word;
      if (this.getAttribute("status") === now.status) return;
      this.setAttribute("status", now.status);
      this.dispatchEvent(new CustomEvent("health-change", { detail: now.status, bubbles: true }));
    });
  }

  connectedCallback() {
    for (const leaving of LEAVING) addEventListener(leaving, this.#close);
    this.#connection.open();
  }

  disconnectedCallback() {
    for (const leaving of LEAVING) removeEventListener(leaving, this.#close);
    this.#close();
    this.#connection.close();
  }

  /**
   * @param {string} name
   * @param {string | null} _old
   * @param {string | null} value
   */
  attributeChangedCallback(name, _old, value) {
    if (name === "token") this.#connection.useToken(value ?? "");
    else this.#panel.settingsUrl = value;
  }
}

if (!customElements.get("agent-health-dot")) {
  customElements.define("agent-health-dot", AgentHealthDot);
}
