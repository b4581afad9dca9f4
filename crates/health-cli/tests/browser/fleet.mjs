// Three daemons on real NATS, seen from one that is well.

import assert from "node:assert/strict";
import { inChromium } from "./chromium.mjs";
import { freePort, HOME, serve, start, switchCheck, tool, until, write } from "./product.mjs";

const MARKUP = "<img src=x onerror=window.ran=1>";
const IDS = [..."abcde"];

await inChromium(async ({ page, use, button, item, fold, shows, audit }) => {
  const port = String(await freePort());
  const nats = start(tool("nats", "bin/nats-server"), [
    "-js",
    "-a",
    "127.0.0.1",
    "-p",
    port,
    "-sd",
    `${HOME}/nats`,
  ]);
  const join = (host) => {
    const fleet = `[fleet]\nurl = "nats://127.0.0.1:${port}"\nhost = "${host}"\nreport_interval = "2s"`;
    return serve(`interval = "1h"${IDS.map((id) => switchCheck(id)).join("")}${fleet}`, {
      home: `${HOME}/${host}`,
    });
  };
  await until("NATS is ready", () => nats.log.includes("Server is ready"));
  const [first, second, third] = await Promise.all(["worker-1", "worker-2", "worker-3"].map(join));
  await until("all report", async () => {
    const { hosts = [] } = await first.get("/api/fleet");
    return hosts.filter(({ status }) => status === "healthy").length === 3;
  });
  await page.goto(first.url);
  await shows("Healthy");

  // Another host's sickness reaches the header, the title and the tab.
  for (const id of IDS) write(`worker-2/${id}`, `Queue ${id} says ${MARKUP}`);
  await second.post("/api/health/check");
  await shows("Unhealthy");
  assert.equal(await page.title(), "Unhealthy · agent-health");
  await page.getByRole("tab", { name: "Fleet 1" }).waitFor();
  await use(button("Show hosts"));

  const sick = item("worker-2");
  await use(fold("2 more issues", sick));
  for (const id of IDS) await sick.getByText(`Queue ${id} says ${MARKUP}`).waitFor();
  assert.equal(await page.evaluate(() => window.ran), undefined);
  const isWhole = (it) => it.scrollWidth <= it.clientWidth && it.clientHeight < 30;
  assert(
    await sick.getByText("unhealthy", { exact: true }).evaluate(isWhole),
    "the word is broken",
  );
  await audit();

  await third.stop("SIGKILL");
  await item("worker-3").getByText("silent").waitFor();
  await page.getByRole("tab", { name: "Fleet 2" }).waitFor();

  // With NATS gone, the ages go on growing. A page that never saw a report claims no age.
  await nats.stop();
  await page.getByText("No reports are coming in").waitFor();
  const time = item("worker-1").locator("time");
  const heard = await time.getAttribute("datetime");
  await time.getByText(/^([89]|\d\d+)s ago$/).waitFor();
  assert(Math.abs(Date.parse(await time.getAttribute("datetime")) - Date.parse(heard)) < 5_000);
  await page.reload();
  await item("worker-1").getByText("not heard lately").waitFor();
});
