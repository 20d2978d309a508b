// The pieces that pages are put together from.

/** @import { Child } from "../types.js" */
/** @import { Attributes } from "./dom.js" */
import { byId, fill, h, messageOf } from "./dom.js";

const TOAST_MS = 6000;

/** @param {string} title @param {Child} [subtitle] @param {Child[]} actions */
export function heading(title, subtitle, ...actions) {
  return h(
    "header",
    { class: "heading" },
    h(
      "div",
      {},
      h("h1", { tabindex: -1 }, title),
      subtitle && h("p", { class: "muted" }, subtitle),
    ),
    h("div", { class: "row" }, actions),
  );
}

/** @param {string | null} title @param {Child} body @param {Child[]} actions */
export function card(title, body, ...actions) {
  return h(
    "section",
    { class: "card stack", "aria-label": title },
    title && h("header", {}, h("h2", {}, title), h("div", { class: "row" }, actions)),
    body,
  );
}

/** Side by side where there is room. @param {Child[]} cards */
export function columns(...cards) {
  return h("div", { class: "columns" }, cards);
}

/** Says what would be here, and how to get it. @param {string} title @param {Child} advice @param {Child} [action] */
export function empty(title, advice, action) {
  return h(
    "div",
    { class: "empty" },
    h("strong", {}, title),
    h("p", { class: "muted" }, advice),
    action,
  );
}

/** @param {string} label @param {"good" | "warn" | "bad" | "plain"} tone */
export function badge(label, tone = "plain") {
  return h("span", { class: `badge ${tone}` }, label);
}

/** A link that looks like a button. @param {string} label @param {string} href */
export function link(label, href, look = "") {
  return h("a", { class: `button ${look}`, href, "data-key": label }, label);
}

/** @param {string} message */
export function toast(message, look = "") {
  const note = h("span", { class: look }, message);
  fill(byId("toast"), note);
  setTimeout(() => note.remove(), TOAST_MS);
}

/** Makes a listener that reports the failure of `action`. @param {() => unknown} action */
export function reporting(action) {
  return async () => {
    try {
      await action();
    } catch (error) {
      toast(messageOf(error), "failed");
    }
  };
}

/** @param {Child} label @param {() => unknown} action @param {Attributes} attributes */
export function button(label, action, attributes = {}) {
  const key = typeof label === "string" && label;
  const node = h("button", { type: "button", "data-key": key, ...attributes }, label);
  node.addEventListener("click", reporting(action));
  return node;
}

/** Text to be copied, which one click selects. @param {string} code */
export function snippet(code) {
  return h("pre", {}, code);
}

/** The address of `route` on this server. @param {string} route */
export function address(route) {
  return new URL(route, location.href).href;
}
