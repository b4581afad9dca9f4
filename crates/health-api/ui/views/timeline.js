// What broke, when and why: the incidents of a span of time, and each check's status through it.

/** @import { Change, Incident } from "../api.js" */
import { h, patch } from "../dom.js";
import { count, duration, keyOf, moment, relative, STATUS_WORDS } from "../format.js";
import { nameInProject } from "../parts/issue.js";
import {
  badge,
  empty,
  facts,
  footnote,
  item,
  section,
  segments,
  smallButton,
  tag,
} from "../parts/widgets.js";
import { tracks } from "./tracks.js";

const MINUTE = 60_000;
/** @type {Record<string, import("./tracks.js").Range>} */
const RANGES = {
  Hour: { slots: 60, slot: MINUTE, words: "the last hour" },
  Day: { slots: 48, slot: 30 * MINUTE, words: "the last 24 hours" },
  Week: { slots: 56, slot: 180 * MINUTE, words: "the last 7 days" },
};
const FIRST_PAGE = 10;
const PAGE = 50;

/** @type {import("./index.js").View} */
export const timeline = {
  id: "timeline",
  title: "Timeline",
  topics: ["checks"],
  create({ connection }) {
    const element = h("div");
    let [rangeName, shown] = ["Day", FIRST_PAGE];
    /** @type {Change[]} */
    let changes = [];
    /** @type {Incident[]} */
    let week = [];

    const draw = () => {
      const [range, now] = [RANGES[rangeName], connection.now()];
      const start = now - range.slots * range.slot;
      const incidents = week.filter(({ end }) => !end || Date.parse(end) > start);
      const choose = segments("Range", Object.keys(RANGES), rangeName, (name) => {
        [rangeName, shown] = [name, FIRST_PAGE];
        draw();
      });
      const rest = Math.min(incidents.length - shown, PAGE);
      const showMore = () => {
        shown += PAGE;
        draw();
      };
      const rows = tracks(changes, incidents, connection.checks, range, now);
      patch(
        element,
        h("div", { class: "toolbar" }, choose),
        section(
          "Incidents",
          `${incidents.length.toLocaleString()} in ${range.words}`,
          ...incidents.slice(0, shown).map((incident) => row(incident, now)),
          incidents.length === 0 && footnote("No check has failed in this time."),
          rest > 0 && footnote(smallButton(`Show ${count(rest, "more incident")}`, showMore)),
        ),
        rows.length > 0
          ? section("By check", "open one for its incidents", ...rows)
          : empty("No history yet", "It grows while the daemon runs."),
      );
    };

    const update = async () => {
      const paths = ["api/health/history?limit=20000", "api/health/incidents?since=7d&limit=5000"];
      [changes, week] = await Promise.all(paths.map((path) => connection.call(path)));
      draw();
    };
    return { element, update };
  },
};

/**
 * @param {Incident} incident
 * @param {number} now
 */
function row(incident, now) {
  const { severity, start, end, ending, message } = incident;
  const head = {
    key: `${keyOf(incident)} ${start}`,
    badge: badge(severity, STATUS_WORDS[severity]),
    title: [...nameInProject(incident), !end && tag("Ongoing")],
    aside: end ? ["ended ", relative(end, now)] : [],
  };
  return item(
    head,
    message && h("p", {}, message),
    facts({
      Began: moment(start),
      Ended: end && h("span", {}, moment(end), `, when it ${ending}`),
      Lasted: end && duration(Date.parse(end) - Date.parse(start)),
      "Failing for": !end && relative(start, now, "elapsed"),
    }),
  );
}
