// The form for what a site counts.

/** @import { SiteSettings, View } from "../types.js" */
import { get, path } from "../api.js";
import { settingsPage } from "../collection.js";
import { check, choice, grid, list, text, whole } from "../ui/fields.js";
import { card } from "../ui/layout.js";

/** @type {SiteSettings} */
const DRAFT = {
  method: "bitmap",
  timezone: Intl.DateTimeFormat().resolvedOptions().timeZone,
  query: "keep",
  trailing_slash: "keep",
  origins: [],
  exclude: [],
  keep_days: null,
  mixed: false,
  new_pages_per_day: 10_000,
};
const METHODS = {
  bitmap: "Bitmap: exact and small",
  hash: "Hash: exact, larger",
  hll: "HyperLogLog: estimated, no retention",
};
const QUERIES = {
  keep: "Keep, but for tracking and secrets",
  drop: "Drop",
  listed: "Keep only those listed",
};
const FIXED = "Fixed once the site has visits.";

/** @type {View} */
export async function siteSettings({ name }) {
  /** @type {SiteSettings} */
  const was = name ? await get(path`sites/${name}`) : DRAFT;
  const timezone = text("Time zone", was.timezone, {
    name: "timezone",
    required: true,
    hint: `Like Asia/Shanghai or +08:00. ${FIXED}`,
  });
  const method = choice("Method", was.method, METHODS, { hint: FIXED });
  const keepDays = whole("Days to keep", was.keep_days, {
    name: "keep_days",
    placeholder: "for ever",
    hint: "Older days are dropped for good.",
  });

  const origins = list("Origins", was.origins, {
    name: "origins",
    hint: "Where the tracker may run, such as: https://shop.example",
  });
  const proxies = list("Trusted proxies", was.trusted_proxies, {
    name: "trusted_proxies",
    placeholder: was.trusted_proxies ? "none" : "loopback and private ranges",
  });
  const mixed = check(
    "Take both logs and live visits, though one person then counts as two",
    was.mixed,
  );

  const query = choice(
    "Query parameters",
    Array.isArray(was.query) ? "listed" : was.query,
    QUERIES,
  );
  const kept = list("Parameters to keep", Array.isArray(was.query) ? was.query : [], {
    name: "query",
  });
  const showKept = () => kept.node.toggleAttribute("hidden", query.value() !== "listed");
  query.input.addEventListener("change", showKept);
  showKept();
  const exclude = list("Leave out", was.exclude, {
    name: "exclude",
    hint: "Paths and addresses, such as: /admin, 203.0.113.0/24",
  });
  const newPages = whole("New pages a day", was.new_pages_per_day, {
    name: "new_pages_per_day",
    required: true,
    hint: "Browsers' further pages count as /(other).",
  });
  const dropSlash = check("Count /docs/ and /docs as one page", was.trailing_slash === "drop");

  const cards = [
    card("Counting", grid(timezone, method, keepDays)),
    card("Sources", [grid(origins, proxies), mixed.node]),
    card("Pages", [grid(query, kept), grid(exclude, newPages), dropSlash.node]),
  ];
  return settingsPage("sites", name, was, cards, () => ({
    timezone: timezone.value(),
    method: method.value(),
    keep_days: keepDays.value(),
    origins: origins.value(),
    trusted_proxies: name || proxies.value().length ? proxies.value() : undefined,
    mixed: mixed.value(),
    query: query.value() === "listed" ? kept.value() : query.value(),
    exclude: exclude.value(),
    new_pages_per_day: newPages.value(),
    trailing_slash: dropSlash.value() ? "drop" : "keep",
  }));
}
