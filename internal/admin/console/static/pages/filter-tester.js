// Tries a filter as it is typed, and explains each of its terms.

import { attempt, command } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { parseProperties, propertiesHint } from "../lib/properties.js";
import { amend, amended, href } from "../lib/router.js";
import { icon } from "../ui/icon.js";
import { badge, chooser, empty, field, pageHeader } from "../ui/parts.js";
import { problem } from "../ui/problem.js";

/** @typedef {import("../lib/types.js").FilterResult} FilterResult */

const example = {
  filter: "region IN ('EU', 'UK') AND (total > 100 OR express = TRUE) AND customer LIKE 'acme%'",
  properties: "region=EU\ntotal=250\ncustomer=acme-north",
};

/** @type {Record<string, string>} */
const tones = { true: "good", false: "neutral", unknown: "warning", error: "bad" };

/** @type {Record<string, [string, import("../ui/icon.js").IconName, string, string]>} */
const verdicts = {
  "match": ["good", "check", "Match", "The filter takes this message."],
  "no-match": ["warning", "close", "No match", "A filter takes a message only when it is true: false and unknown both leave it."],
  "failed": ["bad", "alert", "Failed", "The filter cannot be evaluated on this message, so it does not take it."],
};

/** @type {import("../lib/types.js").Screen} */
export async function filterTester({ query }) {
  const { filter = "", properties = "", queue = "", message = "" } = query;
  const stored = query.source === "stored" || (!query.source && queue !== "");
  const test = async () => command("POST", ["filter", "test"], { filter, ...(stored ? { queue, message } : { properties: parseProperties(properties) }) });
  const complete = filter.trim() !== "" && (!stored || (queue !== "" && message !== ""));
  const result = complete ? await attempt(test()) : undefined;
  const source = stored ? "stored" : "typed";
  const keep = (/** @type {{target: HTMLInputElement}} */ { target }) => amend({ [target.name]: target.value, source });

  return () => [
    pageHeader("Filter tester", "See why a selector takes a message or leaves it. Nothing is sent or consumed."),
    h("div.pair", null,
      h("section.card.padded", { oninput: keep, "aria-label": "Filter and message" },
        field("Filter", { name: "filter", rows: 4, class: "code", value: filter }, "A JMS selector. Start with sql92:, tag: or convert_string_expressions: for another dialect."),
        h("div.buttons", null, chooser("segments", "What to try it on", [
          { title: "Typed properties", link: amended({ source: "typed" }), current: !stored },
          { title: "A stored message", link: amended({ source: "stored" }), current: stored },
        ])),
        stored
          ? h("div.row", null, field("Queue", { name: "queue", value: queue }), field("Message id", { name: "message", value: message }))
          : field("Properties", { name: "properties", rows: 8, class: "code", value: properties }, `${propertiesHint} A header is given by its name, as in JMSPriority:int=7.`)),
      h("section.card.padded", { "aria-label": "Result" }, result === undefined ? invitation(stored) : result instanceof Error ? problem(result) : explanation(result))),
  ];
}

/** @param {boolean} stored */
const invitation = (stored) =>
  empty("Nothing to try yet", [stored ? "Give a filter, a queue and a message's id, or " : "Type a filter, or ", h("a", { href: href(["filter"], example) }, "start from an example"), "."]);

/** @param {FilterResult} outcome */
function explanation({ result, steps }) {
  const [tone, symbol, title, meaning] = verdicts[result];
  return [
    h("div.why", { class: tone, role: "status" }, icon(symbol), h("div.answer", null, h("h2", null, title), h("p", null, meaning))),
    h("ol.steps", { "aria-label": "Terms" }, steps.map(({ depth, text, truth, reason, skipped }) =>
      h("li", { class: `${tones[truth]}${skipped ? " skipped" : ""}`, "aria-level": depth + 1 },
        badge(truth, tones[truth]),
        h("div.term", { style: { marginLeft: `${Math.min(depth, 8) * 1.1}rem` } },
          h("code", null, text),
          reason && h("p.note", null, reason),
          skipped && h("p.note", null, "Not needed: an earlier term had settled the result."))))),
  ];
}
