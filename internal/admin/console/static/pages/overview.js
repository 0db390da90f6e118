// The broker's state, its charts, and its destinations.

import { create, subscribe } from "../commands/destinations.js";
import { get, pageSize } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { age, bytes, count, duration, plural, sentence } from "../lib/format.js";
import { amended, href } from "../lib/router.js";
import { charts } from "../ui/chart.js";
import { pager } from "../ui/pager.js";
import { badge, button, chooser, empty, meter, pageHeader, searchBox, tile } from "../ui/parts.js";
import { banner } from "../ui/problem.js";
import { stateBar } from "../views/depth.js";
import { queueTable, topicTable } from "../views/destinations.js";
import { memoryCard } from "../views/memory.js";
import { holdersCard } from "../views/retention.js";
import { trafficCard } from "../views/traffic.js";

/** @typedef {import("../lib/types.js").Status} Status */

// A transaction manager that works decides within moments.
const overdueSeconds = 60;

const kinds = [["", "Queues and subscriptions"], ["queue", "Queues"], ["subscription", "Subscriptions"], ["pull-group", "Pull groups"], ["topic", "Topics"]];

/** @type {import("../lib/types.js").Screen} */
export async function overview({ query: { kind = "", search, sort, after } }, user) {
  const [page, status, history] = await Promise.all([
    kind === "topic" ? get(["topics"], { search, after, limit: pageSize }) : get(["queues"], { kind, search, sort, after, limit: pageSize }),
    user.manages_broker && get(["status"]),
    user.manages_broker && get(["history"]),
  ]);
  const noun = kind.replace("-", " ") || "queue";
  const pulls = kind === "pull-group";
  return () => [
    pageHeader(h("span.labelled", null, "Overview ", status && (status.refusing ? badge("refusing sends", "bad") : badge("accepting sends", "good"))),
      status ? summary(status) : "The destinations that you may see. The broker's own figures need the manage permission on #.",
      !pulls && button(`New ${noun}`, () => (kind === "subscription" ? subscribe() : create(kind === "topic" ? kind : "queue")), { icon: "plus", class: "primary" })),
    status?.refusing && banner("The broker refuses sends", `${sentence(status.refusing)} Consumers are still served.${status.disk_full ? " Let them catch up, purge a queue, or make room on the disk." : ""}`),
    status && status.oldest_prepared_seconds >= overdueSeconds && inDoubt(status),
    status && tiles(status),
    history && charts(history),
    status && trafficCard(status),
    h("section.card", { key: "destinations", "aria-label": "Destinations" },
      h("div.toolbar", null,
        chooser("segments", "Kind", kinds.map(([value, title]) => ({ title, link: amended({ kind: value, after: "" }), current: kind === value }))),
        searchBox("Search by name", search)),
      page.items.length === 0 ? nothing(noun, Boolean(search || after), pulls) : (kind === "topic" ? topicTable : queueTable)(page.items),
      pager(page, noun)),
    status && holdersCard(status.retained),
    status && memoryCard(status.memory),
  ];
}

/** @param {Status} status */
const summary = (status) =>
  [
    plural(status.queues, "queue"), plural(status.subscriptions, "subscription"), status.pull_groups > 0 && plural(status.pull_groups, "pull group"),
    plural(status.topics, "topic"), status.retained.messages > 0 && plural(status.retained.messages, "retained message"), `up for ${age(status.started)}`,
  ].filter(Boolean).join(" · ");

/** @param {Status} status */
const inDoubt = (status) =>
  banner(`In doubt: ${plural(status.prepared_transactions, "prepared transaction")}`, [
    `The oldest has withheld its messages for ${duration(status.oldest_prepared_seconds)}. `, h("a", { href: href(["transactions"]) }, "See the transactions."),
  ], "warning");

/** @param {Status} status */
const tiles = (status) =>
  h("div.tiles", null,
    tile("Messages", count(status.depth), status.depth > 0 ? `Oldest: ${duration(status.oldest_seconds)}` : "Nothing waits", stateBar(status)),
    tile("Consumers", count(status.consumers), `On ${plural(status.connections, "connection")}`),
    tile("Disk", [bytes(status.disk_bytes), " ", status.disk_full && badge("full", "bad")], `Messages take ${bytes(status.live_bytes)}`),
    tile("Index memory", bytes(status.index_bytes), `Limit: ${bytes(status.index_limit)}`, meter("Index memory in use", status.index_bytes, status.index_limit)));

/**
 * @param {string} noun
 * @param {boolean} narrowed
 * @param {boolean} pulls
 */
const nothing = (noun, narrowed, pulls) =>
  narrowed
    ? empty("Nothing matches", "Try another part of the name, or another kind.")
    : empty(`No ${noun}s yet`, pulls ? "One appears when a RocketMQ consumer starts." : `One appears when a client first uses it, or choose New ${noun}.`);
