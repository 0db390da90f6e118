// The members of the cluster, with their roles and how far each is behind.

import { command, get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, sentence } from "../lib/format.js";
import { ask } from "../ui/dialog.js";
import { badge, button, empty, figure, muted, named, pageHeader } from "../ui/parts.js";
import { banner } from "../ui/problem.js";
import { table } from "../ui/table.js";

/** @typedef {import("../lib/types.js").Member} Member */

/** @type {import("../lib/types.js").Screen} */
export async function cluster() {
  /** @type {import("../lib/types.js").Cluster} */
  const { name, leader, waiting, term, members } = await get(["cluster"]);
  if (members.length === 0) {
    return () => [
      pageHeader("Cluster", "Brokers that act as one, and survive the loss of a machine."),
      h("div.card", null, empty("This is a single broker", ["List the members under ", h("code", null, "[cluster]"), " in each one's configuration file."])),
    ];
  }
  return () => [
    pageHeader("Cluster", ["As ", named(name), ` sees it, in term ${count(term)}.`]),
    waiting && banner("This member cannot serve clients", sentence(waiting)),
    members.filter((member) => member.up && member.disk_full).map(fullDisk),
    members.filter((member) => member.configuration === "stale").map(staleFile),
    h("section.card", null, table("Members", members, (member) => member.name, [
      { title: "Member", cell: (member) => named(member.name) },
      { title: "Role", cell: (member) => badge(member.role, member.role === "leader" ? "accent" : "neutral") },
      { title: "State", cell: state },
      { title: "Configuration", cell: configuration },
      { title: "Entries behind", class: "number", cell: (member) => (leader === name && member.role !== "invited" ? figure(member.lag) : muted("–")) },
      { title: "Address", class: "code minor", cell: (member) => member.address },
      { title: "Clients connect to", class: "code minor", cell: (member) => member.amqp ?? muted("–") },
      {
        title: "Actions", class: "actions",
        cell: (member) => leader !== "" && member.role === "follower" && member.up && !member.disk_full && !differs(member) && button("Lead", () => transfer(member), { about: `with ${member.name}` }),
      },
    ])),
  ];
}

/** @param {Member} member */
function state({ up, disk_full }) {
  if (!up) {
    return badge("down", "bad");
  }
  return disk_full ? badge("disk full", "warning") : badge("up", "good");
}

/** @param {Member} member */
const differs = ({ configuration }) => configuration === "stale" || configuration === "pending";

/** @param {Member} member */
function configuration(member) {
  return member.configuration ? badge(member.configuration, differs(member) ? "warning" : "good") : muted("–");
}

/** @param {Member} member */
const fullDisk = ({ name }) =>
  banner(`The disk of ${name} is full`, "It falls behind if the others have room, and catches up by itself once it has room. Sends are refused only while no majority has room.", "warning");

/** @param {Member} member */
const staleFile = ({ name }) =>
  banner(`The configuration of ${name} is stale`, "Give it the one that is in force, and reload it. Until then it leads only if no member with that one runs.", "warning");

/** @param {Member} member */
const transfer = ({ name }) =>
  ask({
    title: "Change the leader?",
    body: h("p", null, "This hands the queues to ", h("b", null, named(name)), ". Every client must connect again, and open transactions roll back."),
    verb: "Change the leader",
    act: () => command("POST", ["cluster", "transfer"], { leader: name }).then(() => "The leader has changed."),
  });
