// The views, in the order of their tabs. A new one is a file, a line here and a line in assets.rs.

/** @import { Connection, Result } from "../connection.js" */
import { checks } from "./checks.js";
import { errors } from "./errors.js";
import { fleet } from "./fleet.js";
import { servers } from "./servers.js";
import { teams } from "./teams.js";
import { timeline } from "./timeline.js";

/**
 * @typedef {object} View
 * @property {string} id
 * @property {string} title
 * @property {"checks" | "teams" | "errors" | "fleet"} topic The news on which it is updated.
 * @property {string} [needs] The feature of the daemon without which it has no tab.
 * @property {(issue: Result) => boolean} [issues] Which issues its tab counts.
 * @property {(connection: Connection) => {element: HTMLElement, update: () => Promise<void>}} create
 */

/** @type {View[]} */
export const VIEWS = [checks, timeline, servers, teams, fleet, errors];
