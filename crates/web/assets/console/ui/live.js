// Parts of a page that follow the server.

/** @import { Child, Query } from "../types.js" */
import { search } from "../api.js";
import { byId, fill, h, messageOf } from "./dom.js";

const PAUSE_MS = 2000;
/** A slow report is asked for less often, so that an open tab does not keep the server busy. */
const PAUSE_PER_LOAD_TIME = 10;

/** A pointer left on a chart must not hold the figures still for ever. */
const ATTENTION_MS = 10_000;

let touchedAt = -Infinity;
for (const type of ["pointerdown", "pointermove", "keydown"]) {
  addEventListener(type, ({ timeStamp }) => {
    touchedAt = timeStamp;
  });
}

/** Redrawing would pull something from under the user's hand. @param {HTMLElement} node */
function isInUse(node) {
  // A dialog gives the focus back to the button that opened it.
  if (document.querySelector("dialog[open]")) return true;
  if (performance.now() - touchedAt > ATTENTION_MS) return false;
  const selection = getSelection();
  return (
    node.querySelector(":active, .plot:hover, .plot:focus-visible") ||
    (selection?.type === "Range" && selection.containsNode(node, true))
  );
}

/**
 * Draws what `load` gives, and again whenever that changes, until `signal` aborts.
 * @template T @param {AbortSignal} signal @param {() => Promise<T>} load @param {(data: T) => Child} draw
 */
export async function live(signal, load, draw) {
  const node = h("div", { class: "stack" });
  let [drawn, turns, tookMs] = ["", 0, 0];

  async function update(/** @type {() => unknown} */ shouldWait) {
    const [turn, began] = [++turns, performance.now()];
    const data = await load();
    tookMs = performance.now() - began;
    const text = JSON.stringify(data);
    if (turn !== turns || text === drawn || shouldWait()) return;
    drawn = text;
    fill(node, draw(data));
  }
  const refresh = () => update(() => false);

  async function follow() {
    for (;;) {
      await new Promise((resume) =>
        setTimeout(resume, Math.max(PAUSE_MS, tookMs * PAUSE_PER_LOAD_TIME)),
      );
      if (signal.aborted) return;
      if (document.hidden) continue;
      const trouble = await update(() => isInUse(node)).catch(
        (error) => `These figures are not current. ${messageOf(error)}`,
      );
      if (!signal.aborted) fill(byId("stale"), trouble || null);
    }
  }

  await refresh();
  follow();
  return { node, refresh };
}

/** Keeps the page's choices in its address, for a reload or a link. @param {Query} choices */
export function remember(choices) {
  history.replaceState(null, "", location.hash.split("?")[0] + search(choices));
}
