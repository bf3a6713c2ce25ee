// What `profctl diagnose` finds.

import {ask, IS_OFFLINE} from "./api.js";
import {make, notice} from "./dom.js";
import {amount, omission} from "./format.js";
import {Panel} from "./panel.js";
import {linkTo, selectionOf} from "./state.js";

/**
 * Where the page shows more of a rule's finding, if not in the CPU profile.
 * @type {Record<string, State>}
 */
const PLACES = {
  allocation: {kind: "alloc"},
  collector: {view: "jvm"},
  compiling: {view: "jvm"},
  contention: {view: "locks", seconds: "5"},
  deadlock: {view: "locks", seconds: "5"},
  growth: {kind: "faults"},
  pauses: {view: "jvm"},
};

/** @param {Finding} finding @param {number} index @param {boolean} isSaved */
function card(finding, index, isSaved) {
  const place = {
    view: "profile",
    kind: "",
    zoom: "",
    pid: String(finding.pid || ""),
    function: finding.function || "",
    search: finding.function || "",
    ...(!isSaved && PLACES[finding.rule])
  };
  return make(
    "section", {class: "card finding"},
    make(
      "div", {class: "row"}, make("h2", {}, `${index + 1}. ${finding.title}`),
      make("span", {class: "muted grow"}, finding.pid > 0 && `${finding.comm} (${finding.pid})`),
      make("a", {class: "button", href: linkTo(place)}, "Show")),
    make("p", {}, finding.evidence), !IS_OFFLINE && make("code", {}, finding.next));
}

export class FindingsView extends Panel {
  /** @param {About} about */
  constructor(about) {
    super("Weighing the evidence, and watching locks and CPU quotas for two seconds.");
    this.isSaved = about.is_saved;
  }

  /** @param {State} state */
  update(state) {
    this.show(ask("findings", selectionOf(state)), ({findings, finding_count: nAll, samples, warnings}) => {
      const notes = [omission(findings.length, nAll, "findings") || [], warnings].flat();
      return [
        !findings.length && notice("Nothing stands out", `No rule fires on these ${amount(samples, "")} samples.`),
        ...findings.map((finding, index) => card(finding, index, this.isSaved)),
        ...notes.map(text => make("p", {class: "warning"}, `Note: ${text}`)),
      ];
    });
  }
}
