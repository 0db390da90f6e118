// A queue's messages, by state.

import { h } from "../lib/dom.js";
import { count, words } from "../lib/format.js";
import { figure } from "../ui/parts.js";

/** @typedef {import("../lib/types.js").Depth} Depth */

/** @type {[keyof Depth, string][]} */
const states = [
  ["ready", "Waiting only for a consumer"],
  ["in_flight", "Delivered, and not yet acknowledged or committed"],
  ["blocked", "Waiting behind an earlier message of their group"],
  ["delayed", "Scheduled, or waiting to be tried again"],
  ["held", "In an ordering group that waits for an operator"],
];

/** @param {string} state */
const tone = (state) => state.replace("_", "-");

/** @param {Depth} depth */
export function stateBar(depth) {
  const present = states.map(([state]) => state).filter((state) => depth[state] > 0);
  const label = present.map((state) => `${words(state)}: ${count(depth[state])}`).join(", ") || "Empty";
  return h("div.states", { role: "img", "aria-label": label, title: label },
    present.map((state) => h("span", { class: tone(state), style: { flexGrow: depth[state] } })));
}

/**
 * @param {Depth} depth
 * @param {[string, import("../lib/dom.js").View][]} others figures to show beside the states
 */
export const depthCard = (depth, others) =>
  h("section.card.padded.depth", { "aria-label": "Depth by state" },
    h("dl.figures", null,
      h("div", null, h("dt", null, "Messages"), h("dd", null, count(depth.depth))),
      states.map(([state, meaning]) => h("div.state", { class: tone(state), title: meaning }, h("dt", null, words(state)), h("dd", null, figure(depth[state])))),
      others.map(([name, value]) => h("div", null, h("dt", null, name), h("dd", null, value)))),
    stateBar(depth));
