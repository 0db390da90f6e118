// A queue's messages: browsed by filter, and moved, deleted or retried.

import { deleteMessages, moveMessages, retryMessages } from "../commands/messages.js";
import { attempt, get, pageSize } from "../lib/api.js";
import { h, submitted } from "../lib/dom.js";
import { bytes } from "../lib/format.js";
import { amend } from "../lib/router.js";
import { pager } from "../ui/pager.js";
import { badge, button, empty, figure, muted, named, queueLink, since, verbatim } from "../ui/parts.js";
import { problem } from "../ui/problem.js";
import { table } from "../ui/table.js";
import { loadMessage } from "./message.js";

/** @typedef {import("../lib/types.js").Message} Message */
/** @typedef {import("../lib/types.js").Queue} Queue */
/** @typedef {import("../lib/dom.js").View} View */

/** What the consumer said when it rejected a dead letter. @param {Message} message */
const errorOf = ({ origin }) => [origin?.condition, origin?.description].filter(Boolean).join(": ");

/** @type {(message: Message, openID: string | undefined) => View} */
export const opener = ({ id }, openID) =>
  h("button.disclose", { type: "button", "aria-label": `Message ${id}`, "aria-expanded": String(id === openID), onclick: () => amend({ message: id === openID ? "" : id }) }, id);

/** @param {Queue} queue */
const canRetry = (queue) => queue.dead_letters || queue.kind === "outbox";

/**
 * @param {Queue} queue
 * @param {Record<string, string>} query
 * @param {import("../lib/types.js").User} user
 * @returns {Promise<View>}
 */
export async function messageList(queue, { filter = "", after, message: id }, user) {
  const [page, opened] = await Promise.all([
    attempt(get(["queues", queue.name, "messages"], { filter, after, limit: pageSize })),
    id ? loadMessage(queue, id, user) : undefined,
  ]);
  if (page instanceof Error) {
    return [toolbar(queue, filter, false), problem(page)];
  }
  /** @type {Message[]} */
  const listed = page.items;
  const open = opened?.message;
  // A linked message that is not on this page goes above it.
  const messages = open && !listed.some((each) => each.id === open.id) ? [open, ...listed] : listed;
  return [
    toolbar(queue, filter, listed.length > 0 || Boolean(page.next || after)),
    opened && !open && h("div.absent", null, opened.view),
    messages.length > 0 ? messageTable(queue, messages, open?.id, opened?.view) : nothing(queue, filter, page.next, after),
    pager(page, "message"),
  ];
}

/**
 * @param {Queue} queue
 * @param {string} filter
 * @param {string | undefined} next
 * @param {string | undefined} after
 */
function nothing(queue, filter, next, after) {
  if (next) {
    return empty("No match so far", "The broker searches a deep queue a stretch at a time. Choose Next to go on.");
  }
  if (after) {
    return empty("No more messages", "Choose First to start again.");
  }
  if (filter) {
    return empty("No message matches", "Clear the filter, open a message, and try the filter on it to see which term fails.");
  }
  return queue.dead_letters
    ? empty("No dead letters", "Messages that fail too often or are rejected will appear here.")
    : empty("No messages", "Nothing waits here. What is sent will appear until a consumer acknowledges it.");
}

/**
 * @param {Queue} queue
 * @param {string} filter the one in force, which the buttons use whatever has been typed since
 * @param {boolean} any
 */
function toolbar(queue, filter, any) {
  const selection = filter ? { filter } : {};
  const scope = filter ? "matching" : "all";
  const example = queue.dead_letters ? "TOWLINE_DEAD_REASON = 'rejected'" : "region = 'EU' AND JMSPriority > 4";
  return h("div.toolbar", null,
    h("form", { role: "search", onsubmit: submitted((fields) => amend({ filter: fields.filter.trim(), after: "", message: "" })) },
      h("input.code", { ...verbatim, type: "search", name: "filter", value: filter, "aria-label": "Filter", "aria-keyshortcuts": "/", placeholder: example }),
      h("button", { type: "submit" }, "Filter")),
    any && queue.kind !== "pull-group" && h("div.buttons", { key: filter },
      canRetry(queue) && button(`Retry ${scope}`, () => retryMessages(queue.name, selection), { icon: "retry", class: "primary" }),
      button(`Move ${scope}`, () => moveMessages(queue.name, selection), { icon: "move" }),
      button(`Delete ${scope}`, () => deleteMessages(queue.name, selection), { icon: "trash", class: "danger" })));
}

/**
 * @param {Queue} queue
 * @param {Message[]} messages
 * @param {string | undefined} openID
 * @param {View} detail
 */
function messageTable(queue, messages, openID, detail) {
  const dead = queue.dead_letters;
  const groupOf = (/** @type {Message} */ message) => message.ordering_group ?? message.group ?? "";
  const pulls = queue.kind === "pull-group";
  return table("Messages", messages, (message) => message.id, [
    { title: "Id", cell: (message) => opener(message, openID) },
    !dead && { title: "State", cell: ({ state }) => badge(state.replace("-", " "), state) },
    dead && { title: "Origin", cell: ({ origin }) => (origin ? queueLink(origin.queue) : muted("sent here")) },
    dead && { title: "Reason", cell: ({ origin }) => origin && badge(origin.reason, origin.reason === "expired" ? "warning" : "bad") },
    dead && messages.some(errorOf) && { title: "Error", class: "remark minor", cell: (message) => errorOf(message) },
    !dead && messages.some(groupOf) && { title: "Group", class: "minor", cell: (message) => named(groupOf(message)) },
    { title: "Body", class: "preview minor", cell: ({ body, damage }) => h("code", null, damage ?? body.preview.slice(0, 200)) },
    pulls && { title: "Partition", class: "number minor", cell: ({ place }) => place?.partition },
    pulls && { title: "Offset", class: "number minor", cell: ({ place }) => place?.offset },
    !dead && !pulls && { title: "Failures", class: "number minor", cell: ({ failures }) => figure(failures) },
    { title: "Size", class: "number minor", cell: ({ size }) => bytes(size) },
    { title: "Age", class: "number minor", cell: ({ origin, arrived }) => since(origin?.time ?? arrived) },
    !pulls && { title: "Actions", class: "actions", cell: (message) => message.state !== "in-flight" && rowButtons(queue, message) },
  ], (message) => message.id === openID && detail);
}

/**
 * @param {Queue} queue
 * @param {Message} message
 */
function rowButtons(queue, { id, origin }) {
  const [selection, about] = [{ ids: [id] }, `message ${id}`];
  return h("div.buttons", null,
    (origin || queue.kind === "outbox") && button("Retry", () => retryMessages(queue.name, selection), { about }),
    button("Move", () => moveMessages(queue.name, selection), { about }),
    button("Delete", () => deleteMessages(queue.name, selection), { about, class: "danger" }));
}
