// Answers from the gateway or, in a saved page, from the page itself.

/** @type {Record<string, any> | null} */
const SAVED = JSON.parse(/** @type {string} */ (/** @type {Element} */ (document.getElementById("data")).textContent));
const MAX_REMEMBERED = 12;

export const IS_OFFLINE = SAVED !== null;

/** @type {Map<string, Promise<any>>} */
const remembered = new Map();
let hasSpan = true;

export class Refusal extends Error {
  /** @param {string} title @param {string} reason */
  constructor(title, reason) {
    super(reason);
    this.title = title;
  }
}

/** A saved profile is all there is, so only a selection narrows its time. */
export function dropSpans() {
  hasSpan = false;
}

/** @param {string} name @param {State} parameters */
export function urlOf(name, parameters) {
  const given =
    Object.entries(parameters).filter(([key, value]) => value && (hasSpan || key !== "since" || parameters.until));
  return new URL(`api/${name}?${new URLSearchParams(given)}`, location.origin + location.pathname).href;
}

/** @param {string} url */
async function load(url) {
  const response = await fetch(url).catch(() => {
    throw new Refusal("The gateway does not answer", "Is profctl serve still running?");
  });
  if (response.ok) return response.json();
  const reason = (await response.text()).trim();
  const title = response.status === 503 ? "The daemon does not answer" : "That cannot be shown";
  throw new Refusal(title, `${reason.charAt(0).toUpperCase()}${reason.slice(1)}.`);
}

/**
 * The same question gets the same promise, until `forget`.
 * @template {keyof Answers} N
 * @param {N} name @param {State} parameters
 * @returns {Promise<Answers[N]>}
 */
export function ask(name, parameters = {}) {
  const key = SAVED ? name : urlOf(name, parameters);
  const answer = remembered.get(key) ||
    (!SAVED              ? load(key) :
       SAVED[name].error ? Promise.reject(new Refusal("That cannot be shown", SAVED[name].error)) :
                           Promise.resolve(SAVED[name]));
  remembered.delete(key);
  remembered.set(key, answer);
  if (remembered.size > MAX_REMEMBERED) remembered.delete(remembered.keys().next().value);
  return answer;
}

export function forget() {
  remembered.clear();
}
