// The daemon behind nginx, with TLS and under a path prefix, set up as the manual says.

import assert from "node:assert/strict";
import fs from "node:fs";
import { inChromium } from "./chromium.mjs";
import { freePort, HOME, serve, start, switchCheck, tool, until, write } from "./product.mjs";

const TOKEN = "a-long-enough-token";
const manual = fs.readFileSync(new URL("../../../../docs/daemon.md", import.meta.url), "utf8");
const [, location] = manual.match(/```nginx\n([^`]+)```/);

await inChromium(
  async ({ page, use, button, item, shows, openTab }) => {
    const daemon = await serve(
      `interval = "1h"${switchCheck("queue")}[server]\ntoken = "${TOKEN}"`,
    );
    const [port, key, certificate] = [await freePort(), `${HOME}/key.pem`, `${HOME}/cert.pem`];
    const request =
      "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost";
    await start(tool("nginx", "bin/openssl"), [
      ...request.split(" "),
      "-keyout",
      key,
      "-out",
      certificate,
    ]).ended;
    const folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
    const config = write(
      "nginx.conf",
      `daemon off; master_process off; pid nginx.pid;
    ${process.getuid() === 0 ? "user root;" : ""}
    events {}
    http {
      access_log off; ${folders.map((it) => `${it}_temp_path ${it};`).join(" ")}
      server {
        listen 127.0.0.1:${port} ssl; ssl_certificate ${certificate}; ssl_certificate_key ${key};
        ${location.replace("http://127.0.0.1:8877", daemon.url)}
      }
    }`,
    );
    start(tool("nginx", "bin/nginx"), ["-p", HOME, "-c", config, "-e", "stderr"]);
    await until("nginx listens", () => fs.existsSync(`${HOME}/nginx.pid`));

    const addresses = [];
    page.on("request", (it) => addresses.push(it.url()));
    page.on("websocket", (it) => addresses.push(it.url()));
    await page.goto(`https://localhost:${port}/health`);
    await page.getByLabel("Token").fill(TOKEN);
    await use(button("Unlock"));
    await shows("Healthy");

    // Only the WebSocket can tell the page of this.
    write("queue", "The queue is full");
    await daemon.post("/api/health/check", {}, { Authorization: `Bearer ${TOKEN}` });
    await shows("Unhealthy");
    await use(button("Mute…"));
    await use(button("Mute"));
    await item("The queue is full").getByText("Muted").waitFor();
    await openTab("Timeline");
    await page.getByText("Ongoing").waitFor();

    assert(addresses.includes(`wss://localhost:${port}/health/ws`));
    assert.deepEqual(
      addresses.filter((it) => !it.includes(`s://localhost:${port}/health`)),
      [],
    );
  },
  { ignoreHTTPSErrors: true },
);
