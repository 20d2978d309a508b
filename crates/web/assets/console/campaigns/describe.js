// A campaign's parts in words.

/** @import { Campaign, Segment, Terms } from "../types.js" */
import { moment, money } from "../ui/format.js";
import { badge } from "../ui/layout.js";

/** @type {Segment[]} */
export const SEGMENTS = ["new", "old"];
export const CUSTOMERS = { new: "New customers", old: "Returning customers" };

/** @param {Campaign} campaign */
export function stateBadge({ starts, ends, paused, stats }) {
  if (paused) return badge("Paused", "warn");
  if (Date.now() < Date.parse(starts)) return badge("Scheduled");
  if (Date.now() >= Date.parse(ends)) return badge("Ended");
  if (SEGMENTS.every((segment) => stats.stock_left[segment] === 0)) return badge("Sold out", "bad");
  return badge("Running", "good");
}

/** @param {Campaign} campaign */
export function period({ starts, ends, utc_offset }) {
  return `${moment(starts, utc_offset)} to ${moment(ends, utc_offset)} (UTC${utc_offset})`;
}

/** @param {Terms} terms @param {string} currency */
export function offer({ off, percent, cap, min_spend }, currency) {
  const discount = off
    ? `${money(off, currency)} off`
    : `${percent}% off${cap ? `, up to ${money(cap, currency)}` : ""}`;
  return Number(min_spend) ? `${discount} from ${min_spend}` : discount;
}
