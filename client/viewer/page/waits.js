// Who blocks whom, and the offer to record waits where none are kept.

import {ask} from "./api.js";
import {button, make, notice} from "./dom.js";
import {amount, omission, percent, summary} from "./format.js";
import {Panel, refresh} from "./panel.js";
import {go, selectionOf} from "./state.js";
import {table} from "./table.js";

const SECONDS = "5";
const MAX_PARTS = 8;

/** @param {State} state @param {string} style */
function recordButton(state, style) {
  return button(
    `Record ${SECONDS} seconds now`, () => state.seconds ? refresh() : go({seconds: SECONDS}), {class: style});
}

/** @param {State} state */
export function noWaits(state) {
  return state.seconds ?
    notice("No waits", "No thread that is selected was found waiting.", recordButton(state, "")) :
    notice(
      "No waits are kept for this time",
      "The daemon keeps them only for what the settings wall.units, wall.containers and wall.cgroups name.",
      recordButton(state, "primary"));
}

/** @param {string} title @param {Row[]} rows */
function parts(title, rows) {
  return table(
    [
      {title: "Share", width: 68, text: row => percent(row.self_percent), bar: row => row.self_percent},
      {title: "", width: 78, text: row => amount(row.self, "nanoseconds")},
      {title, text: row => row.name === "[none]" ? "unknown" : row.name},
    ],
    rows.slice(0, MAX_PARTS), undefined, rows.length);
}

/** @param {HolderRow} row */
function holderCard(row) {
  const holder =
    row.name === "[unknown]" ? "An unknown thread" : `${row.name}${row.holder_tid ? ` (${row.holder_tid})` : ""}`;
  return make(
    "section", {class: "card"},
    make(
      "div", {class: "row"}, make("h2", {}, holder), "holds", make("span", {class: "name grow"}, row.class || "a lock"),
      make("span", {class: "muted"}, `${amount(row.self, "nanoseconds")} of waiting, ${percent(row.self_percent)}`)),
    make(
      "div", {class: "halves"}, make("div", {}, parts("It blocks", row.waiter)),
      make("div", {}, parts("Meanwhile it is", row.holder_doing))));
}

export class LocksView extends Panel {
  /** @param {About} about */
  constructor(about) {
    super("Watching who waits for whom.");
    this.isSaved = about.is_saved;
  }

  /** @param {State} state */
  update(state) {
    this.show(ask("locks", {...selectionOf(state), kind: "lock"}), report => {
      if (!report.rows.length) return [this.isSaved ? notice("No waits", "This profile has none.") : noWaits(state)];
      const head = make(
        "div", {class: "row"}, make("h2", {}, "Who blocks whom"), make("span", {class: "muted grow"}, summary(report)),
        !this.isSaved && recordButton(state, ""));
      const note = omission(report.rows.length, report.row_count, "holders");
      return [head, ...report.rows.map(holderCard), note && make("p", {class: "muted"}, note)];
    });
  }
}
