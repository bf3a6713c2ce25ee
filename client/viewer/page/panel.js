// A part of the page that waits for an answer, and says so if that is slow or fails.

import {forget, Refusal} from "./api.js";
import {button, fill, make, notice} from "./dom.js";

const SLOW_MS = 700;

/** Asks everything again. */
export function refresh() {
  forget();
  dispatchEvent(new Event("hashchange"));
}

export class Panel {
  /** @param {string} waiting what it says when it is slow */
  constructor(waiting) {
    this.waiting = waiting;
    this.element = make("div", {class: "stack"});
    this.turn = 0;
  }

  /**
   * Only the last call's answer is shown. Elements that are shown already stay where they are.
   * @template A
   * @param {Promise<A>} promise @param {(answer: A) => (HTMLElement | false | "")[]} present
   */
  async show(promise, present) {
    const turn = ++this.turn;
    const sayWaiting = () => turn === this.turn && fill(this.element, notice("Still working…", this.waiting));
    const timer = setTimeout(sayWaiting, SLOW_MS);
    this.element.setAttribute("aria-busy", "true");
    /** @type {HTMLElement[]} */
    let parts = [];
    try {
      const answer = await promise;
      if (turn === this.turn) parts = /** @type {HTMLElement[]} */ (present(answer).filter(Boolean));
    } catch (failure) {
      const title = failure instanceof Refusal ? failure.title : "Something has gone wrong";
      parts = [notice(title, /** @type {Error} */ (failure).message, button("Try again", refresh))];
    }
    clearTimeout(timer);
    if (turn !== this.turn) return;
    const shown = this.element.children;
    if (parts.length !== shown.length || parts.some((part, i) => part !== shown[i])) fill(this.element, ...parts);
    this.element.setAttribute("aria-busy", "false");
  }
}
