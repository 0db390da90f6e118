// The map: this broker on the left, and each other one a column further for each hop.

import { h } from "../lib/dom.js";
import { abridged, compact, plural } from "../lib/format.js";

/** @typedef {import("../lib/types.js").Route} Route */
/** @typedef {{id: string, title: string, note: string, tone: string, column: number, x: number, y: number}} Place */
/** @typedef {{from: Place, to: Place, route?: Route}} Edge */

const box = { width: 176, height: 58 };
const pitch = { x: 330, y: 92 };
const margin = 36;

/**
 * A route's state in a word, and the tone that goes with it.
 * @param {Route} route
 * @returns {[string, string]}
 */
export function routeState(route) {
  if (!route.configured) {
    return ["removed", "bad"];
  }
  if (!route.connected) {
    return ["down", "bad"];
  }
  return route.backlogs.some((backlog) => backlog.cause) ? ["stalled", "warning"] : ["up", "good"];
}

/** Walks the network breadth first, so a broker stands at its least distance. @param {import("../lib/types.js").Routing} routing */
function survey({ id, name, routes, network }) {
  const known = new Map(network.map((broker) => [broker.id, broker]));
  /** @type {Map<string, Place>} */
  const places = new Map();
  /** @type {(id: string, column: number, tone: string, title: string, note?: string) => Place} */
  const place = (id, column, tone, title, note = "not yet heard from") => {
    const broker = known.get(id);
    const found = places.get(id) ?? { id, column, tone, title: broker?.name ?? title, note: broker ? `hosts ${plural(broker.queues, "queue")}` : note, x: 0, y: 0 };
    places.set(id, found);
    return found;
  };
  known.delete(id);
  const self = place(id, 0, "self accent", name, "this broker");
  /** @type {Edge[]} */
  const edges = routes.map((route) => ({
    from: self, route,
    to: place(route.broker_id ?? route.target, 1, routeState(route)[1], route.broker ?? route.target, route.broker && route.target),
  }));
  // A Map's iterator also visits what is added on the way.
  for (const from of places.values()) {
    edges.push(...(known.get(from.id)?.targets ?? []).map((target) => ({ from, to: place(target, from.column + 1, "neutral", "unknown") })));
  }
  return { places: [...places.values()], edges: edges.filter(({ from, to }) => from !== to) };
}

/** Gives each place its position, and returns the size of the whole. @param {Place[]} places */
function arrange(places) {
  /** @type {Place[][]} */
  const columns = [];
  places.forEach((place) => (columns[place.column] ??= []).push(place));
  const rows = Math.max(...columns.map((column) => column.length));
  columns.forEach((column) => column.forEach((place, row) => {
    place.x = margin + place.column * pitch.x;
    place.y = margin + (row + (rows - column.length) / 2) * pitch.y;
  }));
  return { width: 2 * margin + (columns.length - 1) * pitch.x + box.width, height: 2 * margin + (rows - 1) * pitch.y + box.height };
}

/** @param {Edge} edge */
function drawEdge({ from, to, route }) {
  // An edge that leads back leaves by the left side, and one within a column bows out to the right.
  const [leaving, entering] = [to.column < from.column ? -1 : 1, to.column > from.column ? -1 : 1];
  const lane = to.column > from.column ? 0 : 14;
  const [x1, y1] = [from.x + (box.width * (leaving + 1)) / 2, from.y + box.height / 2 + lane];
  const [x2, y2] = [to.x + (box.width * (entering + 1)) / 2 + 9 * entering, to.y + box.height / 2 - (leaving === entering ? lane : -lane)];
  const bend = leaving === entering ? margin : (pitch.x - box.width) / 2;
  const [state, tone] = route ? routeState(route) : ["", "neutral"];
  const label = route && (route.messages > 0 ? `${compact(route.messages)} waiting` : state);
  return h("g", { class: tone },
    h("path", { d: `M${x1} ${y1}C${x1 + bend * leaving} ${y1} ${x2 + bend * entering} ${y2} ${x2} ${y2}` }),
    h("polygon", { points: `${x2},${y2 - 5} ${x2},${y2 + 5} ${x2 - 8 * entering},${y2}` }),
    label && h("g.load", { transform: `translate(${(x1 + x2) / 2} ${(y1 + y2) / 2})` },
      h("rect", { x: -label.length * 3.4 - 9, y: -11, width: label.length * 6.8 + 18, height: 22, rx: 11 }),
      h("text", { y: 4 }, label)));
}

/** @param {Place} place */
const drawPlace = ({ title, note, tone, x, y }) =>
  h("g", { class: tone, transform: `translate(${x} ${y})` },
    h("title", null, title),
    h("rect", { ...box, rx: 10 }),
    h("circle", { cx: 18, cy: 21, r: 4 }),
    h("text.title", { x: 30, y: 26 }, abridged(title, 17)),
    h("text", { x: 30, y: 43 }, abridged(note, 22)));

/** @param {import("../lib/types.js").Routing} routing */
export function networkMap(routing) {
  const { places, edges } = survey(routing);
  const size = arrange(places);
  const description = edges.map(({ from, to, route }) => `${from.title} forwards to ${to.title}${route ? ` (${routeState(route)[0]})` : ""}`).join("; ");
  return h("section.card.map.scroller", { tabindex: 0, "aria-label": "Map of the network" },
    h("svg", { ...size, role: "img", "aria-label": description }, edges.map(drawEdge), places.map(drawPlace)));
}
