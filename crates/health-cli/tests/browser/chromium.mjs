// Plays a scenario in Chromium: on a desktop by keyboard alone, or on a phone by touch.

import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { PATIENCE_MS, tool, withCleanup } from "./product.mjs";

const load = (from, name) => createRequire(`${tool(from)}/`)(name);
const DEVICES = {
  desktop: { viewport: { width: 1100, height: 800 } },
  phone: { viewport: { width: 360, height: 700 }, hasTouch: true, isMobile: true },
};
const MAX_KEYS = 400;

/** Runs a scenario, and fails it on any error or CSP violation in the page. */
export async function inChromium(scenario, options = {}) {
  const device = DEVICES[process.argv[2]];
  const browser = await load("browser", "playwright-core").chromium.launch({
    executablePath: tool("browser", "bin/chromium"),
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--no-first-run",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
    ],
  });
  await withCleanup(async () => {
    const permissions = ["clipboard-read", "clipboard-write"];
    const context = await browser.newContext({
      ...device,
      permissions,
      locale: "en-GB",
      ...options,
    });
    context.setDefaultTimeout(PATIENCE_MS);
    const page = await context.newPage();
    const faults = [];
    page.on("pageerror", (error) => faults.push(`${error.message} ${error.stack}`));
    page.on("console", (line) => {
      // Scenarios stop their daemons, and the page may log a request that this cuts off.
      const isFault = /Security Policy|Trusted|TypeError(?!: Failed to fetch)/.test(line.text());
      if (isFault) faults.push(line.text());
    });
    await scenario(actions(page, device)).catch(async (error) => {
      const shown = await page.locator("body").ariaSnapshot();
      console.error(`On a ${process.argv[2]}:`, faults, shown.slice(0, 6_000));
      throw error;
    });
    assert.deepEqual(faults, []);
  }).finally(() => browser.close());
}

function actions(page, { hasTouch, viewport }) {
  /** Presses Tab, forwards or back, until the element has the focus. */
  const tabTo = async (locator) => {
    const nextKey = (target) => {
      const focused = target.getRootNode().activeElement;
      if (focused === target) return undefined;
      const isBehind = focused?.compareDocumentPosition(target) & Node.DOCUMENT_POSITION_PRECEDING;
      return isBehind ? "Shift+Tab" : "Tab";
    };
    for (let presses = 0; presses < MAX_KEYS; presses++) {
      const key = await locator.evaluate(nextKey);
      if (!key) return;
      await page.keyboard.press(key);
    }
    assert.fail(`the keyboard does not reach ${locator}`);
  };

  /** Activates a control as this device's user does. */
  const use = async (locator) => {
    if (hasTouch) return locator.tap();
    await locator.and(page.locator(":not(:disabled, [aria-disabled=true])")).waitFor();
    await tabTo(locator);
    await page.keyboard.press("Enter");
  };

  const button = (name, within = page) => within.getByRole("button", { name, exact: true });

  return {
    page,
    use,
    button,
    isPhone: Boolean(hasTouch),
    item: (text) => page.getByRole("article").filter({ hasText: text }),
    fold: (text, within = page) => within.locator("summary").filter({ hasText: text }),
    shows: (word) => page.getByRole("heading", { name: word, exact: true }).waitFor(),

    async openTab(name) {
      const tab = page.getByRole("tab", { name });
      if (hasTouch) return tab.tap();
      await tab.waitFor();
      await tabTo(page.getByRole("tab", { selected: true }));
      while ((await tab.getAttribute("aria-selected")) !== "true") {
        await page.keyboard.press("ArrowRight");
      }
    },

    /** What the Copy button within an element puts on the clipboard. */
    async copied(within) {
      const copy = within.locator(".command button").first();
      // It says "Copied" only for a moment, which a busy machine can miss.
      await copy.evaluate((it) => {
        window.said = new Promise((resolve) => {
          new MutationObserver(() => resolve(it.textContent)).observe(it, { childList: true });
        });
      });
      await use(copy);
      assert.equal(await page.evaluate(() => window.said), "Copied");
      return page.evaluate(() => navigator.clipboard.readText());
    },

    /** Holds what is shown to the rules of accessibility in both themes, and to the screen's width. */
    async audit() {
      if (!(await page.evaluate(() => "axe" in window))) {
        await page.evaluate(load("axe", "axe-core").source);
      }
      for (const colorScheme of ["dark", "light"]) {
        await page.emulateMedia({ colorScheme });
        const rules = { "target-size": { enabled: true } };
        const { violations, passes } = await page.evaluate((options) => window.axe.run(options), {
          rules,
          preload: false,
          resultTypes: ["violations"],
        });
        const found = violations.flatMap(({ id, nodes }) =>
          nodes.map((node) => `${colorScheme} ${id}: ${node.html} ${node.failureSummary}`),
        );
        assert.deepEqual(found, []);
        assert(
          passes.some(({ id }) => id === "color-contrast"),
          "axe saw none of our text",
        );
      }
      const cut = (all) =>
        all.flatMap((it) => (it.scrollWidth > it.clientWidth ? it.textContent : []));
      assert.deepEqual(await page.locator(".badge").evaluateAll(cut), []);
      const width = await page.evaluate(() => document.documentElement.scrollWidth);
      assert(width <= viewport.width, `the page is ${width} px wide`);
    },
  };
}
