// The main loop: load the page that the address names, draw it, and repeat.

import { ApiError, get } from "./lib/api.js";
import { h, render } from "./lib/dom.js";
import { currentRoute, href } from "./lib/router.js";
import { restoreTheme } from "./lib/theme.js";
import { cluster } from "./pages/cluster.js";
import { connections } from "./pages/connections.js";
import { deadLetters } from "./pages/dead-letters.js";
import { filterTester } from "./pages/filter-tester.js";
import { overview } from "./pages/overview.js";
import { queue } from "./pages/queue.js";
import { routes } from "./pages/routes.js";
import { schedules } from "./pages/schedules.js";
import { topic } from "./pages/topic.js";
import { transactions } from "./pages/transactions.js";
import { focusPage, frame, sectionOf } from "./ui/frame.js";
import { pageHeader } from "./ui/parts.js";
import { problem } from "./ui/problem.js";

/** @typedef {import("./lib/types.js").Screen} Screen */

const refreshInterval = 2000;
const typingPause = 80;

/** By the first part of the path, and a slash if a name follows. @type {Map<string, Screen>} */
const screens = new Map([
  ["", overview],
  ["queues/", queue],
  ["topics/", topic],
  ["dead-letters", deadLetters],
  ["dead-letters/", deadLetters],
  ["schedules", schedules],
  ["filter", filterTester],
  ["connections", connections],
  ["transactions", transactions],
  ["routes", routes],
  ["cluster", cluster],
]);

const home = h("a", { href: href([]) }, "Go to the overview.");

/** @type {Screen} */
const unknown = async () => () => pageHeader("There is no such page", home);

/** @type {{path: string[], query: Record<string, string>, view?: () => import("./lib/dom.js").View, error?: unknown} | undefined} */
let shown;
/** @type {import("./lib/types.js").User | undefined} */
let user;
let frozen = false;
let timer = 0;
// Counts loads, so that a slow answer cannot replace a newer one.
let turn = 0;

/** @param {number} delay */
function schedule(delay) {
  turn++;
  clearTimeout(timer);
  timer = setTimeout(load, delay);
}

/** @param {string[]} path */
const isShown = (path) => shown !== undefined && href(shown.path) === href(path);

async function load() {
  const mine = turn;
  const route = currentRoute();
  const { path, query } = route;
  const screen = screens.get(path.length > 1 ? `${path[0]}/` : (path[0] ?? "")) ?? unknown;
  let view, error;
  try {
    const caller = user && !shown?.error ? user : await get(["user"]);
    user = caller;
    view = await screen(route, caller);
  } catch (failure) {
    // The last picture stays beneath the error, and with it whatever was typed.
    [view, error] = [isShown(path) ? shown?.view : undefined, failure];
  }
  if (mine !== turn) {
    return;
  }
  const moved = shown && !isShown(path);
  const before = moved ? undefined : shown?.query;
  shown = { path, query, view, error };
  document.title = [path[1] ?? sectionOf(path).title, user?.broker, "Towline"].filter(Boolean).join(" · ");
  draw();
  if (moved) {
    scrollTo(0, 0);
    focusPage();
  }
  if (query.tab && query.tab !== before?.tab) {
    reveal(".tabs");
  } else if (query.message !== before?.message) {
    reveal("tr.open, .absent");
  }
  // Each retry of a refused login would prompt again, and a filter's verdict does not change.
  const settled = error ? error instanceof ApiError && error.status === 401 : screen === filterTester;
  if (!frozen && !settled && !document.hidden) {
    schedule(refreshInterval);
  }
}

function draw() {
  const { path = currentRoute().path, view, error } = shown ?? {};
  const status = error instanceof ApiError ? error.status : undefined;
  const offline = status === 0 || status === 502 || status === 503;
  const focused = document.activeElement;
  const table = focused?.closest("table");
  render(/** @type {Element} */ (document.getElementById("app")), frame({ user, path, frozen, offline, toggleFrozen }, [
    error !== undefined && problem(error, [view && "What follows is out of date. ", offline ? "The console keeps trying." : path.length > 0 && home]),
    h("div.page", { key: href(path) }, view?.()),
  ]));
  // When what had the focus goes, the keyboard carries on from its table or its page.
  if (focused?.isConnected === false && table?.isConnected) {
    table.focus({ preventScroll: true });
  } else if (focused?.isConnected === false) {
    focusPage();
  }
}

/** Scrolls to what a link has opened, unless it is in plain sight. @param {string} selector */
function reveal(selector) {
  const opened = document.querySelector(selector);
  const top = opened?.getBoundingClientRect().top ?? 0;
  if (top < 0 || top > innerHeight * 0.75) {
    opened?.scrollIntoView();
  }
}

function toggleFrozen() {
  frozen = !frozen;
  if (frozen) {
    turn++;
    clearTimeout(timer);
  } else {
    schedule(0);
  }
  draw();
}

/** @param {KeyboardEvent} event */
function searchOnSlash(event) {
  const box = document.querySelector("input[type=search]");
  if (event.key === "/" && box instanceof HTMLElement && !document.activeElement?.matches("input, textarea, dialog *")) {
    event.preventDefault();
    box.focus();
  }
}

addEventListener("hashchange", () => schedule(document.activeElement?.matches("input, textarea") ? typingPause : 0));
addEventListener("towline:reload", () => schedule(0));
addEventListener("towline:redraw", draw);
addEventListener("keydown", searchOnSlash);
document.addEventListener("visibilitychange", () => !document.hidden && !frozen && schedule(0));
restoreTheme();
draw();
schedule(0);
