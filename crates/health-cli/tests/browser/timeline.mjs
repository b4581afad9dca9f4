// A check is broken and mended, and the Timeline tells when and why.

import assert from "node:assert/strict";
import { inChromium } from "./chromium.mjs";
import { remove, serve, switchCheck, write } from "./product.mjs";

write(".cursor/mcp.json", JSON.stringify({ mcpServers: { notes: { command: "true" } } }));

await inChromium(
  async ({ page, use, button, item, fold, shows, openTab, audit }) => {
    const daemon = await serve(
      `interval = "1h"${switchCheck("queue")}[mcp.servers.notes]\nprobe = "off"`,
    );
    await page.goto(daemon.url);
    await shows("Healthy");
    await openTab("Timeline");
    await page.getByText("No check has failed").waitFor();

    write("queue", "The queue is full");
    await use(button("Run checks"));
    const incident = item("The queue is full");
    await incident.getByText("Ongoing").waitFor();
    await incident.getByText("Failing for").waitFor();

    remove("queue");
    await use(button("Run checks"));
    await incident.getByText("when it passed again").waitFor();
    const [{ start, end }] = await daemon.get("/api/health/incidents");
    const shown = await incident.locator("dd time").allInnerTexts();
    const clock = (time) => new Date(time).toISOString().slice(11, 19).replace(/^0/, "");
    assert(shown[0].endsWith(clock(start)) && shown[1].endsWith(clock(end)), String(shown));
    assert.match(await incident.innerText(), /Lasted \d+ ?(ms|s|m)/);

    // Its row ends in its status now, has a label on its figure, and opens without a pointer's hover.
    const track = fold("queue");
    await track.locator(".now [data-tone=ok]").waitFor();
    await track.locator(".slots [data-tone=critical]").first().waitFor();
    await track.locator(".slots :last-child[data-tone=ok]").waitFor();
    await track.getByText(/^passed [\d.]+% of the time that it was verified$/).waitFor();
    assert.match(await page.locator(".axis").innerText(), /^(\d+:\d\d\s*){4}$/);
    await use(track);
    await page.getByRole("listitem").filter({ hasText: "The queue is full" }).waitFor();

    await fold("notes").getByText("Its probe is off in the settings").waitFor();
    await audit();
    await use(button("Week"));
    await page.getByText("1 in the last 7 days").waitFor();
  },
  { timezoneId: "UTC" },
);
