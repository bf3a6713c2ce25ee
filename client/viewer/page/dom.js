// Elements. Text only ever enters the page as a text node or an attribute.

/** @typedef {Node | string | false | undefined} Child */

/**
 * An attribute that is a function is a listener, and one that is false is left out.
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Record<string, string | number | boolean | ((event: any) => void)>} attributes
 * @param {Child[]} children
 */
export function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false) element.setAttribute(name, String(value));
  }
  return fill(element, ...children);
}

/**
 * Whatever had the focus keeps it, if its replacement has the same `data-key`.
 * @template {HTMLElement} E
 * @param {E} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  const active = document.activeElement;
  const key = active && element.contains(active) && active.getAttribute("data-key");
  element.replaceChildren(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
  const successor = key && element.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (successor instanceof HTMLElement) successor.focus({preventScroll: true});
  return element;
}

/** @param {string} label @param {() => void} click @param {Record<string, string | boolean>} attributes */
export function button(label, click, attributes = {}) {
  return make("button", {type: "button", "data-key": label, click, ...attributes}, label);
}

/** @param {string} title @param {string} text @param {Child[]} actions */
export function notice(title, text, ...actions) {
  return make("div", {class: "card notice", role: "status"}, make("h2", {}, title), make("p", {}, text), ...actions);
}

/**
 * The value of one of the theme's variables.
 * @param {string} name
 */
export function themed(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/**
 * Clears a canvas, and has it draw in CSS pixels.
 * @param {HTMLCanvasElement} canvas @param {number} height
 */
export function beginDrawing(canvas, height) {
  canvas.style.height = `${height}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.textBaseline = "middle";
  context.font = "11px system-ui, sans-serif";
  return context;
}

/**
 * Calls `draw` once the canvas has a size, and whenever its width changes.
 * @param {HTMLCanvasElement} canvas @param {() => void} draw
 */
export function drawOnResize(canvas, draw) {
  let width = 0;
  new ResizeObserver(() => {
    if (width !== canvas.clientWidth && (width = canvas.clientWidth)) draw();
  }).observe(canvas);
}
