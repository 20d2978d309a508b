// Shows the view that the address names: `#/section/name/edit?query`.

/** @import { View } from "./types.js" */
import { Problem, token } from "./api.js";
import { boardList } from "./boards/list.js";
import { boardPage } from "./boards/page.js";
import { boardSettings } from "./boards/settings.js";
import { campaignList } from "./campaigns/list.js";
import { campaignPage } from "./campaigns/page.js";
import { campaignSettings } from "./campaigns/settings.js";
import { serverPage } from "./server.js";
import { signIn } from "./sign-in.js";
import { siteList } from "./sites/list.js";
import { sitePage } from "./sites/page.js";
import { siteSettings } from "./sites/settings.js";
import { byId, fill, h, messageOf } from "./ui/dom.js";
import { button, heading, link } from "./ui/layout.js";

/** @type {Map<string, { list: View, page?: View, settings?: View }>} */
const SECTIONS = new Map([
  ["campaigns", { list: campaignList, page: campaignPage, settings: campaignSettings }],
  ["boards", { list: boardList, page: boardPage, settings: boardSettings }],
  ["sites", { list: siteList, page: sitePage, settings: siteSettings }],
  ["server", { list: serverPage }],
]);

let leaving = new AbortController();

/** @param {unknown} error */
function failure(error) {
  if (error instanceof Problem && error.status === 401) return signIn(show);
  return [
    heading("This page cannot be shown"),
    h("p", { class: "notice", role: "alert" }, messageOf(error)),
    h("div", { class: "row" }, button("Try again", show), link("Back to the start", "#/")),
  ];
}

async function show() {
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  const [route = "", parameters] = location.hash.slice(2).split("?");
  const [first, name = "", action] = route.split("/");
  const section = first || "campaigns";
  const views = SECTIONS.get(section);
  const view = action === "edit" ? views?.settings : name ? views?.page : views?.list;
  const content = await (view
    ? view({ name, query: new URLSearchParams(parameters), signal }).catch(failure)
    : failure("The console has no such page."));
  if (signal.aborted) return;

  for (const tab of document.querySelectorAll(".masthead nav a")) {
    tab.ariaCurrent = tab.getAttribute("href") === `#/${section}` ? "page" : null;
  }
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  byId("sign-out").hidden = !token.get();
  fill(byId("stale"));
  fill(byId("main"), content);
  document.title = `${document.querySelector("h1")?.textContent} · Tally`;
  scrollTo(0, 0);
  /** @type {HTMLElement | null} */
  const start = document.querySelector("main [autofocus]") ?? document.querySelector("h1");
  start?.focus({ preventScroll: true });
}

byId("sign-out").addEventListener("click", () => {
  token.forget();
  show();
});
addEventListener("hashchange", show);
show();
