// The one word and colour for all that the page knows.

/** @import { Result } from "./api.js" */
/** @import { Connection } from "./connection.js" */

/** @type {Record<string, ["ok" | "warning" | "critical" | "unknown", string]>} */
const VERDICTS = {
  healthy: ["ok", "Healthy"],
  degraded: ["warning", "Degraded"],
  unhealthy: ["critical", "Unhealthy"],
  unverified: ["unknown", "Not verified"],
  checking: ["unknown", "Checking"],
  connecting: ["unknown", "Connecting"],
  lost: ["unknown", "Disconnected"],
  locked: ["unknown", "Locked"],
};

/** @param {Connection} connection */
export function verdict(connection) {
  const status = connection.state === "live" ? liveStatus(connection) : connection.state;
  const [tone, word] = VERDICTS[status];
  return { status, tone, word };
}

/**
 * Whether nothing was verified. A working alert channel says nothing of what it is there for.
 * @param {Connection} connection
 */
export function watchesNothing({ summary, checks }) {
  /** @param {Result} result */
  const provesNothing = ({ status, category }) =>
    status === "skipped" || (status === "ok" && category === "alerts");
  return summary?.verified === 0 || checks.every(provesNothing);
}

/**
 * The worse of this host and its fleet. It is green only once a whole round has verified something.
 * @param {Connection} connection
 */
function liveStatus(connection) {
  const { summary, fleet, about } = connection;
  const statuses = [summary?.status, fleet?.status];
  if (statuses.includes("unhealthy")) return "unhealthy";
  if (statuses.includes("degraded")) return "degraded";
  if (!about?.verified) return "checking";
  return watchesNothing(connection) ? "unverified" : "healthy";
}
