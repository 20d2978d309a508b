// What holds for the console as a whole, and for the API's own page.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  answer,
  card,
  enter,
  fitsItsWidth,
  open,
  PHONE,
  press,
  sees,
  startTally,
} from "./harness.js";

test("a new server says what each section is for", async (t) => {
  const page = await open(t, (await startTally(t)).url);
  const sections = {
    Campaigns: "No campaigns yet",
    Boards: "No boards yet",
    Sites: "No sites yet",
    Server: "No data is held here",
  };
  for (const [section, message] of Object.entries(sections)) {
    await press(page.getByRole("navigation"), section);
    await sees(page, message);
    await page.screenshot({ path: `screenshots/empty-${section.toLowerCase()}.png` });
  }
});

test("a token is asked for, checked, kept for the tab and forgotten", async (t) => {
  const command = ["serve", "--durability", "none", "--read-token", "only-looking"];
  const { url, call } = await startTally(t, { command, token: "open-sesame" });
  await call("PUT", "boards/news", {});
  const page = await open(t, `${url}/#/boards/news`);
  /** @param {string} token */
  async function signIn(token) {
    await enter(page, { Token: token });
    await page.keyboard.press("Enter");
  }
  await signIn("a-guess");
  await sees(page, "That is not this server's token.");
  await page.screenshot({ path: "screenshots/sign-in.png" });
  await signIn("open-sesame");
  await sees(page, "No articles here");
  await page.reload();
  await press(page, "Post an article");
  await answer(page, { Title: "Signed in" }, "Post");

  await press(page, "Sign out");
  await page.getByLabel("Token").waitFor();
  assert.equal(await page.evaluate(() => sessionStorage.length + localStorage.length), 0);
  await signIn("only-looking");
  await press(page, "Vote up");
  await sees(page, "this token can only read");
});

test("creating never overwrites, and deleting takes the name", async (t) => {
  const { url, call } = await startTally(t);
  await call("PUT", "boards/news", { max_groups: 9 });
  const page = await open(t, `${url}/#/boards`);
  await press(page, "New board");
  await enter(page, { Name: "news" });
  await press(page, "Create");
  await sees(page, "There is already a board named news.");
  assert.equal((await call("GET", "boards/news")).max_groups, 9);

  await page.goto(`${url}/#/boards/news/edit`);
  await press(page, "Delete board");
  await page.keyboard.type("olds\n");
  await sees(page, "That is not the board's name.");
  await answer(page, { 'Type "news" to confirm': "news" }, "Delete");
  await sees(page, "No boards yet");
  await page.goto(`${url}/#/boards/news`);
  await sees(page, 'there is no board "news"');
});

test("the server's page shows rates and memory, and says when they are stale", async (t) => {
  const { url, call, kill } = await startTally(t);
  await call("PUT", "boards/small", {});
  await call("PUT", "boards/large", {});
  for (let count = 0; count < 20; count++)
    await call("POST", "boards/large/articles", { poster: "ann", title: "x".repeat(2000) });
  const page = await open(t, `${url}/#/server`);
  await card(page, "Requests a second").locator(".plot").waitFor();
  const cells = await card(page, "Memory by partition").locator("tbody tr > *").allTextContents();
  assert.match(cells.join(), /^board\/large,[34]\d(\.\d)? KiB,board\/small,\d+ B$/);
  await sees(card(page, "Storage"), "nothing is on disk");
  await page.screenshot({ path: "screenshots/server.png" });
  kill();
  await sees(page, "These figures are not current. The server does not answer.");
});

test("the page comes with a strict policy", async (t) => {
  const { url } = await startTally(t);
  const policy = (await fetch(url)).headers.get("content-security-policy") ?? "";
  assert.match(
    policy,
    /default-src 'none'; script-src 'self';.*require-trusted-types-for 'script'/,
  );
  assert.doesNotMatch(policy, /unsafe/);
});

test("every page of the demo fits a desk and a phone", async (t) => {
  const { url } = await startTally(t, { command: ["demo"] });
  const landmarks = {
    campaigns: "Packs granted",
    "campaigns/double12": "Below minimum",
    "campaigns/double12/edit": "Which orders qualify",
    boards: "Listed by",
    "boards/news": "What fsync really promises",
    "boards/news/edit": "Hot formula",
    sites: "Views",
    "sites/shop": "/deals",
    "sites/shop/edit": "Trusted proxies",
    server: "site/shop",
  };
  const screens = { desk: {}, phone: { ...PHONE, colorScheme: /** @type {const} */ ("dark") } };
  for (const [screen, options] of Object.entries(screens)) {
    const page = await open(t, "about:blank", options);
    for (const [route, landmark] of Object.entries(landmarks)) {
      await page.goto(`${url}/#/${route}`);
      await sees(page, landmark);
      await fitsItsWidth(page);
      await page.screenshot({
        path: `screenshots/${screen}-${route.replaceAll("/", "-")}.png`,
        fullPage: true,
      });
    }
  }
});

test("/docs tries a call with no other host in reach", async (t) => {
  const { url, call } = await startTally(t);
  await call("PUT", "boards/tried-from-docs", {});
  const page = await open(t, url);
  await press(page, "API");
  await page.getByText("List the boards").click();
  await page.getByRole("button", { name: "Try it out" }).click();
  await page.getByRole("button", { name: "Execute" }).click();
  await sees(page.locator(".live-responses-table"), "tried-from-docs");
});
