// Each view in Firefox, driven over WebDriver BiDi.

import assert from "node:assert/strict";
import { createRequire } from "node:module";
import {
  cli,
  HOME,
  PATIENCE_MS,
  remove,
  serve,
  switchCheck,
  tool,
  until,
  withCleanup,
  write,
} from "./product.mjs";

const TOKEN = "a-long-enough-token";
const browser = await createRequire(`${tool("firefox")}/`)("puppeteer-core").launch({
  browser: "firefox",
  executablePath: tool("firefox", "bin/firefox-esr"),
  userDataDir: `${HOME}/firefox`,
  timeout: 2 * PATIENCE_MS,
});

await withCleanup(async () => {
  write("queue", "The queue is full");
  write(
    ".cursor/mcp.json",
    JSON.stringify({
      mcpServers: { notes: { command: "sh", args: ["-c", "echo No database >&2; exit 1"] } },
    }),
  );
  const daemon = await serve(`interval = "1h"${switchCheck("queue")}[server]\ntoken = "${TOKEN}"`);
  const post = (route, body) => daemon.post(route, body, { Authorization: `Bearer ${TOKEN}` });
  await cli("job", "digest", "--", "sh", "-c", "echo No feeds; exit 1").ended;
  await post("/api/teams/crew/members/coder/heartbeat");

  const page = await browser.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  const find = (selector, text) => {
    const look = (selector, text) =>
      [...(document.querySelector("main")?.shadowRoot.querySelectorAll(selector) ?? [])].find(
        (it) => it.textContent.includes(text) && it.checkVisibility(),
      );
    return until(`${selector} shows "${text}"`, async () =>
      (await page.evaluateHandle(look, selector, text)).asElement(),
    );
  };
  const click = async (selector, text) => (await find(`${selector}:not(:disabled)`, text)).click();

  await page.goto(daemon.url);
  await (await find("input", "")).type(`${TOKEN}\n`);
  await find("h1", "Unhealthy");
  const colour = await (await find(".dot", "")).evaluate(
    (it) => getComputedStyle(it).backgroundColor,
  );
  assert.equal(colour, "rgb(224, 53, 63)");

  await click("[data-key=queue] button", "Mute…");
  await click("dialog button", "Mute");
  await find("h2", "Mutes");
  remove("queue");
  await click("header button", "Run checks");
  await find("h1", "Degraded");

  await click("[role=tab]", "Timeline");
  await find("article", "when it passed again");
  await click("[role=tab]", "MCP");
  await click("summary", "Stderr");
  await find("pre", "No database");
  await click("[role=tab]", "Teams");
  await find("article", "coder");
  await page.keyboard.press("ArrowRight");
  await click("summary", "Output");
  await find("pre", "No feeds");

  await click("[role=tab]", "Errors");
  await post("/api/health/errors", { message: "Pushed to the page" });
  await (await find("[type=search]", "")).type("page pushed");
  await find(".message", "Pushed to the page");
  await click("button", "Clear…");
  await click("dialog button", "Delete all");
  await find(".empty", "Nothing matches");

  await daemon.stop();
  await find("h1", "Disconnected");
  assert.deepEqual(faults, []);
}).finally(() => browser.close());
