import assert from "node:assert/strict";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import {
  card,
  downloaded,
  enter,
  eventually,
  figure,
  MARKUP,
  open,
  press,
  sees,
  showsMarkupAsText,
  startTally,
} from "./harness.js";

/** @param {number} client @param {number} day @param {string} path */
const logLine = (client, day, path) =>
  `203.0.113.${client} - - [${day}/May/2015:10:00:00 +0000] "GET ${path} HTTP/1.1" 200 5 "-" "Mozilla/5.0 Firefox/38.0"\n`;
const LOG = [
  logLine(1, 17, "/"),
  logLine(2, 17, "/"),
  `${MARKUP}\n`,
  logLine(1, 18, "/"),
  logLine(1, 18, "/cart"),
].join("");

test("a site is created, and an uploaded log fills its reports", async (t) => {
  const { url, call } = await startTally(t);
  const page = await open(t, `${url}/#/sites`);
  await press(page, "Create a site");
  await enter(page, { Name: "blog", "Time zone": "UTC" });
  await press(page, "Create");
  await sees(page, "No visits yet");
  await sees(card(page, "Tracker"), "counts nothing until you add");
  assert.ok((await call("GET", "sites/blog")).trusted_proxies.length);

  const upload = card(page, "Upload a log");
  await upload
    .getByLabel("Log files")
    .setInputFiles({ name: "access.log.gz", mimeType: "application/gzip", buffer: gzipSync(LOG) });
  await upload.getByLabel("Only try it").check();
  await press(upload, "Upload");
  await showsMarkupAsText(page, upload);
  assert.equal((await call("GET", "sites/blog")).stats.views, 0);
  await upload.getByLabel("Only try it").uncheck();
  await press(upload, "Upload");

  await eventually(() => figure(page, "Views"), "4");
  const cells = (/** @type {string} */ name) =>
    card(page, name).locator("tbody tr > *").allTextContents();
  assert.deepEqual(await cells("Top pages"), ["/", "2", "3", "/cart", "1", "1"]);
  assert.deepEqual(await cells("Retention"), ["May 17, 2015", "2", "50%", "May 18, 2015", "0"]);
  await page.locator(".plot").press("Home");
  assert.deepEqual(await page.locator(".readout div").allTextContents(), [
    "May 17, 2015",
    "Visitors: 2",
    "Views: 2",
  ]);
  assert.match(
    await downloaded(page, card(page, "Visitors by day"), "CSV"),
    /2015-05-17,2,2\s+2015-05-18,1,2/,
  );

  await enter(page, { From: "2015-05-18" });
  await eventually(() => figure(page, "Visitors"), "1");
  await press(page, "7 days");
  await sees(page, "No visits on these days");
});

test("markup in a path stays text, on a site that keeps no retention", async (t) => {
  const { url, call } = await startTally(t);
  const path = "/<img/src=x><b/id=injected>";
  await call("PUT", "sites/blog", { method: "hll" });
  await call("POST", "sites/blog/visits", { path, visitor: "ann" });
  const page = await open(t, `${url}/#/sites/blog`);
  await showsMarkupAsText(page, card(page, "Top pages"), path);
  await sees(card(page, "Retention"), "Not kept for this site");
});

test("saving the form untouched changes no setting", async (t) => {
  const { url, call } = await startTally(t);
  const before = await call("PUT", "sites/blog", {
    method: "hash",
    timezone: "+08:00",
    query: ["id"],
    trailing_slash: "drop",
    origins: ["https://blog.example"],
    trusted_proxies: [],
    exclude: ["/admin"],
    keep_days: 90,
    mixed: true,
    new_pages_per_day: 5,
  });
  const page = await open(t, `${url}/#/sites/blog/edit`);
  await press(page, "Save");
  await sees(page, "Saved blog.");
  assert.deepEqual(await call("GET", "sites/blog"), before);
});
