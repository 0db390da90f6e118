// Commands on whole queues, subscriptions and topics.

import { command, get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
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
      h("label.choice", null, h("span", null, "Start with the messages that the topic retains"), h("input", { type: "checkbox", name: "from", value: "earliest" })),
    ],
    verb: "Create",
    act: async (fields) => {
      const name = `${fields.topic}::${fields.name}`;
      const made = await command("PUT", ["queues", name], { filter: fields.filter.trim() ? fields.filter : undefined, from: fields.from });
      go(href(["queues", made.name]));
      return "The subscription is ready.";
    },
  });

/**
 * @param {Queue} queue
 * @param {boolean} paused
 */
export const setPaused = ({ name, id }, paused) =>
  perform(async () => {
    await command("POST", ["queues", name, paused ? "pause" : "resume"], { queue_id: id });
    return paused ? "Deliveries are paused. Sends go on." : "Deliveries have resumed.";
  });

/** @param {Queue} subscription */
export const changeFilter = ({ name, id, filter }) =>
  ask({
    title: "Change the filter",
    body: [
      h("p", null, "The backlog stays, and the new filter applies to what is published from now on."),
      filterField(filter),
    ],
    verb: "Save",
    act: async (fields) => {
      await command("PUT", ["queues", name, "filter"], { ...fields, queue_id: id });
      return "The filter has changed.";
    },
  });

/**
 * Says all that goes with a destination.
 * @param {"queue" | "topic"} kind
 * @param {import("../lib/types.js").Contents} contents
 */
const loss = (kind, { subscriptions, messages, in_flight, staged, pull_groups, retained, delayed }) =>
  (kind === "topic" ? `${plural(subscriptions, "subscription")}, ` : "") + plural(messages, "message") +
  (in_flight > 0 ? ` (${count(in_flight)} in flight)` : "") +
  (staged > 0 ? ` and ${plural(staged, "send")} in open transactions` : "") +
  (pull_groups > 0 ? `, ${plural(pull_groups, "pull group")}` : "") +
  (retained > 0 ? `, ${plural(retained, "retained message")}` : "") +
  (delayed > 0 ? `, ${plural(delayed, "delayed message")}` : "");

/** Says what becomes of a pull group's lag and consumers. @param {import("../lib/types.js").Contents} contents */
const lossOfGroup = ({ messages, consumers }) => [
  "its offsets, so that its topic need not keep the ", h("b", null, plural(messages, "message")), " that it has yet to finish",
  consumers > 0 && `. It has ${plural(consumers, "running consumer")}, whose next commit makes it again`,
];

/**
 * @param {"queue" | "topic"} kind
 * @param {string} name
 */
async function askToDelete(kind, name) {
  try {
    // The page may be frozen, so this counts afresh.
    const { contents, kind: found } = await get([`${kind}s`, name]);
    const pulls = found === "pull-group";
    const noun = pulls ? "pull group" : kind;
    ask({
      title: `Delete this ${noun}?`,
      body: h("p", null,
        "This removes ", h("b", null, named(name)), " for good, with ", pulls ? lossOfGroup(contents) : h("b", null, loss(kind, contents)),
        !pulls && contents.consumers > 0 && `, and detaches ${plural(contents.consumers, "consumer")}`, ". If it gains anything meanwhile, nothing is deleted."),
      verb: `Delete the ${noun}`,
      destructive: true,
      act: async () => {
        await command("DELETE", [`${kind}s`, name], { plan: contents.plan });
        go(href([]));
        return `The ${noun} is deleted.`;
      },
    });
  } catch (error) {
    notify(explain(error), "bad");
  }
}

/** @param {string} name */
export const deleteQueue = (name) => askToDelete("queue", name);

/** @param {string} name */
export const deleteTopic = (name) => askToDelete("topic", name);
