// Commands: those that ask first, and those that just run.

import { h, render, submitted } from "../lib/dom.js";
import { reload } from "../lib/signals.js";
import { notify } from "./notice.js";
import { explain, problem } from "./problem.js";

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {import("../lib/dom.js").View} body what will happen, and any fields
 * @property {string} verb the label of the button that does it
 * @property {boolean} [destructive] focus then starts on Cancel
 * @property {(fields: Record<string, string>) => Promise<string | (() => void)>} act returns what to report, or what opens the next question
 */

/** Opens a modal dialog. If the command fails it stays, with what was typed. @param {Question} question */
export function ask({ title, body, verb, destructive, act }) {
  const dialog = document.createElement("dialog");
  let busy = false;

  const submit = submitted(async (fields) => {
    if (busy) {
      return;
    }
    busy = true;
    draw();
    try {
      const result = await act(fields);
      dialog.close();
      if (typeof result === "string") {
        notify(result);
      } else {
        result();
      }
    } catch (error) {
      busy = false;
      if (dialog.open) {
        draw(error);
      } else {
        notify(explain(error), "bad");
      }
    }
    reload();
  });

  /** @param {unknown} [error] */
  function draw(error) {
    render(dialog, h("form", { onsubmit: submit },
      h("h2", { id: "dialog-title" }, title),
      h("div.fields", { id: "dialog-body" }, body),
      error !== undefined && problem(error),
      h("footer", null,
        h("button", { type: "button", autofocus: destructive, onclick: () => dialog.close() }, busy ? "Close" : "Cancel"),
        h("button", { type: "submit", class: destructive ? "destructive" : "primary", "aria-disabled": String(busy) }, busy ? "Working…" : verb))));
  }

  dialog.setAttribute("aria-labelledby", "dialog-title");
  if (destructive) {
    dialog.setAttribute("aria-describedby", "dialog-body");
  }
  dialog.onclose = () => dialog.remove();
  addEventListener("hashchange", () => dialog.close(), { once: true });
  draw();
  document.body.append(dialog);
  dialog.showModal();
}

/** Runs a command that needs no question. @param {() => Promise<string>} act returns what to report */
export async function perform(act) {
  try {
    notify(await act());
  } catch (error) {
    notify(explain(error), "bad");
  }
  reload();
}
