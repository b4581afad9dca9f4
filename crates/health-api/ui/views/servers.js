// MCP servers by client, with their tools and how long they take to start.

/** @import { Result } from "../connection.js" */
import { badge, empty, fold, h, patch, section } from "../dom.js";
import { count, STATUS_WORDS } from "../format.js";
import { fix } from "./checks.js";

/** @param {Result} result */
const isServer = (result) => result.category === "mcp";

/** @type {import("./index.js").View} */
export const servers = {
  id: "mcp",
  title: "MCP",
  topic: "checks",
  issues: isServer,
  create(connection) {
    const element = h("div");
    const update = async () => {
      const byClient = Map.groupBy(connection.checks.filter(isServer), (it) =>
        String(it.details?.client ?? "other"),
      );
      const clients = [...byClient].sort(([a], [b]) => a.localeCompare(b));
      patch(
        element,
        ...clients.map(([client, results]) => {
          const named = results.filter((result) => result.details?.server).length;
          return section(client, named > 0 && count(named, "server"), ...results.map(server));
        }),
        clients.length === 0 &&
          empty(
            "No MCP servers",
            "None was found in your clients' configs, or listed under [mcp].",
          ),
      );
    };
    return { element, update };
  },
};

/** @param {Result} result */
function server(result) {
  const { status, details = {} } = result;
  /** @type {string[]} */
  const tools = Array.isArray(details.tools) ? details.tools.map(String) : [];
  const ms = details.start_ms;
  const facts = [
    status !== "ok" && details.stage && `stage: ${details.stage}`,
    typeof ms === "number" &&
      `started in ${ms < 1000 ? `${ms} ms` : `${(ms / 1000).toFixed(1)} s`}`,
  ];
  const chips = h("ul", { class: "chips" }, ...tools.map((tool) => h("li", {}, tool)));
  return h(
    "article",
    { class: "row issue" },
    badge(status, STATUS_WORDS[status]),
    h("h3", {}, String(details.server ?? result.name)),
    h("span", { class: "aside" }, facts.filter(Boolean).join(" · ")),
    h(
      "div",
      { class: "detail" },
      (status !== "ok" || tools.length === 0) && h("p", {}, result.message),
      status !== "ok" && fix(result),
      tools.length > 8
        ? fold(result.check_id, count(tools.length, "tool"), chips)
        : tools[0] && chips,
    ),
  );
}
