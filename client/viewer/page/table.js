// Tables that can be sorted.

import {button, make} from "./dom.js";
import {omission} from "./format.js";
import {go} from "./state.js";

const MAX_ROWS = 150;

/**
 * @template R
 * @typedef {object} Column
 * @property {string} title
 * @property {number} [width] in pixels. The others share the rest, and are of text.
 * @property {(row: R) => string} text
 * @property {(row: R) => number | string} [key] that it is sorted by
 * @property {(row: R) => number} [bar] in percent
 * @property {(row: R) => void} [open]
 */

/** @template R @param {Column<R>} column @param {R} row */
function cell({width, text, bar, open}, row) {
  const content = open ? button(text(row), () => open(row), {class: "name"}) : text(row);
  const element = make("td", {class: bar ? "bar" : !width && "text", title: !width && text(row)}, content);
  if (bar) element.style.setProperty("--share", `${Math.min(bar(row), 100)}%`);
  return element;
}

/** @template R @param {Column<R>} column @param {string | undefined} sort */
function heading({title, width, key}, sort) {
  const order = title === sort && (width ? "descending" : "ascending");
  const content = key ? button(title, () => go({sort: title})) : title;
  const element = make("th", {class: !width && "text", "aria-sort": order, scope: "col"}, content);
  if (width) element.style.width = `${width}px`;
  return element;
}

/**
 * `sort` is a column's title. Numbers come largest first. `nAll` includes rows that were not sent.
 * @template R
 * @param {Column<R>[]} columns @param {R[]} rows @param {string} [sort] @param {number} [nAll]
 */
export function table(columns, rows, sort, nAll = rows.length) {
  const {key} = columns.find(column => column.title === sort) || {};
  const sorted = !key ? rows :
                        [...rows].sort(
                          (a, b) => typeof key(a) === "string" ? String(key(a)).localeCompare(String(key(b))) :
                                                                 Number(key(b)) - Number(key(a)));
  const note = omission(Math.min(rows.length, MAX_ROWS), nAll, "rows");
  return make(
    "table", {}, note && make("caption", {class: "muted"}, note),
    make("thead", {}, make("tr", {}, ...columns.map(column => heading(column, sort)))),
    make(
      "tbody", {},
      ...sorted.slice(0, MAX_ROWS).map(row => make("tr", {}, ...columns.map(column => cell(column, row))))));
}
