// The header: views, and whose samples of what kind and time.

import {ask, IS_OFFLINE, urlOf} from "./api.js";
import {button, fill, make} from "./dom.js";
import {omission} from "./format.js";
import {refresh} from "./panel.js";
import {go, linkTo, readState, selectionOf} from "./state.js";

const KINDS = [
  ["", "CPU time"], ["alloc", "Java allocations"], ["faults", "Page faults"], ["wall", "Wall time"],
  ["lock", "Waits for locks"]
];
const SPANS = [
  ["1m", "Last minute"], ["5m", "Last 5 minutes"], ["15m", "Last 15 minutes"], ["1h", "Last hour"],
  ["6h", "Last 6 hours"], ["24h", "Last day"], ["7d", "Last week"]
];
const NO_SELECTION = {
  window: "",
  base: "",
  zoom: "",
  seconds: ""
};

/** @param {string[][]} choices each a value and its label @param {string} chosen */
function options(choices, chosen) {
  return choices.map(([value, label]) => make("option", {value, selected: value === chosen}, label));
}

/** @param {string} label @param {HTMLElement[]} children @param {(value: string) => void} choose */
function select(label, children, choose) {
  return make(
    "select", {"aria-label": label, "data-key": label, change: event => choose(event.target.value)}, ...children);
}

/** @param {State} state @param {About} about @param {Answers["subjects"] | undefined} subjects */
function subjectPicker(state, about, subjects) {
  const key = ["pid", "unit", "container"].find(name => state[name]);
  const chosen = key ? `${key}=${state[key]}` : "";
  /** @param {Ranking<Row>} report @param {(row: Row) => string[]} describe */
  const list = (report, describe) => report.rows.filter(row => row.name !== "[none]").map(describe);
  /** @param {string} noun @param {Ranking<Row>} report */
  const title = (noun, report) => omission(report.rows.length, report.row_count, noun.toLowerCase()) || noun;
  /** @type {[string, string[][]][]} */
  const groups = !subjects ? [] : [
    [title("Units", subjects.unit), list(subjects.unit, row => [`unit=${row.name}`, row.name])],
    [title("Containers", subjects.container), list(subjects.container, row => [`container=${row.name}`, row.name])],
    [
      title("Processes", subjects.process),
      list(subjects.process, row => [`pid=${row.pid}`, `${row.name} (${row.pid})`])
    ],
  ];
  const isListed = !chosen || groups.some(([, choices]) => choices.some(([value]) => value === chosen));
  const first = [["", `All of ${about.title}`], ...(isListed ? [] : [[chosen, chosen.replace("=", " ")]])];
  const rest = groups.filter(([, choices]) => choices.length)
                 .map(([label, choices]) => make("optgroup", {label}, ...options(choices, chosen)));
  return select("Whose samples", [...options(first, chosen), ...rest], value => {
    const [name, ...parts] = value.split("=");
    go({pid: "", unit: "", container: "", tid: "", zoom: "", seconds: "", [name || "pid"]: parts.join("=")});
  });
}

/** @param {State} state */
function timePicker(state) {
  const isUsual = !state.until && SPANS.some(([value]) => value === state.since);
  const other = state.until ? "A fixed span" : `Since ${state.since}`;
  const choices = [...SPANS, ...(isUsual ? [] : [["given", other]]), ["other", "Another span…"]];
  return select("Time", options(choices, isUsual ? state.since : "given"), value => {
    const typed = value === "other" ? prompt("From and to, as in: yesterday 23:00 to yesterday 23:30") : value;
    const [since, until = ""] = (typed || "").trim().split(/\s+to\s+/i);
    if (since && since !== "given") go({since, until, ...NO_SELECTION});
    else refresh();
  });
}

/** The user's choice, or else the system's. */
export function applyTheme() {
  const isDark = matchMedia("(prefers-color-scheme: dark)").matches;
  document.documentElement.dataset.theme = localStorage.getItem("theme") || (isDark ? "dark" : "light");
}

function themeButton() {
  const other = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  return button(other === "dark" ? "Dark" : "Light", () => {
    localStorage.setItem("theme", other);
    dispatchEvent(new Event("themechange"));
  }, {"data-key": "theme", "aria-label": `Switch to the ${other} theme`});
}

/** @param {State} state @param {About} about @param {Answers["subjects"]} [subjects] */
function draw(state, about, subjects) {
  const views = [
    ["profile", "Profile"], ...(about.is_saved ? [] : [["jvm", "JVM"]]),
    ...(about.has_locks ? [["locks", "Locks"]] : []), ["findings", "Findings"]
  ];
  const tabs = views.map(
    ([view, label]) => make(
      "a", {href: linkTo({view, seconds: ""}), "aria-current": view === state.view && "page", "data-key": view},
      label));
  const kind = state.view === "locks" ? "lock" : state.kind;
  fill(
    /** @type {HTMLElement} */ (document.querySelector("header")), make("h1", {}, "profd"), make("nav", {}, ...tabs),
    make("span", {class: "grow"}), !IS_OFFLINE && subjectPicker(state, about, subjects),
    !about.is_saved && state.view === "profile" &&
      select("Kind", options(KINDS, state.kind || ""), value => go({kind: value, zoom: "", seconds: ""})),
    !about.is_saved && timePicker(state), !about.is_saved && button("Refresh", refresh),
    !IS_OFFLINE &&
      make(
        "a", {
          class: "button",
          download: "profile.pb.gz",
          "data-key": "download",
          href: urlOf("pprof", {...selectionOf(state), kind})
        },
        "Download pprof"),
    themeButton());
}

/** @type {Answers["subjects"] | undefined} */
let known;

/**
 * The list of subjects comes when it comes. The views tell of a failure.
 * @param {State} state @param {About} about
 */
export function showToolbar(state, about) {
  draw(state, about, known);
  ask("subjects", {since: state.since, until: state.until})
    .then(subjects => subjects === known || draw(readState(), about, known = subjects), () => {});
}
