// Builds elements. Strings become text nodes and nothing here parses markup, so users' text stays text.

/** @import { Child } from "../types.js" */
/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */

/** @param {Child} child @returns {(Node | string)[]} */
function flatten(child) {
  if (Array.isArray(child)) return child.flatMap(flatten);
  return child ? [child] : [];
}

/** @template {Element} T @param {T} element @param {Attributes} attributes @param {Child} children */
function dress(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value != null && value !== false)
      element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...flatten(children));
  return element;
}

/** @template {keyof HTMLElementTagNameMap} Tag @param {Tag} tag @param {Attributes} attributes @param {Child[]} children */
export function h(tag, attributes, ...children) {
  return dress(document.createElement(tag), attributes, children);
}

/** @param {keyof SVGElementTagNameMap} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  return dress(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Gives the style sheet a fraction as `--share`; the page's policy forbids `style` attributes. @param {HTMLElement} element @param {number} share */
export function withShare(element, share) {
  element.style.setProperty("--share", String(share));
  return element;
}

/**
 * Replaces the children of `parent`. The focus passes to the new element with the same `data-key`.
 * @param {Element} parent @param {Child[]} children
 */
export function fill(parent, ...children) {
  const key =
    parent.contains(document.activeElement) && document.activeElement?.getAttribute("data-key");
  parent.replaceChildren(...flatten(children));
  const heir = key && parent.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
}

/** An element of index.html. @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
