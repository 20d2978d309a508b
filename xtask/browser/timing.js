// Times each page of the console, on little data and on a thousand times as much.

import assert from "node:assert/strict";
import { test } from "node:test";
import { open, startTally } from "./harness.js";

const PAGES = ["campaigns", "campaigns/c", "boards", "boards/b", "sites", "sites/s", "server"];
const LINES_AT_ONCE = 1000;
const LOADS = 5;

/** @type {Record<string, (number: number) => object>} */
const STREAMS = {
  "campaigns/c/orders": (n) => ({ user: `u${n}`, order: `o${n}`, amount: "68", segment: "new" }),
  "boards/b/articles": (n) => ({ poster: `u${n}`, title: `Story ${n}`, groups: [`g${n % 20}`] }),
  "sites/s/visits": (n) => ({ path: `/item/${n % 997}`, visitor: `u${n}` }),
};

/** @param {Awaited<ReturnType<typeof startTally>>} tally @param {number} size */
async function fill({ url, call }, size) {
  const pack = { id: "gift", stock: size, valid_days: 30, coupons: [{ off: "5" }] };
  const window = { starts: "2015-01-01T00:00:00Z", ends: "2099-01-01T00:00:00Z" };
  await call("PUT", "campaigns/c", { currency: "EUR", ...window, packs: { new: pack, old: pack } });
  await call("PUT", "boards/b", {});
  await call("PUT", "sites/s", {});
  const headers = { "content-type": "application/x-ndjson" };
  for (const [route, make] of Object.entries(STREAMS)) {
    for (let first = 0; first < size; first += LINES_AT_ONCE) {
      const lines = Array.from({ length: LINES_AT_ONCE }, (_, n) =>
        JSON.stringify(make(first + n)),
      );
      const body = lines.join("\n");
      const reply = await fetch(`${url}/v1/${route}`, { method: "POST", headers, body });
      assert.doesNotMatch(await reply.text(), /"code":/);
    }
  }
}

/** Milliseconds from asking for a page to the first answer to each of its requests. */
function lastAnswer() {
  const firstAnswers = new Map();
  for (const { name, startTime, duration } of performance.getEntriesByType("resource")) {
    if (!firstAnswers.has(name)) firstAnswers.set(name, startTime + duration);
  }
  return Math.max(...firstAnswers.values());
}

for (const size of [1000, 1_000_000]) {
  test(`${size} each of orders, articles and visits`, async (t) => {
    const tally = await startTally(t);
    await fill(tally, size);
    for (const name of PAGES) {
      const page = await open(t, `${tally.url}/#/${name}`);
      const times = [];
      while (times.length < LOADS) {
        await page.reload({ waitUntil: "networkidle" });
        assert.doesNotMatch(await page.title(), /cannot be shown/);
        times.push(await page.evaluate(lastAnswer));
      }
      await page.close();
      t.diagnostic(`${name}: ${times.sort((a, b) => a - b)[LOADS >> 1]?.toFixed(0)} ms`);
    }
  });
}
