// What a topic retains, and where pull groups are in it.

import { purgeRetained } from "../commands/retention.js";
import { attempt, get, pageSize } from "../lib/api.js";
import { h, submitted } from "../lib/dom.js";
import { bytes, count, duration, moment, plural } from "../lib/format.js";
import { amend, amended } from "../lib/router.js";
import { forBroker } from "../lib/when.js";
import { pager } from "../ui/pager.js";
import { badge, button, chooser, empty, figure, muted, named, queueLink, since, tile, verbatim } from "../ui/parts.js";
import { problem } from "../ui/problem.js";
import { table } from "../ui/table.js";
import { loadRetained } from "./message.js";
import { opener } from "./messages.js";

/** @typedef {import("../lib/types.js").Message} Message */
/** @typedef {import("../lib/types.js").Retention} Retention */
/** @typedef {import("../lib/dom.js").View} View */

const causes = [["age", "too old"], ["bounds", "over a bound"], ["room", "for want of room"], ["purged", "purged"]];

/** @param {Retention} kept */
export function retentionTiles(kept) {
  const dropped = causes.filter(([cause]) => kept.dropped[cause] > 0).map(([cause, label]) => `${count(kept.dropped[cause])} ${label}`);
  const bounds = [kept.retain_messages > 0 && plural(kept.retain_messages, "message"), kept.retain_bytes > 0 && bytes(kept.retain_bytes)].filter(Boolean);
  return h("div.tiles", { key: "retention" },
    tile("Retained", count(kept.messages), [bytes(kept.bytes), kept.oldest && [" · oldest: ", since(kept.oldest)], kept.delayed > 0 && ` · ${count(kept.delayed)} delayed`]),
    tile("Unfinished", count(kept.unfinished), "Kept for pull groups"),
    tile("Retains for", duration(kept.retain_seconds), `${plural(kept.partition_count, "partition")}${bounds.length > 0 ? ` · at most ${bounds.join(" and ")}` : ""}`),
    tile("Dropped", count(Object.values(kept.dropped).reduce((sum, each) => sum + each, 0)), dropped.join(", ") || "Since the broker started"));
}

/** @param {Retention} kept */
export const partitionTable = ({ partitions }) =>
  partitions
    ? table("Partitions", partitions, (each) => each.partition, [
      { title: "Partition", cell: (each) => each.partition },
      { title: "First offset", class: "number", cell: (each) => figure(each.first) },
      { title: "Next offset", class: "number", cell: (each) => figure(each.next) },
      { title: "Messages", class: "number", cell: (each) => figure(each.next - each.first) },
      { title: "Size", class: "number minor", cell: (each) => figure(each.bytes, bytes) },
      { title: "Oldest", class: "number minor", cell: (each) => since(each.oldest) },
    ])
    : empty("No partitions yet", "The topic gets them with its first message.");

/** @param {import("../lib/types.js").Queue} group */
export const cursorTable = ({ cursors = [] }) =>
  table("Partitions", cursors, (each) => each.partition, [
    { title: "Partition", cell: (each) => h("div.labelled", null, each.partition, each.state !== "committed" && badge(each.state, each.state === "reset" ? "warning" : "neutral")) },
    { title: "Cursor", class: "number", cell: (each) => figure(each.offset) },
    { title: "End", class: "number", cell: (each) => figure(each.end) },
    { title: "Lag", class: "number", cell: (each) => figure(each.lag) },
    { title: "Size", class: "number minor", cell: (each) => figure(each.bytes, bytes) },
    { title: "Oldest", class: "number minor", cell: (each) => since(each.oldest) },
    { title: "Last pull", class: "number minor", cell: (each) => since(each.pulled) },
    { title: "Client", cell: (each) => (each.pulled ? h("div.labelled", null, named(each.client_id ?? ""), !each.active && badge("stopped", "warning")) : muted("–")) },
  ]);

