// Numbers and times as people read them.

/** @type {[number, string][]} */
const TIMES = [[86400e9, "d"], [3600e9, "h"], [1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]];
/** @type {[number, string][]} */
const SIZES = [[1e12, "TB"], [1e9, "GB"], [1e6, "MB"], [1e3, "kB"], [1, "B"]];

/** @param {number} value @param {string} unit one of pprof's */
export function amount(value, unit) {
  const scale = (unit === "nanoseconds" ? TIMES :
                   unit === "bytes"     ? SIZES :
                                          [])
                  .find(([size]) => Math.abs(value) >= size);
  if (!scale) return Math.round(value).toLocaleString("en");
  const scaled = value / scale[0], size = Math.abs(scaled);
  return `${scaled.toFixed(scale[0] === 1 || size >= 100 ? 0 : size >= 10 ? 1 : 2)} ${scale[1]}`;
}

/** @param {number} value */
export function percent(value) {
  return `${value.toFixed(1)}%`;
}

/** @param {number} value @param {string} text its size, with a minus if it has one */
export function signed(value, text) {
  return value > 0 ? `+${text}` : text.replace("-", "−");
}

/**
 * A local time, as precise as its distance from the next needs.
 * @param {number} ms @param {number} distanceMs
 */
export function clock(ms, distanceMs) {
  const text = new Date(ms - new Date(ms).getTimezoneOffset() * 60e3).toISOString();
  if (distanceMs >= 6 * 3600e3) return `${text.slice(5, 10)} ${text.slice(11, 16)}`;
  return text.slice(11, distanceMs >= 60e3 ? 16 : distanceMs >= 1e3 ? 19 : 21);
}

/**
 * What a report is of.
 * @param {Ranking<unknown>} report
 */
export function summary(report) {
  const window = report.duration_ns ? ` over ${amount(report.duration_ns, "nanoseconds")}` : "";
  const samples = report.samples === undefined ? "" : `, from ${amount(report.samples, "")} samples`;
  return amount(report.total, report.unit) + window + samples + (report.is_scant ? ", too few to act on" : "");
}

/**
 * What to say of a list that a limit has cut, or false if it is whole.
 * @param {number} nShown @param {number} nAll @param {string} noun
 */
export function omission(nShown, nAll, noun) {
  return nShown < nAll && `Only ${nShown.toLocaleString("en")} of ${nAll.toLocaleString("en")} ${noun} are shown.`;
}
