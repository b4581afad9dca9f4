// The frame around the views: it lays out the header and the tabs, and passes news to the open view.

/** @import { Connection } from "./connection.js" */
/** @import { Page, View } from "./views/index.js" */
import { h, patch } from "./dom.js";
import { updateTimes } from "./format.js";
import { Header } from "./header.js";
import { loginForm } from "./login.js";
import { Notices } from "./notices.js";
import { coalesced } from "./pace.js";
import { ask } from "./parts/dialog.js";
import { VIEWS } from "./views/index.js";

export class Panel {
  /** @type {(id: string) => void} */
  onnavigate = () => {};
  element = h("div", { class: "panel" });

  #connection;
  #header;
  #views;
  /** @type {string | undefined} The view that is open, if the panel is. */
  #shown;
  #clock = 0;

  #notices = new Notices();
  #tabs = h("div", { class: "tabs", role: "tablist", "aria-label": "Views" });
  #view = h("div", { class: "view", role: "tabpanel", tabindex: "-1" });
  #version = h("p", { class: "version" });
  #body = h("div", { class: "body" }, this.#tabs, this.#view, this.#version);
  #dialogs = h("div");

  /** @param {Connection} connection */
  constructor(connection) {
    this.#connection = connection;
    this.#header = new Header(connection, this.#notices, () => this.#showSteps());
    /** @type {Page} */
    const page = {
      connection,
      attempt: (action) => this.#notices.attempt(action),
      ask: (question) => ask(this.#dialogs, question),
      go: (id) => this.#go(id).then(() => this.#view.focus({ preventScroll: true })),
    };
    this.#views = VIEWS.map((view) => {
      const { element, update } = view.create(page);
      const refresh = coalesced(() => update().catch((error) => this.#failedToRead(error)));
      return { ...view, element, refresh };
    });
    const login = loginForm(connection, this.#notices);
    this.element.append(
      this.#header.element,
      this.#notices.element,
      login,
      this.#body,
      this.#dialogs,
    );

    connection.addEventListener("change", () => this.#draw());
    connection.addEventListener("news", (event) => {
      const view = this.#views.find(({ id }) => id === this.#shown);
      if (event instanceof CustomEvent && view?.topics.includes(event.detail)) view.refresh();
    });
    this.#tabs.onkeydown = (event) => this.#step(event);
  }

  /** @param {string | null} url The host's settings page, over the one that the daemon names. */
  set settingsUrl(url) {
    this.#header.settingsUrl = url;
  }

  /** @param {string} wanted The id of a view; any other text opens the first. */
  async show(wanted) {
    const view = this.#views.find(({ id }) => id === wanted) ?? this.#views[0];
    if (view.id !== this.#shown) {
      if (this.#shown) this.hide();
      this.#shown = view.id;
      this.#view.ariaLabel = view.title;
      this.#view.replaceChildren(view.element);
      this.#clock = setInterval(() => updateTimes(this.element, this.#connection.now()), 1_000);
    }
    this.#draw();
    if (this.#connection.about) await view.refresh();
  }

  hide() {
    clearInterval(this.#clock);
    this.#shown = undefined;
    this.#notices.clear();
    this.#dialogs.querySelector("dialog")?.close();
  }

  #draw() {
    const { state, about } = this.#connection;
    this.element.dataset.state = state;
    this.#header.draw();
    this.#notices.dropIfUntrue();
    this.#version.textContent = `agent-health ${about?.version}`;
    this.#body.hidden = state === "locked" || !about;
    const offered = this.#views.filter(({ needs }) => !needs || this.#connection.has(needs));
    patch(this.#tabs, ...offered.map((view) => this.#tab(view)));
    // A link may name a view that this daemon lacks.
    if (about && this.#shown && !offered.some(({ id }) => id === this.#shown)) this.show("");
  }

  /** @param {View} view */
  #tab({ id, title, failing }) {
    const tones = failing?.(this.#connection) ?? [];
    const attributes = {
      role: "tab",
      "data-key": id,
      "aria-selected": String(id === this.#shown),
      tabindex: id === this.#shown ? "0" : "-1",
      click: () => this.#go(id),
    };
    const mark = {
      class: "count",
      "data-tone": tones.includes("critical") ? "critical" : "warning",
    };
    return h("button", attributes, `${title} `, tones[0] && h("span", mark, String(tones.length)));
  }

  /** @param {string} id */
  #go(id) {
    this.onnavigate(id);
    return this.show(id);
  }

  async #showSteps() {
    await this.#go("checks");
    for (const steps of this.#view.querySelectorAll("[data-key=playbook]")) {
      steps.setAttribute("open", "");
    }
  }

  /** @param {KeyboardEvent} event */
  #step(event) {
    const tabs = [...this.#tabs.querySelectorAll("button")];
    const at = tabs.findIndex((tab) => tab.matches(":focus"));
    const to = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: -1 }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    const tab = tabs.at(to % tabs.length);
    tab?.focus();
    tab?.click();
  }

  /** @param {Error} error */
  #failedToRead(error) {
    // Without a status the daemon was not reached, and the header says that.
    if (!error.cause) return console.warn(error);
    const { state } = this.#connection;
    const holds = () => this.#connection.state === state;
    this.#notices.show("critical", [`This view could not be read: ${error.message}.`], holds);
  }
}
