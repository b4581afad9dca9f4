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

  const page = await browser.newPage();
  const faults = [];
  // Firefox reports a WebSocket that is refused or cut as an error of the page.
  page.on("pageerror", ({ message }) => message.includes("ws://") || faults.push(message));
  const find = (selector, text) => {
    const look = (selector, text) =>
      [...(document.querySelector("main")?.shadowRoot.querySelectorAll(selector) ?? [])].find(
        (it) => it.textContent.includes(text) && it.checkVisibility(),
      );
    return until(`${selector} shows "${text}"`, async () =>
      (await page.evaluateHandle(look, selector, text)).asElement(),
    );
  };
  // By keyboard, since a click would miss a control that news has just moved.
  const use = async (selector, text) =>
    (await find(`${selector}:not(:disabled, [aria-disabled=true])`, text)).press("Enter");

  await page.goto(daemon.url);
  await (await find("input", "")).type(`${TOKEN}\n`);
  await find("h1", "Unhealthy");
  const colour = await (await find(".dot", "")).evaluate(
    (it) => getComputedStyle(it).backgroundColor,
  );
  assert.equal(colour, "rgb(224, 53, 63)");

  await use("[data-key=queue] button", "Mute…");
  await use("dialog button", "Mute");
  await find("h2", "Mutes");
  remove("queue");
  await use("header button", "Run checks");
  await find("h1", "Degraded");

  await use("[role=tab]", "Timeline");
  await find("article", "when it passed again");
  await use("[role=tab]", "MCP");
  await use("summary", "Stderr");
  await find("pre", "No database");
  await use("[role=tab]", "Teams");
  await post("/api/teams/crew/members/coder/heartbeat");
  await find("article", "coder");
  await page.keyboard.press("ArrowRight");
  await use("summary", "Output");
  await find("pre", "No feeds");

  await use("[role=tab]", "Errors");
  await post("/api/health/errors", { message: "Pushed to the page" });
  await (await find("[type=search]", "")).type("page pushed");
  await find(".message", "Pushed to the page");
  await use("button", "Clear…");
  await use("dialog button", "Delete all");
  await find(".empty", "Nothing matches");

  await daemon.stop();
  await find("h1", "Disconnected");
  assert.deepEqual(faults, []);
}).finally(() => browser.close());
