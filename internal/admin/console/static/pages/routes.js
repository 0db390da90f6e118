// Where this broker forwards messages, and what waits on the way.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { age, bytes, count, plural, sentence } from "../lib/format.js";
import { href } from "../lib/router.js";
import { badge, empty, muted, named, pageHeader, since } from "../ui/parts.js";
import { banner } from "../ui/problem.js";
import { table } from "../ui/table.js";
import { queueTable } from "../views/destinations.js";
import { networkMap, routeState } from "../views/network.js";

/** @typedef {import("../lib/types.js").Route} Route */

/** @type {import("../lib/types.js").Screen} */
export async function routes() {
  /** @type {[import("../lib/types.js").Routing, import("../lib/types.js").Page<import("../lib/types.js").Queue>]} */
  const [routing, relays] = await Promise.all([get(["routes"]), get(["queues"], { kind: "relay", sort: "depth", limit: 100 })]);
  return () => [
    pageHeader("Routes", "The brokers that this one forwards to, and those beyond them as last heard."),
    routing.routes.length === 0
      ? h("div.card", null, empty("This broker forwards to no other", ["List the brokers to forward to as ", h("code", null, "targets"), " under ", h("code", null, "[routing]"), " in its configuration file."]))
      : [networkMap(routing), routing.routes.map(routeCard)],
    relays.items.length > 0 && h("section.card", { key: "relays" }, h("header", null, h("h2", null, "Waiting for a route")), queueTable(relays.items)),
  ];
}

/** @param {Route} route */
function routeCard(route) {
  const [state, tone] = routeState(route);
  const figures = [
    route.since && `${route.connected ? "connected" : "down"} for ${age(route.since)}`,
    `${plural(route.messages, "message")} waiting`,
    `${bytes(route.bytes)} of ${bytes(route.max_backlog)}`,
    ...Object.entries(route.removed).map(([reason, total]) => total > 0 && `${count(total)} ${reason}`),
    route.skipped > 0 && `${count(route.skipped)} left to another path`,
  ];
  return h("section.card", { key: `route ${route.target}` },
    h("header", null,
      h("h2.labelled", null, named(route.broker ?? route.target), route.broker && muted(route.target), badge(state, tone)),
      h("p.note", null, figures.filter(Boolean).join(" · "))),
    trouble(route),
    route.backlogs.length > 0 && table(`Backlogs for ${route.target}`, route.backlogs, (backlog) => backlog.queue, [
      { title: "Destination", cell: (backlog) => h("a", { href: href(["queues", backlog.queue]) }, named(backlog.address)) },
      { title: "Cause", cell: (backlog) => (backlog.cause ? named(sentence(backlog.cause)) : muted(route.connected ? "Being forwarded" : "The route is down")) },
      { title: "Stalled for", class: "number minor", cell: (backlog) => since(backlog.cause && backlog.since) },
      { title: "Messages", class: "number", cell: (backlog) => count(backlog.messages) },
      { title: "Size", class: "number minor", cell: (backlog) => bytes(backlog.bytes) },
    ]));
}

/** @param {Route} route */
function trouble({ configured, connected, cause = "connecting" }) {
  if (!configured) {
    return banner("This target is no longer configured", "Add it again, or open a backlog and retry its messages so that they take the present routes.");
  }
  return !connected && banner("The route is down", `${sentence(cause)} Bring the target or the network back; the route reconnects unaided.`);
}
