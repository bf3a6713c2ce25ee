// The axis of time below a drawing.

import {themed} from "./dom.js";
import {clock} from "./format.js";

export const AXIS_HEIGHT = 20;

const TICK_WIDTH = 110;
const TICKS_MS = [
  0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400
].map(seconds => seconds * 1000);

/** @typedef {{sinceMs: number, untilMs: number, left: number, right: number}} Axis */

/** @param {Axis} axis @param {number} ms */
export function xOf(axis, ms) {
  return axis.left + (ms - axis.sinceMs) / (axis.untilMs - axis.sinceMs) * (axis.right - axis.left);
}

/**
 * Its lines reach up to the top.
 * @param {CanvasRenderingContext2D} context @param {Axis} axis @param {number} y
 */
export function drawAxis(context, axis, y) {
  const wantedMs = (axis.untilMs - axis.sinceMs) * TICK_WIDTH / (axis.right - axis.left);
  const tickMs = TICKS_MS.find(ms => ms >= wantedMs) || wantedMs;
  const zoneMs = new Date(axis.sinceMs).getTimezoneOffset() * 60e3;
  context.textAlign = "center";
  for (let ms = Math.ceil((axis.sinceMs - zoneMs) / tickMs) * tickMs + zoneMs; ms < axis.untilMs; ms += tickMs) {
    const x = Math.round(xOf(axis, ms));
    context.fillStyle = themed("faint");
    context.fillRect(x, 0, 1, y + 3);
    context.fillStyle = themed("muted");
    if (x < axis.right - 28) context.fillText(clock(ms, tickMs), x, y + AXIS_HEIGHT / 2 + 2);
  }
  context.textAlign = "left";
}
