// The dot in the page of another site, and its modal.

import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import { inChromium } from "./chromium.mjs";
import { serve, switchCheck, write } from "./product.mjs";

const TOKEN = "s3cret/with+odd=signs é";
const IDS = [..."abcdefgh"];
for (const id of IDS) write(id, `The queue ${id} is long`);

await inChromium(async ({ page, use, button, audit }) => {
  const site = http.createServer(({ url }, reply) => {
    reply.setHeader(
      "Content-Type",
      `text/${url.endsWith(".js") ? "javascript" : "html"}; charset=utf-8`,
    );
    if (url === "/copy.js") return reply.end(loader);
    const source =
      url === "/own-copy"
        ? `"/copy.js" data-daemon="${daemon.url}"`
        : `"${daemon.url}/agent-health.js"`;
    reply.end(`<!doctype html><html lang="en"><title>Shop</title>
      <meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">
      <script>window.seen = []; addEventListener("health-change", (it) => seen.push(it.detail))</script>
      <script src=${source}></script>
      <main><h1>Shop</h1><agent-health-dot token="${url === "/" ? "stale" : TOKEN}" settings-url="/settings">
      ${url === "/" ? "Health is not known" : ""}</agent-health-dot></main>`);
  });
  await once(site.listen(0, "127.0.0.1").unref(), "listening");
  const siteUrl = `http://127.0.0.1:${site.address().port}`;
  const checks = IDS.map((id) => switchCheck(id)).join("");
  const settings = `${checks}[server]\ntoken = "${TOKEN}"\nallowed_origins = ["${siteUrl}"]`;
  const daemon = await serve(settings);
  const loader = await (await fetch(`${daemon.url}/agent-health.js`)).text();
  const [element, dot, modal] = [
    page.locator("agent-health-dot"),
    button("Health: Unhealthy"),
    page.getByRole("dialog"),
  ];

  await page.goto(siteUrl);
  await button("Health: Locked").waitFor();
  await element.evaluate((it, token) => it.setAttribute("token", token), TOKEN);
  await use(dot);
  await modal.getByRole("tab", { name: `Checks ${IDS.length}` }).waitFor();
  await modal.getByText("The queue a is long").waitFor();
  await audit();

  // The close button stays in sight, and gives the focus back.
  await modal.getByText("The queue h is long").scrollIntoViewIfNeeded();
  assert((await button("Close").boundingBox()).y >= (await modal.boundingBox()).y);
  assert((await modal.getByText("Unhealthy").boundingBox()).y < 0, "the modal did not scroll");
  await use(button("Close"));
  await page.locator(".launcher:focus").waitFor();

  // A single-page app takes the open element away, and Back brings it again.
  await use(dot);
  await element.evaluate((it) => {
    const parent = it.parentElement;
    history.pushState(null, "", "/elsewhere");
    it.remove();
    addEventListener("popstate", () => parent.append(it), { once: true });
  });
  await page.goBack();
  await use(dot);
  await page.locator("dialog:modal").waitFor();

  const opened = page.context().waitForEvent("page");
  await use(button("Fix issues"));
  await (await opened).waitForURL(`${siteUrl}/settings`);
  await page.keyboard.press("Escape");
  await modal.waitFor({ state: "hidden" });

  // While the daemon is down, the element's own text is shown.
  await daemon.stop();
  await page.goto(siteUrl);
  await page.getByText("Health is not known").waitFor();

  // A host's copy of the script says that it is lost, and waits for it.
  await page.goto(`${siteUrl}/own-copy`);
  await page.locator("agent-health-dot[status=lost]").getByText("Disconnected").waitFor();
  await serve(settings, { listen: new URL(daemon.url).host });
  await dot.waitFor();
  const seen = await page.evaluate(() => window.seen);
  assert.deepEqual([seen[0], seen.at(-1)], ["lost", "unhealthy"]);
});
