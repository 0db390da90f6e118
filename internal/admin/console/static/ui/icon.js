import { h } from "../lib/dom.js";

const paths = {
  overview: "M2 11h3.5L8 4l4 12 2.5-5H18",
  letter: "M3 5h14v10H3zM3 6l7 5 7-5",
  filter: "M3 4h14l-5.5 6.5V16l-3-1.5v-4z",
  plug: "M7 2v4M13 2v4M5 6h10v3a5 5 0 0 1-10 0zM10 14v4",
  routes: "M2 8h4v4H2zM14 3h4v4h-4zM14 13h4v4h-4zM6 10c5 0 3-5 8-5M6 10c5 0 3 5 8 5",
  cluster: "M8 2.5h4v4H8zM2.5 13.5h4v4h-4zM13.5 13.5h4v4h-4zM9 6.5l-4 7M11 6.5l4 7M6.5 15.5h7",
  user: "M10 3a3.2 3.2 0 1 0 0 6.4A3.2 3.2 0 0 0 10 3zM4 17c.5-6 11.5-6 12 0",
  pause: "M7 5v10M13 5v10",
  play: "M6 4l10 6-10 6z",
  send: "M17 3L3 9l5.5 2.5L11 17zM17 3l-8.5 8.5",
  trash: "M4 6h12M8 6V3h4v3M5.5 6l1 11h7l1-11",
  retry: "M4 4v4h4M4.3 8A6 6 0 1 1 4.5 12.5",
  move: "M3 10h13M12 6l4 4-4 4",
  plus: "M10 4v12M4 10h12",
  close: "M5 5l10 10M15 5L5 15",
  check: "M4 10.5l4 4 8-9",
  alert: "M10 3l8 14H2zM10 8.5v3.5M10 14.5v.1",
  clock: "M10 3a7 7 0 1 0 0 14 7 7 0 0 0 0-14zM10 6v4l3 2",
  theme: "M10 3a7 7 0 1 0 0 14 7 7 0 0 0 0-14zM10 3v14M10 7h5M10 10h7M10 13h5",
};

/** @typedef {keyof typeof paths} IconName */

/** A decoration, hidden from screen readers. @param {IconName} name */
export const icon = (name) => h("svg.icon", { viewBox: "0 0 20 20", "aria-hidden": "true" }, h("path", { d: paths[name] }));
