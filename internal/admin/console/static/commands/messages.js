// Deleting, moving and retrying messages. A dry run counts them for the question,
// and its plan confines the command to the very messages that were counted.

import { command } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, plural, sentence } from "../lib/format.js";
import { ask, perform } from "../ui/dialog.js";
import { notify } from "../ui/notice.js";
import { field, named } from "../ui/parts.js";
import { explain } from "../ui/problem.js";

/** @typedef {import("../lib/types.js").Selection} Selection */
/** @typedef {import("../lib/types.js").Outcome} Outcome */

/** Says what a command leaves alone. @param {Outcome} outcome */
const exceptions = ({ in_flight, left, left_reason, passed }) =>
  (passed ? " Its topic goes on retaining them, and a rewind gives them again." : "") +
  (in_flight > 0 ? ` It leaves ${plural(in_flight, "message")} that consumers hold.` : "") +
  (left > 0 ? ` It leaves ${plural(left, "message")} with no place to go back to. ${sentence(left_reason ?? "")}` : "");

/**
 * @param {string} done
 * @param {Outcome} outcome
 */
const report = (done, outcome) => `${done} ${plural(outcome.matched, "message")}.${exceptions(outcome)}`;

/**
 * @param {string} queue
 * @param {Selection} selection
 * @param {{action: string, verb: string, done: string, effect: string, fields?: import("../lib/dom.js").View}} wording
 */
async function confirm(queue, selection, { action, verb, done, effect, fields }) {
  /** @type {Outcome} */
  let plan;
  try {
    // A move has no target yet, and chooses as a purge does.
    plan = await command("POST", ["queues", queue, action === "move" ? "purge" : action], { ...selection, dry_run: true });
  } catch (error) {
    notify(explain(error), "bad");
    return;
  }
  if (plan.matched === 0) {
    notify(`There is nothing to ${verb.toLowerCase()}.${exceptions({ ...plan, passed: false })}`, "bad");
    return;
  }
  const { unplanned = 0 } = plan;
  const amount = plural(plan.matched - unplanned, "message");
  const which = selection.ids ? `message ${selection.ids.join(", ")}` : amount;
  ask({
    title: `${verb} ${amount}?`,
    body: [
      h("p", null, "This takes ", h("b", null, which), " out of ", h("b", null, named(queue)), `, ${plan.passed ? "by moving its cursors past them" : effect}.`, exceptions(plan)),
      unplanned > 0 && h("p", null, `Another ${count(unplanned)} are too scattered for one question. Run the command again for those.`),
      selection.filter && h("p", null, "Chosen by the filter ", h("code", null, selection.filter)),
      fields,
    ],
    verb: `${verb} ${amount}`,
    destructive: action === "purge",
    act: async (typed) => report(done, await command("POST", ["queues", queue, action], { ...selection, ...typed, plan: plan.plan })),
  });
}

/** @type {(queue: string, selection: Selection) => Promise<void>} */
export const deleteMessages = (queue, selection) =>
  confirm(queue, selection, { action: "purge", verb: "Delete", done: "Deleted", effect: "for good" });

/** @type {(queue: string, selection: Selection) => Promise<void>} */
export const moveMessages = (queue, selection) =>
  confirm(queue, selection, {
    action: "move", verb: "Move", done: "Moved", effect: "to the back of another queue",
    fields: field("To", { name: "to", required: true }, "A queue, or a subscription as topic::name."),
  });

/** A single retry loses nothing, so it does not ask. @type {(queue: string, selection: Selection) => Promise<void>} */
export function retryMessages(queue, selection) {
  if (!selection.ids) {
    const effect = queue.startsWith("$route") ? "to be routed afresh" : "back to where each came from, in order";
    return confirm(queue, selection, { action: "retry", verb: "Retry", done: "Retried", effect });
  }
  return perform(async () => {
    const outcome = await command("POST", ["queues", queue, "retry"], selection);
    if (outcome.matched === 0) {
      throw new Error(`nothing was retried.${exceptions(outcome)}`);
    }
    return report("Retried", outcome);
  });
}
