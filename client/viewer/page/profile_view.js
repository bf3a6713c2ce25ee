// The timeline, the flame graph and the table, which show one profile together.

import {ask} from "./api.js";
import {button, fill, make, notice} from "./dom.js";
import {CHANGE_COLOURS, Flame} from "./flame.js";
import {omission, percent, summary} from "./format.js";
import {Frames} from "./frames.js";
import {calls, functionTable} from "./functions.js";
import {Panel} from "./panel.js";
import {go, moment, parseWindow, selectionOf, spanOf} from "./state.js";
import {Timeline} from "./timeline.js";
import {noWaits} from "./waits.js";

/**
 * A regular expression, or else plain text.
 * @param {string | undefined} text
 */
function parseSearch(text) {
  if (!text) return undefined;
  const plain = text.replace(/[^\w]/g, "\\$&");
  try {
    return new RegExp(`${plain}|${text}`, "i");
  } catch (failure) {
    return new RegExp(plain, "i");
  }
}

/** @param {About["palette"]} paints */
function legend(paints) {
  return [...new Map(paints.map(paint => [paint.name, paint.colour]))].map(([name, colour]) => {
    const swatch = make("i");
    swatch.style.background = colour;
    return make("span", {}, swatch, name);
  });
}

export class ProfileView {
  /** @param {About} about */
  constructor(about) {
    this.about = about;
    this.overTime = new Panel("Reading the samples of that span.");
    this.stacks = new Panel("Collecting the stacks. A shorter window or a single process is quicker.");
    /** @type {Timeline | undefined} */
    this.timeline = undefined;
    /** @type {{packed: PackedFlame, graph: Flame} | undefined} */
    this.flame = undefined;
    /** @type {HTMLInputElement} */
    this.search = make("input", {
      type: "search",
      placeholder: "Search  /",
      "aria-label": "Search for functions",
      input: () => go({search: this.search.value}, true)
    });
    this.summary = make("span", {class: "muted grow"});
    this.found = make("span", {role: "status"});
    this.buttons = make("span", {class: "row"});
    this.graph = make("div");
    this.legend = make("div", {class: "row legend"});
    this.rows = make("div", {class: "scroll"});
    /** @type {unknown[]} */
    this.tableInputs = [];
    this.calls = make("section", {class: "card calls"});
    this.parts = [
      make(
        "section", {class: "card"},
        make("div", {class: "row"}, make("h2", {}, "Flame graph"), this.summary, this.found, this.search, this.buttons),
        this.graph, this.legend),
      make("div", {class: "columns"}, make("section", {class: "card"}, this.rows), this.calls),
    ];
    this.element = make("div", {class: "stack"}, this.overTime.element, this.stacks.element);
  }

  /** @param {Answers["timeline"]} answer @param {State} state */
  presentTimeline(answer, state) {
    if (!answer.tracks[0].values.length) return [];
    if (!this.timeline || this.timeline.answer !== answer) this.timeline = new Timeline(answer);
    this.timeline.update(state);
    return [this.timeline.element];
  }

  /** @param {Answers["profile"]} answer @param {State} state */
  presentFlame(answer, state) {
    const packed = /** @type {PackedFlame} */ (state.inverted ? answer.inverted : answer.flame);
    if (!this.flame || this.flame.packed !== packed) {
      this.flame = {packed, graph: new Flame(new Frames(packed), answer.table.unit, this.about.palette)};
      fill(this.graph, this.flame.graph.element);
    }
    const {frames} = this.flame.graph;
    const found = this.flame.graph.update(state, parseSearch(state.search));
    this.found.textContent = found === undefined ? "" : `${percent(found)} found`;
    fill(
      this.legend,
      ...legend(frames.hasBase ? CHANGE_COLOURS : this.about.palette.filter((_, kind) => frames.kindsUsed >> kind & 1)),
      ...[omission(packed.count, packed.whole_count, "frames") || [], answer.warnings].flat().map(
        text => make("span", {class: "warning"}, `Note: ${text}`)));
  }

  /** @param {Answers["profile"]} answer @param {State} state */
  presentTable(answer, state) {
    const inputs = [answer, state.sort, state.search];
    if (inputs.some((input, i) => input !== this.tableInputs[i]))
      fill(this.rows, ...functionTable(answer, state, parseSearch(state.search)));
    this.tableInputs = inputs;
    for (const row of this.rows.querySelectorAll("tr"))
      row.classList.toggle("chosen", row.cells[row.cells.length - 1].title === state.function);
  }

  /** @param {Answers["profile"]} answer @param {State} state */
  presentStacks(answer, state) {
    const isOfWaits = !this.about.is_saved && ["wall", "lock"].includes(state.kind);
    if (!answer.table.rows.length)
      return [
        isOfWaits ? noWaits(state) :
                    notice("No samples", "Nothing that is selected has samples of this kind in this time.")
      ];
    this.presentFlame(answer, state);
    this.summary.textContent = summary(answer.table);
    if (document.activeElement !== this.search) this.search.value = state.search || "";
    fill(
      this.buttons, Boolean(state.zoom) && button("Zoom out", () => go({zoom: ""})),
      button(
        "Invert", () => go({inverted: state.inverted ? "" : "1", zoom: ""}),
        {"aria-pressed": String(Boolean(state.inverted))}));
    this.presentTable(answer, state);
    const [first] = (answer.difference || answer.table).rows;
    fill(this.calls, ...calls(answer.table, state.function || (first && first.name)));
    return this.parts;
  }

  /** @param {State} state */
  update(state) {
    const base = state.window && !state.seconds ? parseWindow(state.base) : undefined;
    const stacks = ask("profile", {
      ...selectionOf(state),
      kind: state.kind,
      inverted: state.seconds ? "" : state.inverted,
      ...(base && {base_since: moment(base[0]), base_until: moment(base[1])}),
    });
    /* The stacks' panel tells of a failure, which the two then share. */
    const overTime = ask("timeline", spanOf(state)).catch(() => undefined);
    this.overTime.show(overTime, answer => answer ? this.presentTimeline(answer, state) : []);
    this.stacks.show(stacks, answer => this.presentStacks(answer, state));
  }
}
