// All sites.

/** @import { Site, View } from "../types.js" */
import { listPage } from "../collection.js";
import { h } from "../ui/dom.js";
import { figures } from "../ui/figures.js";
import { day, number } from "../ui/format.js";

/** @param {Site} site */
function summary({ stats: { views, days, first_day, last_day } }) {
  return [
    h(
      "p",
      { class: "muted" },
      first_day && last_day ? `${day(first_day)} to ${day(last_day)}` : "No visits yet",
    ),
    figures(["Views", number(views)], ["Days", number(days)]),
  ];
}

/** @type {View} */
export const siteList = ({ signal }) =>
  listPage("sites", signal, {
    title: "Sites",
    purpose:
      "A site counts unique visitors for each page and day, from a script tag or from access logs.",
    summary,
  });
