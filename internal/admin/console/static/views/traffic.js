// What has become of the broker's messages since it started.

import { h } from "../lib/dom.js";
import { count, words } from "../lib/format.js";
import { facts } from "../ui/parts.js";

/**
 * @param {string} title
 * @param {[string, number][]} counts those that are 0 are left out
 */
function column(title, counts) {
  const rows = counts.filter(([, total]) => total > 0);
  return h("section", { key: title },
    h("h3", null, title),
    rows.length > 0 ? facts(rows.map(([name, total]) => [name, count(total)])) : h("p.muted", null, "None"));
}

/** @param {import("../lib/types.js").Status} status */
export function trafficCard(status) {
  /** @type {[string, number][]} */
  const removed = Object.entries(status.removed).map(([reason, total]) => [words(reason), total]);
  return h("section.card.padded.traffic", { key: "traffic", "aria-label": "Messages since the start" },
    column("In since the start", [["Recovered", status.recovered], ["Enqueued", status.enqueued]]),
    column("Out", [...removed, ["With their queue", status.deleted_messages]]),
    column("Not kept", [
      ["No subscription", status.unrouted - status.without_topic],
      ["No topic", status.without_topic],
      ["Requester gone", status.dropped_replies],
      ["Repeated", status.duplicates + status.routed_repeats],
      ["Left to another path", status.skipped_copies],
    ]));
}
