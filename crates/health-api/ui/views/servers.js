// MCP servers by client, with their tools and how long they take to start.

/** @import { Result } from "../api.js" */
/** @import { Page } from "./index.js" */
import { h, patch } from "../dom.js";
import { count, duration, keyOf, relative, STATUS_WORDS } from "../format.js";
import { configPlace, failingIn, isIssue, issueItem, nameInProject } from "../parts/issue.js";
import { badge, empty, facts, fold, item, section } from "../parts/widgets.js";

const MAX_UNFOLDED_TOOLS = 8;

/** @type {import("./index.js").View} */
export const servers = {
  id: "mcp",
  title: "MCP",
  topics: ["checks"],
  failing: failingIn("mcp"),
  create(page) {
    const element = h("div");
    const update = async () => {
      const all = page.connection.checks.filter(({ category }) => category === "mcp");
      const byClient = Map.groupBy(all, (it) => String(it.details?.client ?? "other"));
      const clients = [...byClient].sort(([a], [b]) => a.localeCompare(b));
      patch(
        element,
        ...clients.map(([client, results]) => {
          const named = results.filter((result) => result.details?.server).length;
          const rows = results.map((result) => server(result, page));
          return section(client, named > 0 && count(named, "server"), ...rows);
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

/**
 * @param {Result} result
 * @param {Page} page
 */
function server(result, page) {
  const { status, details = {} } = result;
  const named = { ...result, name: String(details.server ?? result.name) };
  const started = typeof details.start_ms === "number" && duration(details.start_ms);
  if (isIssue(result)) {
    const stage = !details.up && typeof details.stage === "string" && details.stage;
    return issueItem(named, page, { "Failed at": stage, "Started in": started });
  }
  const tools = Array.isArray(details.tools) ? details.tools.map(String) : [];
  const chips = h("ul", { class: "chips" }, ...tools.map((tool) => h("li", {}, tool)));
  const head = {
    key: keyOf(result),
    badge: badge(status, STATUS_WORDS[status]),
    title: nameInProject(named),
    aside: [relative(result.timestamp, page.connection.now())],
  };
  return item(
    head,
    (status !== "ok" || tools.length === 0) && h("p", {}, result.message),
    facts({ Config: configPlace(result), "Started in": started }),
    tools.length > MAX_UNFOLDED_TOOLS
      ? fold("tools", count(tools.length, "tool"), chips)
      : tools.length > 0 && chips,
  );
}
