// Tables of queues and of topics.

import { h } from "../lib/dom.js";
import { bytes, duration, rate } from "../lib/format.js";
import { href } from "../lib/router.js";
import { badge, figure, muted, named, queueLink, topicLink } from "../ui/parts.js";
import { table } from "../ui/table.js";
import { stateBar } from "./depth.js";

/** @typedef {import("../lib/types.js").Queue} Queue */

/** What an operator should notice about a queue. @param {Queue} queue */
export const queueBadges = (queue) => [
  queue.paused && badge("paused", "warning"),
  queue.held > 0 && badge("held", "bad"),
  queue.blocked_sends > 0 && badge("full", "bad"),
  queue.dead_letters && badge("dead letters", queue.depth > 0 ? "bad" : "neutral"),
  queue.kind === "pull-group" && badge("pull group"),
  ["queue", "subscription", "pull-group"].includes(queue.kind)
    ? queue.ready > 0 && queue.consumers === 0 && !queue.dead_letters && badge("no consumer", "warning")
    : badge("outbound", "info"),
  !queue.durable && badge("temporary"),
];

/** A route's backlog reads better as its destination and its target. @param {Queue} queue */
function label({ name, kind }) {
  const [, target, destination] = /^\$route:(.*?)::((?:queue|topic):\/\/.*)$/s.exec(name) ?? [];
  return kind === "outbox" && target ? h("a", { href: href(["queues", name]) }, named(destination), muted(` via ${target}`)) : queueLink(name);
}

/** @param {Queue[]} queues */
export const queueTable = (queues) =>
  table("Queues and subscriptions", queues, (queue) => queue.name, [
    { title: "Name", sort: "name", cell: (queue) => h("div.labelled", null, label(queue), queueBadges(queue)) },
    { title: "Depth", sort: "depth", class: "number", cell: (queue) => figure(queue.depth) },
    { title: "By state", class: "minor", cell: stateBar },
    { title: "In", class: "number minor", cell: (queue) => figure(queue.in_rate, rate) },
    { title: "Out", class: "number minor", cell: (queue) => figure(queue.out_rate, rate) },
    { title: "Consumers", class: "number", cell: (queue) => figure(queue.consumers) },
    { title: "Oldest", class: "number minor", cell: (queue) => (queue.depth > 0 ? duration(queue.oldest_seconds) : muted("–")) },
    { title: "Size", class: "number minor", cell: (queue) => figure(queue.bytes, bytes) },
  ]);

/** @param {import("../lib/types.js").Topic[]} topics */
export const topicTable = (topics) =>
  table("Topics", topics, (topic) => topic.name, [
    { title: "Name", cell: (topic) => h("div.labelled", null, topicLink(topic.name), !topic.durable && badge("temporary")) },
    { title: "In", class: "number", cell: (topic) => figure(topic.in_rate, rate) },
    { title: "Published", class: "number", cell: (topic) => figure(topic.published) },
    topics.some((topic) => topic.retention) && { title: "Retained", class: "number", cell: ({ retention }) => (retention ? figure(retention.messages) : muted("–")) },
    { title: "Unrouted", class: "number minor", cell: (topic) => figure(topic.unrouted) },
    { title: "Refused", class: "number minor", cell: (topic) => figure(topic.refused) },
  ]);
