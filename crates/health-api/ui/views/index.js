// The views, in the order of their tabs. A new one is a file, a line here and a line in assets.rs.

/** @import { Connection } from "../connection.js" */
/** @import { Question } from "../parts/dialog.js" */
import { checks } from "./checks.js";
import { errors } from "./errors.js";
import { fleet } from "./fleet.js";
import { jobs } from "./jobs.js";
import { servers } from "./servers.js";
import { teams } from "./teams.js";
import { timeline } from "./timeline.js";

/**
 * @typedef {object} Page What the panel offers its views.
 * @property {Connection} connection
 * @property {(action: () => Promise<unknown>) => Promise<void>} attempt Shows a failure.
 * @property {(question: Question) => Promise<boolean>} ask
 * @property {(view: string) => Promise<void>} go
 */

/**
 * @typedef {object} View
 * @property {string} id
 * @property {string} title
 * @property {("checks" | "teams" | "errors" | "fleet")[]} topics The news on which it is updated.
 * @property {string} [needs] The feature of the daemon without which it has no tab.
 * @property {(connection: Connection) => string[]} [failing] The tone of each thing that its tab counts.
 * @property {(page: Page) => {element: HTMLElement, update: () => Promise<void>}} create
 */

/** @type {View[]} */
export const VIEWS = [checks, timeline, servers, teams, jobs, fleet, errors];
