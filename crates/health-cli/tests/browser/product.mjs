// Runs the binary in the scratch HOME that a scenario is given, and ends what it started.

import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export const { HOME } = process.env;
export const PATIENCE_MS = 60_000;
const { PATH, BINARY, TOOLS } = process.env;
const started = [];

/** A file of one of the programs in tests/tools. */
export const tool = (name, file = "") => path.join(TOOLS, name, file);

/** Writes a file under HOME, and returns its path. */
export function write(name, content, mode = 0o600) {
  const file = path.resolve(HOME, name);
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(`${file}.new`, content);
  fs.chmodSync(`${file}.new`, mode);
  fs.renameSync(`${file}.new`, file);
  return file;
}

export function remove(name) {
  fs.rmSync(path.resolve(HOME, name));
}

/** Waits until `probe` gives something truthy, and returns that. */
export async function until(what, probe) {
  for (const start = Date.now(); Date.now() - start < PATIENCE_MS; await sleep(50)) {
    const found = await probe();
    if (found) return found;
  }
  throw new Error(`gave up waiting until ${what}`);
}

/** Starts a program that sees only the scratch home. */
export function start(program, args, home = HOME) {
  const options = { env: { HOME: home, PATH }, stdio: ["ignore", "ignore", "pipe"] };
  const child = spawn(program, args, options);
  const ended = once(child, "exit");
  const running = {
    ended,
    log: "",
    stop(signal) {
      child.kill(signal);
      return ended;
    },
  };
  child.stderr.on("data", (chunk) => {
    running.log += chunk;
  });
  started.push(running);
  return running;
}

export const cli = (...args) => start(BINARY, args);

/** Starts a daemon with these settings. */
export async function serve(settings, { listen = "127.0.0.1:0", home = HOME } = {}) {
  write(`${home}/.agent-health/config.toml`, settings);
  const daemon = start(BINARY, ["serve", "--listen", listen], home);
  const [, url] = await until("the daemon listens", () => daemon.log.match(/Listening on (\S+)\n/));
  const post = (route, body = {}, headers = {}) =>
    fetch(url + route, { method: "POST", body: JSON.stringify(body), headers });
  const get = async (route) => (await fetch(url + route)).json();
  return { url, stop: daemon.stop, post, get };
}

/** The settings of a check that fails with the text of a file of its name, while there is one. */
export function switchCheck(id, more = "") {
  const script = `if [ -e ~/${id} ]; then cat ~/${id}; exit 2; fi; echo It works`;
  return `\n[[checks]]\nid = "${id}"\ncommand = ["sh", "-c", "${script}"]\n${more}\n`;
}

export async function freePort() {
  const server = net.createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** Runs `work`, shows the programs' logs if it fails, and ends them. */
export async function withCleanup(work) {
  try {
    await work();
  } catch (error) {
    for (const { log } of started) console.error(log.slice(-3_000));
    throw error;
  } finally {
    await Promise.all(started.map((running) => running.stop()));
  }
}
