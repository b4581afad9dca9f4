// The link to the daemon. The WebSocket says what has changed, and only then is that fetched.

/** @import { About, Fleet, Result, Summary } from "./api.js" */
import { coalesced } from "./pace.js";

const BASE = new URL("../", import.meta.url);
const TOKEN_KEY = `agent-health token ${BASE}`;
/** The daemon speaks every 15 s, so a longer silence is a connection that died unnoticed. */
const SILENCE_MS = 40_000;
const LONGEST_RETRY_MS = 5_000;

/** Fires `change` when its fields change, and `news` with the topic that the daemon named. */
export class Connection extends EventTarget {
  /** @type {"connecting" | "live" | "lost" | "locked"} */
  state = "connecting";
  /** @type {Summary | undefined} */
  summary;
  /** @type {About | undefined} */
  about;
  /** @type {Result[]} */
  checks = [];
  /** @type {Fleet | undefined} On a host that is in one. */
  fleet;

  #token = sessionStorage.getItem(TOKEN_KEY) ?? "";
  /** @type {WebSocket | undefined} */
  #socket;
  #timer = 0;
  #failures = 0;
  #skew = 0;
  /** @type {Map<string, number>} By host, on the browser's clock. */
  #lastReports = new Map();
  /** Whether the present token has been refused already. */
  #wasRefused = false;

  /** The daemon's time, which stamps all that is shown. */
  now() {
    return Date.now() + this.#skew;
  }

  /** @param {string} feature */
  has(feature) {
    return this.about?.features.includes(feature) ?? false;
  }

  /**
   * When a host last reported, by the daemon's clock, if this page knows.
   * @param {string} host
   */
  lastReport(host) {
    const time = this.#lastReports.get(host);
    return time === undefined ? undefined : time + this.#skew;
  }

  get hasToken() {
    return this.#token !== "";
  }

  /**
   * @param {string} token
   * @param {boolean} remember Whether to keep it until the tab is closed.
   */
  useToken(token, remember = false) {
    this.#token = token.trim();
    this.#wasRefused = false;
    if (remember) sessionStorage.setItem(TOKEN_KEY, this.#token);
    if (this.#socket) this.open();
  }

  open() {
    this.close();
    const url = new URL("ws", BASE);
    url.protocol = url.protocol.replace("http", "ws");
    const offers = this.hasToken ? [`token.${base64url(this.#token)}`] : [];
    const socket = new WebSocket(url, ["agent-health", ...offers]);
    socket.onopen = () => {
      // A daemon that is in a fleet sends it next.
      this.fleet = undefined;
      socket.send(JSON.stringify({ action: "subscribe" }));
    };
    socket.onmessage = (event) => this.#hear(JSON.parse(event.data));
    socket.onclose = () => this.#recover();
    this.#socket = socket;
    this.#after(SILENCE_MS, () => this.#recover());
    this.#changed();
  }

  close() {
    clearTimeout(this.#timer);
    if (!this.#socket) return;
    this.#socket.onclose = this.#socket.onmessage = null;
    this.#socket.close();
    this.#socket = undefined;
  }

  /**
   * Calls the API. A refusal is thrown, in the daemon's words and with its status as the cause.
   * @param {string} path
   * @param {object} [content]
   * @returns {Promise<any>}
   */
  async call(path, method = "GET", content = undefined) {
    const headers = new Headers();
    // A header holds bytes, one to a character.
    if (this.hasToken) headers.set("Authorization", `Bearer ${utf8(this.#token)}`);
    const signal = method === "GET" ? AbortSignal.timeout(SILENCE_MS) : null;
    const body = content && JSON.stringify(content);
    const reply = await fetch(new URL(path, BASE), { method, headers, signal, body });
    if (reply.ok) return reply.json();
    // A proxy's refusal may not be JSON.
    const { error = `HTTP ${reply.status}` } = await reply.json().catch(() => ({}));
    throw new Error(error, { cause: reply.status });
  }

  /** @param {{type: string, data: any, topics: string[]}} message */
  #hear({ type, data, topics }) {
    this.#after(SILENCE_MS, () => this.#recover());
    if (type === "fleet_update") this.#noteFleet(data);
    for (const topic of type === "fleet_update" ? ["fleet"] : (topics ?? [])) {
      const isNewFleet = topic === "fleet" && !this.has(topic);
      if (topic === "checks" || isNewFleet) this.refresh();
      else this.dispatchEvent(new CustomEvent("news", { detail: topic }));
    }
  }

  /** @param {Fleet} fleet */
  #noteFleet(fleet) {
    this.fleet = fleet;
    // Without its connection to NATS, the daemon's ages stand still.
    if (fleet.connected) {
      const now = Date.now();
      const times = fleet.hosts.map((it) => [it.host, now - it.seconds_since_report * 1000]);
      this.#lastReports = new Map(/** @type {[string, number][]} */ (times));
    }
    this.#changed();
  }

  /** Fetches the status and the results again. */
  refresh = coalesced(async () => {
    const socket = this.#socket;
    try {
      // Asked first, so that it cannot call results verified that were read too early.
      const about = await this.call("api/daemon");
      const paths = ["api/health", "api/health/checks"];
      const [summary, checks] = await Promise.all(paths.map((path) => this.call(path)));
      if (socket?.readyState !== WebSocket.OPEN) return;
      Object.assign(this, { about, summary, checks, state: "live" });
      this.#skew = Date.parse(about.now) - Date.now();
      this.#failures = 0;
      this.#wasRefused = false;
      this.#changed();
      this.dispatchEvent(new CustomEvent("news", { detail: "checks" }));
    } catch {
      if (socket?.readyState === WebSocket.OPEN) this.#recover();
    }
  });

  async #recover() {
    const socket = this.#socket;
    this.close();
    this.#socket = socket;
    if (this.state === "live") this.#changed("lost");
    // A browser does not say why a WebSocket was refused.
    const status = await this.call("api/daemon").catch((error) => error.cause);
    if (this.#socket !== socket) return;
    this.#changed(status === 401 ? "locked" : "lost");
    if (status === 401 && !this.#wasRefused) this.dispatchEvent(new Event("refused"));
    this.#wasRefused ||= status === 401;
    // Also when locked, as the daemon's token may change.
    this.#after(Math.min(250 * 2 ** this.#failures++, LONGEST_RETRY_MS), () => this.open());
  }

  /**
   * @param {number} ms
   * @param {() => void} act
   */
  #after(ms, act) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(act, ms);
  }

  #changed(state = this.state) {
    this.state = state;
    this.dispatchEvent(new Event("change"));
  }
}

/** @param {string} text */
function utf8(text) {
  return String.fromCharCode(...new TextEncoder().encode(text));
}

/** @param {string} text */
function base64url(text) {
  return btoa(utf8(text)).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}
