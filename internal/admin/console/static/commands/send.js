import { command } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { parseProperties, propertiesHint } from "../lib/properties.js";
import { ask } from "../ui/dialog.js";
import { field, named } from "../ui/parts.js";

/** @param {string} seconds */
const milliseconds = (seconds) => Math.round(Number(seconds) * 1000);

/**
 * Asks for a text message, and sends it.
 * @param {"queues" | "topics"} kind
 * @param {string} name
 */
export const send = (kind, name) =>
  ask({
    title: "Send a message",
    body: [
      h("p", null, "A persistent text message, to ", h("b", null, named(name)), "."),
      field("Body", { name: "text", rows: 5, class: "code" }),
      field("Properties", { name: "properties", rows: 2, class: "code", placeholder: "region=EU" }, propertiesHint),
      h("details", null,
        h("summary", null, "Headers and timing"),
        h("div.row", null,
          field("Message group", { name: "group" }),
          field("Ordering group", { name: "ordering_group" }),
          field("Type", { name: "subject" }),
          field("Correlation id", { name: "correlation_id" }),
          field("Content type", { name: "content_type" }),
          field("Priority", { name: "priority", type: "number", min: 0, max: 9, placeholder: "4" }),
          field("Delay, in seconds", { name: "delay", type: "number", min: 0, step: "any" }),
          field("Time to live, in seconds", { name: "ttl", type: "number", min: 0, step: "any" }))),
    ],
    verb: "Send",
    act: async ({ text, properties, priority, delay, ttl, ...headers }) => {
      const sent = await command("POST", [kind, name, "messages"], {
        ...headers,
        text,
        properties: parseProperties(properties),
        priority: priority === "" ? undefined : Number(priority),
        delay_ms: milliseconds(delay),
        ttl_ms: milliseconds(ttl),
      });
      return `Sent as ${sent.message_id}.`;
    },
  });
