// A JVM's heap, collections, threads and classes over time.

import {ask} from "./api.js";
import {chart} from "./chart.js";
import {button, make, notice} from "./dom.js";
import {amount} from "./format.js";
import {Panel} from "./panel.js";
import {go, selectionOf} from "./state.js";

/**
 * Each chart's title and unit, and the figures that it draws.
 * @type {[string, string, string[][]][]}
 */
const CHARTS = [
  ["Heap", "bytes", [["heap_used_bytes", "in use"], ["heap_committed_bytes", "committed"]]],
  ["Threads", "count", [["threads", ""]]],
  ["Classes loaded", "count", [["classes_loaded", ""]]],
  ["Metaspace", "bytes", [["metaspace_used_bytes", ""]]],
  ["Time compiling, since its start", "nanoseconds", [["compilations_ns", ""]]],
];

/** @param {JvmEvent[]} collections @param {number[]} span */
function pauseChart(collections, span) {
  const sum = (/** @type {string} */ key) => collections.reduce((total, each) => total + each[key], 0);
  const points = collections.map(each => [each.time_ns / 1e6, each.pause_ns / (each.count || 1)]);
  const note = `${amount(sum("count"), "")} collections, ${amount(sum("pause_ns"), "nanoseconds")} in all`;
  return chart("Collector pauses", note, "nanoseconds", span, [{name: "", colour: "warm", points, isSpiky: true}]);
}

/** @param {JvmEvent[]} readings @param {JvmEvent[]} collections */
function charts(readings, collections) {
  const times = [...readings, ...collections].map(each => each.time_ns / 1e6).sort((a, b) => a - b);
  const span = [times[0], times[times.length - 1] + 1000];
  const [heap, ...rest] = CHARTS.map(([title, unit, figures]) => {
    const lines =
      figures.map(([key, name], i) => ({
                    name,
                    colour: i ? "muted" : "accent",
                    isDashed: i > 0,
                    points: readings.filter(each => key in each).map(each => [each.time_ns / 1e6, each[key]])
                  }));
    return chart(
      title, `${amount(readings[readings.length - 1][figures[0][0]] || 0, unit)} at the end`, unit, span, lines);
  });
  return make("div", {class: "halves"}, heap, pauseChart(collections, span), ...rest);
}

export class JvmView extends Panel {
  constructor() {
    super("Reading the timeline.");
  }

  /** @param {State} state */
  update(state) {
    this.show(ask("jvms", {...selectionOf(state), tid: ""}), ({readings, collections}) => {
      const names = new Map(readings.map(each => [each.pid, `${each.comm} (${each.pid})`]));
      const pid = names.has(Number(state.jvm)) ? Number(state.jvm) : names.keys().next().value;
      if (!names.size) return [notice("No JVM", "Nothing that is selected is a JVM that ran in this time.")];
      const choices = [...names].map(
        ([each, name]) => button(name, () => go({jvm: String(each)}), {"aria-pressed": String(each === pid)}));
      const isOwn = (/** @type {JvmEvent} */ each) => each.pid === pid;
      return [make("div", {class: "row"}, ...choices), charts(readings.filter(isOwn), collections.filter(isOwn))];
    });
  }
}
