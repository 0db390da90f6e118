// Rewinding a group, and purging what a topic retains. A dry run gives the question
// its figures, and its plan confines the command to what was shown.

import { command } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, count, plural, zoned } from "../lib/format.js";
import { forBroker } from "../lib/when.js";
import { ask } from "../ui/dialog.js";
import { notify } from "../ui/notice.js";
import { field, named } from "../ui/parts.js";
import { explain } from "../ui/problem.js";

/** @typedef {import("../lib/types.js").Rewound} Rewound */

/** @param {Rewound} rewound */
function effect({ kind, retained, bytes: size, replayed, waiting = 0 }) {
  if (replayed === undefined) {
    return `Of ${plural(retained, "retained message")} (${bytes(size)}), it gets again those that its filter matches and that do not still wait in it.`;
  }
  const pulls = kind === "pull-group";
  return `It gets ${plural(replayed, "message")} again${pulls ? ", less any that its filter rejects" : ""}` +
    `${waiting > 0 ? `, besides ${count(waiting)} that it had yet to finish` : ""}.${pulls ? " A running consumer may take 10 s to start again." : ""}`;
}

/**
 * @param {string} name
 * @param {string} to
 * @param {Rewound} plan
 */
const confirmRewind = (name, to, plan) =>
  ask({
    title: "Rewind this group?",
    body: [
      h("p", null, "This puts ", h("b", null, named(name)), " back to ", h("b", null, plan.to ? zoned(plan.to) : "the start"), ". No other group notices."),
      plan.to && plan.oldest && Date.parse(plan.to) < Date.parse(plan.oldest) &&
        h("p", null, `The topic retains nothing from before ${zoned(plan.oldest)}, so it starts there.`),
      h("p", null, effect(plan)),
    ],
    verb: "Rewind the group",
    destructive: true,
    act: async () => `Rewound. ${effect(await command("POST", ["queues", name, "rewind"], { to, plan: plan.plan }))}`,
  });

/** @param {string} name */
export const rewind = (name) =>
  ask({
    title: "Rewind",
    body: field("Back to", { name: "to", required: true, placeholder: "2h" },
      "A duration such as 2h, 90m or 1d; a time such as 2026-03-01 14:30, in this browser's zone unless it has one; or start."),
    verb: "Continue",
    act: async (fields) => {
      const to = forBroker(fields.to);
      /** @type {Rewound} */
      const plan = await command("POST", ["queues", name, "rewind"], { to, dry_run: true });
      if (plan.retained === 0) {
        throw new Error(`the topic retains no message${plan.to ? ` from ${zoned(plan.to)} on` : ""}, so none would come again`);
      }
      return () => confirmRewind(name, to, plan);
    },
  });

/** @param {{unfinished: number}} outcome */
const kept = ({ unfinished }) => (unfinished > 0 ? ` It leaves ${plural(unfinished, "message")} that pull groups have yet to finish.` : "");

/** @param {string} topic */
export async function purgeRetained(topic) {
  try {
    const plan = await command("POST", ["topics", topic, "purge"], { dry_run: true });
    const amount = plural(plan.matched, "retained message");
    if (plan.matched === 0) {
      notify(`There is nothing to delete.${kept(plan)}`, "bad");
      return;
    }
    ask({
      title: `Delete ${amount}?`,
      body: h("p", null, "This takes ", h("b", null, amount), " out of ", h("b", null, named(topic)),
        ", and no rewind can bring them back. Subscriptions keep what waits in them.", kept(plan)),
      verb: `Delete ${amount}`,
      destructive: true,
      act: async () => {
        const done = await command("POST", ["topics", topic, "purge"], { plan: plan.plan });
        return `Deleted ${plural(done.matched, "retained message")}.${kept(done)}`;
      },
    });
  } catch (error) {
    notify(explain(error), "bad");
  }
}
