// Finding one error among thousands, reading it while more arrive, and clearing the log.

import assert from "node:assert/strict";
import { inChromium } from "./chromium.mjs";
import { serve, switchCheck, until, write } from "./product.mjs";

const MARKUP = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'>";
const FRAMES = Array.from({ length: 300 }, (_, n) => `  at step${n} (/srv/agent/steps.js:${n}:1)`);
const TRACEBACK = ["Error: the first line", ...FRAMES, "the last line"].join("\n");

const start = Date.parse("2026-01-10T00:00Z");
const lines = Array.from({ length: 3_000 }, (_, minute) => ({
  id: `entry-${minute}`,
  timestamp: new Date(start + minute * 60_000).toISOString(),
  source: "worker",
  message: `Task ${minute} exited with code ${minute % 3 ? 1 : 137}`,
}));
Object.assign(lines[200], { source: "backup", message: "The upload was refused by the bucket" });
Object.assign(lines[2_990], { source: "llm", message: "Error code: 429 - Slow down" });
Object.assign(lines[2_991], { source: "cron", message: "Just so you know", severity: "info" });
// Another writer's field of this name must not break the list.
lines[2_991].diagnosis = { cause: {}, fixes: [null] };
Object.assign(lines[2_992], { source: "agent", message: "It crashed", traceback: TRACEBACK });
write(".agent-health/health/errors.jsonl", lines.map((it) => `${JSON.stringify(it)}\n`).join(""));

await inChromium(
  async ({ page, use, button, item, fold, shows, openTab, audit, isPhone }) => {
    const daemon = await serve(`interval = "1h"${switchCheck("queue")}`);
    const log = (entry) => daemon.post("/api/health/errors", entry);
    const rows = page.getByRole("article");
    const hasRows = (n) => until(`there are ${n} rows`, async () => (await rows.count()) === n);
    await page.goto(daemon.url);
    await openTab("Errors");

    // Exit codes are not folded together, and information is not red.
    await item("code 137").getByText("×999").waitFor();
    await hasRows(6);
    assert.equal(
      await item("Just so you know").locator(".badge").getAttribute("data-tone"),
      "info",
    );
    await audit();

    // A group's traceback is whole, and stays in place while errors arrive.
    await use(fold("Traceback"));
    const traceback = item("It crashed").locator("pre");
    await until("it is whole", async () => (await traceback.textContent()) === TRACEBACK);
    const place = () => traceback.evaluate((it) => [it.scrollTop, it.getBoundingClientRect().top]);
    await traceback.evaluate((it) => it.scrollTo(0, 900));
    const before = await place();
    await log({ message: MARKUP, source: "<b>bold</b>", traceback: MARKUP });
    await log({ message: "It crashed", source: "agent", traceback: TRACEBACK });
    await button("Show new errors").waitFor();
    assert.deepEqual(await place(), before);
    await use(button("Show new errors"));
    await page.getByText(MARKUP).first().waitFor();
    assert.equal(await page.locator(".view :is(script, img, b)").count(), 0);
    assert.equal(await page.evaluate(() => window.ran), undefined);

    // With nothing open, the list follows the log.
    await page.evaluate(() => scrollTo(0, 0));
    await log({ message: "A fresh one" });
    await item("A fresh one").waitFor();

    const search = page.getByRole("searchbox");
    for (const text of ["bucket upload", "backup ", "429 "]) {
      await search.fill("no such words");
      await page.getByText("Nothing matches").waitFor();
      await search.fill(text);
      await item(text === "429 " ? "Slow down" : "The upload").waitFor();
    }

    // The plain list has the cause too.
    await search.fill("slow down");
    await use(button("All"));
    await page.locator("[data-key=entry-2990]").getByText("limits the rate").waitFor();
    await use(button("Grouped"));
    await search.clear();

    // A group opens into its entries, page by page, whatever arrives meanwhile.
    await use(button("Show all 999"));
    await hasRows(50);
    await page.evaluate(() => scrollTo(0, 2_000));
    await log({ message: "Task 5000 exited with code 137", source: "worker" });
    await button("Show new errors").waitFor();
    await use(button("Show older"));
    await hasRows(100);
    const tasks = (await page.locator(".message").allInnerTexts()).map((it) => +it.split(" ")[1]);
    const expected = lines
      .filter((it) => it.message.endsWith("137"))
      .slice(-100)
      .reverse();
    assert.deepEqual(
      tasks,
      expected.map((it) => +it.message.split(" ")[1]),
    );
    await use(page.getByRole("button", { name: "Remove the filter" }));

    // One night, in the reader's own zone.
    await page.getByLabel("Time").selectOption("Between…");
    await page.getByLabel("From").fill("2026-01-10T04:19");
    await page.getByLabel("To", { exact: true }).fill("2026-01-10T04:21");
    await hasRows(2);
    await item("The upload")
      .getByText(/^10 Jan.* 0?4:20:00$/)
      .waitFor();
    await audit();
    await page.getByLabel("Time").selectOption("Any time");

    // A double tap, or a key pressed twice, only asks.
    await log({ message: "OSError: [Errno 28] No space left on device" });
    await daemon.post("/api/health/check");
    await shows("Unhealthy");
    await button("Clear…").scrollIntoViewIfNeeded();
    const { x, y, width, height } = await button("Clear…").boundingBox();
    await use(button("Clear…"));
    const question = page.getByRole("dialog", { name: "Clear the error log?" });
    const box = await question.boundingBox();
    assert(box.y > y + height || box.y + box.height < y, "the question is under the finger");
    if (isPhone) await page.touchscreen.tap(x + width / 2, y + height / 2);
    await audit();
    if (isPhone) await use(button("Cancel"));
    else await page.keyboard.press("Enter");
    await question.waitFor({ state: "detached" });
    assert.equal((await daemon.get("/api/health/errors")).length, 20);

    // Back closes the question, and it can be asked again.
    await page.evaluate(() => history.pushState(null, "", "#timeline"));
    await page.evaluate(() => history.pushState(null, "", "#errors"));
    await use(button("Clear…"));
    await page.goBack();
    await question.waitFor({ state: "detached" });
    await openTab("Errors");

    await use(button("Clear…"));
    await use(button("Delete all"));
    await item("code 137").waitFor({ state: "detached" });
    await shows("Healthy");

    // What another process appends arrives too.
    write(".agent-health/health/errors.jsonl", '{"id": "1", "message": "From outside"}\n');
    await page.getByText("From outside").waitFor();
  },
  { timezoneId: "Europe/Berlin" },
);
