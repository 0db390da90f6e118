// Errors, with what to do about them.

import { ApiError } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { icon } from "./icon.js";

/** @typedef {import("../lib/dom.js").View} View */

/** @type {Record<number, string>} */
const advice = {
  0: "Check that it is running and that this machine can reach it.",
  401: "Reload the page to log in again.",
  403: "Ask an administrator for that permission, or log in as another user.",
  503: "Try again in a moment, and read the broker's log if it lasts.",
};

// How much of a filter is shown on each side of a mistake.
const surroundings = 60;

/** @param {unknown} error */
const cause = (error) => sentence(error instanceof Error ? error.message : String(error));

/** @param {unknown} error */
const remedy = (error) => (error instanceof ApiError && advice[error.status]) || "";

/** An error as plain text. @param {unknown} error */
export const explain = (error) => `${cause(error)} ${remedy(error)}`.trim();

/**
 * @param {string} title
 * @param {View} detail
 * @param {"bad" | "warning"} [tone]
 */
export const banner = (title, detail, tone = "bad") =>
  h("div.problem", { role: "alert", class: tone }, icon("alert"), h("div", null, h("b", null, title), h("div", null, detail)));

/**
 * @param {unknown} error
 * @param {View} [more]
 */
export const problem = (error, more) =>
  banner(cause(error), [h("p", null, remedy(error), " ", more), error instanceof ApiError && error.mistake && marked(error.mistake)]);

/** The broker counts columns in characters, where a string's indices count UTF-16 units. @param {{filter: string, column: number}} mistake */
function marked({ filter, column }) {
  const characters = [...filter];
  const start = Math.max(0, column - 1 - surroundings);
  return h("pre", null,
    start > 0 && "…",
    characters.slice(start, column - 1).join(""),
    h("mark", { title: `Column ${column}` }, characters[column - 1] ?? "\u00a0"),
    characters.slice(column, column + surroundings).join(""),
    characters.length > column + surroundings && "…");
}
