// What surrounds every page.

import { h } from "../lib/dom.js";
import { href } from "../lib/router.js";
import { redraw } from "../lib/signals.js";
import { currentTheme, nextTheme } from "../lib/theme.js";
import { icon } from "./icon.js";
import { button, named } from "./parts.js";

/** @type {{path: string[], title: string, icon: import("./icon.js").IconName, wholeBroker?: boolean}[]} */
const sections = [
  { path: [], title: "Overview", icon: "overview" },
  { path: ["dead-letters"], title: "Dead letters", icon: "letter" },
  { path: ["schedules"], title: "Schedules", icon: "clock" },
  { path: ["filter"], title: "Filter tester", icon: "filter" },
  { path: ["connections"], title: "Connections", icon: "plug", wholeBroker: true },
  { path: ["transactions"], title: "Transactions", icon: "clock", wholeBroker: true },
  { path: ["routes"], title: "Routes", icon: "routes", wholeBroker: true },
  { path: ["cluster"], title: "Cluster", icon: "cluster", wholeBroker: true },
];

/** The section that a path belongs to. @param {string[]} path */
export const sectionOf = (path) => sections.find((section) => section.path[0] === path[0]) ?? sections[0];

/** Moves the focus to the start of the page. */
export const focusPage = () => (document.querySelector("h1") ?? document.querySelector("main"))?.focus({ preventScroll: true });

/**
 * @param {{user?: import("../lib/types.js").User, path: string[], frozen: boolean, offline: boolean, toggleFrozen: () => void}} state
 * @param {import("../lib/dom.js").View} page
 */
export function frame({ user, path, frozen, offline, toggleFrozen }, page) {
  const [tone, label] = frozen ? ["neutral", "Frozen"] : offline ? ["bad", "Reconnecting"] : ["good", "Live"];
  const changeTheme = () => {
    nextTheme();
    redraw();
  };
  return [
    h("aside.sidebar", null,
      button("Skip to the page", focusPage, { class: "skip" }),
      h("div.brand", null,
        h("img", { src: "console/logo.svg", alt: "", width: 34, height: 34 }),
        h("div", null, h("b", null, "Towline"), named(user?.broker ?? ""))),
      h("nav", { "aria-label": "Sections" }, sections.filter((section) => user?.manages_broker || !section.wholeBroker).map((section) =>
        h("a", { key: section.title, href: href(section.path), "aria-current": section === sectionOf(path) && "page" }, icon(section.icon), section.title))),
      h("footer", null,
        user && h("p.user", null, icon("user"), h("span.unseen", null, "Logged in as "), named(user.name || "anonymous")),
        h("button.quiet", { type: "button", onclick: toggleFrozen, title: frozen ? "Refresh again" : "Stop refreshing" }, h("span.pulse", { class: tone }), label),
        button(`Theme: ${currentTheme()}`, changeTheme, { icon: "theme", class: "quiet" }))),
    h("main", { tabindex: -1 }, page),
  ];
}
