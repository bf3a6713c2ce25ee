// The flame graph, with its root at the top. Only what is within sight is drawn.

import {beginDrawing, drawOnResize, make, themed} from "./dom.js";
import {amount, percent, signed} from "./format.js";
import {go} from "./state.js";

const ROW_HEIGHT = 18;
const MIN_WIDTH = 0.4;
const INK = "#16191d";
const FADED = 0.28;
const FULL_CHANGE = 0.5;  // of a frame's share, at which its colour is strongest

export const CHANGE_COLOURS = [
  {name: "Smaller share than in the other window", colour: "#77aadd"},
  {name: "The same", colour: "#dddddd"},
  {name: "Larger", colour: "#ee8866"},
];

/** @param {string} from @param {string} to @param {number} part */
function mix(from, to, part) {
  const channel = (/** @type {string} */ colour, /** @type {number} */ i) => parseInt(colour.slice(i, i + 2), 16);
  return `rgb(${[1, 3, 5].map(i => Math.round(channel(from, i) * (1 - part) + channel(to, i) * part))})`;
}

export class Flame {
  /** @param {import("./frames.js").Frames} frames @param {string} unit @param {About["palette"]} palette */
  constructor(frames, unit, palette) {
    this.frames = frames;
    this.unit = unit;
    this.palette = palette;
    this.root = 0;
    this.width = 1;
    this.cursor = -1;
    this.chosen = "";
    /**
     * By name, while there is a search.
     * @type {boolean[] | undefined}
     */
    this.marks = undefined;
    /**
     * What is wide enough to be drawn.
     * @type {number[]}
     */
    this.visible = [];
    this.canvas = make("canvas", {
      tabindex: 0,
      role: "application",
      "aria-label": "Flame graph. Arrows move between frames, Enter zooms in, and Escape zooms out.",
      mousemove: event => this.point(this.nodeAt(event)),
      mouseleave: () => this.point(-1),
      click: event => this.open(this.nodeAt(event)),
      keydown: event => this.type(event),
    });
    this.sheet = make("div", {}, this.canvas);
    this.viewport = make("div", {class: "flame", tabindex: -1, scroll: () => this.draw()}, this.sheet);
    this.detail = make("p", {class: "detail name", "aria-live": "polite"});
    this.element = make("div", {}, this.viewport, this.detail);
    drawOnResize(this.canvas, () => this.layOut());
  }

  /**
   * Its left edge and its width. The root's callers are as wide as it.
   * @param {number} node
   */
  extentOf(node) {
    const {starts, weights, depths} = this.frames, scale = this.width / weights[this.root];
    return depths[node] <= depths[this.root] ? [0, this.width] :
                                               [(starts[node] - starts[this.root]) * scale, weights[node] * scale];
  }

  layOut() {
    const {weights, depths, ends} = this.frames;
    this.width = this.canvas.clientWidth || 1;
    const minWeight = weights[this.root] * MIN_WIDTH / this.width;
    let depth = depths[this.root];
    this.visible = [0, ...this.frames.pathTo(this.root)];
    for (let node = this.root + 1; node < ends[this.root];) {
      const isVisible = weights[node] >= minWeight;
      if (isVisible) this.visible.push(node);
      if (isVisible) depth = Math.max(depth, depths[node]);
      node = isVisible ? node + 1 : ends[node];
    }
    this.sheet.style.height = `${(depth + 1) * ROW_HEIGHT}px`;
    this.canvas.style.height = "0";
    this.draw();
  }

  /**
   * How a frame's share has changed, in points.
   * @param {number} node
   */
  changeOf(node) {
    const {weights, baseWeights} = this.frames;
    return 100 * (weights[node] / weights[0] - (baseWeights[node] && baseWeights[node] / baseWeights[0]));
  }

  /** @param {number} node */
  colourOf(node) {
    const {hasBase, kinds, weights} = this.frames;
    if (!node || !hasBase) return node ? this.palette[kinds[node]].colour : CHANGE_COLOURS[1].colour;
    const part = this.changeOf(node) / (100 * weights[node] / weights[0]) / FULL_CHANGE;
    return mix(CHANGE_COLOURS[1].colour, CHANGE_COLOURS[part < 0 ? 0 : 2].colour, Math.min(Math.abs(part), 1));
  }

