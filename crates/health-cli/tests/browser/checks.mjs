// The Checks view: from nothing to watch, through fixes, to acknowledging and muting.

import assert from "node:assert/strict";
import fs from "node:fs";
import { inChromium } from "./chromium.mjs";
import { cli, remove, serve, switchCheck, until, write } from "./product.mjs";

const FIX =
  "See https://example.com/queue. Run: queue drain 'Old jobs. All' --now. Then try again. Or run: `queue reset`. It is safe";

await inChromium(async ({ page, use, button, item, shows, copied, audit }) => {
  const daemon = await serve('interval = "1h"');
  await page.goto(daemon.url);

  // With nothing to watch, nothing is green.
  await shows("Not verified");
  assert.equal(await page.locator("header").getAttribute("data-tone"), "unknown");
  await page.getByText("agent-health setup").waitFor();
  await audit();

  write("queue", "It is full, says https://example.com/outside");
  write(
    ".agent-health/config.toml",
    `interval = "1h"${switchCheck("queue", `fix_hint = "${FIX}"`)}${switchCheck("disk")}`,
  );
  await shows("Unhealthy");
  const queue = item("It is full");
  await page
    .locator(".check")
    .filter({ hasText: "disk" })
    .getByText(/^\d+s ago$/)
    .waitFor();

  // Copy takes the command alone, and only our own advice has links.
  assert.equal(await copied(queue), "queue drain 'Old jobs. All' --now");
  assert.equal(await queue.locator(".command code").last().innerText(), "queue reset");
  await queue.getByText("Then try again").waitFor();
  const links = await queue.getByRole("link").evaluateAll((all) => all.map((it) => it.href));
  assert.deepEqual(links, ["https://example.com/queue"]);

  // An acknowledgement is the daemon's, and so outlasts the page.
  await until("it is alerted", async () => (await daemon.get("/api/health/errors")).length);
  await use(button("Acknowledge", queue));
  await queue.getByText("Acknowledged").waitFor();
  await page.reload();
  await queue.getByText("Acknowledged").waitFor();

  await use(button("Mute…", queue));
  await page.getByRole("dialog").getByLabel("For").selectOption("4 hours");
  await page.getByLabel("Reason").fill("moving house");
  await audit();
  await use(button("Mute"));
  await queue.getByText("Muted").waitFor();
  await item("moving house")
    .getByText(/ends in [34]h/)
    .waitFor();
  const [mute] = await daemon.get("/api/mutes");
  const hours = (Date.parse(mute.until) - Date.parse(mute.since)) / 3_600_000;
  assert.deepEqual([mute.pattern, hours], ["queue", 4]);
  await audit();
  await use(button("Unmute", queue));
  await item("moving house").waitFor({ state: "detached" });

  // A mute from the command line is listed too, though it matches no issue.
  await cli("mute", "mcp:*", "--for", "1h").ended;
  await use(button("Unmute", item("mcp:*")));
  await item("mcp:*").waitFor({ state: "detached" });
  assert.deepEqual(await daemon.get("/api/mutes"), []);

  // Unmuting an issue asks before it ends a mute that covers more.
  await cli("mute", "*", "--for", "1h").ended;
  await use(button("Unmute", queue));
  await use(button("End the mute", page.getByRole("dialog", { name: "End the mute of *?" })));
  await button("Mute…", queue).waitFor();

  // The notice of "Fix issues" goes when it is no longer true.
  await use(button("Fix issues"));
  await page.getByText("1 issue needs you").waitFor();
  await audit();
  remove("queue");
  await daemon.post("/api/health/check");
  await shows("Healthy");
  assert.equal(await page.getByText("needs you").count(), 0);

  // What is safe to fix is fixed, and the playbooks of the rest are opened.
  await daemon.stop();
  const config = write(".pocketpaw/config.json", "{}", 0o644);
  await page.goto((await serve('interval = "1h"')).url);
  const permissions = item("Config Permissions");
  assert.equal(await copied(permissions), "chmod 600 ~/.pocketpaw/config.json");
  await use(button("Fix issues"));
  await page.getByText(/Fixed: .* the steps are below/).waitFor();
  await permissions.waitFor({ state: "detached" });
  assert.equal(fs.statSync(config).mode & 0o777, 0o600);
  await page.getByRole("heading", { name: "Steps" }).first().waitFor();
  await audit();
});
