// The form for a campaign's rules and packs.

/** @import { CampaignSettings, Pack, PayMethod, Segment, Terms, View } from "../types.js" */
/** @import { Field } from "../ui/fields.js" */
import { get, path } from "../api.js";
import { settingsPage } from "../collection.js";
import { check, choice, grid, list, rows, text, whole } from "../ui/fields.js";
import { DAY_MS, wallClock } from "../ui/format.js";
import { card } from "../ui/layout.js";
import { CUSTOMERS } from "./describe.js";

const AMOUNT = { inputmode: "decimal" };
const BANNERS = {
  received: "Image for a pack received",
  gone: "Image for packs gone",
  advert: "Image otherwise",
};

/** A week from now, at the browser's offset. @returns {CampaignSettings} */
function draft() {
  const minutes = -new Date().getTimezoneOffset();
  const starts = Math.floor(Date.now() / 60_000) * 60_000;
  const pack = (/** @type {string} */ id) => ({
    id,
    stock: 1000,
    valid_days: 30,
    coupons: [{ off: "5", min_spend: "30" }],
  });
  return {
    currency: "",
    trigger: "first_order",
    starts: new Date(starts).toISOString(),
    ends: new Date(starts + 7 * DAY_MS).toISOString(),
    utc_offset:
      (minutes < 0 ? "-" : "+") + new Date(Math.abs(minutes) * 60_000).toISOString().slice(11, 16),
    min_amount: "0",
    channels: null,
    pay_methods: null,
    one_pack_per: [],
    paused: false,
    hold_minutes: 30,
    packs: { new: pack("welcome"), old: pack("thanks") },
    banners: {},
    webhook: null,
  };
}

/** No list lifts a limit, where an empty one would admit nothing. @template T @param {T[]} items */
function orAny(items) {
  return items.length ? items : null;
}

/** @param {Terms} terms @returns {Field<Terms>} */
function couponRow(terms) {
  const off = text("Amount off", terms.off, AMOUNT);
  const percent = whole("Or percent off", terms.percent, { min: 1, max: 100 });
  const cap = text("Percent's cap", terms.cap, AMOUNT);
  const spend = text("Minimum spend", terms.min_spend, AMOUNT);
  return {
    node: grid(off, percent, cap, spend),
    value: () => ({
      off: off.value() || null,
      percent: percent.value(),
      cap: cap.value() || null,
      min_spend: spend.value() || "0",
    }),
  };
}

/** @param {PayMethod} method @returns {Field<PayMethod>} */
function payMethodRow(method) {
  const id = text("Pay method", method.id, { required: true });
  const sources = list("Its sources", method.sources, { placeholder: "any" });
  return {
    node: grid(id, sources),
    value: () => ({ id: id.value(), sources: orAny(sources.value()) }),
  };
}

/** @param {Segment} segment @param {Pack} pack @returns {Field<Pack>} */
function packCard(segment, pack) {
  const id = text("Pack id", pack.id, { name: `packs.${segment}.id`, required: true });
  const stock = whole("Stock", pack.stock, {
    name: `packs.${segment}.stock`,
    placeholder: "unlimited",
    hint: "The total ever to be granted.",
  });
  const days = whole("Valid for days", pack.valid_days, {
    name: `packs.${segment}.valid_days`,
    required: true,
  });
  const coupons = rows("coupon", pack.coupons, { min_spend: "" }, couponRow);
  return {
    node: card(`Pack for ${CUSTOMERS[segment].toLowerCase()}`, [
      grid(id, stock, days),
      coupons.node,
    ]),
    value: () => ({
      id: id.value(),
      stock: stock.value() ?? "unlimited",
      valid_days: days.value() ?? 0,
      coupons: coupons.value(),
    }),
  };
}

