// The table of functions, and one function's callers and callees.

import {make} from "./dom.js";
import {amount, percent, signed} from "./format.js";
import {go} from "./state.js";
import {table} from "./table.js";

/** @param {string} name */
function choose(name) {
  go({function: name});
}

/** @type {import("./table.js").Column<{name: string}>} */
const NAME = {
  title: "Function",
  text: row => row.name,
  key: row => row.name,
  open: row => choose(row.name)
};

/** @param {string} unit @returns {import("./table.js").Column<FunctionRow>[]} */
function plainColumns(unit) {
  return [
    {
      title: "Self",
      width: 68,
      text: row => percent(row.self_percent),
      key: row => row.self,
      bar: row => row.self_percent
    },
    {title: "±", width: 44, text: ({self_margin_percent: margin}) => margin === undefined ? "" : margin.toFixed(1)},
    {title: "", width: 78, text: row => amount(row.self, unit)},
    {
      title: "Total",
      width: 76,
      text: row => percent(row.total_percent),
      key: row => row.total,
      bar: row => row.total_percent
    },
    {title: "", width: 78, text: row => amount(row.total, unit)},
    NAME,
  ];
}

/** @param {string} unit @returns {import("./table.js").Column<Change>[]} */
function changeColumns(unit) {
  return [
    {title: "Before", width: 72, text: row => percent(row.share.before), key: row => row.share.before},
    {title: "After", width: 66, text: row => percent(row.share.after), key: row => row.share.after},
    {
      title: "Points",
      width: 70,
      text: ({share}) => signed(share.change, share.change.toFixed(1)),
      key: row => Math.abs(row.share.change)
    },
    {title: "±", width: 44, text: row => row.share.margin.toFixed(1)},
    {title: "A second", width: 90, text: ({rate}) => rate ? signed(rate.change, amount(rate.change, unit)) : ""},
    {
      title: "Verdict",
      width: 62,
      text: row => !row.is_real            ? "noise" :
        (row.rate || row.share).change > 0 ? "rose" :
                                             "fell"
    },
    NAME,
  ];
}

/** @param {Answers["profile"]} answer @param {State} state @param {RegExp} [search] */
export function functionTable({table: report, difference}, state, search) {
  const isFound = (/** @type {{name: string}} */ row) => !search || search.test(row.name);
  const sort = state.sort || "Self";
  const {rows, row_count: nAll} = difference || report, nRows = search ? undefined : nAll;
  return [
    difference ? table(changeColumns(report.unit), difference.rows.filter(isFound), sort, nRows) :
                 table(plainColumns(report.unit), report.rows.filter(isFound), sort, nRows),
    Boolean(search) && rows.length < nAll &&
      make("p", {class: "muted"}, `Only the ${rows.length} heaviest of ${nAll} rows are searched.`)
  ];
}

/** @param {string} title @param {[string, number][]} list @param {Ranking<FunctionRow>} report */
function neighbours(title, list, report, nFurther = 0) {
  const share = (/** @type {[string, number]} */ row) => 100 * row[1] / report.total;
  return list.length > 0 &&
    table(
           [
             {title: "Share", width: 68, text: row => percent(share(row)), bar: share},
             {title: "", width: 78, text: row => amount(row[1], report.unit)},
             {title, text: row => row[0], open: row => choose(row[0])},
           ],
           list, undefined, list.length + nFurther);
}

/** @param {Ranking<FunctionRow>} report @param {string | undefined} name */
export function calls(report, name) {
  const row = report.rows.find(each => each.name === name);
  if (!row)
    return [
      make("h2", {class: "name"}, name), make("p", {class: "muted"}, "It has too little weight here to be listed.")
    ];
  const weights = `${percent(row.self_percent)} self, ${percent(row.total_percent)} with its callees`;
  return [
    make(
      "div", {}, make("h2", {class: "name"}, row.name),
      make("p", {class: "muted"}, weights, row.module && ` · ${row.module}`)),
    neighbours("Called by", row.callers, report, row.further_callers),
    neighbours("Calls", row.callees, report, row.further_callees),
  ];
}
