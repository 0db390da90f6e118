import { h } from "../lib/dom.js";
import { amend, currentRoute } from "../lib/router.js";

/** @typedef {import("../lib/dom.js").View} View */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => View} cell
 * @property {string} [class] "number" aligns right, "minor" goes on a narrow screen, "actions" hides the title
 * @property {string} [sort] the value of the sort parameter that its heading sets
 */

/**
 * The first column names the row.
 * @template Row
 * @param {string} label
 * @param {Row[]} rows
 * @param {(row: Row) => string | number} key
 * @param {(Column<Row> | false)[]} candidates
 * @param {(row: Row) => View} [detail] shown beneath a row, if there is any
 */
export function table(label, rows, key, candidates, detail) {
  const columns = candidates.filter((column) => column !== false);
  return h("div.scroller", null,
    h("table", { "aria-label": label, tabindex: -1 },
      h("thead", null, h("tr", null, columns.map(heading))),
      h("tbody", null, rows.map((row) => {
        const more = detail?.(row);
        return [
          h("tr", { key: key(row), class: more && "open" }, columns.map((column, index) =>
            h(index === 0 ? "th" : "td", { class: column.class, scope: index === 0 && "row" }, column.cell(row)))),
          more ? h("tr.detail", { key: `detail ${key(row)}` }, h("td", { colspan: columns.length }, more)) : [],
        ];
      }))));
}

/** @param {Column<any>} column */
function heading({ title, class: className, sort }) {
  const active = sort === (currentRoute().query.sort ?? "name");
  const order = sort === "name" ? "ascending" : "descending";
  return h("th", { scope: "col", class: className, "aria-sort": active && order },
    sort
      ? h("button.sort", { type: "button", onclick: () => amend({ sort, after: "" }) }, title)
      : h("span", { class: className === "actions" && "unseen" }, title));
}
