// Shows what the URL asks for, whenever that changes.

import {ask, dropSpans} from "./api.js";
import {fill} from "./dom.js";
import {FindingsView} from "./findings_view.js";
import {JvmView} from "./jvm_view.js";
import {Panel} from "./panel.js";
import {ProfileView} from "./profile_view.js";
import {readState} from "./state.js";
import {applyTheme, showToolbar} from "./toolbar.js";
import {LocksView} from "./waits.js";

/** @typedef {{element: HTMLElement, update(state: State): void}} View */

/** @type {Map<string, new (about: About) => View>} */
const VIEWS = new Map(Object.entries({profile: ProfileView, jvm: JvmView, locks: LocksView, findings: FindingsView}));

const page = new Panel("Asking the gateway.");
/** @type {{name: string, view: View} | undefined} */
let shown;

function render() {
  const state = readState();
  page.show(ask("about"), about => {
    if (about.is_saved) dropSpans();
    document.title = `${about.title} · profd`;
    if (!shown || shown.name !== state.view)
      shown = {name: state.view, view: new (VIEWS.get(state.view) || ProfileView)(about)};
    showToolbar(state, about);
    shown.view.update(state);
    return [shown.view.element];
  });
}

function changeTheme() {
  applyTheme();
  shown = undefined;
  render();
}

/** @param {KeyboardEvent} event */
function focusSearch(event) {
  const search = document.querySelector("input");
  if (event.key !== "/" || !search || event.target === search) return;
  event.preventDefault();
  search.focus();
}

// The link that signs in has the token in it. The browser remembers that, and the address is then fit to share.
if (new URL(document.URL).password) {
  location.replace(`${location.origin}${location.pathname}?${location.hash}`);
} else {
  fill(/** @type {HTMLElement} */ (document.querySelector("main")), page.element);
  addEventListener("hashchange", render);
  addEventListener("themechange", changeTheme);
  addEventListener("keydown", focusSearch);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", changeTheme);
  changeTheme();
}
