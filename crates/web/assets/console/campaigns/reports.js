// What a campaign has done: grants over time, outcomes and shares.

/** @import { Campaign, Hour } from "../types.js" */
import { download, path } from "../api.js";
import { chart } from "../ui/chart.js";
import { ranking } from "../ui/figures.js";
import { DAY_MS, day, HOUR_MS, moment, wallClock, words } from "../ui/format.js";
import { address, button, card, empty, snippet } from "../ui/layout.js";

const HOURS_MIN = 24;
const HOURS_MAX = 7 * 24;

/** By hour, or by day once hours would be too many; quiet periods are drawn too. @param {Hour[]} hours @param {string} offset */
function grantsChart(hours, offset) {
  const times = hours.map(({ start }) => Date.parse(start));
  const last = times.at(-1) ?? 0;
  const first = Math.min(times[0] ?? 0, last - (HOURS_MIN - 1) * HOUR_MS);
  const isDaily = last - first > HOURS_MAX * HOUR_MS;
  const label = (/** @type {string | number} */ time) =>
    isDaily ? day(wallClock(time, offset).slice(0, 10)) : moment(time, offset);
  /** @type {Map<string, number>} */
  const totals = new Map();
  for (let time = first; time < last; time += isDaily ? DAY_MS : HOUR_MS)
    totals.set(label(time), 0);
  for (const { start, grants } of hours)
    totals.set(label(start), (totals.get(label(start)) ?? 0) + grants);
  const name = isDaily ? "Packs that day" : "Packs that hour";
  return chart(
    "Grants",
    [...totals.keys()],
    [{ name, values: [...totals.values()], shape: "bars" }],
  );
}

/** @param {Campaign} campaign */
function firstCall({ name, trigger, min_amount, channels, pay_methods }) {
  const isClaim = trigger === "claim";
  const [method] = pay_methods ?? [];
  const order = {
    order: "A-1",
    amount: Number(min_amount) ? min_amount : "10",
    channel: channels?.[0],
    pay_method: method?.id,
    source: method?.sources?.[0],
  };
  // This is pasted into a shell, where a quote in a setting would end the argument.
  const body = JSON.stringify({
    user: "ann",
    segment: "new",
    ...(isClaim ? {} : order),
  }).replaceAll("'", "\\u0027");
  return empty(
    "No packs granted yet",
    `They appear here once your shop reports ${isClaim ? "claims" : "paid orders"}, like this:`,
    snippet(
      `curl ${address(`v1/campaigns/${name}/${isClaim ? "claims" : "orders"}`)} -d '${body}'`,
    ),
  );
}

/** @param {Campaign} campaign @param {Hour[]} hours */
export function grantsCard(campaign, hours) {
  const { name } = campaign;
  const downloads = ["grants", "redemptions"].map((list) =>
    button(`${words(list)} CSV`, () =>
      download(`${name}-${list}.csv`, path`campaigns/${name}/${list}`),
    ),
  );
  return card(
    "Grants over time",
    hours.length ? grantsChart(hours, campaign.utc_offset) : firstCall(campaign),
    downloads,
  );
}

/** @param {Campaign} campaign */
export function outcomesCard({ stats, trigger }) {
  const seen = Object.entries(stats.outcomes)
    .filter(([, count]) => count)
    .sort((a, b) => b[1] - a[1]);
  return card(
    "Outcomes",
    seen.length
      ? ranking(
          ["Outcome", trigger === "claim" ? "Claims" : "Orders"],
          seen.map(([outcome, count]) => [words(outcome), count]),
        )
      : empty(
          "No outcomes yet",
          "Each order is counted here under the reason why it did or did not earn a pack.",
        ),
  );
}

/** @param {Campaign} campaign */
export function sharesCard({ stats }) {
  const shares = stats.shares_by.toSorted((a, b) => b.shares - a.shares).slice(0, 10);
  return card(
    "Shares",
    shares.length
      ? ranking(
          ["Banner and channel", "Shares"],
          shares.map(({ banner, channel, shares }) => [
            `${words(banner)} · ${channel ?? "no channel"}`,
            shares,
          ]),
        )
      : empty(
          "No shares yet",
          "Clicks on a banner's share button are counted here, when your app reports them.",
        ),
  );
}
