// Broken MCP servers: their stderr, their place in a config, and the edit that mends one.

import assert from "node:assert/strict";
import fs from "node:fs";
import { inChromium } from "./chromium.mjs";
import { HOME, serve, start, write } from "./product.mjs";

const SERVER = `require("readline").createInterface(process.stdin).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  const results = {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "notes", version: "1" } },
    "tools/list": { tools: [{ name: "add_note", inputSchema: { type: "object" } }] },
  };
  const answer = results[method] ? { result: results[method] } : { error: { code: -32601, message: "Unknown" } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
});`;
const crashing = write("db.cjs", 'console.error("Opening the database"); require("left-pad");');
const db = { command: process.execPath, args: [crashing] };
write(".cursor/mcp.json", JSON.stringify({ mcpServers: { db } }, null, 2));

// A project's server, in a folder that the daemon does not work in.
const notes = { command: `${process.execPath} ${write("notes.cjs", SERVER)}` };
const project = `${HOME}/my shop`;
fs.mkdirSync(project);
const config = write(
  ".claude.json",
  JSON.stringify({ projects: { [project]: { mcpServers: { notes } } } }, null, 2),
);
const asWritten = fs.readFileSync(config, "utf8");

await inChromium(async ({ page, use, button, item, fold, openTab, copied, audit }) => {
  const daemon = await serve('interval = "1h"');
  await page.goto(daemon.url);
  await openTab("MCP");

  const broken = item("left-pad");
  await broken
    .getByRole("definition")
    .getByText(/^~\/\.cursor\/mcp\.json(:| line )3$/)
    .waitFor();
  await broken.locator("samp").getByText("Cannot find module 'left-pad'").waitFor();
  await use(fold("Stderr", broken));
  await broken.locator("pre").getByText("Opening the database").waitFor();

  const editable = item(`in ${project}`);
  await use(button("Show the edit", editable));
  await editable.locator("pre [data-tone=ok]").getByText('"args"').waitFor();
  await audit();
  const command = await copied(editable.locator("[data-key=Edit]"));
  assert.match(command, /^cd '.*my shop' && agent-health fix \S*notes'?$/);

  // Nothing over HTTP applies it, and the command does.
  await daemon.post("/api/health/fix");
  assert.equal(fs.readFileSync(config, "utf8"), asWritten);
  const binary = `'${process.env.BINARY}' fix --yes`;
  await start("sh", ["-c", command.replace("agent-health fix", binary)]).ended;
  await editable.getByText("add_note").waitFor();
});
