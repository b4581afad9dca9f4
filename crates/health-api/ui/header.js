// The top of the panel: the overall status, and the actions on all checks.

/** @import { Summary } from "./api.js" */
/** @import { Connection } from "./connection.js" */
/** @import { Notices } from "./notices.js" */
import { h, patch } from "./dom.js";
import { count, keyOf, relative } from "./format.js";
import { verdict } from "./verdict.js";
import { failingHosts } from "./views/fleet.js";

export class Header {
  /** @type {string | null} The host's settings page, over the one that the daemon names. */
  settingsUrl = null;
  element = h("header");

  #connection;
  #notices;
  #showSteps;
  #busy = false;

  /**
   * @param {Connection} connection
   * @param {Notices} notices
   * @param {() => Promise<void>} showSteps Opens the playbooks of all issues.
   */
  constructor(connection, notices, showSteps) {
    this.#connection = connection;
    this.#notices = notices;
    this.#showSteps = showSteps;
  }

  draw() {
    const { state, about, summary } = this.#connection;
    const { tone, word } = verdict(this.#connection);
    /**
     * @param {string} style
     * @param {string} label
     * @param {() => Promise<unknown>} action
     */
    const button = (style, label, action) => {
      // Not `disabled`, which would take the focus away.
      const off = String(this.#busy || state !== "live");
      return h(
        "button",
        { class: style, "aria-disabled": off, click: () => this.#act(action) },
        label,
      );
    };
    const check = () => this.#connection.call("api/health/check", "POST");
    this.element.dataset.tone = tone;
    patch(
      this.element,
      h("span", { class: "dot large" }),
      h(
        "div",
        { class: "verdict" },
        h("h1", { "aria-live": "polite" }, word),
        h("p", { class: "muted" }, ...this.#sentence()),
      ),
      state !== "locked" &&
        h(
          "div",
          { class: "actions" },
          button("", about?.checking && state === "live" ? "Checking…" : "Run checks", check),
          Boolean(summary?.issues.length) && button("primary", "Fix issues", () => this.#fix()),
        ),
    );
  }

  #sentence() {
    const { state, summary, checks, fleet } = this.#connection;
    if (state === "locked") return ["This daemon needs a token."];
    if (state === "lost") return ["The daemon does not answer. Trying again…"];
    if (!summary?.last_check) return ["Waiting for the first results…"];
    /** @param {string} status */
    const withStatus = (status) => checks.filter((check) => check.status === status).length;
    const hosts = failingHosts(fleet).length;
    const parts = [
      hosts && `${count(hosts, "host")} failing`,
      withStatus("critical") && `${withStatus("critical")} critical`,
      withStatus("warning") && count(withStatus("warning"), "warning"),
      `${withStatus("ok")} passing`,
      withStatus("skipped") && `${withStatus("skipped")} skipped`,
    ];
    const counts = parts.flatMap((part) => (part ? part.replaceAll(" ", "\u00a0") : []));
    const age = relative(summary.last_check, this.#connection.now());
    return [`${counts.join(", ")} `, h("span", { class: "checked" }, "checked ", age)];
  }

  /** @param {() => Promise<unknown>} action */
  async #act(action) {
    if (this.#busy || this.#connection.state !== "live") return;
    this.#busy = true;
    this.draw();
    await this.#notices.attempt(action);
    this.#busy = false;
    this.draw();
  }

  async #fix() {
    const connection = this.#connection;
    /** @type {string[]} */
    let changes = [];
    if (connection.has("fix") && connection.checks.some((it) => it.playbook?.auto_fixable)) {
      changes = (await connection.call("api/health/fix", "POST")).fixed;
      await connection.refresh();
    }
    const issuesThen = issueKeys(connection.summary);
    const holds = () => connection.state === "live" && issueKeys(connection.summary) === issuesThen;
    const fixed = changes.map((change) => `Fixed: ${change}. `).join("");
    const left = connection.summary?.issues.length ?? 0;
    if (left === 0) return this.#notices.show("ok", [fixed || "Nothing is left to fix."], holds);

    const rest = `${fixed}${count(left, "issue")} ${left === 1 ? "needs" : "need"} you: `;
    const link = this.settingsUrl ?? connection.about?.settings_url;
    const url = link ? new URL(link, location.href) : undefined;
    if (url && ["http:", "https:", location.protocol].includes(url.protocol)) {
      // The link serves where the browser blocks the new tab.
      const anchor = h(
        "a",
        { href: url.href, target: "_blank", rel: "noopener" },
        "open the settings",
      );
      this.#notices.show("warning", [rest, anchor, "."], holds);
      return anchor.click();
    }
    await this.#showSteps();
    this.#notices.show("warning", [rest, "the steps are below."], holds);
  }
}

/** @param {Summary | undefined} summary */
function issueKeys(summary) {
  return summary?.issues.map(keyOf).sort().join("\n");
}
