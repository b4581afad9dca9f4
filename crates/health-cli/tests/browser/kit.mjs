// Starts the daemon and Chromium for a scenario. `dashboard.rs` gives it a scratch HOME.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";

const { HOME, PATH, BINARY, BROWSER } = process.env;
const { chromium } = createRequire(`${BROWSER}/`)("playwright-core");

/** Writes a file under HOME, and returns its path. */
export function write(name, content, mode = 0o600) {
  const file = path.join(HOME, name);
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(`${file}.new`, content);
  fs.chmodSync(`${file}.new`, mode);
  fs.renameSync(`${file}.new`, file);
  return file;
}

/** Runs a scenario, and fails it on any error or CSP violation in the page. */
export async function inBrowser(scenario) {
  const browser = await chromium.launch({
    executablePath: `${BROWSER}/bin/chromium`,
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--no-first-run",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
    ],
  });
  const daemons = [];
  const serve = async (settings, listen = "127.0.0.1:0") => {
    write(".agent-health/config.toml", settings);
    const options = { env: { HOME, PATH }, stdio: ["ignore", "ignore", "pipe"] };
    const child = spawn(BINARY, ["serve", "--listen", listen], options);
    const ended = once(child, "exit");
    const stop = () => {
      child.kill();
      return ended;
    };
    daemons.push(stop);
    child.stderr.pipe(process.stderr, { end: false });
    let log = "";
    const url = await new Promise((resolve, reject) => {
      child.stderr.on("data", (chunk) => {
        log += chunk;
        const found = log.match(/Listening on (\S+)\n/);
        if (found) resolve(found[1]);
      });
      ended.then(() => reject(new Error(log)));
    });
    const post = (route, body = {}) =>
      fetch(url + route, { method: "POST", body: JSON.stringify(body) });
    return { url, stop, post };
  };

  try {
    const context = await browser.newContext({
      permissions: ["clipboard-read", "clipboard-write"],
    });
    context.setDefaultTimeout(45_000);
    const page = await context.newPage();
    const faults = [];
    page.on("pageerror", (error) => faults.push(`${error.message} ${error.stack}`));
    page.on(
      "console",
      (line) => /Security Policy|Trusted/.test(line.text()) && faults.push(line.text()),
    );
    await scenario({ page, serve }).catch(async (error) => {
      console.error(faults, await page.locator("body").ariaSnapshot());
      throw error;
    });
    assert.deepEqual(faults, []);
  } finally {
    await Promise.all([browser.close(), ...daemons.map((stop) => stop())]);
  }
}
