// <agent-health-dot>: the status in a host's page, which opens the panel in a modal.

import { Connection } from "./connection.js";
import { h, styledRoot } from "./dom.js";
import { verdict } from "./format.js";
import { Panel } from "./panel.js";

class AgentHealthDot extends HTMLElement {
  static observedAttributes = ["settings-url", "token"];

  #connection = new Connection();
  #panel = new Panel(this.#connection);

  constructor() {
    super();
    const word = h("span", { part: "label" });
    const close = h("button", { class: "close", "aria-label": "Close" }, "×");
    const modal = h(
      "dialog",
      { class: "modal", "aria-label": "Health" },
      close,
      this.#panel.element,
    );
    const button = h(
      "button",
      { class: "launcher", part: "button", "aria-haspopup": "dialog" },
      h("span", { class: "dot" }),
      word,
    );
    styledRoot(this).append(button, modal);

    button.onclick = () => {
      modal.showModal();
      this.#panel.show("checks");
    };
    close.onclick = () => modal.close();
    modal.onclick = (event) => {
      if (event.target === modal) modal.close();
    };
    modal.onclose = () => this.#panel.hide();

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
    this.#connection.open();
  }

  disconnectedCallback() {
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
