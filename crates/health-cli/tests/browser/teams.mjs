// Members that loop, overspend, crash and die, and the removal of one.

import assert from "node:assert/strict";
import { inChromium } from "./chromium.mjs";
import { cli, serve, until } from "./product.mjs";

const SETTINGS = `interval = "1h"
[[reactions]]
on = "looping"
command = ["true"]
[traces]
tokens_per_hour = 1000`;
/** It is restarted once, and then fails in a way that no restart mends. */
const CRASH = `mkdir ~/once && exit 1; echo "ModuleNotFoundError: No module named 'httpx'" >&2; exit 1`;
const REFUSED = "Error code: 401 - Incorrect API key provided";

/** One model call of the member `writer`, as OTLP in JSON. */
function modelCall(tokens) {
  const text = (key, stringValue) => ({ key, value: { stringValue } });
  const now = `${Date.now()}000000`;
  const span = {
    traceId: "1".repeat(32),
    spanId: "2".repeat(16),
    name: "chat",
    startTimeUnixNano: now,
    endTimeUnixNano: now,
    attributes: [
      text("gen_ai.operation.name", "chat"),
      { key: "gen_ai.usage.input_tokens", value: { intValue: tokens } },
    ],
  };
  const attributes = [text("service.name", "writer"), text("service.namespace", "Crew")];
  return { resourceSpans: [{ resource: { attributes }, scopeSpans: [{ spans: [span] }] }] };
}

await inChromium(async ({ page, use, button, item, fold, shows, copied, audit }) => {
  const daemon = await serve(SETTINGS);
  await page.goto(daemon.url);
  await cli("run", "--team", "Crew", "--member", "reader", "--", "sh", "-c", CRASH).ended;

  // The fix is a command that exists, and a capital in it does not start a sentence.
  const command = await copied(item("reader").locator(".command").last().locator(".."));
  assert.equal(command, "agent-health team remove Crew reader");

  await use(button("Show members"));
  const reader = item("reader");
  await reader.getByText("dead", { exact: true }).waitFor();
  await fold("Last crash", reader).waitFor();
  await reader.locator("samp").getByText("No module named 'httpx'").waitFor();
  assert.match(await reader.innerText(), /Restarts 1/);

  const beat = (body) => daemon.post("/api/teams/Crew/members/coder/heartbeat", body);
  await beat({ activity: "waiting" });
  const coder = item("coder");
  await coder.getByText("waiting").waitFor();
  assert.equal(await button("Remove…", coder).count(), 0);
  for (let n = 0; n < 5; n++) await beat({ activity: "working", action: "test" });
  await coder.getByText("stuck").waitFor();
  await use(fold("reaction", coder));
  await coder.getByText("looping: command true, try 1").waitFor();

  await daemon.post("/v1/traces", modelCall(1_200), { "Content-Type": "application/json" });
  await item("writer").getByText("1,200 in the last hour (limit 1,000), 1,200 in all").waitFor();
  await item("writer").getByText("over its token limit").waitFor();

  // It is alive, and its provider refuses it.
  await daemon.post("/api/teams/Crew/members/editor/heartbeat", { activity: "idle" });
  await item("editor").getByText("healthy").waitFor();
  await daemon.post("/api/health/errors", { message: REFUSED, context: { member_id: "editor" } });
  await item("editor").getByText("refuses the API key").waitFor();
  assert.equal(await item("editor").getByText("healthy").count(), 0);
  await audit();
  await fetch(`${daemon.url}/api/health/errors`, { method: "DELETE" });
  await item("editor").getByText("healthy").waitFor();

  await use(button("Remove…", reader));
  await use(button("Remove"));
  await reader.waitFor({ state: "detached" });
  await shows("Degraded");

  // With nothing happening, nothing is fetched.
  for (const id of ["coder", "writer", "editor"]) {
    await fetch(`${daemon.url}/api/teams/Crew/members/${id}`, { method: "DELETE" });
  }
  await page.getByText("No teams yet").waitFor();
  let lastRequest = Date.now();
  page.on("request", () => {
    lastRequest = Date.now();
  });
  await until("the page is quiet", () => Date.now() - lastRequest > 3_000);
});
