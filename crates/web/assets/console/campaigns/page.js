// One campaign.

/** @import { Campaign, Hour, View } from "../types.js" */
import { get, path } from "../api.js";
import { byId, h } from "../ui/dom.js";
import { figures } from "../ui/figures.js";
import { counted, money, number } from "../ui/format.js";
import { button, columns, heading, link } from "../ui/layout.js";
import { live } from "../ui/live.js";
import { period, stateBadge } from "./describe.js";
import { grantsCard, outcomesCard, sharesCard } from "./reports.js";
import { pauseButton, stockCards } from "./stock.js";
import { lookUpCard, USER_FIELD } from "./user.js";

/** @param {Campaign} campaign @param {Hour[]} hours @param {() => Promise<void>} refresh */
function overview(campaign, hours, refresh) {
  const { name, stats } = campaign;
  return [
    heading(
      name,
      [stateBadge(campaign), " ", period(campaign)],
      button("Look up a user", () => byId(USER_FIELD).focus()),
      pauseButton(campaign, refresh),
      link("Settings", `#/campaigns/${name}/edit`),
    ),
    stats.webhook?.last_error &&
      h(
        "p",
        { class: "notice" },
        `The webhook is ${counted(stats.webhook.backlog, "event")} behind: ${stats.webhook.last_error}`,
      ),
    figures(
      [
        "Packs granted",
        number(stats.granted.new + stats.granted.old),
        `${number(stats.granted.new)} to new customers`,
      ],
      ["Waiting", number(stats.waiting), `${number(stats.outcomes.flagged ?? 0)} of them flagged`],
      [
        "Coupons used",
        number(stats.coupons_used),
        `${money(stats.money_given, campaign.currency)} given`,
      ],
      ["Shares", number(stats.shares), "clicks on a banner"],
    ),
    grantsCard(campaign, hours),
    columns(stockCards(campaign, refresh)),
    columns(outcomesCard(campaign), sharesCard(campaign)),
  ];
}

/** @type {View} */
export async function campaignPage({ name, signal }) {
  const route = path`campaigns/${name}`;
  /** @type {() => Promise<void>} */
  const refresh = () => top.refresh();
  const campaign = await get(route);
  const top = await live(
    signal,
    () => Promise.all([get(route), get(`${route}/hours`)]),
    ([current, { hours }]) => overview(current, hours, refresh),
  );
  return [top.node, lookUpCard(campaign, refresh)];
}
