// The dashboard as a page of its own: the panel, with the status in the title and the favicon.

import { Connection } from "./connection.js";
import { styledRoot } from "./dom.js";
import { Panel } from "./panel.js";
import { verdict } from "./verdict.js";

/** Each has its own shape as well, for a tab too narrow to show the title. */
const ICONS = {
  ok: ["#1a9d5c", "M9 17l5 5 9-11"],
  warning: ["#e09b00", "M16 8v10m0 5v1"],
  critical: ["#e0353f", "M10 10l12 12m0-12L10 22"],
  unknown: ["#8a919e", "M10 16h12"],
};

const connection = new Connection();
const panel = new Panel(connection);
styledRoot(document.body.appendChild(document.createElement("main"))).append(panel.element);

connection.addEventListener("change", () => {
  const { tone, word } = verdict(connection);
  const [colour, mark] = ICONS[tone];
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32"><circle cx="16" cy="16" r="16" fill="${colour}"/><path d="${mark}" fill="none" stroke="#fff" stroke-width="4" stroke-linecap="round" stroke-linejoin="round"/></svg>`;
  const icon = document.querySelector("link[rel=icon]");
  const href = `data:image/svg+xml,${encodeURIComponent(svg)}`;
  if (icon?.getAttribute("href") !== href) icon?.setAttribute("href", href);
  document.title = `${word} · agent-health`;
});

panel.onnavigate = (id) => history.replaceState(null, "", `#${id}`);
addEventListener("hashchange", () => panel.show(location.hash.slice(1)));
panel.show(location.hash.slice(1));
connection.open();
