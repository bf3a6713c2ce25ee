// CPU time, allocations and pauses over time, on which a window is chosen.

import {IS_OFFLINE} from "./api.js";
import {AXIS_HEIGHT, drawAxis, xOf} from "./axis.js";
import {beginDrawing, button, drawOnResize, fill, make, themed} from "./dom.js";
import {amount, clock, omission} from "./format.js";
import {go, moment, parseWindow} from "./state.js";

const LABEL_WIDTH = 170;
const FIRST_LANES = "8";
const TRACK_NAMES = new Map([["cpu", "CPU"], ["alloc_space", "Allocation"], ["wall", "Wall"], ["delay", "Locks"]]);

/**
 * @typedef {{label: string, peak: string, values: number[], top: number, height: number, colour: string,
 *             tid?: number}} Strip
 */

/** @param {Answers["timeline"]} answer @param {number} nLanes @returns {Strip[]} */
function makeStrips({tracks, pauses, since_ms: sinceMs, step_ms: stepMs}, nLanes) {
  const strips = tracks.map(({type, unit, values}, i) => {
    const top = Math.max(...values), rate = top / stepMs * 1000;
    const peak = unit === "nanoseconds" ? `${Math.round(rate / 1e7)}%` : `${amount(rate, unit)}/s`;
    return {
      label: TRACK_NAMES.get(type) || type,
      peak,
      values,
      top,
      height: i ? 26 : 42,
      colour: i ? "second" : "accent"
    };
  });
  const longest = tracks[0].values.map(() => 0);
  for (const pause of pauses) {
    const bin = Math.floor((pause.time_ns / 1e6 - sinceMs) / stepMs);
    if (bin in longest) longest[bin] = Math.max(longest[bin], pause.pause_ns / (pause.count || 1));
  }
  const top = Math.max(...longest);
  if (top)
    strips.push(
      {label: "Collector pauses", peak: amount(top, "nanoseconds"), values: longest, top, height: 22, colour: "warm"});
  const lanes = tracks[0].lanes.slice(0, nLanes);
  const laneTop = Math.max(...lanes.map(lane => Math.max(...lane.values)));
  return [
    ...strips,
    ...lanes.map(
      ({name, tid, values}) =>
        ({label: name, peak: String(tid || ""), values, top: laneTop, height: 18, colour: "accent", tid}))
  ];
}

export class Timeline {
  /** @param {Answers["timeline"]} answer */
  constructor(answer) {
    this.answer = answer;
    this.count = answer.tracks[0].values.length;
    /** @type {State} */
    this.state = {};
    /** @type {Strip[]} */
    this.strips = [];
    /**
     * The edges of a window that is being chosen, in steps.
     * @type {[number, number] | undefined}
     */
    this.draft = undefined;
    this.head = make("div", {class: "row"});
    this.canvas = make("canvas", IS_OFFLINE ? {role: "img", "aria-label": "Timeline"} : {
      class: "timeline",
      tabindex: 0,
      role: "application",
      "aria-label": "Timeline. Arrows move a window, with Shift they resize it, and Enter shows it.",
      pointerdown: event => this.press(event),
      pointermove: event => this.drag(event),
      pointerup: event => this.release(event),
      keydown: event => this.type(event),
    });
    this.element = make("section", {class: "card"}, this.head, this.canvas);
    drawOnResize(this.canvas, () => this.draw());
  }

  /** @param {number} step */
  timeOf(step) {
    return this.answer.since_ms + step * this.answer.step_ms;
  }

  axis() {
    return {
      sinceMs: this.timeOf(0),
      untilMs: this.timeOf(this.count),
      left: LABEL_WIDTH,
      right: this.canvas.clientWidth
    };
  }

  /** @param {PointerEvent} event */
  stepAt(event) {
    const share = (event.offsetX - LABEL_WIDTH) / (this.canvas.clientWidth - LABEL_WIDTH);
    return Math.round(Math.min(Math.max(share, 0), 1) * this.count);
  }

  /** @param {PointerEvent} event */
  stripAt(event) {
    let bottom = 0;
    return this.strips.find(strip => (bottom += strip.height) > event.offsetY);
  }

  /** @param {PointerEvent} event */
  press(event) {
    const strip = this.stripAt(event);
    if (event.offsetX >= LABEL_WIDTH) {
      this.draft = [this.stepAt(event), this.stepAt(event)];
      this.canvas.setPointerCapture(event.pointerId);
    } else if (strip && strip.tid) {
      go({tid: this.state.tid === String(strip.tid) ? "" : String(strip.tid), zoom: ""});
    }
  }

  /** @param {PointerEvent} event */
  drag(event) {
    if (!this.draft || !event.buttons) return;
    this.draft[1] = this.stepAt(event);
    this.draw();
  }

  /** @param {PointerEvent} event */
  release(event) {
    this.commit(event.shiftKey ? "base" : "window");
  }

  /**
   * The span is fixed too, so that the URL shows the same later.
   * @param {string} key
   */
  commit(key) {
    if (!this.draft) return;
    const [from, to] = this.draft.sort((a, b) => a - b).map(step => this.timeOf(step));
    this.draft = undefined;
    const span = {since: moment(this.timeOf(0)), until: moment(this.timeOf(this.count))};
    go({...span, [key]: from < to ? `${from}-${to}` : "", zoom: "", seconds: ""});
    this.draw();
  }

