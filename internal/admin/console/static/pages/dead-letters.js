// The dead-letter queues, one at a time.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { currentRoute, href } from "../lib/router.js";
import { chooser, empty, muted, named, pageHeader } from "../ui/parts.js";
import { messageList } from "../views/messages.js";

/** @typedef {import("../lib/types.js").Queue} Queue */

const mostQueues = 50;

/** @type {import("../lib/types.js").Screen} */
export async function deadLetters({ path, query }, user) {
  /** @type {import("../lib/types.js").Page<Queue>} */
  const page = await get(["queues"], { dead_letters: true, sort: "depth", limit: mostQueues });
  const header = (/** @type {Queue | undefined} */ queue) =>
    pageHeader("Dead letters", "A retry returns each message to the one queue or subscription that it came from.",
      queue && h("a.button", { href: href(["queues", queue.name]) }, "Open the queue"));
  if (path.length === 1) {
    if (page.items.length === 0) {
      return () => [header(undefined), h("div.card", null, empty("No dead letters", "Messages that fail too often or are rejected will appear here."))];
    }
    // Naming the deepest in the address keeps the page on it when depths change.
    if (href(currentRoute().path) === href(path)) {
      location.replace(href([...path, page.items[0].name], query));
    }
    return () => header(undefined);
  }
  /** @type {Queue} */
  const chosen = page.items.find((queue) => queue.name === path[1]) ?? (await get(["queues", path[1]]));
  const queues = [...new Set([...page.items, chosen])].sort((a, b) => a.name.localeCompare(b.name));
  const messages = await messageList({ ...chosen, dead_letters: true }, query, user);
  return () => [
    header(chosen),
    h("section.card", null,
      chooser("tabs", "Dead-letter queues", queues.map((queue) => ({
        title: [named(queue.name), " ", muted(count(queue.depth))], link: href([path[0], queue.name]), current: queue === chosen,
      }))),
      messages),
    page.next && h("p.note", null, `These are the ${mostQueues} deepest dead-letter queues. Find the others in the overview.`),
  ];
}
