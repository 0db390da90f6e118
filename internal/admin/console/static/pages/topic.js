// One topic, its groups, and what it retains.

import { deleteTopic, subscribe } from "../commands/destinations.js";
import { send } from "../commands/send.js";
import { get, pageSize } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, rate, words } from "../lib/format.js";
import { href } from "../lib/router.js";
import { pager } from "../ui/pager.js";
import { button, chooser, empty, named, pageHeader, searchBox, tile } from "../ui/parts.js";
import { queueTable } from "../views/destinations.js";
import { partitionTable, retainedList, retentionTiles } from "../views/retention.js";

const tabs = ["subscriptions", "messages", "partitions"];

/** @type {import("../lib/types.js").Screen} */
export async function topic({ path: [, name], query }) {
  /** @type {import("../lib/types.js").Topic} */
  const found = await get(["topics", name]);
  const { retention } = found;
  const tab = tabs.includes(query.tab) ? query.tab : tabs[0];
  const content = await loadTab(name, tab, query, retention);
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
    retention && retentionTiles(retention),
    h("section.card", { key: "tabs" },
      retention && chooser("tabs", "Parts of the topic", tabs.map((each) =>
        ({ title: words(each), link: href(["topics", name], { tab: each !== tabs[0] && each }), current: each === tab }))),
      h("div", { key: tab }, content)),
  ];
}

/**
 * @param {string} name
 * @param {string} tab
 * @param {Record<string, string>} query
 * @param {import("../lib/types.js").Retention | undefined} retention
 */
async function loadTab(name, tab, query, retention) {
  if (retention && tab !== tabs[0]) {
    return tab === "messages" ? retainedList(name, query) : partitionTable(retention);
  }
  const { search, sort, after } = query;
  const page = await get(["queues"], { topic: name, search, sort, after, limit: pageSize });
  const advice = `A message is ${retention ? "delivered only to" : "kept only for"} subscriptions, so choose New subscription. Those with a wildcard are listed in the overview.`;
  return [
    h("div.toolbar", null, h("h2", null, retention ? "Subscriptions and pull groups" : "Subscriptions"), searchBox("Search by name", search)),
    page.items.length > 0 ? queueTable(page.items) : empty("No subscriptions", search ? "None has that name." : advice),
    pager(page, "subscription"),
  ];
}
