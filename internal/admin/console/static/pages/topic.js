// One topic and its subscriptions.

import { deleteTopic, subscribe } from "../commands/destinations.js";
import { send } from "../commands/send.js";
import { get, pageSize } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, rate } from "../lib/format.js";
import { pager } from "../ui/pager.js";
import { button, empty, named, pageHeader, searchBox, tile } from "../ui/parts.js";
import { queueTable } from "../views/destinations.js";

/** @type {import("../lib/types.js").Screen} */
export async function topic({ path: [, name], query: { search, sort, after } }) {
  /** @type {[import("../lib/types.js").Topic, import("../lib/types.js").Page<import("../lib/types.js").Queue>]} */
  const [found, page] = await Promise.all([get(["topics", name]), get(["queues"], { kind: "subscription", topic: name, search, sort, after, limit: pageSize })]);
  return () => [
    pageHeader(named(name), "Topic", [
      button("Send", () => send("topics", name), { icon: "send" }),
      button("New subscription", () => subscribe(name), { icon: "plus" }),
      button("Delete", () => deleteTopic(name), { icon: "trash", class: "danger" }),
    ]),
    h("div.tiles", null,
      tile("Published", count(found.published), `Now ${rate(found.in_rate)}`),
      tile("Unrouted", count(found.unrouted), "No subscription took them"),
      tile("Refused", count(found.refused), `${count(found.blocked_sends)} wait for room now`),
      tile("Duplicates", count(found.duplicates), "Dropped as repeats")),
    h("section.card", null,
      h("div.toolbar", null, h("h2", null, "Subscriptions"), searchBox("Search by name", search)),
      page.items.length > 0
        ? queueTable(page.items)
        : empty("No subscriptions", search ? "None has that name." : "A message is kept only for subscriptions, so choose New subscription. Those with a wildcard are listed in the overview."),
      pager(page, "subscription")),
  ];
}
