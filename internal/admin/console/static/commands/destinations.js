// Commands on whole queues, subscriptions and topics.

import { command, get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { go, href } from "../lib/router.js";
import { ask, perform } from "../ui/dialog.js";
import { notify } from "../ui/notice.js";
import { field, named } from "../ui/parts.js";
import { explain } from "../ui/problem.js";

/** @typedef {import("../lib/types.js").Queue} Queue */

const filterField = (value = "") => field("Filter", { name: "filter", rows: 3, class: "code", value }, "Leave it empty to take every message.");

/** @param {"queue" | "topic"} kind */
export const create = (kind) =>
  ask({
    title: `New ${kind}`,
    body: field("Name", { name: "name", required: true }),
    verb: "Create",
    act: async ({ name }) => {
      await command("PUT", [`${kind}s`, name]);
      go(href([`${kind}s`, name]));
      return `The ${kind} is ready.`;
    },
  });

/** @param {string} [topic] */
export const subscribe = (topic) =>
  ask({
    title: "New subscription",
    body: [
      h("div.row", null,
        field("Topic", { name: "topic", required: true, value: topic }),
        field("Name", { name: "name", required: true, autofocus: Boolean(topic) })),
      filterField(),
    ],
    verb: "Create",
    act: async (fields) => {
      const name = `${fields.topic}::${fields.name}`;
      const made = await command("PUT", ["queues", name], fields.filter.trim() ? { filter: fields.filter } : undefined);
      go(href(["queues", made.name]));
      return "The subscription is ready.";
    },
  });

/**
 * @param {string} queue
 * @param {boolean} paused
 */
export const setPaused = (queue, paused) =>
  perform(async () => {
    await command("POST", ["queues", queue, paused ? "pause" : "resume"]);
    return paused ? "Deliveries are paused. Sends go on." : "Deliveries have resumed.";
  });

/** @param {Queue} subscription */
export const changeFilter = ({ name, filter }) =>
  ask({
    title: "Change the filter",
    body: [
      h("p", null, "The backlog stays, and the new filter applies to what is published from now on. A consumer that attaches with the old filter changes it back."),
      filterField(filter),
    ],
    verb: "Save",
    act: async (fields) => {
      await command("PUT", ["queues", name, "filter"], fields);
      return "The filter has changed.";
    },
  });

/**
 * @param {"queue" | "topic"} kind
 * @param {string} name
 * @param {() => Promise<string>} contents counts afresh what would go, since the page may be frozen
 */
async function askToDelete(kind, name, contents) {
  try {
    ask({
      title: `Delete this ${kind}?`,
      body: h("p", null, "This removes ", h("b", null, named(name)), " for good, with ", h("b", null, await contents()), " and any that arrive meanwhile. Its clients are detached."),
      verb: `Delete the ${kind}`,
      destructive: true,
      act: async () => {
        await command("DELETE", [`${kind}s`, name]);
        go(href([]));
        return `The ${kind} is deleted.`;
      },
    });
  } catch (error) {
    notify(explain(error), "bad");
  }
}

/** @param {string} name */
export const deleteQueue = (name) => askToDelete("queue", name, async () => plural((await get(["queues", name])).depth, "message"));

/** @param {string} name */
export const deleteTopic = (name) =>
  askToDelete("topic", name, async () => {
    let [subscriptions, messages, after] = [0, 0, ""];
    do {
      /** @type {import("../lib/types.js").Page<Queue>} */
      const page = await get(["queues"], { kind: "subscription", topic: name, after });
      subscriptions += page.items.length;
      messages += page.items.reduce((sum, each) => sum + each.depth, 0);
      after = page.next ?? "";
    } while (after);
    return `${plural(subscriptions, "subscription")}, ${plural(messages, "message")}`;
  });
