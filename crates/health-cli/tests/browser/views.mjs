// Each view as a person uses it, by mouse and by keyboard.

import assert from "node:assert/strict";
import fs from "node:fs";
import { inBrowser, write } from "./kit.mjs";

const MARKUP = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'>";
const config = write(".pocketpaw/config.json", "{}", 0o644);

await inBrowser(async ({ page, serve }) => {
  const daemon = await serve(`
interval = "1h"
[[checks]]
id = "switch"
command = ["sh", "-c", "if [ -e ~/broken ]; then echo It is broken; exit 2; fi"]`);
  await page.goto(daemon.url);
  const button = (name) => page.getByRole("button", { name, exact: true });

  // A fix is copied, and then applied.
  const issue = page.getByRole("article").filter({ hasText: "Config Permissions" });
  await issue.getByRole("button", { name: "Copy" }).click();
  await button("Copied").waitFor();
  const copied = await page.evaluate(() => navigator.clipboard.readText());
  assert.equal(copied, "chmod 600 ~/.pocketpaw/config.json");
  await button("Fix issues").click();
  await page.getByText(/Fixed: .* the steps are below/).waitFor();
  await issue.waitFor({ state: "detached" });
  assert.equal(fs.statSync(config).mode & 0o777, 0o600);
  await page.getByRole("heading", { name: "Steps" }).first().waitFor();

  // The keyboard runs the checks and moves between the tabs.
  write("broken", "");
  await page.locator("header [aria-disabled=false]").first().press("Enter");
  await page.getByText("It is broken").waitFor();
  await page.getByRole("tab", { name: "Checks" }).press("ArrowLeft");
  await page.getByText("[CRITICAL] switch: It is broken").waitFor();
  assert.equal(await page.locator("[role=tab]:focus").innerText(), "Errors");

  // Errors arrive by themselves, and stay text.
  const log = (entry) => daemon.post("/api/health/errors", entry);
  await log({ message: MARKUP, source: "<b>bold</b>", traceback: `Traceback: ${MARKUP}` });
  await page.getByText(MARKUP, { exact: true }).waitFor();
  await page.getByText("Traceback", { exact: true }).click();
  for (const job of [1, 2, 3]) await log({ message: `Job ${job} failed` });
  await page.getByText("×3").waitFor();
  assert(await page.getByText(`Traceback: ${MARKUP}`).isVisible(), "an update closed the fold");
  assert.equal(await page.locator(".view :is(script, img, b)").count(), 0);
  assert.equal(await page.evaluate(() => window.ran), undefined);

  await page.getByRole("searchbox").fill("job 2");
  await page.getByText("Job 2 failed").waitFor();
  assert.equal(await page.getByRole("article").count(), 1);
  await page.getByRole("searchbox").clear();
  await button("Clear…").click();
  await button("Cancel").click();
  await page.getByText("×3").waitFor();
  await button("Clear…").click();
  await button("Delete all").click();
  await page.getByText("No errors").waitFor();

  // So do those that another process appends to the log.
  write(".agent-health/health/errors.jsonl", '{"id": "1", "message": "From outside"}\n');
  await page.getByText("From outside").waitFor();

  // One that a playbook knows comes with its fix. A single rate limit is no issue.
  await log({ message: "Error code: 429 - Slow down" });
  await page.getByText("Likely cause: The LLM provider limits the rate").waitFor();
  await page.getByText("Run fewer agents at once").waitFor();

  await page.getByRole("tab", { name: "Teams" }).click();
  const beat = (body) => daemon.post("/api/teams/crew/members/coder/heartbeat", body);
  await beat({ activity: "waiting" });
  await page.getByRole("row", { name: /coder healthy waiting 0 \d+s ago/i }).waitFor();
  for (let n = 0; n < 5; n++) await beat({ activity: "working", action: "test" });
  await page.getByRole("row", { name: /coder stuck ?looping working/i }).waitFor();

  // No view is wider than a phone.
  await page.setViewportSize({ width: 360, height: 700 });
  for (const tab of await page.getByRole("tab").all()) {
    await tab.click();
    await page.locator(".view .card").first().waitFor();
    const width = await page.evaluate(() => document.documentElement.scrollWidth);
    assert(width <= 360, `${await tab.textContent()} is ${width} px wide`);
  }

  // With nothing happening, nothing is fetched.
  await page.waitForTimeout(3_000);
  const fetched = [];
  page.on("request", (request) => fetched.push(request.url()));
  await page.waitForTimeout(3_000);
  assert.deepEqual(fetched, []);
});
