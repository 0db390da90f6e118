import { command, get, pageSize } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { ask } from "../ui/dialog.js";
import { pager } from "../ui/pager.js";
import { button, empty, muted, named, pageHeader, searchBox, since } from "../ui/parts.js";
import { table } from "../ui/table.js";

/** @typedef {import("../lib/types.js").Connection} Connection */

/** @type {import("../lib/types.js").Screen} */
export async function connections({ query: { search, after } }) {
  /** @type {import("../lib/types.js").Page<Connection>} */
  const page = await get(["connections"], { search, after, limit: pageSize });
  return () => [
    pageHeader("Connections", "The clients and brokers that are connected to this one."),
    h("section.card", null,
      h("div.toolbar", null, searchBox("Search client ids, users and addresses", search)),
      page.items.length === 0
        ? empty("No connections", search ? "None matches. Clear the search to see them all." : "Point an AMQP 1.0 client at the broker's AMQP port, and it will appear here.")
        : table("Connections", page.items, (each) => each.id, [
          { title: "Client id", cell: (each) => named(each.client_id) },
          { title: "User", cell: (each) => (each.user ? named(each.user) : muted("anonymous")) },
          { title: "Address", class: "code minor", cell: (each) => each.address },
          { title: "Open for", class: "number minor", cell: (each) => since(each.opened) },
          { title: "Actions", class: "actions", cell: (each) => button("Close", () => disconnect(each), { class: "danger", about: each.client_id }) },
        ]),
      pager(page, "connection")),
  ];
}

/** @param {Connection} connection */
const disconnect = ({ id, client_id, address }) =>
  ask({
    title: "Close this connection?",
    body: h("p", null,
      "This disconnects ", h("b", null, named(client_id)), ` at ${address}. Its unsettled messages return to their queues, `,
      "its open transactions roll back, and its temporary queues are deleted. The client may reconnect."),
    verb: "Close the connection",
    destructive: true,
    act: () => command("DELETE", ["connections", id]).then(() => "The connection is closed."),
  });
