// The small pieces that pages are made of.

import { h } from "../lib/dom.js";
import { age, count, moment } from "../lib/format.js";
import { amend, href } from "../lib/router.js";
import { icon } from "./icon.js";

/** @typedef {import("../lib/dom.js").View} View */
/** @typedef {import("./icon.js").IconName} IconName */
/** @typedef {"good" | "warning" | "bad" | "info" | "neutral"} Tone */

/** The attributes of a field for names and code, which the browser must not correct. */
export const verbatim = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };

/**
 * @param {View} title
 * @param {View} subtitle
 * @param {View} [actions]
 */
export const pageHeader = (title, subtitle, actions) =>
  h("header.page-header", null,
    h("div", null, h("h1", { tabindex: -1 }, title), h("p.subtitle", null, subtitle)),
    h("div.buttons", null, actions));

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {{icon?: IconName, class?: string, about?: string}} [options] about tells apart the buttons of a table's rows
 */
export const button = (label, onclick, options = {}) =>
  h("button", { type: "button", onclick, class: options.class, "aria-label": options.about && `${label} ${options.about}` },
    options.icon && icon(options.icon), label);

/**
 * @param {string} text
 * @param {Tone | string} [tone]
 */
export const badge = (text, tone = "neutral") => h("span.badge", { class: tone }, text);

/** A user's text, kept from reordering what is around it. @param {string} text */
export const named = (text) => h("bdi.name", null, text);

/** @param {string} name */
export const queueLink = (name) => h("a", { href: href(["queues", name]) }, named(name));

/** @param {string} name */
export const topicLink = (name) => h("a", { href: href(["topics", name]) }, named(name));

/** @param {View} text */
export const muted = (text) => h("span.muted", null, text);

/**
 * A number that recedes when it is zero.
 * @param {number} value
 * @param {(value: number) => string} [format]
 */
export const figure = (value, format = count) => h("span", { class: value === 0 && "muted" }, format(value));

/** How long ago, with the date on hover. @param {string | number | undefined} time */
export const since = (time) => (time ? h("time", { datetime: new Date(time).toISOString(), title: moment(time) }, age(time)) : muted("–"));

/**
 * @param {string} title
 * @param {View} advice what to do about it
 */
export const empty = (title, advice) => h("div.empty", null, h("h3", null, title), h("p", null, advice));

/**
 * @param {string} label
 * @param {View} value
 * @param {View} note
 * @param {View} [extra]
 */
export const tile = (label, value, note, extra) =>
  h("div.card.tile", null, h("h2", null, label), h("p.value", null, value), extra, h("p.note", null, note));

/**
 * @param {string} label
 * @param {number} used
 * @param {number} limit
 */
export function meter(label, used, limit) {
  const percent = Math.min(100, Math.round((used / limit) * 100));
  const tone = percent >= 95 ? "bad" : percent >= 80 ? "warning" : "accent";
  return h("div.meter", { role: "meter", "aria-label": label, "aria-valuenow": percent, class: tone }, h("span", { style: { width: `${percent}%` } }));
}

/** Names and values. Rows without a value are left out. @param {[string, View][]} rows */
export const facts = (rows) =>
  h("dl.facts", null, rows.filter(([, value]) => value || value === 0).map(([name, value]) =>
    h("div", { key: name }, h("dt", null, named(name)), h("dd", null, value))));

/**
 * @param {string} label
 * @param {import("../lib/dom.js").Attributes & {name: string}} attributes with rows it is a text area
 * @param {View} [hint]
 */
export function field(label, attributes, hint) {
  return h("label.field", null,
    h("span", null, label),
    h(attributes.rows ? "textarea" : "input", { ...verbatim, ...attributes }),
    hint && h("small", null, hint));
}

/**
 * Links, of which one is the present view.
 * @param {"tabs" | "segments"} look
 * @param {string} label
 * @param {{title: View, link: string, current: boolean}[]} choices
 */
export const chooser = (look, label, choices) =>
  h("nav", { class: look, "aria-label": label }, choices.map(({ title, link, current }) => h("a", { href: link, "aria-current": current && "true" }, title)));

/**
 * A box that sets the search parameter as the user types. The key / leads to it.
 * @param {string} label
 * @param {string | undefined} value
 */
export const searchBox = (label, value) =>
  h("input", {
    ...verbatim, type: "search", value, placeholder: label, "aria-label": label, "aria-keyshortcuts": "/",
    oninput: (/** @type {{target: HTMLInputElement}} */ event) => amend({ search: event.target.value, after: "" }),
  });
