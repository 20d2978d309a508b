// One board's lists.

/** @import { Article, Board, Group, View } from "../types.js" */
/** @import { Desk } from "./article.js" */
import { get, path } from "../api.js";
import { h } from "../ui/dom.js";
import { text } from "../ui/fields.js";
import { counted, number, words } from "../ui/format.js";
import { button, card, empty, heading, link, reporting } from "../ui/layout.js";
import { live, remember } from "../ui/live.js";
import { articleRow, askForId, askToPost } from "./article.js";

/** @typedef {{ order: string, group: string, page: number }} Choices */
/** @typedef {(change: Partial<Choices>) => Promise<void>} Choose */

const GROUPS_SHOWN = 30;
const DEFAULT_USER = "console";

/** @param {Board} board @param {Group[]} groups @param {Choices} chosen @param {Choose} choose */
function filters(board, groups, chosen, choose) {
  /** @param {"order" | "group"} kind @param {string} value @param {string} label */
  const option = (kind, value, label) =>
    button(label, () => choose({ [kind]: value, page: 1 }), {
      "aria-pressed": String(chosen[kind] === value),
      "data-key": `${kind} ${value}`,
    });
  const largest = groups.toSorted((a, b) => b.articles - a.articles).slice(0, GROUPS_SHOWN);
  return [
    h(
      "div",
      { class: "segments", role: "group", "aria-label": "Order" },
      board.orders.map((order) => option("order", order, words(order))),
    ),
    h(
      "div",
      { class: "row chips", role: "group", "aria-label": "Group" },
      option("group", "", "All groups"),
      largest.map(({ id, articles }) => option("group", id, `${id} · ${number(articles)}`)),
    ),
  ];
}

/** @param {Desk} desk @param {{ articles: Article[], next: string | null }} list @param {number} page @param {Choose} choose */
function listing(desk, { articles, next }, page, choose) {
  const advice = desk.board.stats.articles
    ? "Try another group or page."
    : "Post the first one here, or have your site post them through the API.";
  return [
    articles.length
      ? h(
          "ol",
          { class: "articles" },
          articles.map((article) => articleRow(desk, article)),
        )
      : empty("No articles here", advice),
    (next || page > 1) &&
      h(
        "nav",
        { class: "row", "aria-label": "Pages" },
        button("Previous", () => choose({ page: page - 1 }), { disabled: page === 1 }),
        h("span", { class: "muted" }, `Page ${page}`),
        button("Next", () => choose({ page: page + 1 }), { disabled: !next }),
      ),
  ];
}

/** @type {View} */
export async function boardPage({ name, query, signal }) {
  const route = path`boards/${name}`;
  /** @type {Board} */
  const board = await get(route);
  const order =
    board.orders.find((kept) => kept === query.get("order")) ?? board.orders[0] ?? "new";
  const chosen = { order, group: query.get("group") ?? "", page: Number(query.get("page")) || 1 };
  const voter = text("Vote as", DEFAULT_USER, { placeholder: DEFAULT_USER });
  /** @type {Desk} */
  const desk = { board, user: () => voter.value() || DEFAULT_USER, refresh: () => lists.refresh() };
  /** @type {Choose} */
  function choose(change) {
    remember(Object.assign(chosen, change));
    return desk.refresh();
  }

  async function load() {
    const [{ stats }, { groups }, list] = await Promise.all([
      get(route),
      get(`${route}/groups`, { limit: 1000 }),
      get(`${route}/articles`, { ...chosen, viewer: desk.user() }),
    ]);
    return { stats, groups, list, ...chosen };
  }
  const lists = await live(signal, load, ({ stats, groups, list, page }) => {
    board.stats = stats;
    return card(null, [
      filters(board, groups, chosen, choose),
      stats.rebuilding &&
        h("p", { class: "notice" }, "New settings take effect once their lists are built."),
      listing(desk, list, page, choose),
      h("small", {}, `${counted(stats.articles, "article")} in ${counted(stats.groups, "group")}`),
    ]);
  });
  voter.input.addEventListener("change", reporting(desk.refresh));
  voter.node.className = "beside";
  return [
    heading(
      name,
      "The lists follow the votes as they come.",
      voter.node,
      button("Find by id", () => askForId(desk)),
      link("Settings", `#/boards/${name}/edit`),
      button("Post an article", () => askToPost(desk), { class: "primary" }),
    ),
    lists.node,
  ];
}
