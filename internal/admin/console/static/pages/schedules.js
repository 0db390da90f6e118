import { command, get, pageSize } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { ask } from "../ui/dialog.js";
import { pager } from "../ui/pager.js";
import { button, empty, muted, named, pageHeader, searchBox } from "../ui/parts.js";
import { table } from "../ui/table.js";

/** @typedef {import("../lib/types.js").Schedule} Schedule */

/** @type {import("../lib/types.js").Screen} */
export async function schedules({ query: { search, after } }) {
  /** @type {import("../lib/types.js").Page<Schedule>} */
  const page = await get(["schedules"], { search, after, limit: pageSize });
  return () => [
    pageHeader("Schedules", "Messages that repeat or follow a cron expression. One that is only delayed waits in its queue."),
    h("section.card", null,
      h("div.toolbar", null, searchBox("Search destinations", search)),
      page.items.length === 0
        ? empty("No schedules", search ? "None matches. Clear the search to see them all." : "Send a message with AMQ_SCHEDULED_PERIOD or AMQ_SCHEDULED_CRON, and it will appear here.")
        : table("Schedules", page.items, (each) => each.id, [
          { title: "Destination", cell: (each) => [named(each.destination), muted(` ${each.kind}`)] },
          { title: "When", cell: when },
          { title: "Next", cell: (each) => (each.hindrance ? `Waits: ${each.hindrance}` : new Date(each.next).toLocaleString()) },
          { title: "Fired", class: "number minor", cell: (each) => String(each.fired) },
          { title: "Id", class: "code minor", cell: (each) => each.id },
          { title: "Actions", class: "actions", cell: (each) => button("Delete", () => remove(each), { class: "danger", about: `the schedule for ${each.destination}` }) },
        ]),
      pager(page, "schedule")),
  ];
}

/** @param {Schedule} schedule */
function when({ cron, period_ms, repeat }) {
  const repeats = repeat < 0 ? `Every ${period_ms} ms` : repeat > 0 && `${repeat + 1} times, ${period_ms} ms apart`;
  return [cron && `Cron ${cron}`, repeats].filter(Boolean).join(": ") || "Once";
}

/** @param {Schedule} schedule */
const remove = (schedule) =>
  ask({
    title: "Delete this schedule?",
    body: h("p", null,
      `Schedule ${schedule.id} (${when(schedule)}) will send nothing more to `, h("b", null, named(schedule.destination)), ". The messages that it has sent stay."),
    verb: "Delete the schedule",
    destructive: true,
    act: () => command("DELETE", ["schedules", schedule.id]).then(() => "The schedule is deleted."),
  });
