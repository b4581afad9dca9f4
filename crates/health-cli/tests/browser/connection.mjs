// The token, a lost connection, and the element in the page of another origin.

import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import { inBrowser } from "./kit.mjs";

const TOKEN = "s3cret/with+odd=signs é";

await inBrowser(async ({ page, serve }) => {
  const site = http.createServer((_, reply) => {
    reply.setHeader("Content-Type", "text/html; charset=utf-8");
    reply.end(`<script src="${daemon.url}/agent-health.js"></script>
      <agent-health-dot token="${TOKEN}" settings-url="/settings"></agent-health-dot>`);
  });
  await once(site.listen(0, "127.0.0.1").unref(), "listening");
  const siteUrl = `http://127.0.0.1:${site.address().port}`;
  const settings = `
[server]
token = "${TOKEN}"
allowed_origins = ["${siteUrl}"]
[[checks]]
id = "queue"
command = ["sh", "-c", "echo The queue is long; exit 1"]`;
  const daemon = await serve(settings);
  const shows = (word) => page.getByRole("heading", { name: word, exact: true }).waitFor();

  await page.goto(daemon.url);
  await shows("Locked");
  await page.getByLabel("Token").fill("a guess");
  await page.keyboard.press("Enter");
  await page.getByText("That token was not accepted.").waitFor();
  await page.getByLabel("Token").fill(TOKEN);
  await page.keyboard.press("Enter");
  await shows("Degraded");

  await daemon.stop();
  await shows("Disconnected");
  assert.equal(await page.locator("header").getAttribute("data-tone"), "unknown");
  await serve(settings, new URL(daemon.url).host);
  await shows("Degraded");

  await page.goto(siteUrl);
  await page.getByRole("button", { name: "Health: Degraded" }).press("Enter");
  await page.getByRole("dialog").getByText("The queue is long").waitFor();
  const opened = page.context().waitForEvent("page");
  await page.getByRole("button", { name: "Fix issues" }).click();
  await (await opened).waitForURL(`${siteUrl}/settings`);
  await page.keyboard.press("Escape");
  await page.getByRole("dialog").waitFor({ state: "hidden" });

  // The same page under another name is another origin, and gets nothing.
  await page.goto(siteUrl.replace("127.0.0.1", "localhost"));
  const tries = (url) =>
    Promise.all([
      fetch(`${url}/livez`).then(
        () => "read",
        () => "refused",
      ),
      new Promise((resolve) => {
        const socket = new WebSocket(`${url.replace("http", "ws")}/ws`);
        socket.onopen = () => resolve("read");
        socket.onerror = () => resolve("refused");
      }),
    ]);
  assert.deepEqual(await page.evaluate(tries, daemon.url), ["refused", "refused"]);
});
