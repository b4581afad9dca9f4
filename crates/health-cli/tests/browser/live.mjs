// The dot turns from green to red and back, with no reload, as a real MCP server breaks and mends.

import assert from "node:assert/strict";
import { inChromium } from "./chromium.mjs";
import { serve, tool, write } from "./product.mjs";

const SERVER = `from mcp.server import MCPServer
server = MCPServer("notes")
@server.tool()
def add_note(text: str) -> str:
    return text
server.run()
`;
const notes = { command: tool("mcp_python2", "bin/python"), args: [write("notes.py", SERVER)] };
write(".cursor/mcp.json", JSON.stringify({ mcpServers: { notes } }));

await inChromium(async ({ page }) => {
  const daemon = await serve('interval = 2\n[mcp.servers.notes]\nseverity = "critical"');
  let loads = 0;
  page.on("load", () => loads++);
  await page.goto(`${daemon.url}/#mcp`);

  /** Waits for the word, and returns the strongest of red, green and blue in the dot and icon. */
  const colours = async (word) => {
    await page.getByRole("heading", { name: word, exact: true }).waitFor();
    assert.equal(await page.title(), `${word} · agent-health`);
    const dot = await page.locator(".dot").evaluate((it) => getComputedStyle(it).backgroundColor);
    const icon = await page.locator("link[rel=icon]").getAttribute("href");
    const fill = Buffer.from(icon.match(/%23(\w{6})/)[1], "hex");
    const strongest = (rgb) => ["red", "green", "blue"][rgb.indexOf(Math.max(...rgb))];
    return [dot.match(/\d+/g).map(Number), [...fill]].map(strongest);
  };

  assert.deepEqual(await colours("Healthy"), ["green", "green"]);
  await page.getByRole("heading", { name: "cursor" }).waitFor();
  await page.getByText("add_note").waitFor();
  await page.getByText(/^Started in \d/).waitFor();

  write("notes.py", `import left_pad\n${SERVER}`);
  assert.deepEqual(await colours("Unhealthy"), ["red", "red"]);
  await page.getByText("No module named 'left_pad'").first().waitFor();

  write("notes.py", SERVER);
  assert.deepEqual(await colours("Healthy"), ["green", "green"]);
  await page.getByRole("tab", { name: "Timeline" }).click();
  await page.locator(".slots [data-tone=critical]").first().waitFor();
  assert.equal(loads, 1);
});
