// The dispatcher's reason for a wait, with the remedy's action beside it.

import { setPaused } from "../commands/destinations.js";
import { heldGroupButtons } from "../commands/groups.js";
import { moveMessages } from "../commands/messages.js";
import { h } from "../lib/dom.js";
import { age, duration, words } from "../lib/format.js";
import { href } from "../lib/router.js";
import { icon } from "../ui/icon.js";
import { button } from "../ui/parts.js";

/** @typedef {import("../lib/types.js").Explanation} Explanation */
/** @typedef {import("../lib/types.js").Queue} Queue */

/** Causes that are not listed deserve a warning. @type {Record<string, [string, import("../ui/icon.js").IconName]>} */
const looks = {
  "none": ["good", "check"],
  "dispatching": ["good", "check"],
  "forwarding": ["good", "check"],
  "in-flight": ["info", "clock"],
  "behind": ["info", "clock"],
  "uncommitted": ["info", "clock"],
  "rewind-pending": ["info", "clock"],
  "scheduled": ["info", "clock"],
  "selector-evaluating": ["info", "clock"],
  "retry-delay": ["warning", "clock"],
  "paused": ["warning", "pause"],
  "group-held": ["bad", "alert"],
  "route-down": ["bad", "alert"],
};

/** The message that a remedy's buttons act on, if they do. @param {Explanation} why */
const subjectOf = ({ cause, blocker, message }) => (cause === "group-held" ? blocker : cause === "no-matching-selector" && message);

/**
 * @param {string} label
 * @param {string} link
 */
const linkButton = (label, link) => h("a.button", { href: link }, label);

/**
 * @param {Queue} shown
 * @param {Explanation} why
 * @param {import("../lib/types.js").User} user
 */
function actions(shown, { cause, message = "", blocker = "", group = "", transaction = "", consumer }, user) {
  const queue = shown.name;
  switch (cause) {
    case "paused":
      return button("Resume deliveries", () => setPaused(shown, false), { icon: "play", class: "primary" });
    case "group-held":
      return heldGroupButtons(queue, group, blocker);
    case "no-matching-selector":
      return [
        linkButton("See the selectors", href(["queues", queue], { tab: "consumers", message })),
        button("Move the message", () => moveMessages(queue, { ids: [message] }), { icon: "move" }),
      ];
    case "not-pulled":
    case "behind":
    case "rewind-pending":
      return linkButton("See the partitions", href(["queues", queue], { tab: "partitions" }));
    case "prepared-transaction":
      return user.manages_broker && linkButton("See the transaction", href(["transactions"], { search: transaction }));
    case "no-host-known":
    case "route-down":
    case "remote-queue-full":
      return user.manages_broker && linkButton("See the routes", href(["routes"]));
    case "scheduled":
    case "schedule-hindered":
      return (blocker || shown.kind === "timetable") && linkButton("See the schedules", href(["schedules"]));
    default:
      return [
        blocker && linkButton("See the blocker", href(["queues", queue], { message: blocker })),
        consumer && linkButton("See the consumer", href(["queues", queue], { tab: "consumers", search: consumer.client_id })),
      ];
  }
}

/**
 * @param {Queue} queue
 * @param {Explanation} why
 * @param {import("../lib/types.js").User} user
 */
export function whyPanel(queue, why, user) {
  const [tone, symbol] = looks[why.cause] ?? ["warning", "alert"];
  // A pull group's delayed message has no offset yet, so only its topic lists it.
  const home = queue.kind === "pull-group" && why.cause === "scheduled"
    ? href(["topics", queue.topic ?? ""], { tab: "messages", state: "delayed", message: why.message })
    : href(["queues", queue.name], { message: why.message });
  const circumstances = [
    why.message && [" · ", h("a", { href: home }, `message ${why.message}`)],
    why.message && why.since && ` · for ${age(why.since)}`,
    why.until && ` · ${duration((Date.parse(why.until) - Date.now()) / 1000)} to go`,
  ];
  return h("div.why", { class: tone },
    icon(symbol),
    h("div.answer", null,
      h("h2", null, why.cause === "none" ? "All clear" : words(why.cause), h("span.muted", null, circumstances)),
      h("p", null, why.summary),
      why.remedy !== "None is needed." && h("p.muted", null, why.remedy)),
    // The key keeps a focused button from turning into the remedy for something else.
    h("div.buttons", { key: `${queue.id} ${why.cause} ${why.group} ${subjectOf(why)}` }, actions(queue, why, user)));
}
