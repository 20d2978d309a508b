// The grid of who came back.

/** @import { Cohort } from "../types.js" */
import { h, withShare } from "../ui/dom.js";
import { counted, day, number, percent, words } from "../ui/format.js";

/** @param {Cohort[]} cohorts @param {string} period */
export function retentionGrid(cohorts, period) {
  const later = Array.from({ length: cohorts.length - 1 }, (_, index) => index + 1);
  const best = Math.max(
    0.01,
    ...cohorts.flatMap(({ visitors, returned }) =>
      returned.map((count) => count / (visitors || 1)),
    ),
  );
  /** @param {Cohort} cohort */
  const row = ({ start, visitors, returned }) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, day(start)),
      h("td", {}, number(visitors)),
      visitors > 0 &&
        returned.map((count) =>
          withShare(
            h("td", { class: "heat", title: counted(count, "visitor") }, percent(count / visitors)),
            count / visitors / best,
          ),
        ),
    );
  return [
    h(
      "div",
      {
        class: "scroll",
        tabindex: 0,
        role: "group",
        "aria-label": "Retention grid",
        "data-key": "retention",
      },
      h(
        "table",
        { class: "retention" },
        h(
          "thead",
          {},
          h(
            "tr",
            {},
            [words(period), "Visitors", ...later.map((count) => `+${count}`)].map((label) =>
              h("th", { scope: "col" }, label),
            ),
          ),
        ),
        h("tbody", {}, cohorts.map(row)),
      ),
    ),
    h(
      "small",
      {},
      `Of those first seen in each ${period} of this range, the share that came back so many ${period}s later.`,
    ),
  ];
}