/** @param {import("../lib/types.js").Retained} retained */
export const holdersCard = ({ holders }) =>
  holders.length > 0 && h("section.card", { key: "holders" },
    h("div.toolbar", null, h("h2", null, "Pull groups that hold the most"), muted("What they have not finished cannot give way to new messages.")),
    table("Pull groups that hold the most", holders, (each) => each.name, [
      { title: "Name", cell: (each) => h("div.labelled", null, queueLink(each.name), each.consumers === 0 && badge("no consumer", "warning")) },
      { title: "Holds", class: "number", cell: (each) => figure(each.messages) },
      { title: "Size", class: "number", cell: (each) => figure(each.bytes, bytes) },
      { title: "Oldest", class: "number minor", cell: (each) => duration(each.oldest_seconds) },
      { title: "Last pull", class: "number minor", cell: (each) => since(each.pulled) },
    ]));

/**
 * @param {string} topic
 * @param {Record<string, string>} query
 * @returns {Promise<View>}
 */
export async function retainedList(topic, query) {
  const { filter, state, after, message: id } = query;
  const times = { since: forBroker(query.since ?? ""), until: forBroker(query.until ?? "") };
  const [page, opened] = await Promise.all([
    attempt(get(["topics", topic, "messages"], { filter, state, ...times, after, limit: pageSize })),
    id ? loadRetained(topic, id) : undefined,
  ]);
  if (page instanceof Error) {
    return [toolbar(topic, query), problem(page)];
  }
  /** @type {Message[]} */
  const listed = page.items;
  const open = opened?.message;
  // A linked message that is not on this page goes above it.
  const messages = open && !listed.some((each) => each.id === open.id) ? [open, ...listed] : listed;
  return [
    toolbar(topic, query),
    opened && !open && h("div.absent", null, opened.view),
    messages.length > 0
      ? retainedTable(messages, open?.id, opened?.view)
      : empty(page.next ? "No match so far" : "No messages", page.next ? "The broker searches a stretch at a time. Choose Next to go on." : "The topic has none that fit."),
    pager(page, "message"),
  ];
}

/**
 * @param {string} topic
 * @param {Record<string, string>} query
 */
function toolbar(topic, { filter = "", since: from = "", until = "", state = "" }) {
  const fresh = { after: "", message: "" };
  return h("div.toolbar", null,
    chooser("segments", "State", [["", "Retained"], ["delayed", "Delayed"]].map(([value, title]) =>
      ({ title, link: amended({ ...fresh, state: value, since: "", until: "" }), current: state === value }))),
    h("form", { role: "search", onsubmit: submitted((fields) => amend({ ...fields, ...fresh, filter: fields.filter.trim() })) },
      !state && h("input.when", { ...verbatim, name: "since", value: from, "aria-label": "Since", placeholder: "Since: 2h" }),
      !state && h("input.when", { ...verbatim, name: "until", value: until, "aria-label": "Until", placeholder: "Until: 14:30" }),
      h("input.code", { ...verbatim, key: "filter", type: "search", name: "filter", value: filter, "aria-label": "Filter", "aria-keyshortcuts": "/", placeholder: "region = 'EU'" }),
      h("button", { type: "submit" }, "Filter")),
    h("div.buttons", null, button("Purge the topic", () => purgeRetained(topic), { icon: "trash", class: "danger" })));
}

/**
 * @param {Message[]} messages
 * @param {string | undefined} openID
 * @param {View} detail
 */
const retainedTable = (messages, openID, detail) =>
  table("Messages", messages, (message) => message.id, [
    { title: "Id", cell: (message) => opener(message, openID) },
    { title: "Time", cell: ({ due, arrived }) => (due ? `Due ${moment(due)}` : moment(arrived)) },
    { title: "Partition", class: "number minor", cell: ({ place }) => place?.partition ?? muted("–") },
    { title: "Offset", class: "number minor", cell: ({ place }) => (place ? count(place.offset) : muted("–")) },
    { title: "Body", class: "preview minor", cell: ({ body, damage }) => h("code", null, damage ?? body.preview.slice(0, 200)) },
    { title: "Size", class: "number minor", cell: ({ size }) => bytes(size) },
  ], (message) => message.id === openID && detail);