  draw() {
    const {frames, marks} = this, top = this.viewport.scrollTop, height = this.viewport.clientHeight;
    const context = beginDrawing(this.canvas, height), text = themed("text");
    context.font = `11px ${themed("mono")}`;
    const letterWidth = context.measureText("m").width;
    for (const node of this.visible) {
      const y = frames.depths[node] * ROW_HEIGHT - top;
      if (y < -ROW_HEIGHT || y > height) continue;
      const [x, width] = this.extentOf(node), name = frames.nameOf(node);
      const isFaded = marks ? !node || !marks[frames.numbers[node]] : frames.depths[node] < frames.depths[this.root];
      context.globalAlpha = isFaded ? FADED : 1;
      context.fillStyle = this.colourOf(node);
      context.fillRect(x, y, width > 2 ? width - 1 : width, ROW_HEIGHT - 1);
      context.globalAlpha = 1;
      context.fillStyle = isFaded ? text : INK;
      const room = Math.floor((width - 6) / letterWidth);
      if (room > 2) context.fillText(shorten(name, room), x + 4, y + ROW_HEIGHT / 2);
      if (node !== this.cursor && (name !== this.chosen || width < 3)) continue;
      context.strokeStyle = text;
      context.lineWidth = node === this.cursor ? 2 : 1;
      context.strokeRect(x + 0.5, y + 0.5, width - 2, ROW_HEIGHT - 2);
    }
  }

  /** @param {MouseEvent} event */
  nodeAt(event) {
    const depth = Math.floor((event.offsetY + this.viewport.scrollTop) / ROW_HEIGHT);
    const found = this.visible.find(node => {
      const [x, width] = this.frames.depths[node] === depth ? this.extentOf(node) : [0, 0];
      return event.offsetX >= x && event.offsetX < x + width;
    });
    return found === undefined ? -1 : found;
  }

  /** @param {number} node */
  describe(node) {
    const {frames} = this;
    const change = frames.hasBase && `${signed(this.changeOf(node), this.changeOf(node).toFixed(1))} points`;
    return [
      percent(100 * frames.weights[node] / frames.weights[0]), amount(frames.weights[node], this.unit), change,
      node && this.palette[frames.kinds[node]].name, frames.nameOf(node)
    ].filter(Boolean)
      .join(" · ");
  }

  /** @param {number} node or -1 */
  point(node) {
    if (node === this.cursor) return;
    this.cursor = node;
    this.detail.textContent = this.describe(node < 0 ? this.root : node);
    this.draw();
  }

  /** @param {number} node or -1 */
  open(node) {
    if (node >= 0) go({zoom: this.frames.keyOf(node), function: node ? this.frames.nameOf(node) : ""});
  }

  /** @param {KeyboardEvent} event */
  type(event) {
    const {frames} = this, node = this.cursor < 0 ? this.root : this.cursor;
    const level = this.visible.filter(each => frames.depths[each] === frames.depths[node]), at = level.indexOf(node);
    const below = this.visible.filter(each => each && frames.parents[each] === node);
    const moves = new Map([
      ["ArrowUp", frames.parents[node]], ["ArrowLeft", level[at - 1]], ["ArrowRight", level[at + 1]],
      ["ArrowDown", below.sort((a, b) => frames.weights[b] - frames.weights[a])[0]]
    ]);
    const next = moves.get(event.key);
    if (event.key === "Enter" || event.key === "Escape") this.open(event.key === "Enter" ? node : 0);
    else if (!moves.has(event.key)) return;
    event.preventDefault();
    if (next === undefined) return;
    this.point(next);
    this.reveal(next, 0);
  }

  /**
   * Scrolls so that a node and some rows below it can be seen.
   * @param {number} node @param {number} nRows
   */
  reveal(node, nRows) {
    const y = this.frames.depths[node] * ROW_HEIGHT, {scrollTop, clientHeight} = this.viewport;
    const lowest = Math.max(y - 2 * ROW_HEIGHT, 0);
    this.viewport.scrollTop = Math.min(Math.max(scrollTop, y + (nRows + 1) * ROW_HEIGHT - clientHeight), lowest);
  }

  /**
   * Returns the share that the search finds, in percent.
   * @param {State} state @param {RegExp} [search]
   */
  update(state, search) {
    const root = this.frames.find(state.zoom), hasMoved = root !== this.root;
    this.root = root;
    this.chosen = state.function;
    this.marks = search && this.frames.names.map(name => search.test(name));
    this.detail.textContent = this.describe(root);
    this.layOut();
    if (hasMoved) this.reveal(root, 100);
    return this.marks && 100 * this.frames.weighMarked(this.marks) / this.frames.weights[0];
  }
}

/**
 * What a name ends with says most: its package or namespace goes first.
 * @param {string} name @param {number} room
 */
function shorten(name, room) {
  const short = name.length > room ? name.replace(/^([a-z][a-z0-9_]*(\.|::))+(?=[A-Za-z])(?!so\b)/, "") : name;
  return short.length > room ? `${short.slice(0, room - 1)}…` : short;
}
