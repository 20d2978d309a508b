// Labelled inputs, each of which gives its value in the type that the API takes.

/** @import { Attributes } from "./dom.js" */
import { fill, h } from "./dom.js";
import { button } from "./layout.js";

/** @template T @typedef {{ node: HTMLElement, value: () => T }} Field */
/** A `name` is the API's for the field, so that its errors can point here. @typedef {Attributes & { hint?: string }} Options */

let fields = 0;

/** @param {string} label @param {HTMLElement} control @param {string} [hint] */
function labelled(label, control, hint) {
  control.id ||= `field-${++fields}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return h(
    "div",
    { class: "field" },
    h("label", { for: control.id }, label),
    control,
    hint && h("small", { id: `${control.id}-hint` }, hint),
  );
}

/** @param {string} label @param {string | number | null | undefined} value @param {Options} options */
export function text(label, value, { hint, ...attributes } = {}) {
  const input = h("input", { value, autocomplete: "off", autocapitalize: "off", ...attributes });
  // An id may end in a space, so only what was typed is trimmed.
  return {
    input,
    node: labelled(label, input, hint),
    value: () => (input.value === value ? value : input.value.trim()),
  };
}

/** A whole number, or null if blank. @param {string} label @param {unknown} value @param {Options} options */
export function whole(label, value, options = {}) {
  const field = text(label, typeof value === "number" ? value : "", {
    type: "number",
    min: 0,
    ...options,
  });
  return { node: field.node, value: () => (field.value() ? Number(field.value()) : null) };
}

/** Texts between commas. @param {string} label @param {string[] | null | undefined} items @param {Options} options @returns {Field<string[]>} */
export function list(label, items, options = {}) {
  const joined = items?.join(", ");
  const field = text(label, joined, options);
  const split = () =>
    field
      .value()
      .split(",")
      .map((item) => item.trim())
      .filter(Boolean);
  // An item with a comma in it survives as long as the field is left alone.
  return { node: field.node, value: () => (items && field.value() === joined ? items : split()) };
}

/** @param {string} label @param {string} value @param {Record<string, string>} labels @param {Options} options */
export function choice(label, value, labels, { hint, ...attributes } = {}) {
  const options = Object.entries(labels).map(([key, shown]) =>
    h("option", { value: key, selected: key === value }, shown),
  );
  const input = h("select", attributes, options);
  return { input, node: labelled(label, input, hint), value: () => input.value };
}

/** @param {string} label @param {boolean} checked @param {Attributes} attributes @returns {Field<boolean>} */
export function check(label, checked, attributes = {}) {
  const input = h("input", { type: "checkbox", checked, ...attributes });
  return { node: h("label", { class: "check" }, input, label), value: () => input.checked };
}

/** Fields side by side where there is room. @param {{ node: HTMLElement }[]} group */
export function grid(...group) {
  return h(
    "div",
    { class: "fields" },
    group.map((field) => field.node),
  );
}

/**
 * Rows that can be added and removed.
 * @template T @param {string} noun @param {T[]} items @param {T} blank @param {(item: T) => Field<T>} edit @returns {Field<T[]>}
 */
export function rows(noun, items, blank, edit) {
  const present = new Set(items.map(edit));
  const node = h("div", { class: "stack" });
  const add = button(`Add a ${noun}`, () => {
    const added = edit(blank);
    present.add(added);
    draw();
    added.node.querySelector("input")?.focus();
  });
  /** @param {Field<T>} row */
  function remove(row) {
    present.delete(row);
    draw();
    add.focus();
  }
  function draw() {
    const drawn = [...present].map((row, index) =>
      h(
        "fieldset",
        { "aria-label": `${noun} ${index + 1}` },
        row.node,
        button("Remove", () => remove(row), { class: "quiet" }),
      ),
    );
    fill(node, drawn, h("div", {}, add));
  }
  draw();
  return { node, value: () => [...present].map((row) => row.value()) };
}
