// The two ways to let a held ordering group go on.

import { command } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { ask, perform } from "../ui/dialog.js";
import { button, named } from "../ui/parts.js";

/**
 * @param {string} queue
 * @param {string} group
 * @param {string} head the id of the message that failed; if another is held by then, the broker refuses
 */
export function heldGroupButtons(queue, group, head) {
  const resume = (/** @type {string} */ how) => command("POST", ["queues", queue, "groups", group, how], { head });
  const retry = () => perform(() => resume("retry").then(() => "The group tries its head again."));
  const skip = () => ask({
    title: "Skip the group's head?",
    body: h("p", null,
      "This takes ", h("b", null, `message ${head}`), " out of the ordering group ", h("b", null, named(group)),
      ", and lets the rest go on without it. It goes to the queue's dead-letter queue, or is dropped if there is none."),
    verb: "Skip it",
    destructive: true,
    act: () => resume("skip").then(() => "The head is skipped, and the group goes on."),
  });
  return [button("Retry the group", retry, { icon: "retry", class: "primary", about: group }), button("Skip its head", skip, { about: `in ${group}` })];
}
