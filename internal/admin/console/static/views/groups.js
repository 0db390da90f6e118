import { heldGroupButtons } from "../commands/groups.js";
import { get, pageSize } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { amended, href } from "../lib/router.js";
import { pager } from "../ui/pager.js";
import { badge, chooser, empty, figure, muted, named, searchBox } from "../ui/parts.js";
import { table } from "../ui/table.js";

/**
 * @param {import("../lib/types.js").Queue} queue
 * @param {Record<string, string>} query
 */
export async function groupList(queue, { kind = queue.ordering_groups > 0 ? "ordering" : "message", search, after }) {
  /** @type {import("../lib/types.js").Page<import("../lib/types.js").Group>} */
  const page = await get(["queues", queue.name, "groups"], { kind, search, after, limit: pageSize });
  const choice = (/** @type {string} */ value, /** @type {string} */ title) => ({ title, link: amended({ kind: value, after: "" }), current: kind === value });
  const property = kind === "ordering" ? "the property JBM_ORDERING_GROUP_ID" : "JMSXGroupID";
  return [
    h("div.toolbar", null,
      chooser("segments", "Kind of group", [choice("message", `Message groups ${count(queue.groups)}`), choice("ordering", `Ordering groups ${count(queue.ordering_groups)}`)]),
      searchBox("Start of a group's name", search)),
    page.items.length === 0
      ? empty(`No ${kind} groups`, search ? "No name starts like that. Letter case counts." : `A group is listed while it has messages. Senders choose one with ${property}.`)
      : table("Groups", page.items, (group) => group.name, [
        { title: "Group", cell: (group) => h("div.labelled", null, named(group.name), group.held && badge("held", "bad")) },
        { title: "Waiting", class: "number", cell: (group) => figure(group.waiting) },
        { title: "In flight", class: "number minor", cell: (group) => figure(group.in_flight) },
        { title: "Head", class: "minor", cell: ({ head }) => (head ? h("a", { href: href(["queues", queue.name], { message: head }) }, `message ${head}`) : muted("–")) },
        { title: "Owner", class: "minor", cell: ({ owner }) => (owner ? [named(owner.client_id), " ", muted(`#${owner.id}`)] : muted("–")) },
        { title: "Actions", class: "actions", cell: (group) => group.held && h("div.buttons", { key: group.head }, heldGroupButtons(queue.name, group.name, group.head ?? "")) },
      ]),
    pager(page, "group"),
  ];
}
