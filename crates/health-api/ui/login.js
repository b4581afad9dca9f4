// The form that asks for the daemon's token.

/** @import { Connection } from "./connection.js" */
/** @import { Notices } from "./notices.js" */
import { h } from "./dom.js";

/**
 * @param {Connection} connection
 * @param {Notices} notices
 */
export function loginForm(connection, notices) {
  const input = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const form = h(
    "form",
    { class: "card login", hidden: true },
    h("label", {}, "Token", input),
    h("button", { class: "primary" }, "Unlock"),
    h(
      "p",
      {},
      "It is the daemon's AGENT_HEALTH_TOKEN or [server] token, and is kept until you close this tab.",
    ),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    notices.clear();
    connection.useToken(input.value, true);
    form.reset();
  };
  const isLocked = () => connection.state === "locked";
  connection.addEventListener("change", () => form.toggleAttribute("hidden", !isLocked()));
  connection.addEventListener("refused", () => {
    if (connection.hasToken) notices.show("critical", ["That token was not accepted."], isLocked);
    input.focus();
  });
  return form;
}
