// All that is known about one message.

import { ApiError, attempt, get, url } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, count, moment } from "../lib/format.js";
import { href } from "../lib/router.js";
import { empty, facts, muted, named, queueLink } from "../ui/parts.js";
import { problem, banner } from "../ui/problem.js";
import { whyPanel } from "./why.js";

/** @typedef {import("../lib/types.js").Message} Message */
/** @typedef {import("../lib/dom.js").View} View */

/**
 * @param {import("../lib/types.js").Queue} shown
 * @param {string} id
 * @param {import("../lib/types.js").User} user
 * @returns {Promise<{message?: Message, view: View}>}
 */
export async function loadMessage(shown, id, user) {
  const queue = shown.name;
  const [message, why] = await Promise.all([attempt(get(["queues", queue, "messages", id])), attempt(get(["queues", queue, "why"], { message: id }))]);
  if (message instanceof ApiError && message.status === 404) {
    return { view: empty(`Message ${id} is not in this queue`, "It was consumed, moved or deleted, or it expired. A moved message has a new id.") };
  }
  if (message instanceof Error) {
    return { view: problem(message) };
  }
  return { message, view: describe(["queues", queue], message, message.origin ? origin(message.origin) : !(why instanceof Error) && whyPanel(shown, why, user)) };
}

/**
 * @param {string} topic
 * @param {string} id
 * @returns {Promise<{message?: Message, view: View}>}
 */
export async function loadRetained(topic, id) {
  const message = await attempt(get(["topics", topic, "messages", id]));
  if (message instanceof ApiError && message.status === 404) {
    return { view: empty(`The topic does not retain message ${id}`, "It was dropped or purged. A delayed message has a new id once it is due.") };
  }
  return message instanceof Error ? { view: problem(message) } : { message, view: describe(["topics", topic], message, null) };
}

/**
 * @param {string[]} home the path of its queue or topic
 * @param {Message} message
 * @param {View} circumstances
 */
const describe = (home, message, circumstances) =>
  h("div.message", null,
    message.damage && banner("The stored message cannot be read", message.damage),
    circumstances,
    body(home, message),
    h("div.pair", null, section("Headers", headers(message)), section("Properties", properties(home, message))));

/**
 * @param {string} title
 * @param {View} content
 */
const section = (title, content) => h("section.card.padded", { key: title }, h("h3", null, title), content);

/** @param {string | undefined} time */
const date = (time) => time && moment(time);

/** @param {import("../lib/types.js").Origin} from */
const origin = (from) =>
  section("Origin", facts([
    ["Reason", from.reason], ["Condition", from.condition && named(from.condition)], ["Description", from.description && named(from.description)],
    ["Detail", from.detail], ["Sent to", named(from.address)],
    ["Came from", queueLink(from.queue)], ["Brokers passed", from.path], ["Died", date(from.time)],
  ]));

/** @param {Message} message */
const headers = (message) =>
  facts([
    ["Message id", message.message_id], ["Correlation id", message.correlation_id], ["Type", message.subject],
    ["Reply to", message.reply_to], ["Content type", message.content_type],
    ["Message group", message.group], ["Group sequence", message.group_sequence], ["Ordering group", message.ordering_group],
    ["Priority", message.priority], ["Persistent", message.persistent ? "yes" : "no"],
    ["Deliveries", `${count(message.deliveries)}, of which ${count(message.failures)} failed`],
    ["Sent", date(message.timestamp)], ["Arrived", date(message.arrived)], ["Due", date(message.due)], ["Expires", date(message.expires)],
  ]);

/**
 * @param {string[]} home
 * @param {Message} message
 */
const properties = ([collection, queue], message) => [
  message.properties.length === 0
    ? h("p.muted", null, "It has none.")
    : facts(message.properties.map(({ name, type, value }) => [name, [h("code", null, named(value)), " ", muted(type ?? "string")]])),
  collection === "queues" && h("p", null, h("a", { href: href(["filter"], { queue, message: message.id }) }, "Try a filter on this message")),
];

/**
 * @param {string[]} home
 * @param {Message} message
 */
function body(home, { id, size, body: { kind, preview, hex, truncated } }) {
  if (kind === "none") {
    return section("Body", h("p.muted", null, "It has none."));
  }
  return section("Body", [
    h("pre", { tabindex: 0, role: "region", "aria-label": "Body" }, preview),
    h("p.note", null,
      truncated && "Only the start is shown. ", hex && "It is not text, so this is hexadecimal. ", `The message has ${bytes(size)}. `,
      h("a", { href: url([...home, "messages", id, "body"]), download: `message-${id}` }, "Download the body")),
  ]);
}
