/** @import { AddressInfo } from "node:net" */
/** @import { TestContext } from "node:test" */
/** @import { Page } from "playwright-core" */
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { card, eventually, open, startTally } from "./harness.js";

/** Headless Chromium's own user agent counts as a robot's. */
const PERSON = {
  userAgent: "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/140.0.0.0 Safari/537.36",
};

/** A shop on an origin of its own, each of whose pages is `html`. @param {TestContext} t */
async function startShop(t, attributes = "") {
  const tally = await startTally(t, { token: "not-for-browsers" });
  const shop = {
    html: `<script defer src="${tally.url}/t.js" data-site="shop" ${attributes}></script>`,
  };
  const server = createServer((_, reply) =>
    reply.setHeader("content-type", "text/html").end(shop.html),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const origin = `http://127.0.0.1:${/** @type {AddressInfo} */ (server.address()).port}`;
  await tally.call("PUT", "sites/shop", { origins: [origin] });

  // Every day is covered, so that midnight cannot come between a visit and its report.
  const report = (/** @type {string} */ route) =>
    tally.call("GET", `sites/shop/${route}from=2020-01-01&to=2099-01-01`);
  /** @param {number} visitors @param {number} views */
  const counts = (visitors, views) =>
    eventually(() => report("count?"), { visitors, views, exact: true });
  return Object.assign(shop, { tally, origin, report, counts });
}

/** The server's reply to the report of one page. @param {Page} page @param {string} url */
async function replyTo(page, url) {
  const [reply] = await Promise.all([page.waitForResponse("**/collect"), page.goto(url)]);
  return reply.status();
}

test("the tracker is under 1 KiB", async (t) => {
  const reply = await fetch(`${(await startTally(t)).url}/t.js`);
  assert.ok(reply.ok && (await reply.arrayBuffer()).byteLength < 1024);
});

test("a browser keeps one random key, and another browser gets another", async (t) => {
  const { origin, report, counts } = await startShop(t);
  const page = await open(t, origin, PERSON);
  await counts(1, 1);
  await page.goto(`${origin}/cart`);
  await counts(1, 2);
  const key = await page.evaluate(() => localStorage.getItem("tally"));
  assert.equal((await report(`visited?visitor=${key}&`)).visited, true);
  await open(t, origin, PERSON);
  await counts(2, 3);
});

test("a signed-in user is one visitor in every browser", async (t) => {
  const { origin, report, counts } = await startShop(t, 'data-user="ann"');
  await open(t, origin, PERSON);
  const page = await open(t, origin, PERSON);
  await counts(1, 2);
  assert.equal((await report("visited?visitor=ann&")).visited, true);
  assert.equal(await page.evaluate(() => localStorage.length), 0);
});

test("the console's tag that keeps nothing still tells browsers apart", async (t) => {
  const shop = await startShop(t);
  const desk = await open(t, `${shop.tally.url}/#/sites/shop`);
  await desk.getByLabel("Token").fill("not-for-browsers");
  await desk.keyboard.press("Enter");
  await desk.getByLabel("Keep nothing").check();
  shop.html = await card(desk, "Tracker").locator("pre").innerText();

  const page = await open(t, shop.origin, PERSON);
  await open(t, shop.origin, PERSON);
  await shop.counts(1, 2);
  await open(t, shop.origin, { userAgent: PERSON.userAgent.replace("140", "141") });
  await shop.counts(2, 3);
  assert.deepEqual(await page.context().storageState(), { cookies: [], origins: [] });
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);
});

test("a browser that refuses storage is counted all the same", async (t) => {
  const shop = await startShop(t);
  shop.html = `<script>Object.defineProperty(window, "localStorage", { get() { throw new Error("denied") } })</script>${shop.html}`;
  await open(t, shop.origin, PERSON);
  await shop.counts(1, 1);
});

test("a single-page app counts each new path, and a sign-in on the way", async (t) => {
  const { origin, report, counts } = await startShop(t);
  const page = await open(t, origin, PERSON);
  await page.evaluate(() => {
    history.pushState(null, "", "/item?id=1");
    history.replaceState({ scrolled: 40 }, "");
    history.replaceState(null, "", "/item?id=1#reviews");
    history.replaceState(null, "", "/item?id=2");
  });
  await page.goBack();
  await counts(1, 4);
  await page.evaluate(() => {
    document.querySelector("script")?.setAttribute("data-user", "ann");
    history.pushState(null, "", "/account");
  });
  await counts(2, 5);
  assert.deepEqual((await report("pages?")).pages, [
    { path: "/", visitors: 1, views: 2 },
    ...["/account", "/item?id=1", "/item?id=2"].map((path) => ({ path, visitors: 1, views: 1 })),
  ]);
});

test("robots and other origins are not counted", async (t) => {
  const { tally, origin, counts } = await startShop(t);
  assert.equal(await replyTo(await open(t, "about:blank"), origin), 200);
  await tally.call("PUT", "sites/shop", { origins: ["https://shop.example"] });
  assert.equal(await replyTo(await open(t, "about:blank", PERSON), origin), 403);
  await counts(0, 0);
});