/** @param {CampaignSettings} was */
function basicsCard(was) {
  /** @param {string} label @param {"starts" | "ends"} name */
  const time = (label, name) =>
    text(label, wallClock(was[name], was.utc_offset), {
      name,
      type: "datetime-local",
      step: 1,
      required: true,
    });
  const currency = text("Currency", was.currency, {
    name: "currency",
    required: true,
    hint: "A code such as EUR, USD or CNY.",
  });
  const trigger = choice("A pack is earned by", was.trigger, {
    first_order: "A first order",
    claim: "Asking for it",
  });
  const [starts, ends] = [time("Starts", "starts"), time("Ends", "ends")];
  const offset = text("Offset from UTC", was.utc_offset, {
    name: "utc_offset",
    required: true,
    pattern: "[+\\-]\\d\\d:\\d\\d",
    hint: "Of these times, like +08:00.",
  });
  const hold = whole("Minutes that a checkout holds a coupon", was.hold_minutes, {
    name: "hold_minutes",
    min: 1,
    required: true,
  });
  const paused = check("Paused: those who earn a pack wait for it", was.paused);
  // The input leaves out seconds that are zero.
  const instant = (/** @type {Field<string>} */ field) =>
    field.value().padEnd(19, ":00") + offset.value();
  return {
    node: card("Basics", [grid(currency, trigger, hold), grid(starts, ends, offset), paused.node]),
    value: () => ({
      currency: currency.value().toUpperCase(),
      trigger: trigger.value(),
      starts: instant(starts),
      ends: instant(ends),
      utc_offset: offset.value(),
      hold_minutes: hold.value(),
      paused: paused.value(),
    }),
  };
}

/** @param {CampaignSettings} was */
function rulesCard(was) {
  const minimum = text("Minimum order", was.min_amount, { name: "min_amount", ...AMOUNT });
  const channels = list("Channels", was.channels, {
    name: "channels",
    placeholder: "any",
    hint: "Such as: app, web",
  });
  const once = list("One pack per", was.one_pack_per, {
    name: "one_pack_per",
    hint: "Kinds of fingerprint, such as: device, card",
  });
  const methods = rows(
    "pay method",
    was.pay_methods ?? [],
    { id: "", sources: null },
    payMethodRow,
  );
  return {
    node: card("Which orders qualify", [grid(minimum, channels, once), methods.node]),
    value: () => ({
      min_amount: minimum.value() || "0",
      channels: orAny(channels.value()),
      one_pack_per: once.value(),
      pay_methods: orAny(methods.value()),
    }),
  };
}

/** @param {CampaignSettings} was */
function linksCard(was) {
  const banners = Object.entries(BANNERS).map(([key, label]) => ({
    key,
    ...text(label, was.banners[key], { name: `banners.${key}`, placeholder: "https://" }),
  }));
  const url = text("Webhook address", was.webhook?.url, {
    name: "webhook.url",
    type: "url",
    hint: "Each grant and redemption is posted there.",
  });
  const secret = text("Webhook secret", "", {
    name: "webhook.secret",
    hint: was.webhook
      ? "Leave it blank to keep the present one."
      : "whsec_ and 24 to 64 bytes in base64.",
  });
  return {
    node: card("Banners and webhook (optional)", [grid(...banners), grid(url, secret)]),
    value: () => ({
      banners: Object.fromEntries(banners.map(({ key, value }) => [key, value() || null])),
      webhook: url.value() ? { url: url.value(), secret: secret.value() || null } : null,
    }),
  };
}

/** @type {View} */
export async function campaignSettings({ name }) {
  /** @type {CampaignSettings} */
  const was = name ? await get(path`campaigns/${name}`) : draft();
  const [basics, rules, links] = [basicsCard(was), rulesCard(was), linksCard(was)];
  const packs = { new: packCard("new", was.packs.new), old: packCard("old", was.packs.old) };
  const cards = [basics, rules, packs.new, packs.old, links].map(({ node }) => node);
  return settingsPage("campaigns", name, was, cards, () => ({
    ...basics.value(),
    ...rules.value(),
    ...links.value(),
    packs: { new: packs.new.value(), old: packs.old.value() },
  }));
}
