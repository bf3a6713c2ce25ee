// All that says what is shown is in the URL's fragment.
//
// view             profile, jvm, locks or findings
// pid, unit, container, tid, kind
// since, until     the timeline's span, as profctl takes times
// window, base     "FROM-TO" in milliseconds since 1970: the selection, and one to compare it with
// seconds          a recording of waits instead
// lanes, inverted, search, zoom, function, sort, jvm

const DEFAULT_SINCE = "5m";

/** @returns {State} */
export function readState() {
  return {view: "profile", since: DEFAULT_SINCE, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1)))};
}

/**
 * The fragment of the state after changes. An empty value is none.
 * @param {State} changes
 */
export function linkTo(changes) {
  return `#${new URLSearchParams(Object.entries({...readState(), ...changes}).filter(([, value]) => value))}`;
}

/** @param {State} changes @param {boolean} isSlight whether Back should skip the present state */
export function go(changes, isSlight = false) {
  if (isSlight) location.replace(linkTo(changes));
  else location.hash = linkTo(changes);
}

/** @param {string | undefined} text @returns {[number, number] | undefined} */
export function parseWindow(text) {
  const match = /^(\d{1,15})-(\d{1,15})$/.exec(text || "");
  return match ? [Number(match[1]), Number(match[2])] : undefined;
}

/** @param {number} ms */
export function moment(ms) {
  return new Date(ms).toISOString();
}

/**
 * The parameters for whose samples, over the timeline's span.
 * @param {State} state @returns {State}
 */
export function spanOf(state) {
  const {pid, unit, container, since, until} = state;
  return {pid, unit, container, since, until};
}

/**
 * The same for what is selected within that.
 * @param {State} state @returns {State}
 */
export function selectionOf(state) {
  const window = parseWindow(state.window);
  const selection = {...spanOf(state), tid: state.tid};
  if (state.seconds) return {...selection, seconds: state.seconds, since: "", until: ""};
  return window ? {...selection, since: moment(window[0]), until: moment(window[1])} : selection;
}
