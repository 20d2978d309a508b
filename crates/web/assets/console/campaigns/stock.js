// What is left of each pack, and the two levers on it: restocking and pausing.

/** @import { Campaign, CampaignSettings, Segment } from "../types.js" */
import { get, path, send } from "../api.js";
import { h } from "../ui/dom.js";
import { whole } from "../ui/fields.js";
import { meter } from "../ui/figures.js";
import { ask } from "../ui/form.js";
import { counted, number } from "../ui/format.js";
import { badge, button, card, toast } from "../ui/layout.js";
import { CUSTOMERS, offer, SEGMENTS } from "./describe.js";

/**
 * Changes the present settings, which may be newer than those on the page.
 * @param {string} campaign @param {(settings: CampaignSettings) => void} change
 */
async function amend(campaign, change) {
  const { name, stats, ...settings } = await get(path`campaigns/${campaign}`);
  change(settings);
  const served =
    stats.waiting - (await send("PUT", path`campaigns/${name}`, settings)).stats.waiting;
  toast(served > 0 ? `Saved. ${counted(served, "waiting user")} got a pack.` : "Saved.");
}

/** @param {Campaign} campaign @param {() => Promise<void>} refresh */
export function pauseButton({ name, paused }, refresh) {
  async function toggle() {
    await amend(name, (settings) => {
      settings.paused = !paused;
    });
    await refresh();
  }
  return button(paused ? "Resume" : "Pause", toggle, { "data-key": "pause" });
}

/** @param {string} name @param {Segment} segment @param {() => unknown} refresh */
function askToRestock(name, segment, refresh) {
  const more = whole("Packs to add", 100, {
    min: 1,
    required: true,
    hint: "Those who wait are served first, in the order in which they paid.",
  });
  const restock = () =>
    amend(name, ({ packs: { [segment]: pack } }) => {
      if (pack.stock !== "unlimited") pack.stock += more.value() ?? 0;
    });
  ask(`Restock for ${CUSTOMERS[segment].toLowerCase()}`, more.node, "Add packs", restock, refresh);
}

/** A card for each pack. @param {Campaign} campaign @param {() => unknown} refresh */
export function stockCards({ name, packs, stats, currency }, refresh) {
  return SEGMENTS.map((segment) => {
    const { stock, coupons } = packs[segment];
    const [left, granted] = [stats.stock_left[segment], stats.granted[segment]];
    const isLimited = stock !== "unlimited" && left !== "unlimited";
    return card(
      CUSTOMERS[segment],
      [
        h(
          "p",
          { class: "spread" },
          h(
            "strong",
            {},
            isLimited ? `${number(left)} of ${number(stock)} left` : "Unlimited stock",
          ),
          h("span", { class: "muted" }, `${number(granted)} granted`),
        ),
        isLimited && meter(left / (stock || 1)),
        h(
          "div",
          { class: "row" },
          coupons.map((terms) => badge(offer(terms, currency))),
        ),
      ],
      left === 0 && badge("Sold out", "bad"),
      isLimited &&
        button("Restock", () => askToRestock(name, segment, refresh), {
          "data-key": `restock ${segment}`,
        }),
    );
  });
}
