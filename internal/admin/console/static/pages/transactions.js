// The prepared transactions, and the two ways for an operator to end one.

import { command, get, pageSize } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { ask } from "../ui/dialog.js";
import { pager } from "../ui/pager.js";
import { button, empty, figure, muted, named, pageHeader, queueLink, searchBox, since } from "../ui/parts.js";
import { table } from "../ui/table.js";

/** @typedef {import("../lib/types.js").Transaction} Transaction */

const queuesShown = 3;

/** @type {import("../lib/types.js").Screen} */
export async function transactions({ query: { search, after } }) {
  /** @type {import("../lib/types.js").Page<Transaction>} */
  const page = await get(["transactions"], { search, after, limit: pageSize });
  return () => [
    pageHeader("Transactions", "XA transactions and RocketMQ's half messages, which wait for their manager's or producer's decision. Decide one here only if that cannot come."),
    h("section.card", null,
      h("div.toolbar", null, searchBox("Search ids, users and queues", search)),
      page.items.length === 0
        ? empty("Nothing is in doubt", search ? "None matches. Clear the search to see them all." : "A transaction is here from its prepare until its commit or rollback.")
        : table("Transactions", page.items, (each) => each.id, [
          { title: "Id", class: "code", cell: (each) => named(each.id) },
          { title: "User", class: "minor", cell: (each) => named(each.user) },
          { title: "Queues", cell: queuesOf },
          { title: "Sends", class: "number", cell: (each) => figure(each.sends) },
          { title: "Consumed", class: "number", cell: (each) => figure(each.consumed) },
          { title: "In doubt for", class: "number", cell: (each) => since(each.prepared) },
          { title: "Actions", class: "actions", cell: (each) => h("div.buttons", null,
            button("Commit", () => commit(each), { about: each.id }),
            button("Roll back", () => rollBack(each), { class: "danger", about: each.id })) },
        ]),
      pager(page, "transaction")),
  ];
}

/** @param {Transaction} transaction */
const queuesOf = ({ queues, queue_count, half }) => half ? [named(half.topic), muted(` (a half message, ${plural(half.checks, "check")})`)] : [
  queues.slice(0, queuesShown).map((each, index) => [index > 0 && ", ", queueLink(each.queue)]),
  queue_count > queuesShown && muted(` and ${count(queue_count - queuesShown)} more`),
];

/**
 * @param {Transaction} transaction
 * @param {string} effect
 */
const warning = ({ id }, effect) =>
  h("p", null,
    `This ${effect}, for the transaction `, h("b", null, named(id)),
    ". If its manager decides otherwise, the other resources of the transaction will disagree with the broker.");

/** @param {Transaction} each */
const commit = (each) =>
  ask({
    title: "Commit this transaction?",
    body: warning(each, `delivers ${plural(each.sends, "sent message")} and removes ${plural(each.consumed, "consumed message")}`),
    verb: "Commit it",
    destructive: true,
    act: () => command("POST", ["transactions", each.id, "commit"]).then(() => "The transaction is committed."),
  });

/** @param {Transaction} each */
const rollBack = (each) =>
  ask({
    title: "Roll back this transaction?",
    body: warning(each, `drops ${plural(each.sends, "sent message")} and returns ${plural(each.consumed, "consumed message")}`),
    verb: "Roll it back",
    destructive: true,
    act: () => command("POST", ["transactions", each.id, "rollback"]).then(() => "The transaction is rolled back."),
  });
