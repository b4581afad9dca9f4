// The Fleet tab follows a host that breaks, and shows what came over the bus as text.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { inBrowser, write } from "./kit.mjs";

const MARKUP = "<img src=x onerror=window.ran=1>";
const [server, port] = process.argv.slice(2);
const { HOME } = process.env;
const nats = spawn(server, ["-js", "-a", "127.0.0.1", "-p", port, "-sd", `${HOME}/nats`], {
  env: {},
  stdio: "ignore",
});

await inBrowser(async ({ page, serve }) => {
  const daemon = await serve(`
interval = "500ms"
[[checks]]
id = "switch"
command = ["sh", "-c", "if [ -e ~/broken ]; then cat ~/broken; exit 2; fi"]
[fleet]
url = "nats://127.0.0.1:${port}"
host = "worker-1"
report_interval = "1s"`);
  await page.goto(daemon.url);
  await page.getByRole("tab", { name: "Fleet" }).click();
  const host = page.getByRole("article").filter({ hasText: "worker-1" });
  await host.getByText("healthy", { exact: true }).waitFor();

  write("broken", MARKUP);
  await host.getByText("unhealthy", { exact: true }).waitFor();
  await host.getByText(MARKUP).waitFor();
  assert.equal(await page.evaluate(() => window.ran), undefined);

  nats.kill();
  await page.getByText("No reports are coming in").waitFor();
}).finally(() => nats.kill());
