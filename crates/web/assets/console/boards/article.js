// One article in a list, and the dialogs that post, edit and delete one.

/** @import { Article, Board } from "../types.js" */
import { get, path, send } from "../api.js";
import { h, svg } from "../ui/dom.js";
import { check, list, text } from "../ui/fields.js";
import { ask } from "../ui/form.js";
import { ago, number } from "../ui/format.js";
import { badge, button, toast } from "../ui/layout.js";

/** The board on show, whom the console acts as, and how to redraw. @typedef {{ board: Board, user: () => string, refresh: () => Promise<void> }} Desk */

/** @param {Article} [article] */
function contentFields(article) {
  const title = text("Title", article?.title, { name: "title", required: true });
  const link = text("Link", article?.link, { name: "link", type: "url", placeholder: "https://" });
  const groups = list("Groups", article?.groups, {
    name: "groups",
    hint: "With commas between them.",
  });
  return {
    nodes: [title.node, link.node, groups.node],
    value: () => ({ title: title.value(), link: link.value() || null, groups: groups.value() }),
  };
}

/** @param {Desk} desk */
export function askToPost({ board, user, refresh }) {
  const [content, poster] = [
    contentFields(),
    text("Poster", user(), { name: "poster", required: true }),
  ];
  async function post() {
    const { id } = await send("POST", path`boards/${board.name}/articles`, {
      ...content.value(),
      poster: poster.value(),
    });
    toast(`Posted as article ${id}.`);
  }
  ask("Post an article", [content.nodes, poster.node], "Post", post, refresh);
}

/** @param {Desk} desk @param {Article} article */
function askToEdit({ board, refresh }, article) {
  const content = contentFields(article);
  const locked = check("Locked: it takes no votes", article.locked);
  const hidden = check("Hidden: it is in no list, and is found only by its id", article.hidden);
  const shown = () => ({ ...content.value(), locked: locked.value(), hidden: hidden.value() });
  const before = new Map(Object.entries(shown()));
  function save() {
    // Sending the rest back would undo what others have changed since the dialog opened.
    const changed = Object.entries(shown()).filter(
      ([name, value]) => JSON.stringify(value) !== JSON.stringify(before.get(name)),
    );
    const route = path`boards/${board.name}/articles/${article.id}`;
    return send("PATCH", route, Object.fromEntries(changed));
  }
  ask(
    `Edit article ${article.id}`,
    [content.nodes, locked.node, hidden.node],
    "Save",
    save,
    refresh,
  );
}

/** The way to an article that is hidden, or far down. @param {Desk} desk */
export function askForId(desk) {
  const id = text("Article id", "", { required: true, hint: "This finds hidden articles too." });
  /** @type {Article} */
  let found;
  async function find() {
    found = await get(path`boards/${desk.board.name}/articles/${id.value()}`);
  }
  ask("Find an article", id.node, "Find", find, () => askToEdit(desk, found));
}

/** @param {Desk} desk @param {Article} article */
function askToDelete({ board, refresh }, { id, title }) {
  const warning = h("p", {}, `“${title}” and its votes will be gone for good.`);
  ask(
    `Delete article ${id}?`,
    warning,
    "Delete",
    () => send("DELETE", path`boards/${board.name}/articles/${id}`),
    refresh,
  );
}

/** Pressed again, it takes the vote back. @param {Desk} desk @param {Article} article @param {1 | -1} side */
function arrow({ board, user, refresh }, { id, my_vote, locked }, side) {
  async function vote() {
    await send("POST", path`boards/${board.name}/votes`, {
      article: id,
      user: user(),
      value: my_vote === side ? 0 : side,
    });
    await refresh();
  }
  const icon = svg(
    "svg",
    { viewBox: "0 0 16 16", "aria-hidden": "true" },
    svg("path", { d: side > 0 ? "M3 11l5-6 5 6z" : "M3 5l5 6 5-6z" }),
  );
  return button(icon, vote, {
    class: "quiet arrow",
    disabled: locked,
    "aria-label": side > 0 ? "Vote up" : "Vote down",
    "aria-pressed": String(my_vote === side),
    "data-key": `vote ${side} ${id}`,
  });
}

/** @param {Desk} desk @param {Article} article */
export function articleRow(desk, article) {
  const { id, title, link } = article;
  // The server takes only http and https links.
  const headline = link
    ? h("a", { href: link, target: "_blank", rel: "noreferrer", "data-key": `link ${id}` }, title)
    : title;
  return h(
    "li",
    {},
    h(
      "div",
      { class: "votes" },
      arrow(desk, article, 1),
      h("strong", {}, number(article.votes)),
      desk.board.downvotes && arrow(desk, article, -1),
    ),
    h(
      "div",
      { class: "story" },
      h("h3", {}, headline),
      h(
        "div",
        { class: "row" },
        h("small", {}, `#${id} · `, h("bdi", {}, article.poster), ` · ${ago(article.posted_at)}`),
        article.groups.map((group) => badge(group)),
        article.locked && badge("Locked", "warn"),
      ),
    ),
    h(
      "div",
      { class: "tools" },
      button("Edit", () => askToEdit(desk, article), { class: "quiet", "data-key": `edit ${id}` }),
      button("Delete", () => askToDelete(desk, article), {
        class: "quiet",
        "data-key": `delete ${id}`,
      }),
    ),
  );
}
