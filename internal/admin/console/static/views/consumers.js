import { get, pageSize } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { href } from "../lib/router.js";
import { pager } from "../ui/pager.js";
import { badge, empty, figure, muted, named, searchBox, since } from "../ui/parts.js";
import { table } from "../ui/table.js";

/** @param {import("../lib/types.js").Consumer} consumer */
function traitsOf({ browser, exclusive, standby, priority }) {
  const traits = { browser, exclusive, standby, [`priority ${priority}`]: priority !== 0 };
  return Object.entries(traits).filter(([, holds]) => holds).map(([trait]) => trait);
}

/**
 * @param {import("../lib/types.js").Queue} queue
 * @param {Record<string, string>} query its message is the one that a selector's link tries
 * @param {import("../lib/types.js").User} user
 */
export async function consumerList(queue, { search, after, message }, user) {
  /** @type {import("../lib/types.js").Page<import("../lib/types.js").Consumer>} */
  const page = await get(["queues", queue.name, "consumers"], { search, after, limit: pageSize });
  const client = (/** @type {string} */ id) => (user.manages_broker ? h("a", { href: href(["connections"], { search: id }) }, named(id)) : named(id));
  const selector = (/** @type {string} */ filter) =>
    h("a", { href: href(["filter"], { filter, queue: message && queue.name, message }), title: "Try it in the filter tester" }, h("code", null, filter));
  return [
    h("div.toolbar", null, searchBox("Search client ids", search)),
    page.items.length === 0
      ? empty("No consumers", search ? "None has that client id. Clear the search to see them all." : "Messages wait until an application or towline receive attaches to this queue.")
      : table("Consumers", page.items, (consumer) => consumer.id, [
        { title: "Client", cell: (consumer) => h("div.labelled", null, client(consumer.client_id), muted(`#${consumer.id}`), ...traitsOf(consumer).map((trait) => badge(trait))) },
        { title: "Selector", cell: (consumer) => (consumer.selector ? selector(consumer.selector) : muted("–")) },
        { title: "Credit", class: "number", cell: (consumer) => figure(consumer.credit) },
        { title: "Unsettled", class: "number", cell: (consumer) => figure(consumer.unsettled) },
        { title: "Delivered", class: "number minor", cell: (consumer) => figure(consumer.delivered) },
        { title: "Groups", class: "number minor", cell: (consumer) => figure(consumer.groups) },
        { title: "Last progress", class: "number minor", cell: (consumer) => since(consumer.progressed) },
      ]),
    pager(page, "consumer"),
  ];
}
