// The choice of days that a site's reports cover.

/** @import { Site } from "../types.js" */
import { h } from "../ui/dom.js";
import { choice, text } from "../ui/fields.js";
import { addDays, DAY_MS } from "../ui/format.js";
import { button, reporting } from "../ui/layout.js";

/** @typedef {{ from: string, to: string, by: string }} Range */

const PRESET_DAYS = [7, 30, 90, 365];
const DEFAULT_DAYS = 30;

/** The shortest period of which `most` cover the days. @param {string} from @param {string} to @param {number} most */
export function periodFor(from, to, most) {
  const days = (Date.parse(to) - Date.parse(from)) / DAY_MS + 1;
  if (days <= most) return "day";
  return days <= most * 7 ? "week" : "month";
}

/** @param {Site} site @param {URLSearchParams} query @param {() => Promise<void>} changed */
export function rangePicker({ stats: { today, last_day } }, query, changed) {
  // A site that is fed old logs opens on its latest days.
  const end = last_day && last_day <= addDays(today, -DEFAULT_DAYS) ? last_day : today;
  const date = { type: "date", min: "1970-01-01", max: "9999-12-31", required: true };
  const from = text("From", query.get("from") ?? addDays(end, 1 - DEFAULT_DAYS), date);
  const to = text("To", query.get("to") ?? end, date);
  const by = choice("By", query.get("by") ?? "day", { day: "Day", week: "Week", month: "Month" });
  const read = () => ({ from: from.value(), to: to.value(), by: by.value() });
  const presets = PRESET_DAYS.map((days) => {
    const start = addDays(today, 1 - days);
    return { start, node: button(`${days} days`, () => show(start, today)) };
  });
  let range = read();

  function markPreset() {
    for (const { start, node } of presets)
      node.ariaPressed = String(range.from === start && range.to === today);
  }
  async function apply() {
    // A date that is half typed, or before the other, is not yet a choice.
    to.input.min = from.value() || date.min;
    if (!from.input.validity.valid || !to.input.validity.valid) return;
    range = read();
    markPreset();
    await changed();
  }
  /** @param {string} first @param {string} last */
  function show(first, last) {
    [from.input.value, to.input.value, by.input.value] = [first, last, periodFor(first, last, 120)];
    return apply();
  }

  const fields = [from, to, by].map(({ node }) => Object.assign(node, { className: "beside" }));
  const node = h(
    "div",
    { class: "spread" },
    h(
      "div",
      { class: "segments", role: "group", "aria-label": "Last days" },
      presets.map((preset) => preset.node),
    ),
    h("div", { class: "row range" }, fields),
  );
  node.addEventListener("change", reporting(apply));
  markPreset();
  return { node, show, value: () => range };
}
