// The frame around the views: the overall status, the two actions, the tabs and the token form.

/** @import { Connection } from "./connection.js" */
import { coalesced } from "./connection.js";
import { h, patch } from "./dom.js";
import { age, count, updateAges, verdict } from "./format.js";
import { VIEWS } from "./views/index.js";

export class Panel {
  /** @type {string | null} The host's settings page, over the one that the daemon names. */
  settingsUrl = null;
  /** @type {(id: string) => void} */
  onnavigate = () => {};

  #connection;
  #views;
  /** @type {string | undefined} The view that is open, if the panel is. */
  #shown;
  #clock = 0;
  #busy = false;

  #word = h("h1", { "aria-live": "polite" });
  #facts = h("div", { class: "facts" });
  #notice = h("div", { role: "status" });
  #fix = h(
    "button",
    { class: "primary", click: () => this.#act(() => this.#mend()) },
    "Fix issues",
  );
  #run = h("button", { click: () => this.#act(() => this.#check()) });
  #header = h(
    "header",
    {},
    h("span", { class: "dot large" }),
    h("div", { class: "verdict" }, this.#word, this.#facts),
    h("div", { class: "actions" }, this.#run, this.#fix),
  );
  #tabs = h("div", { class: "tabs", role: "tablist", "aria-label": "Views" });
  #view = h("div", { class: "view", role: "tabpanel" });
  #version = h("footer");
  #body = h("div", { class: "body" }, this.#tabs, this.#view, this.#version);
  #login = this.#loginForm();
  element = h("div", { class: "panel" }, this.#header, this.#notice, this.#login, this.#body);

  /** @param {Connection} connection */
  constructor(connection) {
    this.#connection = connection;
    this.#views = VIEWS.map((view) => {
      const { element, update } = view.create(connection);
      const refresh = coalesced(() => update().catch((error) => this.#fail(error)));
      return { ...view, element, refresh };
    });
    connection.addEventListener("change", () => this.#draw());
    connection.addEventListener("news", (event) => {
      const view = this.#views.find(({ id }) => id === this.#shown);
      if (event instanceof CustomEvent && view?.topic === event.detail) view?.refresh();
    });
    connection.addEventListener("refused", () => {
      if (connection.hasToken) this.#say("critical", "That token was not accepted.");
      this.#login.querySelector("input")?.focus();
    });
    this.#tabs.onkeydown = (event) => this.#step(event);
  }

  /** @param {string} wanted The id of a view; any other text opens the first. */
  show(wanted) {
    const view = this.#views.find(({ id }) => id === wanted) ?? this.#views[0];
    this.#shown = view.id;
    this.#view.ariaLabel = view.title;
    this.#view.replaceChildren(view.element);
    this.#clock ||= setInterval(() => updateAges(this.element, this.#connection.now()), 1_000);
    this.#draw();
    return this.#connection.about && view.refresh();
  }

  hide() {
    clearInterval(this.#clock);
    this.#clock = 0;
    this.#shown = undefined;
  }

  #draw() {
    const connection = this.#connection;
    const { state, about, summary } = connection;
    const { tone, word } = verdict(connection);
    this.element.dataset.state = state;
    this.#header.dataset.tone = tone;
    if (this.#word.textContent !== word) this.#word.textContent = word;
    patch(this.#facts, h("p", {}, ...this.#sentence()));

    this.#run.textContent = about?.checking && state === "live" ? "Checking…" : "Run checks";
    this.#fix.hidden = !summary?.issues.length;
    // Not `disabled`, which would take the focus away.
    this.#run.ariaDisabled = this.#fix.ariaDisabled = String(this.#busy || state !== "live");
    this.#version.textContent = `agent-health ${about?.version}`;
    this.#login.hidden = state !== "locked";
    this.#body.hidden = state === "locked" || !about;

    const offered = this.#views.filter(({ needs }) => !needs || about?.features.includes(needs));
    const tabs = offered.map(({ id, title, issues }) => {
      const failing = summary?.issues.filter((issue) => issues?.(issue)) ?? [];
      const attributes = {
        role: "tab",
        "data-key": id,
        "aria-selected": String(id === this.#shown),
        tabindex: id === this.#shown ? "0" : "-1",
        click: () => this.#go(id),
      };
      const mark = { class: "count", "data-tone": failing[0]?.status };
      return h(
        "button",
        attributes,
        `${title} `,
        failing[0] && h("span", mark, String(failing.length)),
      );
    });
    patch(this.#tabs, ...tabs);
  }

  #sentence() {
    const { state, summary, checks } = this.#connection;
    if (state === "locked") return ["This daemon needs a token."];
    if (state === "lost") return ["The daemon does not answer. Trying again…"];
    if (!summary?.last_check) return ["Waiting for the first results…"];
    /** @param {string} status */
    const withStatus = (status) => checks.filter((check) => check.status === status).length;
    const parts = [
      withStatus("critical") && `${withStatus("critical")} critical`,
      withStatus("warning") && count(withStatus("warning"), "warning"),
      `${withStatus("ok")} passing`,
      withStatus("skipped") && `${withStatus("skipped")} skipped`,
    ];
    const checked = h(
      "span",
      { class: "checked" },
      "checked ",
      age(summary.last_check, this.#connection.now()),
    );
    return [`${parts.filter(Boolean).join(", ")} `, checked];
  }

  /** @param {string} id */
  #go(id) {
    this.onnavigate(id);
    return this.show(id);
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

  /** @param {() => Promise<unknown>} action */
  async #act(action) {
    if (this.#busy || this.#connection.state !== "live") return;
    this.#busy = true;
    this.#notice.replaceChildren();
    this.#draw();
    await action().catch((error) => this.#fail(error));
    this.#busy = false;
    this.#draw();
  }

  #check() {
    return this.#connection.call("api/health/check", "POST");
  }

  async #mend() {
    const { about, checks, summary } = this.#connection;
    const canFix =
      about?.features.includes("fix") && checks.some((it) => it.playbook?.auto_fixable);
    const done = canFix
      ? await this.#connection.call("api/health/fix", "POST")
      : { fixed: [], summary };
    const fixed = done.fixed.map((/** @type {string} */ change) => `Fixed: ${change}. `).join("");
    const left = done.summary.issues.length;
    if (left === 0) return this.#say("ok", fixed || "Nothing is left to fix.");

    const rest = `${fixed}${count(left, "issue")} ${left === 1 ? "needs" : "need"} you: `;
    const link = this.settingsUrl ?? about?.settings_url;
    const url = link ? new URL(link, location.href) : undefined;
    if (url && ["http:", "https:", location.protocol].includes(url.protocol)) {
      // The link serves where the browser blocks the new tab.
      const anchor = h(
        "a",
        { href: url.href, target: "_blank", rel: "noopener" },
        "open the settings",
      );
      this.#say("warning", rest, anchor, ".");
      return anchor.click();
    }
    this.#say("warning", rest, "the steps are below.");
    await this.#go("checks");
    for (const steps of this.#view.querySelectorAll("details")) steps.open = true;
  }

  /**
   * @param {string} tone
   * @param {(string | Node)[]} words
   */
  #say(tone, ...words) {
    const click = () => this.#notice.replaceChildren();
    const dismiss = h("button", { class: "small", click }, "Dismiss");
    const notice = h("div", { class: "notice", "data-tone": tone }, h("p", {}, ...words), dismiss);
    this.#notice.replaceChildren(notice);
  }

  /** @param {Error} error */
  #fail(error) {
    // Without a status the daemon was not reached, and the header says that.
    if (error.cause) this.#say("critical", `That did not work: ${error.message}`);
  }

  #loginForm() {
    const input = h("input", {
      type: "password",
      required: true,
      autocomplete: "current-password",
    });
    const form = h(
      "form",
      { class: "card login", hidden: true },
      h("label", {}, "Token", input),
      h("button", { class: "primary" }, "Unlock"),
      h("p", {}, "It is the daemon's AGENT_HEALTH_TOKEN, and is kept until you close this tab."),
    );
    form.onsubmit = (event) => {
      event.preventDefault();
      this.#notice.replaceChildren();
      this.#connection.useToken(input.value, true);
      form.reset();
    };
    return form;
  }
}
