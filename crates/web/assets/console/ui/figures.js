// Ways to show a few numbers.

/** @import { Child } from "../types.js" */
import { h, withShare } from "./dom.js";
import { number } from "./format.js";

/** Headline figures. @param {[label: string, value: string, note?: string][]} items */
export function figures(...items) {
  return h(
    "dl",
    { class: "figures" },
    items.map(([label, value, note]) =>
      h(
        "div",
        {},
        h("dt", {}, label),
        h("dd", {}, value),
        note && h("dd", { class: "note" }, note),
      ),
    ),
  );
}

/** Labelled values, without those that are blank. @param {Record<string, Child>} items */
export function facts(items) {
  const given = Object.entries(items).filter(([, value]) => value);
  return h(
    "dl",
    { class: "facts" },
    given.map(([label, value]) => [h("dt", {}, label), h("dd", {}, value)]),
  );
}

/** A bar that is filled to `share`, from 0 to 1. @param {number} share */
export function meter(share) {
  return withShare(h("div", { class: "meter" }), Math.min(share, 1));
}

/**
 * A table, with a bar for each row's first number.
 * @param {string[]} headings @param {[label: Child, first: number, ...others: number[]][]} rows @param {(value: number) => string} format
 */
export function ranking(headings, rows, format = number) {
  const most = Math.max(1, ...rows.map(([, first]) => first));
  return h(
    "table",
    { class: "ranking" },
    h(
      "thead",
      {},
      h(
        "tr",
        {},
        headings.map((label) => h("th", { scope: "col" }, label)),
      ),
    ),
    h(
      "tbody",
      {},
      rows.map(([label, ...values]) =>
        h(
          "tr",
          {},
          withShare(h("th", { scope: "row" }, label), values[0] / most),
          values.map((value) => h("td", {}, format(value))),
        ),
      ),
    ),
  );
}
