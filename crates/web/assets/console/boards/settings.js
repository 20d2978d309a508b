// The form for a board's rules.

/** @import { BoardSettings, View } from "../types.js" */
import { get, path } from "../api.js";
import { settingsPage } from "../collection.js";
import { check, choice, grid, whole } from "../ui/fields.js";
import { card } from "../ui/layout.js";

/** @type {BoardSettings} */
const DRAFT = {
  hot: "linear",
  vote_weight: 432,
  voting_days: 7,
  max_groups: 5,
  downvotes: false,
  orders: ["hot", "new", "top"],
};
const ORDERS = {
  hot: "Hot: votes weighed against age",
  new: "New: the latest first",
  top: "Top: the most votes first",
  best: "Best: the surest share of upvotes first",
  controversial: "Controversial: many votes, evenly split",
};

/** @type {View} */
export async function boardSettings({ name }) {
  /** @type {BoardSettings} */
  const was = name ? await get(path`boards/${name}`) : DRAFT;
  const orders = Object.entries(ORDERS).map(([order, label]) => ({
    order,
    ...check(label, was.orders.includes(order)),
  }));
  const hot = choice("Hot formula", was.hot, {
    linear: "Linear: every vote counts alike",
    log: "Logarithmic: early votes count most",
  });
  const weight = whole("Seconds that a vote is worth", was.vote_weight, {
    name: "vote_weight",
    required: true,
    hint: "Under the linear formula. At 432, 200 votes make a day.",
  });
  const days = whole("Days that voting stays open", was.voting_days, {
    name: "voting_days",
    placeholder: "for ever",
  });
  const groups = whole("Groups for one article", was.max_groups, {
    name: "max_groups",
    max: 100,
    required: true,
  });
  const downvotes = check("Allow downvotes", was.downvotes);
  const cards = [
    card("Lists", [orders.map(({ node }) => node), grid(hot, weight)]),
    card("Voting", [grid(days, groups), downvotes.node]),
  ];
  return settingsPage("boards", name, was, cards, () => ({
    orders: orders.filter(({ value }) => value()).map(({ order }) => order),
    hot: hot.value(),
    vote_weight: weight.value(),
    voting_days: days.value() ?? "forever",
    max_groups: groups.value(),
    downvotes: downvotes.value(),
  }));
}
