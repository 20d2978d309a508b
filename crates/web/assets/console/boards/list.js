// All boards.

/** @import { Board, View } from "../types.js" */
import { listPage } from "../collection.js";
import { h } from "../ui/dom.js";
import { figures } from "../ui/figures.js";
import { number } from "../ui/format.js";

/** @param {Board} board */
function summary({ orders, stats }) {
  return [
    h("p", { class: "muted" }, `Listed by ${orders.join(", ")}`),
    figures(["Articles", number(stats.articles)], ["Groups", number(stats.groups)]),
  ];
}

/** @type {View} */
export const boardList = ({ signal }) =>
  listPage("boards", signal, {
    title: "Boards",
    purpose:
      "A board holds articles, takes one vote from each reader on each, and keeps them ranked.",
    summary,
  });
