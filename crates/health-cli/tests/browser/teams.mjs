// Members that loop, crash and die, and the removal of one.

import assert from "node:assert/strict";
import { inChromium } from "./chromium.mjs";
import { cli, serve, until } from "./product.mjs";

const SETTINGS = `interval = "1h"
[[reactions]]
on = "looping"
command = ["true"]`;
const CRASH = `echo "ModuleNotFoundError: No module named 'httpx'" >&2; exit 1`;

await inChromium(async ({ page, use, button, item, fold, shows, copied, audit }) => {
  const daemon = await serve(SETTINGS);
  await page.goto(daemon.url);
  await cli("run", "--team", "crew", "--member", "reader", "--", "sh", "-c", CRASH).ended;

  // The fix is a command that exists.
  const command = await copied(item("reader").locator(".command").last().locator(".."));
  assert.equal(command, "agent-health team remove crew reader");

  await use(button("Show members"));
  const reader = item("reader");
  await reader.getByText("dead", { exact: true }).waitFor();
  await fold("Last crash", reader).waitFor();
  await reader.locator("samp").getByText("No module named 'httpx'").waitFor();
  assert.match(await reader.innerText(), /Restarts 0/);

  const beat = (body) => daemon.post("/api/teams/crew/members/coder/heartbeat", body);
  await beat({ activity: "waiting" });
  const coder = item("coder");
  await coder.getByText("waiting").waitFor();
  assert.equal(await button("Remove…", coder).count(), 0);
  for (let n = 0; n < 5; n++) await beat({ activity: "working", action: "test" });
  await coder.getByText("stuck").waitFor();
  await use(fold("reaction", coder));
  await coder.getByText("looping: command true, try 1").waitFor();
  await audit();

  await use(button("Remove…", reader));
  await use(button("Remove"));
  await reader.waitFor({ state: "detached" });
  await shows("Degraded");

  // With nothing happening, nothing is fetched.
  await fetch(`${daemon.url}/api/teams/crew/members/coder`, { method: "DELETE" });
  await page.getByText("No teams yet").waitFor();
  let lastRequest = Date.now();
  page.on("request", () => {
    lastRequest = Date.now();
  });
  await until("the page is quiet", () => Date.now() - lastRequest > 3_000);
});
