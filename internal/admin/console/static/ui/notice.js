import { h, render } from "../lib/dom.js";
import { icon } from "./icon.js";

const lifetime = 8000;

/**
 * Reports the result of a command. A failure stays until it is dismissed.
 * @param {string} text
 * @param {"good" | "bad"} [tone]
 */
export function notify(text, tone = "good") {
  const notice = document.createElement("div");
  notice.className = `notice ${tone}`;
  render(notice, [
    icon(tone === "good" ? "check" : "alert"),
    h("p", null, text),
    h("button.quiet", { type: "button", "aria-label": "Dismiss", onclick: () => notice.remove() }, icon("close")),
  ]);
  document.getElementById("notices")?.replaceChildren(notice);
  if (tone === "good") {
    setTimeout(() => notice.remove(), lifetime);
  }
}
