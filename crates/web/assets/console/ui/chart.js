// A chart over time. The SVG stretches to its box, and the labels are HTML so that they do not.

import { fill, h, svg, withShare } from "./dom.js";
import { compact, number } from "./format.js";

/** @typedef {{ name: string, values: number[], shape: "bars" | "area" | "line" }} Series */

const STEPS = 4;
const HEIGHT = 100;

/** A round step, of which `STEPS` reach `most`. @param {number} most */
function stepFor(most) {
  const least = Math.max(most / STEPS, 1);
  const unit = 10 ** Math.floor(Math.log10(least));
  const rounds = unit === 1 ? [1, 2, 3, 5] : [1, 1.5, 2, 2.5, 3, 4, 5, 6, 8];
  return unit * (rounds.find((round) => round * unit >= least) ?? 10);
}

/** Point `i` takes the width from `i` to `i + 1`. @param {Series} series @param {number} top */
function marks({ values, shape }, top) {
  const heights = values.map((value) => HEIGHT * (1 - value / top));
  if (shape === "bars") {
    return svg("path", {
      class: "bars",
      d: heights.map((y, x) => `M${x + 0.12} ${HEIGHT}V${y}h.76V${HEIGHT}z`).join(""),
    });
  }
  const points =
    values.length === 1 ? `0 ${heights[0]}h1` : heights.map((y, x) => `${x + 0.5} ${y}`).join("L");
  return [
    shape === "area" &&
      svg("path", { class: "area", d: `M${points}V${HEIGHT}H${values.length === 1 ? 0 : 0.5}z` }),
    svg("path", { class: "line", d: `M${points}` }),
  ];
}

/** The pointer and the arrow keys read out one point. @param {HTMLElement} plot @param {number} count @param {(index: number) => string[]} describe */
function addReadout(plot, count, describe) {
  const readout = h("div", { class: "readout", "aria-live": "polite" });
  const cursor = h("div", { class: "cursor" }, readout);
  let at = count - 1;
  function moveTo(/** @type {number} */ index) {
    at = Math.max(0, Math.min(count - 1, index));
    withShare(cursor, (at + 0.5) / count).classList.toggle("late", at >= count / 2);
    fill(
      readout,
      describe(at).map((line) => h("div", {}, line)),
    );
  }
  plot.append(cursor);
  plot.addEventListener("focus", () => moveTo(at));
  function follow(/** @type {PointerEvent} */ event) {
    const box = plot.getBoundingClientRect();
    moveTo(Math.floor(((event.clientX - box.left) / box.width) * count));
  }
  plot.addEventListener("pointerenter", follow);
  plot.addEventListener("pointermove", follow);
  plot.addEventListener("keydown", (event) => {
    const target = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: count }[event.key];
    if (target === undefined) return;
    event.preventDefault();
    moveTo(target);
  });
}

/** @param {string} title @param {string[]} labels @param {Series[]} series */
export function chart(title, labels, series) {
  const step = stepFor(Math.max(0, ...series.flatMap(({ values }) => values)));
  const ticks = Array.from({ length: STEPS + 1 }, (_, index) => STEPS - index);
  const plot = h(
    "div",
    {
      class: "plot",
      tabindex: 0,
      role: "group",
      "aria-label": `${title}; the arrow keys read the values`,
      "data-key": title,
    },
    svg(
      "svg",
      {
        viewBox: `0 0 ${labels.length} ${HEIGHT}`,
        preserveAspectRatio: "none",
        "aria-hidden": "true",
      },
      svg("path", {
        class: "rules",
        d: ticks.map((tick) => `M0 ${(tick * HEIGHT) / STEPS}H${labels.length}`).join(""),
      }),
      series.map((one, index) => svg("g", { class: `series-${index}` }, marks(one, step * STEPS))),
    ),
  );
  addReadout(plot, labels.length, (at) => [
    labels[at] ?? "",
    ...series.map(({ name, values }) => `${name}: ${number(values[at] ?? 0)}`),
  ]);
  const named = new Set([0.1, 0.5, 0.9].map((share) => Math.floor(share * labels.length)));
  return h(
    "figure",
    { class: "chart" },
    h(
      "div",
      { class: "scale", "aria-hidden": "true" },
      ticks.map((tick) => h("span", {}, compact(tick * step))),
    ),
    plot,
    h(
      "div",
      { class: "times", "aria-hidden": "true" },
      [...named].map((at) => withShare(h("span", {}, labels[at]), (at + 0.5) / labels.length)),
    ),
    series.length > 1 &&
      h(
        "figcaption",
        {},
        series.map(({ name }, index) => h("span", { class: `series-${index}` }, name)),
      ),
  );
}
