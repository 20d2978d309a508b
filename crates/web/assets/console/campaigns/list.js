// All campaigns.

/** @import { Campaign, View } from "../types.js" */
import { listPage } from "../collection.js";
import { h } from "../ui/dom.js";
import { figures } from "../ui/figures.js";
import { number } from "../ui/format.js";
import { period, stateBadge } from "./describe.js";

/** @param {Campaign} campaign */
function summary(campaign) {
  const { granted, waiting } = campaign.stats;
  return [
    stateBadge(campaign),
    h("p", { class: "muted" }, period(campaign)),
    figures(["Packs granted", number(granted.new + granted.old)], ["Waiting", number(waiting)]),
  ];
}

/** @type {View} */
export const campaignList = ({ signal }) =>
  listPage("campaigns", signal, {
    title: "Campaigns",
    purpose:
      "A campaign gives each customer one pack of coupons for their first order, while stock lasts.",
    summary,
  });
