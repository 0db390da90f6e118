// What holds the broker's memory, and who.

import { h } from "../lib/dom.js";
import { bytes } from "../lib/format.js";
import { href } from "../lib/router.js";
import { muted, named, queueLink, topicLink } from "../ui/parts.js";

/** @typedef {import("../lib/dom.js").View} View */

/**
 * @param {string} title
 * @param {{key: string, label: View, size: number}[]} rows
 */
const column = (title, rows) =>
  h("section", { key: title },
    h("h3", null, title),
    rows.length > 0
      ? h("dl.holders", null, rows.map(({ key, label, size }) => h("div", { key }, h("dt", null, label), h("dd", null, bytes(size)))))
      : h("p.muted", null, "None"));

/** @param {import("../lib/types.js").ClientMemory} client */
const clientLabel = ({ address, client_id, uses }) =>
  [h("a", { href: href(["connections"], { search: address }) }, named(client_id || address)), " ", muted(`mostly ${uses[0].description}`)];

/** @param {import("../lib/types.js").Memory} memory */
export const memoryCard = (memory) =>
  h("section.card.padded.memory", { key: "memory", "aria-label": "Memory" },
    column(`Memory: ${bytes(memory.bytes)} of ${bytes(memory.limit)}`,
      memory.uses.map((use) => ({ key: use.kind, label: use.description, size: use.bytes }))),
    column("Clients that hold the most",
      memory.clients.map((client) => ({ key: client.connection, label: clientLabel(client), size: client.bytes }))),
    column("Destinations that hold the most",
      memory.destinations.map(({ name, kind, bytes: size }) => ({ key: `${kind} ${name}`, label: (kind === "topic" ? topicLink : queueLink)(name), size }))));
