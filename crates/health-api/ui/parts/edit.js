// The edit that would mend a client's config. It is shown here, and applied only in a terminal.

/** @import { Result } from "../api.js" */
/** @import { Connection } from "../connection.js" */
import { h, patch } from "../dom.js";
import { line } from "./advice.js";
import { command } from "./command.js";
import { prose } from "./prose.js";
import { output, smallButton } from "./widgets.js";

/** @type {Record<string, string>} */
const DIFF_TONES = { "+": "ok", "-": "critical" };

/**
 * @param {Result} issue
 * @param {Connection} connection
 */
export function editLine(issue, connection) {
  if (!issue.fix_command) return false;
  const words =
    "An edit to the client's config may mend this. This command shows it, and asks first:";
  // Another cause may need another edit.
  const key = issue.diagnosis?.cause ?? "";
  const preview = h("div", { class: "stack", "data-key": key, "data-keep": true, tabindex: "-1" });
  const show = async () => {
    patch(preview, h("p", { class: "muted", role: "status" }, "Trying edits on a copy…"));
    const query = issue.project ? `?${new URLSearchParams({ project: issue.project })}` : "";
    const path = `api/health/checks/${encodeURIComponent(issue.check_id)}/edit-preview${query}`;
    /** @param {string} why */
    const offerAgain = (why) =>
      patch(preview, h("p", { role: "status" }, why), smallButton("Try again", show));
    try {
      const { edit } = await connection.call(path, "POST");
      if (!edit) return offerAgain("No edit that was tried made the server pass.");
      patch(preview, h("p", { role: "status" }, ...prose(edit.description)), diff(edit.diff));
    } catch (error) {
      offerAgain(`No edit was tried: ${error instanceof Error ? error.message : error}.`);
    }
  };
  preview.append(smallButton("Show the edit", show));
  return line("Edit", h("p", {}, words), command(issue.fix_command), preview);
}

/** @param {string} text */
function diff(text) {
  const lines = text.split(/(?<=\n)/).map((it) => {
    const tone = /^(\+\+\+|---) /.test(it) ? undefined : DIFF_TONES[it[0]];
    return h("span", { "data-tone": tone }, it);
  });
  return output(...lines);
}
