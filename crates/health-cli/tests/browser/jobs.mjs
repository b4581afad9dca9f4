// A job's runs as a strip, and the cause and output of one that failed.

import assert from "node:assert/strict";
import { inChromium } from "./chromium.mjs";
import { cli, serve } from "./product.mjs";

const run = (script) => cli("job", "digest", "--every", "5h", "--", "sh", "-c", script).ended;

await inChromium(async ({ page, use, button, item, fold, shows, openTab, audit }) => {
  const daemon = await serve('interval = "1h"');
  await page.goto(daemon.url);
  await openTab("Jobs");
  await page.getByText("No jobs yet").waitFor();

  await run("true");
  await run(
    `echo Reading the feeds; echo "ModuleNotFoundError: No module named 'httpx'" >&2; exit 1`,
  );
  const job = item("digest");
  const bars = job.getByRole("group", { name: "Recent runs" }).getByRole("button");
  await job.locator("samp").getByText("No module named 'httpx'").waitFor();
  await page.getByRole("tab", { name: "Jobs 1" }).waitFor();
  await button("Mute…", job).waitFor();
  await use(fold("Output"));
  await job.locator("pre").getByText("Reading the feeds").waitFor();
  await audit();

  await run("echo Another day; exit 3");
  await run("sleep 1");
  await shows("Healthy");
  await bars.nth(3).waitFor();
  const tones = await bars.evaluateAll((all) => all.map((it) => it.dataset.tone));
  assert.deepEqual(tones, ["ok", "critical", "critical", "ok"]);
  assert.match(await job.innerText(), /Took \d+s[\s\S]*Next due in [45]h/);

  // An earlier run has its own output.
  await use(bars.nth(1));
  await use(fold("Output"));
  await job.locator("pre").getByText("Reading the feeds").waitFor();
});