  /** @param {KeyboardEvent} event */
  type(event) {
    const window = parseWindow(this.state.window) || [this.timeOf(0), this.timeOf(this.count / 10)];
    const [from, to] = this.draft || window.map(ms => Math.round((ms - this.timeOf(0)) / this.answer.step_ms));
    const move = (Number(event.key === "ArrowRight") - Number(event.key === "ArrowLeft")) * Math.ceil(this.count / 80);
    const shift = event.shiftKey ? 0 : Math.min(Math.max(move, -from), this.count - to);
    if (move)
      this.draft =
        [from + shift, Math.min(Math.max(to + (event.shiftKey ? move : shift), from + shift + 1), this.count)];
    else if (event.key === "Escape") this.draft = [0, 0];
    else if (event.key !== "Enter") return;
    event.preventDefault();
    if (move) this.draw();
    else this.commit("window");
  }

  /** @param {CanvasRenderingContext2D} context @param {Strip} strip @param {number} y */
  drawStrip(context, strip, y) {
    const width = (this.canvas.clientWidth - LABEL_WIDTH) / this.count, room = strip.height - 4;
    const isChosen = String(strip.tid) === this.state.tid;
    context.fillStyle = themed(isChosen ? "accent" : "text");
    context.fillText(strip.label, strip.tid ? 10 : 0, y + strip.height / 2, LABEL_WIDTH - 70);
    context.textAlign = "right";
    context.fillStyle = themed("muted");
    context.fillText(strip.tid ? strip.peak : `≤ ${strip.peak}`, LABEL_WIDTH - 8, y + strip.height / 2);
    context.textAlign = "left";
    context.fillStyle = themed("line");
    context.fillRect(LABEL_WIDTH, y + strip.height - 1, width * this.count, 1);
    context.fillStyle = themed(strip.colour);
    strip.values.forEach((value, i) => {
      const height = value && Math.max(value / strip.top * room, 1), x = Math.round(LABEL_WIDTH + i * width);
      context.fillRect(x, y + strip.height - 1 - height, Math.round(LABEL_WIDTH + (i + 1) * width) - x, height);
    });
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number[]} window
   * @param {number} height
   * @param {string} colour
   */
  drawWindow(context, window, height, colour) {
    const [left, right] = window.map(ms => Math.max(xOf(this.axis(), ms), LABEL_WIDTH));
    context.fillStyle = context.strokeStyle = themed(colour);
    context.globalAlpha = 0.16;
    context.fillRect(left, 0, right - left, height);
    context.globalAlpha = 1;
    context.setLineDash(colour === "warm" ? [4, 3] : []);
    context.strokeRect(Math.round(left) + 0.5, 0.5, Math.round(right - left), height - 1);
  }

  draw() {
    const height = this.strips.reduce((sum, strip) => sum + strip.height, 0);
    const context = beginDrawing(this.canvas, height + AXIS_HEIGHT);
    const window = this.draft ? this.draft.map(step => this.timeOf(step)) : parseWindow(this.state.window);
    const base = parseWindow(this.state.base);
    if (!this.canvas.clientWidth) return;
    drawAxis(context, this.axis(), height);
    this.strips.reduce((y, strip) => (this.drawStrip(context, strip, y), y + strip.height), 0);
    if (base) this.drawWindow(context, base, height, "warm");
    if (window) this.drawWindow(context, window, height, "text");
  }

  /** @param {State} state */
  update(state) {
    const window = parseWindow(state.window), base = parseWindow(state.base);
    /** @param {number[]} edges */
    const describe = ([from, to]) => `${clock(from, this.answer.step_ms)} to ${clock(to, this.answer.step_ms)}`;
    const hint = IS_OFFLINE ?
      "" :
      !window && !base ?
      "Drag to choose a window." :
      `${window ? describe(window) : "Now drag to choose a window"}${base ? `, against ${describe(base)}` : ""}`;
    const nLanes = Number(state.lanes) || 0, nHidden = this.answer.tracks[0].lanes.length - nLanes;
    const [{lanes, row_count: nThreads}] = this.answer.tracks;
    this.state = state;
    this.strips = makeStrips(this.answer, nLanes);
    fill(
      this.head, make("h2", {}, "Timeline"), make("span", {class: "muted grow"}, hint),
      Boolean(state.tid) && button(`Thread ${state.tid} ×`, () => go({tid: "", zoom: ""})),
      window && button("Zoom in", () => go({since: moment(window[0]), until: moment(window[1])})),
      window && !base && button("Compare with another", () => go({base: state.window, window: "", zoom: ""})),
      (window || base) && button("Clear", () => go({window: "", base: "", zoom: ""})),
      nLanes > 0 && nHidden <= 0 && make("span", {class: "muted"}, omission(lanes.length, nThreads, "threads")),
      nLanes > 0 && nHidden > 0 && button(`${nHidden} more`, () => go({lanes: String(nLanes + nHidden)})),
      button(
        "Threads", () => go({lanes: state.lanes ? "" : FIRST_LANES}), {"aria-pressed": String(Boolean(state.lanes))}));
    this.draw();
  }
}
