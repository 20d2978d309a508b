/** @import { Page } from "playwright-core" */
import assert from "node:assert/strict";
import { test } from "node:test";
import {
  answer,
  enter,
  eventually,
  fitsItsWidth,
  MARKUP,
  open,
  PHONE,
  press,
  sees,
  showsMarkupAsText,
  startTally,
} from "./harness.js";

const titles = (/** @type {Page} */ page) => () => page.locator(".articles h3").allTextContents();

test("a board is created, and an article is posted, voted on, edited and deleted", async (t) => {
  const { url, call } = await startTally(t);
  const page = await open(t, `${url}/#/boards`);
  await press(page, "Create a board");
  await enter(page, { Name: "news" });
  await page.getByLabel("Allow downvotes").check();
  await press(page, "Create");
  await sees(page, "No articles here");
  await press(page, "Post an article");
  await answer(
    page,
    { Title: "Hello", Link: "https://example.com/", Groups: "rust, web", Poster: "ann" },
    "Post",
  );

  for (const [arrow, votes] of Object.entries({ "Vote up": "2", "Vote down": "0" })) {
    await press(page, arrow);
    await eventually(() => page.locator(".votes strong").innerText(), votes);
  }
  await press(page, "Vote down");
  await eventually(() => page.locator(".votes strong").innerText(), "1");

  await press(page, "Edit");
  await page.getByLabel("Hidden").check();
  await page.screenshot({ path: "screenshots/dialog.png" });
  await answer(page, { Title: "Hello again", Link: "" }, "Save");
  await sees(page, "No articles here");
  await press(page, "Find by id");
  await answer(page, { "Article id": "1" }, "Find");
  await page.getByLabel("Hidden").uncheck();
  await answer(page, {}, "Save");
  await eventually(titles(page), ["Hello again"]);
  const { link, groups } = await call("GET", "boards/news/articles/1");
  assert.deepEqual([link, groups], [null, ["rust", "web"]]);

  await press(page, "Delete");
  await answer(page, {}, "Delete");
  await sees(page, "0 articles");
});

test("an edit keeps what it did not touch, though that changed meanwhile", async (t) => {
  const { url, call } = await startTally(t);
  await call("PUT", "boards/news", {});
  await call("POST", "boards/news/articles", { poster: "ann", title: "Hi", groups: ["a, b"] });
  const page = await open(t, `${url}/#/boards/news`);
  await press(page, "Edit");
  await call("PATCH", "boards/news/articles/1", { locked: true });
  await answer(page, { Title: "Hello" }, "Save");
  await eventually(titles(page), ["Hello"]);
  const { locked, groups } = await call("GET", "boards/news/articles/1");
  assert.deepEqual([locked, groups], [true, ["a, b"]]);
});

test("lists follow the order, the group, the page and others' votes", async (t) => {
  const { url, call } = await startTally(t);
  await call("PUT", "boards/news", {});
  for (let id = 1; id <= 26; id++) {
    await call("POST", "boards/news/articles", {
      poster: "ann",
      title: `Story ${id}`,
      groups: id < 3 ? ["early"] : [],
    });
  }
  const page = await open(t, `${url}/#/boards/news?order=new`);
  await press(page, "Next");
  await eventually(titles(page), ["Story 1"]);
  await press(page, "early · 2");
  await press(page, "Top");
  await eventually(titles(page), ["Story 2", "Story 1"]);
  await call("POST", "boards/news/votes", { article: 1, user: "bo" });
  await eventually(titles(page), ["Story 1", "Story 2"]);
  await page.reload();
  await eventually(titles(page), ["Story 1", "Story 2"]);
});

test("the keyboard posts and votes, and keeps its place", async (t) => {
  const { url, call } = await startTally(t);
  await call("PUT", "boards/news", {});
  const page = await open(t, `${url}/#/boards/news`);
  const focused = () => page.evaluate(() => document.activeElement?.getAttribute("data-key"));
  /** @param {string} key */
  async function tabTo(key) {
    for (let presses = 0; presses < 20 && (await focused()) !== key; presses++)
      await page.keyboard.press("Tab");
    assert.equal(await focused(), key);
  }
  await sees(page, "No articles here");
  await tabTo("Post an article");
  await page.keyboard.type("\nBy keyboard\n");
  await eventually(titles(page), ["By keyboard"]);
  await tabTo("vote 1 1");
  await page.keyboard.press("Space");
  await eventually(() => page.locator(".votes strong").innerText(), "0");
  assert.equal(await focused(), "vote 1 1");
});

test("markup in a title, a poster, a group and an id stays text, and fits a phone", async (t) => {
  const { url, call } = await startTally(t);
  await call("PUT", "boards/news", {});
  await call("POST", "boards/news/articles", {
    id: MARKUP,
    poster: MARKUP,
    title: MARKUP + "w".repeat(200),
    groups: [MARKUP],
  });
  const page = await open(t, `${url}/#/boards/news`, PHONE);
  await press(page, `${MARKUP} · 1`);
  await showsMarkupAsText(page, page.locator(".articles h3"));
  await fitsItsWidth(page);
  await press(page, "Delete");
  await showsMarkupAsText(page, page.getByRole("dialog"));
  await answer(page, {}, "Delete");
  assert.equal((await call("GET", "boards/news")).stats.articles, 0);
});
