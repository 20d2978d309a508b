// One site's reports.

/** @import { Cohort, Count, Query, Site, View } from "../types.js" */
/** @import { Range } from "./range.js" */
import { download, get, path } from "../api.js";
import { chart } from "../ui/chart.js";
import { figures, ranking } from "../ui/figures.js";
import { day, number } from "../ui/format.js";
import { button, card, columns, empty, heading, link } from "../ui/layout.js";
import { live, remember } from "../ui/live.js";
import { periodFor, rangePicker } from "./range.js";
import { retentionGrid } from "./retention.js";
import { trackerCard, uploadCard } from "./sources.js";

const PAGES_SHOWN = 10;
const COHORTS_WANTED = 14;

/** @param {Site} site @param {Range} range */
async function load({ name, method }, { from, to, by }) {
  const report = (/** @type {string} */ kind, /** @type {Query} */ query) =>
    get(path`sites/${name}/${kind}`, query);
  const cohortsBy = periodFor(from, to, COHORTS_WANTED);
  /** @type {[Count, Count, { points: (Count & { start: string })[] }, { pages: (Count & { path: string })[] }, { cohorts: Cohort[] } | null]} */
  const [total, today, { points }, { pages }, retention] = await Promise.all([
    report("count", { from, to }),
    report("count", {}),
    report("series", { from, to, by }),
    report("pages", { from, to, limit: PAGES_SHOWN }),
    method === "hll" ? null : report("retention", { from, to, by: cohortsBy }),
  ]);
  return { from, to, by, cohortsBy, total, today, points, pages, retention };
}

/** @param {Site} site @param {Awaited<ReturnType<typeof load>>} reports */
function draw(
  { name, method, stats },
  { from, to, by, cohortsBy, total, today, points, pages, retention },
) {
  if (!total.views) {
    return card(
      null,
      stats.first_day && stats.last_day
        ? empty(
            "No visits on these days",
            `This site has visits from ${day(stats.first_day)} to ${day(stats.last_day)}.`,
          )
        : empty(
            "No visits yet",
            "Put the tracker on your pages, or upload an access log. Both are below.",
          ),
    );
  }
  /** @param {string} kind @param {Query} query */
  const csv = (kind, query) =>
    button(
      "CSV",
      () => download(`${name}-${kind}.csv`, path`sites/${name}/${kind}`, { from, to, ...query }),
      { "data-key": `csv ${kind}` },
    );
  return [
    figures(
      ["Visitors", number(total.visitors), method === "hll" ? "estimated" : "each counted once"],
      ["Views", number(total.views), `${day(from)} to ${day(to)}`],
      ["Views per visitor", number(total.views / (total.visitors || 1)), "on average"],
      ["Visitors today", number(today.visitors), `${number(today.views)} views so far`],
    ),
    card(
      `Visitors by ${by}`,
      chart(
        "Visitors",
        points.map(({ start }) => day(start)),
        [
          { name: "Visitors", values: points.map(({ visitors }) => visitors), shape: "area" },
          { name: "Views", values: points.map(({ views }) => views), shape: "line" },
        ],
      ),
      csv("series", { by }),
    ),
    columns(
      card(
        "Top pages",
        ranking(
          ["Page", "Visitors", "Views"],
          pages.map((page) => [page.path, page.visitors, page.views]),
        ),
        csv("pages", { limit: 1000 }),
      ),
      retention
        ? card(
            "Retention",
            retentionGrid(retention.cohorts, cohortsBy),
            csv("retention", { by: cohortsBy }),
          )
        : card(
            "Retention",
            empty(
              "Not kept for this site",
              "HyperLogLog counts visitors without knowing who they were.",
            ),
          ),
    ),
  ];
}

/** @type {View} */
export async function sitePage({ name, query, signal }) {
  /** @type {Site} */
  const site = await get(path`sites/${name}`);
  const range = rangePicker(site, query, async () => {
    await reports.refresh();
    remember(range.value());
  });
  const reports = await live(
    signal,
    () => Promise.all([get(path`sites/${name}`), load(site, range.value())]),
    (data) => draw(...data),
  );
  return [
    heading(
      name,
      `Days are counted in ${site.timezone}.`,
      link("Settings", `#/sites/${name}/edit`),
    ),
    range.node,
    reports.node,
    columns(trackerCard(site), uploadCard(site, range.show)),
  ];
}
