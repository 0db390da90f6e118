// One queue, subscription, pull group or backlog for another broker.

import { changeFilter, deleteQueue, setPaused } from "../commands/destinations.js";
import { deleteMessages } from "../commands/messages.js";
import { rewind } from "../commands/retention.js";
import { send } from "../commands/send.js";
import { attempt, get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, count, duration, plural, words } from "../lib/format.js";
import { href } from "../lib/router.js";
import { charts } from "../ui/chart.js";
import { button, chooser, facts, muted, named, pageHeader, topicLink } from "../ui/parts.js";
import { banner, problem } from "../ui/problem.js";
import { consumerList } from "../views/consumers.js";
import { depthCard } from "../views/depth.js";
import { queueBadges } from "../views/destinations.js";
import { groupList } from "../views/groups.js";
import { messageList } from "../views/messages.js";
import { cursorTable } from "../views/retention.js";
import { whyPanel } from "../views/why.js";

/** @typedef {import("../lib/types.js").Queue} Queue */
/** @typedef {import("../lib/dom.js").View} View */

/**
 * @type {{
 *   name: string, size?: (queue: Queue) => number,
 *   load: (queue: Queue, query: Record<string, string>, user: import("../lib/types.js").User) => Promise<View>,
 * }[]}
 */
const queueTabs = [
  { name: "messages", size: (queue) => queue.depth, load: messageList },
  { name: "consumers", size: (queue) => queue.consumers, load: consumerList },
  { name: "groups", size: (queue) => queue.groups + queue.ordering_groups, load: groupList },
  { name: "counters", load: async (queue) => counters(queue) },
];

/** @type {typeof queueTabs} */
const pullGroupTabs = [
  queueTabs[0],
  { name: "partitions", size: (group) => group.cursors?.length ?? 0, load: async (group) => cursorTable(group) },
  { name: "counters", load: async (group) => passed(group) },
];

/** @type {import("../lib/types.js").Screen} */
export async function queue({ path: [, name], query }, user) {
  /** @type {Queue} */
  const found = await get(["queues", name]);
  const tabs = found.kind === "pull-group" ? pullGroupTabs : queueTabs;
  const tab = tabs.find((each) => each.name === query.tab) ?? tabs[0];
  const [why, history, content] = await Promise.all([get(["queues", name, "why"]), get(["queues", name, "history"]), attempt(tab.load(found, query, user))]);
  return () => [
    pageHeader(h("span.labelled", null, named(name), queueBadges(found)), subtitle(found), commands(found)),
    found.blocked_sends > 0 && banner(`The queue is full, with ${plural(found.blocked_sends, "send")} waiting for room`, "Consume or purge messages, or raise the limit in its policy.", "warning"),
    whyPanel(found, why, user),
    found.kind === "subscription" && filterCard(found),
    depthCard(found, [["Oldest", found.depth > 0 ? duration(found.oldest_seconds) : muted("–")], ["Size", bytes(found.bytes)]]),
    charts(history),
    h("section.card", { key: "tabs" },
      chooser("tabs", "Parts of the queue", tabs.map((each) => ({
        title: [words(each.name), " ", each.size && muted(count(each.size(found)))],
        link: href(["queues", name], { tab: each !== tabs[0] && each.name }),
        current: each === tab,
      }))),
      h("div", { key: tab.name }, content instanceof Error ? h("div.padded", null, problem(content)) : content)),
  ];
}

/** @param {Queue} queue */
function subtitle({ kind, topic = "", consumers }) {
  const audience = ` · ${plural(consumers, "consumer")}`;
  if (kind === "subscription") {
    return ["Subscription to ", /[*#]/.test(topic) ? named(topic) : topicLink(topic), audience];
  }
  if (kind === "pull-group") {
    return ["Pull group of ", topicLink(topic), audience, " · its messages are its lag"];
  }
  return kind === "queue" ? ["Queue", audience] : "Messages on their way to another broker";
}

/** @param {Queue} queue */
function commands(queue) {
  const { name, kind, paused } = queue;
  return [
    kind === "queue" && button("Send", () => send("queues", name), { icon: "send" }),
    button(paused ? "Resume" : "Pause", () => setPaused(queue, !paused), { icon: paused ? "play" : "pause" }),
    queue.topic && button("Rewind", () => rewind(name), { icon: "retry" }),
    button("Purge", () => deleteMessages(name, {}), { class: "danger" }),
    button("Delete", () => deleteQueue(name), { icon: "trash", class: "danger" }),
  ];
}

/** @param {Queue} subscription */
function filterCard(subscription) {
  const { filter } = subscription;
  return h("section.card.toolbar", { key: "filter", "aria-label": "Filter" },
    h("p", null, muted("Filter "), filter ? h("code", null, filter) : "none: it takes every message"),
    h("div.buttons", null,
      filter && h("a.button", { href: href(["filter"], { filter }) }, "Test it"),
      button("Change the filter", () => changeFilter(subscription), { icon: "filter" })));
}

/** @param {Queue} group */
const passed = (group) =>
  h("div.padded", null,
    h("h3", null, "Passed"),
    facts(["acknowledged", "expired", "rejected", "damaged", "dropped", "purged"].map((reason) => [words(reason), count(group.removed[reason])])),
    h("p.note", null, "Counted since the broker started. Acknowledged is all that a commit has passed."));

/** @param {Queue} queue */
const counters = (queue) =>
  h("div.padded", null,
    h("div.pair", null,
      h("section", null, h("h3", null, "Arrivals"), facts([
        ["Recovered at the start", count(queue.recovered)], ["Enqueued", count(queue.enqueued)], ["Refused", count(queue.refused)],
        ["Duplicates dropped", count(queue.duplicates)], ["Filter failures", count(queue.filter_failures)],
      ])),
      h("section", null, h("h3", null, "Departures"), facts(Object.entries(queue.removed).map(([reason, total]) => [words(reason), count(total)])))),
    h("p.note", null, `Counted since the broker started. Groups that wait only for a consumer now: ${count(queue.runnable_groups)}.`));
