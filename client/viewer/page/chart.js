// Figures over time, as lines that step or as spikes.

import {AXIS_HEIGHT, drawAxis, xOf} from "./axis.js";
import {beginDrawing, drawOnResize, make, themed} from "./dom.js";
import {amount} from "./format.js";

const HEIGHT = 136;
const LEFT = 62;
const TOP = 8;

/** @typedef {{name: string, colour: string, points: number[][], isDashed?: boolean, isSpiky?: boolean}} Line */

/**
 * A round number at or above a value, whose half is round too.
 * @param {number} value
 */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  const factors = power > 1 ? [1.2, 1.6, 2, 3, 4, 5, 6, 8, 10] : [2, 4, 6, 8, 10];
  return /** @type {number} */ (factors.find(factor => factor * power >= value)) * power;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {import("./axis.js").Axis} axis
 * @param {Line} line
 * @param {number} top
 */
function drawLine(context, axis, {points, colour, isDashed, isSpiky}, top) {
  context.strokeStyle = themed(colour);
  context.lineWidth = isSpiky ? 2 : 1.5;
  context.setLineDash(isDashed ? [5, 3] : []);
  context.beginPath();
  points.forEach(([ms, value], i) => {
    const x = xOf(axis, ms), y = HEIGHT - Math.max(value / top * (HEIGHT - TOP), 1);
    if (isSpiky) context.moveTo(x, HEIGHT);
    context.lineTo(x, y);
    if (!isSpiky) context.lineTo(i + 1 < points.length ? xOf(axis, points[i + 1][0]) : axis.right, y);
  });
  context.stroke();
}

/** @param {string} title @param {string} note @param {string} unit @param {number[]} span @param {Line[]} lines */
export function chart(title, note, unit, [sinceMs, untilMs], lines) {
  const canvas = make("canvas", {role: "img", "aria-label": `${title}: ${note}`});
  const top = roundUp(Math.max(...lines.map(line => line.points.reduce((most, point) => Math.max(most, point[1]), 0))));
  const keys = lines.length < 2 ? [] : lines.map(({name, colour, isDashed}) => {
    const key = make("span", {}, `${isDashed ? "╌╌" : "──"} ${name}`);
    key.style.color = `var(--${colour})`;
    return key;
  });
  drawOnResize(canvas, () => {
    const context = beginDrawing(canvas, HEIGHT + AXIS_HEIGHT);
    const axis = {sinceMs, untilMs, left: LEFT, right: canvas.clientWidth - 1};
    drawAxis(context, axis, HEIGHT);
    context.textAlign = "right";
    for (const part of [0, 0.5, 1]) {
      const y = Math.round(HEIGHT - part * (HEIGHT - TOP));
      context.fillStyle = themed(part ? "faint" : "line");
      context.fillRect(LEFT, y, axis.right - LEFT, 1);
      context.fillStyle = themed("muted");
      context.fillText(amount(part * top, unit).replace(/\.0+ /, " "), LEFT - 8, y);
    }
    lines.forEach(line => drawLine(context, axis, line, top));
  });
  const head = make("div", {class: "row"}, make("h2", {}, title), make("span", {class: "muted grow"}, note), ...keys);
  return make("section", {class: "card"}, head, canvas);
}
