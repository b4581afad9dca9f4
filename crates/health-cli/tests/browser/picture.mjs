// Stages the README's picture, for `cargo xtask picture`: real servers, one of them broken.

import { inChromium } from "./chromium.mjs";
import { cli, serve, tool, until, write } from "./product.mjs";

const serverWith = (name, tools) => `from mcp.server import MCPServer
server = MCPServer("${name}")
${tools.map((tool) => `@server.tool()\ndef ${tool}(text: str) -> str:\n    return text`).join("\n")}
server.run()
`;
const entry = (name, source) => ({
  command: "python",
  args: [write(`${name}.py`, source)],
  env: { PATH: tool("mcp_python2", "bin") },
});
const mcpServers = {
  postgres: entry("postgres", `import psycopg\n${serverWith("postgres", ["query"])}`),
  notes: entry("notes", serverWith("notes", ["add_note", "find_notes", "remove_note"])),
};
write(".cursor/mcp.json", JSON.stringify({ mcpServers }, null, 2));

const SETTINGS = `[mcp.servers.postgres]
severity = "critical"
[[checks]]
id = "queue"
name = "Task Queue"
command = ["echo", "3 tasks are waiting"]`;

await inChromium(
  async ({ page, item }) => {
    const daemon = await serve(SETTINGS);
    await cli("job", "digest", "--cron", "0 3 * * *", "--", "true").ended;
    await until("a round has ended", async () => (await daemon.get("/api/daemon")).verified);
    await daemon.post("/api/teams/support/members/triage/heartbeat");
    for (let n = 0; n < 5; n++) {
      await daemon.post("/api/teams/build/members/coder/heartbeat", {
        action: "test",
        result: "1 failed",
      });
    }
    await daemon.post("/api/health/check");
    await page.goto(daemon.url);
    await item("psycopg").waitFor();
    await item("looping").waitFor();
    await page.screenshot({ path: process.argv[3], fullPage: true });
  },
  { viewport: { width: 1000, height: 700 }, deviceScaleFactor: 1.5 },
);
