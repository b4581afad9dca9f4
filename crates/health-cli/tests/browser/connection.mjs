// The token, a lost connection, and the pages of another origin.

import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import { inChromium } from "./chromium.mjs";
import { serve, switchCheck, write } from "./product.mjs";

const TOKEN = "s3cret/with+odd=signs é";
const settings = (token) => `${switchCheck("queue")}[server]\ntoken = "${token}"`;

await inChromium(async ({ page, use, button, shows, audit }) => {
  const daemon = await serve(settings(TOKEN));
  const unlock = async (token) => {
    await page.getByLabel("Token").fill(token);
    await use(button("Unlock"));
  };
  await page.goto(daemon.url);
  await shows("Locked");
  await unlock("a guess");
  await page.getByText("That token was not accepted.").waitFor();
  await audit();
  await unlock(TOKEN);
  await shows("Healthy");

  // It tries again while it is locked, and so follows a token that is changed and changed back.
  write(".agent-health/config.toml", settings("another token"));
  await shows("Locked");
  write(".agent-health/config.toml", settings(TOKEN));
  await shows("Healthy");
  assert.equal(await page.getByText("not accepted").count(), 0);

  await daemon.stop();
  await shows("Disconnected");
  assert.equal(await page.locator("header").getAttribute("data-tone"), "unknown");
  await audit();
  await serve(settings(TOKEN), { listen: new URL(daemon.url).host });
  await shows("Healthy");

  // A page of an origin that is not allowed gets nothing.
  const site = http.createServer((_, reply) => reply.end("Another site"));
  await once(site.listen(0, "127.0.0.1").unref(), "listening");
  await page.goto(`http://127.0.0.1:${site.address().port}`);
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
