// Drives the Tally at the URL given with node-redis, as it comes.

import assert from "node:assert/strict";
import { createClient, WatchError } from "redis";

const client = await createClient({ url: process.argv[2] }).connect();

assert.equal(await client.set("text", "中", { expiration: { type: "EX", value: 100 } }), "OK");
assert.deepEqual(await client.mGet(["text", "missing"]), ["中", null]);
assert.equal(await client.hSet("hash", { title: "Hello", votes: 1 }), 2);
assert.deepEqual({ ...(await client.hGetAll("hash")) }, { title: "Hello", votes: "1" });
const scores = [
  { value: "ann", score: 0.1 },
  { value: "bo", score: Infinity },
];
assert.equal(await client.zAdd("zset", scores), 2);
assert.deepEqual(await client.zRangeWithScores("zset", 0, -1), scores);
assert.equal(await client.setBit("bits", 100_000, 1), 0);
assert.equal(await client.bitPos("bits", 1), 100_000);
assert.equal(await client.pfAdd("sketch", ["a", "b", "a"]), 1);
assert.equal(await client.pfCount("sketch"), 2);
await assert.rejects(client.incr("hash"), /WRONGTYPE/);

// Commands made in one tick go out as one pipeline.
const members = Array.from({ length: 2000 }, (_, index) => `member ${index}`);
await Promise.all(members.map((member) => client.sAdd("set", member)));
const scanned: string[] = [];
for await (const batch of client.sScanIterator("set")) {
  scanned.push(...batch);
}
assert.deepEqual(new Set(scanned), new Set(members));

assert.deepEqual(await client.multi().set("stock", 10).decr("stock").exec(), ["OK", 9]);
const rival = await client.duplicate().connect();
await client.watch("stock");
await rival.decr("stock");
await assert.rejects(client.multi().set("stock", 0).exec(), WatchError);
assert.equal(await client.get("stock"), "8");

assert.equal((await client.clientInfo()).resp, 3);
assert.equal(await client.sendCommand(["VOTE.POST", "news", "ann", "Hello", ""]), "1");
const page = await client.sendCommand<{ title: string; votes: number }[]>(["VOTE.PAGE", "news"]);
assert.deepEqual(
  page.map(({ title, votes }) => [title, votes]),
  [["Hello", 1]],
);

await Promise.all([client.close(), rival.close()]);
