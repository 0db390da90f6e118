import { h } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { amend, amended, currentRoute } from "../lib/router.js";

/** The API's cursors only lead forwards, so the way back is remembered. @type {Map<string, string>} */
const previous = new Map();

/** Identifies a page of the present list. @param {string} after */
const place = (after) => amended({ message: "", after });

/**
 * @param {import("../lib/types.js").Page<unknown>} page
 * @param {string} noun
 */
export function pager({ items, next, total }, noun) {
  const { after = "" } = currentRoute().query;
  if (items.length === 0 && !after && !next) {
    return null;
  }
  const back = previous.get(place(after));
  const forwards = () => {
    previous.set(place(next ?? ""), after);
    amend({ after: next });
  };
  return h("footer.pager", null,
    h("span", null, total && total > items.length ? `${count(items.length)} of ${plural(total, noun)}` : plural(items.length, noun), (after || next) && !total && " on this page"),
    (after || next) && h("div.buttons", null,
      step("First", after !== "", () => amend({ after: "" })),
      step("Previous", after !== "" && back !== undefined, () => amend({ after: back })),
      step("Next", Boolean(next), forwards)));
}

/**
 * A button with nowhere to go is inert rather than disabled, so that it keeps the focus.
 * @param {string} label
 * @param {boolean} possible
 * @param {() => void} move
 */
const step = (label, possible, move) => h("button", { type: "button", "aria-disabled": String(!possible), onclick: () => possible && move() }, label);
